"""A point light that throws an image, as Mitsuba's `projector`."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from pathtracer.scene.kernel import PunctualRef, SceneRef, dot, func, i32, ti, vec2, vec3
from pathtracer.scene.light import Direction, check_product
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.lights.point import PointLight
from pathtracer.scene.vertices import unit


class ProjectorLight(PointLight):
    """On a wall that faces it 1 m away, the irradiance is the `image` times `color` and `intensity`.

    It is aimed as a camera is, and `fov` is its vertical angle in degrees. `wrap` is as for a texture.
    """

    kind = "projector"
    # `across` and `down` take a direction at a depth of 1 to the image, from -0.5 to 0.5.
    own_fields = (("across", "3f4"), ("down", "3f4"), ("image", "i4"), ("size", "2i4"), ("repeats", "i4"))

    image: np.ndarray
    direction: Direction = (0.0, 0.0, -1.0)
    up: Direction = (0.0, 1.0, 0.0)
    fov: Annotated[float, Field(gt=0, lt=180)] = 40.0
    wrap: Literal["clamp", "repeat"] = "clamp"

    @field_validator("image", mode="before")
    @classmethod
    def _linear_rgb(cls, value: Any) -> np.ndarray:
        return Environment.linear_rgb(value)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not unit(np.cross(self.direction, self.up)).any():
            raise ValueError("direction and up are parallel")
        if self.image.min() < 0:
            raise ValueError("image: should not be negative")
        check_product(float(self.image.max()) * max(self.color), self.intensity)
        return self

    @property
    def _half_sides(self) -> np.ndarray:
        return np.tan(np.radians(self.fov / 2)) * np.array([self.image.shape[1] / self.image.shape[0], 1])

    @property
    def cone(self) -> tuple[Any, float]:
        return self.direction, float(np.degrees(np.arctan(np.hypot(*self._half_sides))))

    def placed(self, matrix: np.ndarray) -> Self:
        linear = matrix[:3, :3]
        image = self.image[:, ::-1] if np.linalg.det(linear) < 0 else self.image
        return (
            super()
            .placed(matrix)
            .replace(direction=linear @ self.direction, up=linear @ self.up, image=image)
        )

    def record(self, origin: np.ndarray) -> dict[str, Any]:
        forward = unit(np.array(self.direction))
        right = unit(np.cross(forward, self.up))
        width, height = 2 * self._half_sides
        return super().record(origin) | {
            "direction": forward,
            "across": right / width,
            "down": np.cross(forward, right) / height,
            "image": self.image,
            "size": self.image.shape[1::-1],
            "repeats": self.wrap == "repeat",
            "solid_angle": width * height * self.image.mean(),
        }


@func
def tint(scene: SceneRef, light: PunctualRef, direction: vec3) -> vec3:
    depth = dot(light.direction, direction)
    place = vec2(dot(light.across, direction), dot(light.down, direction))
    color = vec3(0)
    if 2 * abs(place).max() < depth:
        size = light.size
        texel = (place / depth + 0.5) * size - 0.5
        for tap in range(4):
            cell = ti.floor(texel, i32) + ti.Vector([tap & 1, tap >> 1])
            weights = 1 - abs(texel - cell)
            cell = ti.select(light.repeats, (cell + size) % size, ti.min(ti.max(cell, 0), size - 1))
            color += weights.x * weights.y * scene.vec3s[light.image + 3 * (cell.y * size.x + cell.x)]
        color /= depth * depth * depth
    return color
