"""Describes perspective, thin-lens, fisheye, orthographic and equirectangular cameras."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from pathtracer.errors import InputError
from pathtracer.scene import opencv, opengl
from pathtracer.scene.base import MAX_COORDINATE, Description, Length, Vector
from pathtracer.scene.distortion import Distortion, checked_coefficients, distortion_of, widest_in_frame
from pathtracer.scene.lens import SOURCES, FieldOfView, Lens, height_of
from pathtracer.scene.motion import OptionalMover
from pathtracer.scene.settings import FILTER_REACH, Settings
from pathtracer.scene.transform import transform_points

_Positive = Annotated[float, Field(gt=0)]
_Extent = Annotated[float, Field(gt=0, le=MAX_COORDINATE)]
_Shift = Annotated[float, Field(ge=-100, le=100)]
_Coefficient = Annotated[float, Field(ge=-1e6, le=1e6)]
_NO_MATRIX = "no matrix projects as a fisheye or a distorted camera does; use its `project` or `to_opencv`"
_MARGIN = FILTER_REACH - 0.5  # Rays may pass so many pixels outside the image.
_Y_DOWN = np.array([1, -1])


class _Orbit(Description):
    target: Vector
    azimuth: float
    elevation: float
    distance: _Extent


class Camera(Description):
    """A camera at `position` that looks at `target`.

    `fov` is the vertical field of view in degrees; an orthographic view is `height` metres high instead. `aspect`
    (width over height) only sets the default image size. A `lens_radius` above zero gives depth of field, sharp at
    `focus_distance` along the axis (default: at the target). `near` and `far` are clipping planes. `shift` is where the
    axis meets the image, in image heights right of and below its centre. `pixel_aspect` is a pixel's width over its
    height.

    A photographer's terms may be used instead: `focal_length` and `sensor_size` (default 36 by 24), in millimetres, set
    `fov` by the sensor's height; `f_stop` sets `lens_radius`; and `focus_on` names the object whose centre is sharp.

    `distortion` has OpenCV's coefficients: k1, k2, p1, p2 and k3 in perspective, and k1 to k4 for a fisheye. `fov` is
    then that of the same focal length without them. A fisheye sees a cone that is `image_circle` degrees across.
    """

    positional = ("position", "target")

    position: Vector
    target: Vector = (0.0, 0.0, 0.0)
    up: Vector = (0.0, 1.0, 0.0)
    name: str = ""
    projection: Literal["perspective", "orthographic", "equirectangular", "fisheye"] = "perspective"
    fov: FieldOfView = 45.0
    height: _Extent = 2.0
    aspect: _Positive = 1.0
    lens_radius: Length = 0.0
    focus_distance: _Extent | None = None
    near: Length = 0.0
    far: _Positive | None = None
    shift: tuple[_Shift, _Shift] = (0.0, 0.0)
    pixel_aspect: Annotated[float, Field(ge=1e-3, le=1e3)] = 1.0
    distortion: tuple[_Coefficient, ...] = ()
    image_circle: Annotated[float, Field(ge=1, le=360)] = 360.0
    focal_length: _Extent | None = None
    sensor_size: tuple[_Extent, _Extent] | None = None
    f_stop: _Extent | None = None
    focus_on: str | None = None
    motion: OptionalMover = Field(None, exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _from_lens(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or all(fields.get(name) is None for name in SOURCES.values()):
            return fields
        lens = Lens(**{name: fields[name] for name in Lens.model_fields if fields.get(name) is not None})
        for name, value in (derived := lens.derived()).items():
            if name != "aspect" and not np.isclose(fields.get(name, value), value):
                raise ValueError(f"{name}: follows from {SOURCES[name]}, so leave it out")
        return derived | fields

    @field_validator("distortion", mode="before")
    @classmethod
    def _in_opencvs_order(cls, value: Any, info: ValidationInfo) -> Any:
        return checked_coefficients(value, info.data.get("projection") == "fisheye")

    def replace(self, **changes: Any) -> Self:
        """Returns a validated copy. If one field follows from another, the one that is changed wins.

        Another `projection` drops the distortion and the image circle, which would not mean the same.
        """
        is_same_kind = changes.get("projection", self.projection) == self.projection
        kept = self.model_fields_set - (set() if is_same_kind else {"distortion", "image_circle"})
        fields = {name: getattr(self, name) for name in kept}
        for name, source in (*SOURCES.items(), ("focus_distance", "focus_on")):
            if name in changes and name != "aspect":
                fields.pop(source, None)
            elif changes.get(source, fields.get(source) if name != "aspect" else None) is not None:
                fields.pop(name, None)
        return type(self)(**fields | changes)

    def at(self, time: float) -> Self:
        """Returns the camera where its motion takes it in `time` seconds."""
        if not self.motion:
            return self
        matrix = self.motion.matrix(time)
        position, target = transform_points(matrix, np.array([self.position, self.target]))
        later = self.motion.later(time)
        return self.replace(position=position, target=target, up=matrix[:3, :3] @ self.up, motion=later)

    @classmethod
    def orbit(cls, target: Any, azimuth: float, elevation: float, distance: float, **fields: Any) -> Self:
        """Looks at `target` from `azimuth` degrees, counted from +Z toward +X, and `elevation` degrees above."""
        orbit = _Orbit(target=target, azimuth=azimuth, elevation=elevation, distance=distance)
        back, up = orbit_axes(orbit.azimuth, orbit.elevation)
        return cls(orbit.target + orbit.distance * back, orbit.target, **{"up": up} | fields)

    @classmethod
    def from_opencv(
        cls,
        intrinsics: Any,
        pose: Any,
        size: tuple[int, int],
        *,
        distortion: Any = None,
        fisheye: bool = False,
        **fields: Any,
    ) -> Self:
        """Makes a camera from the 3x3 matrix K for an image of `size`, and [R | t] from the world to the camera.

        `distortion` has the coefficients of `cv2.calibrateCamera` or, with `fisheye`, of `cv2.fisheye.calibrate`.
        """
        if fisheye and fields.setdefault("projection", "fisheye") != "fisheye":
            raise InputError("give fisheye or projection, not both")
        calibrated = opencv.camera_fields(intrinsics, pose, size, fields.get("projection") == "fisheye")
        return cls(**calibrated | fields, **{} if distortion is None else {"distortion": distortion})

    @property
    def is_distorted(self) -> bool:
        """Whether the camera is a fisheye, or has a coefficient of distortion that is not 0."""
        return self.projection == "fisheye" or any(self.distortion)

    def project(self, points: Any, size: tuple[int, int]) -> np.ndarray:
        """Returns the pixels (..., 2) at which an image of `size` shows points (..., 3) of the world.

        As in OpenCV, the centre of the top left pixel is (0, 0). A result may lie outside the image. It is NaN for a
        point behind a perspective camera, outside a fisheye's circle, or where the distortion has folded over.
        """
        try:
            given = np.asarray(points, float)
        except (TypeError, ValueError):
            raise InputError("points: should be a rectangular array of numbers") from None
        if given.shape[-1:] != (3,):
            raise InputError(f"points: should have shape (..., 3), got {given.shape}")
        places = image_places(self, _checked(size), given.reshape(1, -1, 3) - self.position)
        return places.reshape(*given.shape[:-1], 2) - 0.5

    def to_opencv(self, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Returns K for an image of `size`, and the 4x4 matrix that takes the world to the camera.

        OpenCV takes the camera's `distortion` along with them.
        """
        if self.projection not in ("perspective", "fisheye"):
            raise InputError(f"an {self.projection} camera has no OpenCV matrix")
        centre, scale = image_plane(self, _checked(size))
        return opencv.intrinsics_of(centre, scale), opencv.pose_of(self.axes(), self.position)

    def view_matrix(self, convention: str = "opengl") -> np.ndarray:
        """Returns the 4x4 matrix from the world to the camera.

        In "opengl" y is up and -z is forward. In "opencv" y is down and z is forward.
        """
        matrix = opencv.pose_of(self.axes(), self.position)
        return opengl.FROM_OPENCV @ matrix if _is_opengl(convention) else matrix

    def intrinsic_matrix(self, size: tuple[int, int], convention: str = "opencv") -> np.ndarray:
        """Returns the 3x3 matrix from that convention's camera space to its pixels, in homogeneous coordinates.

        OpenCV's pixel centres are whole numbers from the top left, and OpenGL's halves from the bottom left.
        """
        if self.is_distorted and _is_opengl(convention):
            raise InputError(_NO_MATRIX)
        matrix = self.to_opencv(size)[0]
        return opengl.intrinsics_of(matrix, size[1]) if _is_opengl(convention) else matrix

    def projection_matrix(self, size: tuple[int, int], convention: str = "opengl") -> np.ndarray:
        """Returns OpenGL's 4x4 matrix from camera to clip space, or OpenCV's 3x4 K [R | t] from the world to pixels.

        OpenGL needs planes: in perspective a `near` of 0 counts as 0.01, and an orthographic `far` of None as 1000.
        """
        if self.is_distorted:
            raise InputError(_NO_MATRIX)
        if not _is_opengl(convention):
            intrinsics, pose = self.to_opencv(size)
            return intrinsics @ pose[:3]
        if self.projection == "equirectangular":
            raise InputError("an equirectangular camera has no projection matrix")
        centre, pixel = image_plane(self, _checked(size))
        return opengl.projection_of(
            centre, pixel, size, self.near, self.far, self.projection == "orthographic"
        )

    @model_validator(mode="after")
    def _possible(self) -> Self:
        forward = np.subtract(self.target, self.position)
        if not np.linalg.norm(forward):
            raise ValueError(f"the camera's position and target are the same point, {self.position}")
        right = np.cross(forward, self.up)
        if np.linalg.norm(right) <= 1e-9 * np.linalg.norm(forward) * np.linalg.norm(self.up):
            raise ValueError(f"the camera looks along its up vector {self.up}; give another `up`")
        if self.far is not None and self.far <= self.near:
            raise ValueError(
                f"the camera's far plane ({self.far:g}) is not beyond its near plane ({self.near:g})"
            )
        if self.focus_on is not None and self.focus_distance is not None:
            raise ValueError("give focus_on or focus_distance, not both")
        if self.projection == "equirectangular" and (self.lens_radius or any(self.shift)):
            raise ValueError("an equirectangular camera has no lens_radius and no shift")
        if self.distortion and self.projection not in ("perspective", "fisheye"):
            raise ValueError(f"an {self.projection} camera has no distortion")
        if self.image_circle < 360 and self.projection != "fisheye":
            raise ValueError("only a fisheye has an image_circle")
        return self

    def axes(self) -> np.ndarray:
        """Returns the unit vectors to the right, upward and forward, as the rows of a matrix."""
        forward = np.subtract(self.target, self.position)
        right = np.cross(forward, self.up)
        axes = np.array([right, np.cross(right, forward), forward])
        return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def _is_opengl(convention: str) -> bool:
    if convention not in ("opengl", "opencv"):
        raise InputError(f"convention: should be 'opengl' or 'opencv', got {convention!r}")
    return convention == "opengl"


