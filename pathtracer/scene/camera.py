"""Perspective, thin-lens, orthographic and equirectangular cameras."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pathtracer.errors import InputError
from pathtracer.scene import opencv
from pathtracer.scene.base import MAX_COORDINATE, Description, Length, Vector

_Positive = Annotated[float, Field(gt=0)]
_Extent = Annotated[float, Field(gt=0, le=MAX_COORDINATE)]
_Shift = Annotated[float, Field(ge=-100, le=100)]


class _Orbit(Description):
    target: Vector
    azimuth: float
    elevation: float
    distance: _Extent


class Camera(Description):
    """A camera at `position` that looks at `target`.

    `fov` is the vertical field of view in degrees; an orthographic view is `height` metres high instead.
    `aspect` (width over height) only sets the default image size. A `lens_radius` above zero gives depth
    of field, sharp at `focus_distance` along the axis (default: at the target). `near` and `far` are planes.
    `shift` is where the axis meets the image, in image heights right of and below its centre.
    `pixel_aspect` is a pixel's width over its height.
    """

    positional = ("position", "target")

    position: Vector
    target: Vector = (0.0, 0.0, 0.0)
    up: Vector = (0.0, 1.0, 0.0)
    name: str = ""
    projection: Literal["perspective", "orthographic", "equirectangular"] = "perspective"
    fov: Annotated[float, Field(gt=0, lt=180)] = 45.0
    height: _Extent = 2.0
    aspect: _Positive = 1.0
    lens_radius: Length = 0.0
    focus_distance: _Extent | None = None
    near: Length = 0.0
    far: _Positive | None = None
    shift: tuple[_Shift, _Shift] = (0.0, 0.0)
    pixel_aspect: Annotated[float, Field(ge=1e-3, le=1e3)] = 1.0

    @classmethod
    def orbit(cls, target: Any, azimuth: float, elevation: float, distance: float, **fields: Any) -> Self:
        """Looks at `target` from `azimuth` degrees, counted from +Z toward +X, and `elevation` degrees above."""
        orbit = _Orbit(target=target, azimuth=azimuth, elevation=elevation, distance=distance)
        back, up = orbit_axes(orbit.azimuth, orbit.elevation)
        return cls(orbit.target + orbit.distance * back, orbit.target, **{"up": up} | fields)

    @classmethod
    def from_opencv(cls, intrinsics: Any, pose: Any, size: tuple[int, int], **fields: Any) -> Self:
        """From the 3x3 matrix K for an image of `size`, and [R | t], which takes the world to the camera."""
        return cls(**opencv.camera_fields(intrinsics, pose, size) | fields)

    def to_opencv(self, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """K for an image of `size`, and the 4x4 matrix that takes the world to the camera."""
        if self.projection != "perspective":
            raise InputError(f"an {self.projection} camera has no OpenCV matrix")
        centre, scale = image_plane(self, size)
        return opencv.intrinsics_of(centre, scale), opencv.pose_of(self.axes(), self.position)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        forward = np.subtract(self.target, self.position)
        if not np.linalg.norm(forward):
            raise ValueError(f"the camera's position and target are the same point, {self.position}")
        if np.linalg.norm(np.cross(forward, self.up)) <= 1e-9 * np.linalg.norm(forward) * np.linalg.norm(
            self.up
        ):
            raise ValueError(f"the camera looks along its up vector {self.up}; give another `up`")
        if self.far is not None and self.far <= self.near:
            raise ValueError(
                f"the camera's far plane ({self.far:g}) is not beyond its near plane ({self.near:g})"
            )
        if self.projection == "equirectangular" and (self.lens_radius or any(self.shift)):
            raise ValueError("an equirectangular camera has no lens_radius and no shift")
        return self

    def axes(self) -> np.ndarray:
        """Rows: the unit vectors to the right, upward and forward."""
        forward = np.subtract(self.target, self.position)
        right = np.cross(forward, self.up)
        axes = np.array([right, np.cross(right, forward), forward])
        return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def orbit_axes(azimuth: float, elevation: float) -> tuple[np.ndarray, np.ndarray]:
    """The direction from the target to the eye, and an up vector that serves at the poles too."""
    around, above = np.radians([azimuth, elevation])
    level, vertical = np.array([np.sin(around), 0, np.cos(around)]), np.array([0, 1, 0])
    return np.cos(above) * level + np.sin(above) * vertical, np.cos(above) * vertical - np.sin(above) * level


def image_plane(camera: Camera, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Where the axis meets the image, in pixels from its corner, and the width and height of a pixel.

    Those are at a distance of 1, or in metres if orthographic, or in turns if equirectangular.
    """
    centre = np.divide(size, 2) + np.multiply(camera.shift, size[1])
    if camera.projection == "equirectangular":
        return centre, np.divide((1, 0.5), size)
    height = camera.height if camera.projection == "orthographic" else 2 * np.tan(np.radians(camera.fov / 2))
    return centre, np.array([camera.pixel_aspect, 1]) * (height / size[1])
