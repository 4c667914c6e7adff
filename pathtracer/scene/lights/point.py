"""Describes the point light of KHR_lights_punctual, with an optional size."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from pathtracer.scene.base import Length, Vector
from pathtracer.scene.light import Light
from pathtracer.scene.transform import transform_points


class PointLight(Light):
    """A point that emits `intensity` per steradian. With a `radius` it is a glowing sphere of the same intensity.

    Light fades to nothing at `range`, by the window that KHR_lights_punctual recommends.
    """

    kind = "point"
    positional = ("position",)

    position: Vector
    radius: Length = 0.0
    range: Annotated[float, Field(gt=0)] | None = None

    @property
    def has_size(self) -> bool:
        return self.radius > 0

    def placed(self, matrix: np.ndarray) -> Self:
        return self.replace(position=transform_points(matrix, np.array(self.position)))

    def record(self, origin: np.ndarray) -> dict[str, Any]:
        return super().record(origin) | {
            "position": self.position - origin,
            "radius": self.radius,
            "inverse_range": 1 / (self.range or np.inf),
            "solid_angle": 4 * np.pi,
        }
