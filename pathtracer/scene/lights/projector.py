"""Describes a point light that projects an image, as Mitsuba's `projector` does."""

from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, field_validator, model_validator

from pathtracer.scene.light import Direction, check_product
from pathtracer.scene.lights.environment import Environment, with_image_converted
from pathtracer.scene.lights.point import PointLight
from pathtracer.scene.lights.spot import RAMP_FIELDS, check_angles, ramp_fields
from pathtracer.scene.texture import UvTransform, Wrap
from pathtracer.scene.transform import unit

_FLIP = np.array([(-1, 0, 1), (0, 1, 0), (0, 0, 1)])  # It takes u to 1 - u.


class ProjectorLight(PointLight):
    """A light that gives a wall 1 m in front of it an irradiance of `image` times `color` and `intensity`.

    If the image's `quantity` is "intensity", that product is per steradian instead, so the wall's edges are darker. It
    is aimed as a camera is. `fov` is its vertical angle in degrees, and `aspect` the width of its beam over the height,
    which is the image's by default. `color_space`, `wrap`, `filter` and `uv_transform` are as for a texture. It may
    fade from `inner_angle` to `outer_angle`, as a spot with a linear falloff does.
    """

    kind = "projector"
    # `across` and `down` take a direction at a depth of 1 to the beam's rectangle, from -0.5 to 0.5.
    own_fields = (
        ("across", "3f4"),
        ("down", "3f4"),
        ("to_u", "3f4"),
        ("to_v", "3f4"),
        ("image", "i4"),
        ("size", "2i4"),
        ("wrap", "i4"),
        ("is_nearest", "i4"),
        ("is_irradiance", "i4"),
        *RAMP_FIELDS,
    )

    image: np.ndarray
    color_space: str = "auto"
    direction: Direction = (0.0, 0.0, -1.0)
    up: Direction = (0.0, 1.0, 0.0)
    fov: Annotated[float, Field(gt=0, lt=180)] = 40.0
    aspect: Annotated[float, Field(ge=1e-6, le=1e6)] | None = None
    quantity: Literal["irradiance", "intensity"] = "irradiance"
    wrap: Wrap = "clamp"
    filter: Literal["bilinear", "nearest"] = "bilinear"
    uv_transform: UvTransform = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0))
    inner_angle: Annotated[float, Field(ge=0, le=180)] = 0.0
    outer_angle: Annotated[float, Field(gt=0, le=180)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _converted(cls, fields: Any) -> Any:
        return with_image_converted(fields, "image")

    @field_validator("image", mode="before")
    @classmethod
    def _linear_rgb(cls, value: Any) -> np.ndarray:
        return Environment.linear_rgb(value)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.profile is not None:
            raise ValueError("profile: a projector has its image in place of one")
        if not unit(np.cross(self.direction, self.up)).any():
            raise ValueError("direction and up are parallel")
        check_angles(self.inner_angle, self.outer_angle or 180)
        if self.image.min() < 0:
            raise ValueError("image: should not be negative")
        check_product(float(self.image.max()) * max(self.color), self.intensity)
        return self

    @property
    def _half_sides(self) -> np.ndarray:
        aspect = self.aspect or self.image.shape[1] / self.image.shape[0]
        return np.tan(np.radians(self.fov / 2)) * np.array([aspect, 1])

    @property
    def cone(self) -> tuple[Any, float]:
        return self.direction, min(
            float(np.degrees(np.arctan(np.hypot(*self._half_sides)))), self.outer_angle or 180
        )

    def _turned(self, linear: np.ndarray) -> dict[str, Any]:
        changes = {"direction": linear @ self.direction, "up": linear @ self.up}
        if np.linalg.det(linear) < 0:
            mirrored = _FLIP @ [*self.uv_transform, (0, 0, 1)] @ _FLIP
            changes |= {"image": self.image[:, ::-1], "uv_transform": mirrored[:2].tolist()}
        return changes

    def image_flux(self) -> np.ndarray:
        """Integrates the image over the beam as an intensity, for each channel. No other factor is applied."""
        x, y = ((np.arange(count) + 0.5) / count * 2 - 1 for count in self.image.shape[1::-1])
        squares = 1 + np.add.outer((y * self._half_sides[1]) ** 2, (x * self._half_sides[0]) ** 2)
        return 4 * self._half_sides.prod() * np.tensordot(squares**-1.5, self.image, 2) / squares.size

    def record(self, origin: np.ndarray) -> dict[str, Any]:
        forward = unit(np.array(self.direction))
        right = unit(np.cross(forward, self.up))
        width, height = 2 * self._half_sides
        ramp = {"cone_offset": 1}
        if self.outer_angle is not None:
            ramp = ramp_fields(self.inner_angle, self.outer_angle, is_linear=True)
        solid_angle = (
            width * height * self.image.mean() if self.quantity == "irradiance" else self.image_flux().mean()
        )
        return super().record(origin) | {
            **ramp,
            "direction": forward,
            "across": right / width,
            "down": np.cross(forward, right) / height,
            "image": self.image,
            "size": self.image.shape[1::-1],
            "to_u": self.uv_transform[0],
            "to_v": self.uv_transform[1],
            "wrap": get_args(Wrap).index(self.wrap),
            "is_nearest": self.filter == "nearest",
            "is_irradiance": self.quantity == "irradiance",
            "solid_angle": solid_angle,
        }
