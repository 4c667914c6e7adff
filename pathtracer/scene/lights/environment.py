import os
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, field_validator, model_validator

from pathtracer.errors import InputError
from pathtracer.images.arrays import image_array
from pathtracer.images.color import full_scale, srgb_to_linear
from pathtracer.images.cube_map import from_cube
from pathtracer.images.origins import derived
from pathtracer.images.pixels import Picture
from pathtracer.scene.base import Amount, Description, Vector, finite_array
from pathtracer.scene.light import check_product
from pathtracer.scene.lights.point import PointLight
from pathtracer.scene.texture import Texture
from pathtracer.scene.transform import nearest_rotation, transform

_LARGEST_FACE = 2048


def _orthonormal(value: Any) -> Any:
    matrix = finite_array(value, (3,), "row").astype(np.float64)
    if len(matrix) != 3 or not np.allclose(matrix @ matrix.T, np.eye(3), atol=1e-4):
        raise ValueError("should be a 3x3 matrix that only turns or mirrors")
    return matrix.tolist()


_Orientation = Annotated[tuple[Vector, Vector, Vector], BeforeValidator(_orthonormal)]


def _as_image(value: Any) -> Any:
    if isinstance(value, str | os.PathLike | Picture) or np.ndim(value) >= 2:
        return value
    return np.array([[PointLight((0, 0, 0), color=value).color]])


def with_image_converted(fields: Any, key: str) -> Any:
    """Converts a light's image from the `color_space` among its fields, which is then spent and so is left out."""
    if fields.get("color_space", "auto") == "auto" or key not in fields:
        return fields
    rest = {name: value for name, value in fields.items() if name != "color_space"}
    texture = Texture(_as_image(fields[key]), color_space=fields["color_space"]).without_primaries(True)
    if texture.tiles:
        raise ValueError(f"{key}: a sparse set of UDIM tiles can be used only in a material's texture")
    return rest | {key: derived(texture.values(True).reshape(*texture.image.shape[:2], 3), texture.image)}


class Environment(Description):
    """Light from infinitely far away: a value, a colour, or a latitude-longitude image (file or array).

    `rotation` turns it about +Y, in degrees, counter-clockwise seen from above. The matrix `orientation`
    then turns or mirrors it in any way. `color_space` is as for a texture; `radiance` is converted from it at once.
    """

    positional = ("radiance",)

    radiance: np.ndarray
    intensity: Amount = 1.0
    color_space: str = "auto"
    rotation: float = 0.0
    orientation: _Orientation = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))

    @classmethod
    def from_cube(cls, faces: Sequence[Any], **fields: Any) -> Self:
        """Resamples the six files or arrays of a cube map, in OpenGL's order: +X, -X, +Y, -Y, +Z, -Z."""
        space = fields.pop("color_space", "auto")
        listed = faces if isinstance(faces, list | tuple | np.ndarray) else []
        images = [cls(face, color_space=space).radiance for face in listed]
        if len(images) != 6 or {image.shape[:2] for image in images} != {(len(images[0]),) * 2}:
            raise InputError("a cube map should be six square images of one size")
        if len(images[0]) > _LARGEST_FACE:
            raise InputError(f"a cube map's faces should have at most {_LARGEST_FACE} texels a side")
        return cls(derived(from_cube(np.array(images)), *images), **fields)

    @model_validator(mode="before")
    @classmethod
    def _converted(cls, fields: Any) -> Any:
        return with_image_converted(fields, "radiance")

    @field_validator("radiance", mode="before")
    @classmethod
    def linear_rgb(cls, value: Any) -> np.ndarray:
        given = pixels = image_array(_as_image(value))
        if pixels.dtype.kind == "u":
            pixels = srgb_to_linear(pixels / full_scale(pixels.dtype))
        return derived(image_array(pixels[:, :, [0, 1, 2] if pixels.shape[2] >= 3 else [0, 0, 0]]), given)

    @model_validator(mode="after")
    def _representable(self) -> Self:
        check_product(float(np.abs(self.radiance).max()), self.intensity)
        return self

    def axes(self) -> np.ndarray:
        """Returns the directions of the image's X, Y and Z axes in the world, as the rows of a matrix."""
        orientation = nearest_rotation(np.array(self.orientation))
        return (orientation @ transform(rotate=(0, self.rotation % 360, 0))[:3, :3]).T
