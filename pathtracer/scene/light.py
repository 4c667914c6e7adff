"""Lights other than emissive surfaces. Units are glTF's numbers, with no factor of 683."""

import os
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from pathtracer.errors import InputError
from pathtracer.scene.base import MAX_RADIANCE, Amount, Color, Description, Length, Vector, finite_array
from pathtracer.scene.color import srgb_to_linear
from pathtracer.scene.cube_map import from_cube
from pathtracer.scene.texture import image_array
from pathtracer.scene.transform import transform, transform_points


def _not_zero(direction: tuple[float, float, float]) -> tuple[float, float, float]:
    if not np.linalg.norm(direction):
        raise ValueError("should not be zero")
    return direction


def _check_product(peak: float, intensity: float) -> None:
    if peak * intensity > MAX_RADIANCE:
        raise ValueError(f"colour times intensity is {peak * intensity:g}; the limit is {MAX_RADIANCE:g}")


def _orthonormal(value: Any) -> Any:
    matrix = finite_array(value, (3,), "row").astype(np.float64)
    if len(matrix) != 3 or not np.allclose(matrix @ matrix.T, np.eye(3), atol=1e-4):
        raise ValueError("should be a 3x3 matrix that only turns or mirrors")
    return matrix.tolist()


_Direction = Annotated[Vector, AfterValidator(_not_zero)]
_Orientation = Annotated[tuple[Vector, Vector, Vector], BeforeValidator(_orthonormal)]


_LARGEST_FACE = 2048


class Light(Description):
    name: str = ""
    color: Color = (1.0, 1.0, 1.0)
    intensity: Amount = 1.0

    @model_validator(mode="after")
    def _representable(self) -> Self:
        _check_product(max(self.color), self.intensity)
        return self


class PointLight(Light):
    """`intensity` is per steradian. With a `radius` it is a glowing sphere of the same intensity.

    Light fades to nothing at `range`, by the window that KHR_lights_punctual recommends.
    """

    positional = ("position",)

    position: Vector
    radius: Length = 0.0
    range: Annotated[float, Field(gt=0)] | None = None


class SpotLight(PointLight):
    """A point light that shines along `direction`, fading between two angles from it, in degrees.

    The `falloff` is glTF's `squared` ramp of the cosine, `linear` in the angle, or a `smoothstep` of the cosine.
    """

    direction: _Direction = (0.0, -1.0, 0.0)
    inner_angle: Annotated[float, Field(ge=0, le=180)] = 0.0
    outer_angle: Annotated[float, Field(gt=0, le=180)] = 45.0
    falloff: Literal["squared", "linear", "smoothstep"] = "squared"

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.inner_angle > self.outer_angle:
            raise ValueError(f"inner_angle {self.inner_angle:g} exceeds outer_angle {self.outer_angle:g}")
        return self


class DirectionalLight(Light):
    """Light that travels along `direction`; `intensity` is the irradiance of a surface facing it.

    `angle` is the full width of its disc in degrees: 0.53 for the sun.
    """

    positional = ("direction",)

    direction: _Direction
    angle: Annotated[float, Field(ge=0, le=180)] = 0.0


def placed_light(light: Light, matrix: np.ndarray) -> Light:
    """As in glTF, scale moves a light and leaves its intensity and range alone."""
    changes = {}
    if isinstance(light, PointLight):
        changes["position"] = transform_points(matrix, np.array(light.position))
    if isinstance(light, SpotLight | DirectionalLight):
        changes["direction"] = matrix[:3, :3] @ light.direction
    return light.replace(**changes)


class Environment(Description):
    """Light from infinitely far away: a value, a colour, or a latitude-longitude image (file or array).

    `rotation` turns it about +Y, in degrees, counter-clockwise seen from above. The matrix `orientation`
    then turns or mirrors it in any way.
    """

    positional = ("radiance",)

    radiance: np.ndarray
    intensity: Amount = 1.0
    rotation: float = 0.0
    orientation: _Orientation = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))

    @classmethod
    def from_cube(cls, faces: Sequence[Any], **fields: Any) -> Self:
        """From the six files or arrays of a cube map, as OpenGL has them: +X, -X, +Y, -Y, +Z, -Z."""
        images = (
            [cls(face).radiance for face in faces] if isinstance(faces, list | tuple | np.ndarray) else []
        )
        if len(images) != 6 or {image.shape[:2] for image in images} != {(len(images[0]),) * 2}:
            raise InputError("a cube map should be six square images of one size")
        if len(images[0]) > _LARGEST_FACE:
            raise InputError(f"a cube map's faces should have at most {_LARGEST_FACE} texels a side")
        return cls(from_cube(np.array(images)), **fields)

    @field_validator("radiance", mode="before")
    @classmethod
    def _linear_rgb(cls, value: Any) -> np.ndarray:
        if not isinstance(value, str | os.PathLike) and np.ndim(value) < 2:
            value = np.array([[Light(color=value).color]])
        pixels = image_array(value)
        if pixels.dtype.kind == "u":
            pixels = srgb_to_linear(pixels / np.iinfo(pixels.dtype).max)
        return image_array(pixels[:, :, [0, 1, 2] if pixels.shape[2] >= 3 else [0, 0, 0]])

    @model_validator(mode="after")
    def _representable(self) -> Self:
        _check_product(float(np.abs(self.radiance).max()), self.intensity)
        return self

    def axes(self) -> np.ndarray:
        """Rows: where the image's X, Y and Z axes point."""
        left, _, right = np.linalg.svd(self.orientation)
        return (left @ right @ transform(rotate=(0, self.rotation % 360, 0))[:3, :3]).T
