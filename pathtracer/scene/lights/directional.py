"""Describes the directional light of KHR_lights_punctual, with an optional size."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from pathtracer.scene.light import Direction, Light


class DirectionalLight(Light):
    """A light that travels along `direction`. `intensity` is the irradiance of a surface that faces it.

    `angle` is the full width of its disc in degrees: 0.53 for the sun. It is in the picture if `visible_to_camera`.
    """

    kind = "directional"
    is_distant = True
    positional = ("direction",)

    direction: Direction
    angle: Annotated[float, Field(ge=0, le=180)] = 0.0
    visible_to_camera: bool = False

    @property
    def has_size(self) -> bool:
        return self.angle > 0

    @property
    def cone(self) -> tuple[Any, float]:
        return self.direction, self.angle / 2

    def placed(self, matrix: np.ndarray) -> Self:
        return self.replace(direction=matrix[:3, :3] @ self.direction)

    def record(self, origin: np.ndarray) -> dict[str, Any]:
        return super().record(origin) | {
            "direction": np.divide(self.direction, np.linalg.norm(self.direction)),
            "radius": np.sin(np.radians(self.angle / 2)),
            "solid_angle": 1,
            "visible": self.visible_to_camera,
        }