def _checked(size: Any) -> Any:
    return Settings(size=size or ()).size


def orbit_axes(azimuth: float, elevation: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the direction from the target to the eye, and an up vector that serves at the poles too."""
    around, above = np.radians([azimuth, elevation])
    level, vertical = np.array([np.sin(around), 0, np.cos(around)]), np.array([0, 1, 0])
    return np.cos(above) * level + np.sin(above) * vertical, np.cos(above) * vertical - np.sin(above) * level


def image_plane(camera: Camera, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Returns where the axis meets the image, in pixels from its corner, and the width and height of a pixel.

    A pixel is measured in focal lengths, but in metres if orthographic, and in turns if equirectangular.
    """
    centre = np.divide(size, 2) + np.multiply(camera.shift, size[1])
    if camera.projection == "equirectangular":
        return centre, np.divide((1, 0.5), size)
    is_fisheye = camera.projection == "fisheye"
    height = camera.height if camera.projection == "orthographic" else height_of(camera.fov, is_fisheye)
    return centre, np.array([camera.pixel_aspect, 1]) * (height / size[1])


def lens_distortion(camera: Camera) -> Distortion | None:
    """Coefficients that are all 0 count too, so that frames whose coefficients vary share their kernels."""
    if camera.projection == "fisheye":
        return distortion_of(camera.distortion, camera.image_circle)
    return distortion_of(camera.distortion, None) if camera.distortion else None


def image_places(camera: Camera, size: tuple[int, int], offsets: np.ndarray) -> np.ndarray:
    """Projects (rows, columns, 3) offsets from the camera's position to pixels from the image's top left corner."""
    centre, pixel = image_plane(camera, size)
    x, y, z = np.moveaxis(offsets @ camera.axes().T, 2, 0)
    if distortion := lens_distortion(camera):
        return centre + np.dstack(distortion.places(x, -y, z)) / pixel
    if camera.projection == "equirectangular":
        x, y = np.arctan2(x, z) / (2 * np.pi), np.arctan2(y, np.hypot(x, z)) / (2 * np.pi)
    elif camera.projection == "perspective":
        x, y = (x, y) / np.where(z > 0, z, np.nan)
    return centre + np.dstack([x, y]) * _Y_DOWN / pixel


def widest_ideal_radius(camera: Camera, size: tuple[int, int]) -> float | None:
    """Returns how far from the axis a distorted camera's rays go, or None if some place in the frame has no ray."""
    centre, pixel = image_plane(camera, size)
    low, high = (np.array([(-_MARGIN, -_MARGIN), np.add(size, _MARGIN)]) - centre) * pixel
    return widest_in_frame(lens_distortion(camera), tuple(low), tuple(high), pixel.min())


def check_distortion(camera: Camera, size: tuple[int, int]) -> None:
    """Refuses a distortion that cannot be inverted everywhere in an image of that size."""
    distortion = lens_distortion(camera)
    if distortion and camera.is_distorted and widest_ideal_radius(camera, size) is None:
        angle = math.degrees(distortion.reach if distortion.rim else math.atan(distortion.reach))
        cause = f"folds over {angle:.1f} degrees from the axis" if distortion.folds else "nearly folds over"
        advice = (
            f"give an image_circle below {math.floor(2 * angle)}"
            if distortion.rim and distortion.folds
            else "use a narrower view"
        )
        raise InputError(
            f"distortion: cannot be inverted within the {size[0]}x{size[1]} image and the {_MARGIN:g} pixels around it "
            f"that a filter may reach, since it {cause}; "
            f"check the coefficients, or {advice}"
        )
