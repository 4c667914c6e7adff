"""Describes the point light of KHR_lights_punctual, with an optional size and an optional profile."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from pathtracer.scene.base import Length, Vector
from pathtracer.scene.light import Direction, Light, check_product
from pathtracer.scene.lights.profile import OptionalProfile
from pathtracer.scene.transform import transform_points, unit

_DOWN = (0.0, -1.0, 0.0)
_PARALLEL = 1e-6  # Directions are parallel if the sine between them is below this.


class PointLight(Light):
    """A point that emits `intensity` per steradian. With a `radius` it is a glowing sphere of the same intensity.

    Light fades to nothing at `range`, by the window that KHR_lights_punctual recommends. The candelas of a `profile`,
    which is an IES file or a `Profile`, multiply the intensity. Its vertical angle 0 lies along `direction`, and its
    horizontal angle 0 toward `up`. That is +Y by default, or +X for a light that points straight down or up.
    """

    kind = "point"
    positional = ("position",)

    position: Vector
    radius: Length = 0.0
    range: Annotated[float, Field(gt=0)] | None = None
    profile: OptionalProfile = None
    direction: Direction = _DOWN
    up: Direction | None = None

    @model_validator(mode="after")
    def _aimed(self) -> Self:
        if self.profile is not None:
            check_product(self.profile.peak * max(self.color), self.intensity)
            if self.up is not None and _are_parallel(self.direction, self.up):
                raise ValueError("direction and up are parallel")
        elif self.kind == "point" and self.direction != _DOWN:
            raise ValueError("direction: a point light has one only with a profile; did you mean a spot?")
        elif self.kind in ("point", "spot") and self.up is not None:
            raise ValueError(f"up: a {self.kind} light has one only with a profile")
        return self

    @property
    def has_size(self) -> bool:
        return self.radius > 0

    @property
    def bounding_radius(self) -> float:
        return self.radius

    @property
    def cone(self) -> tuple[Any, float]:
        if self.profile is None:
            return super().cone
        # A profile holds for each point of a light with a size, so its beam has no one apex.
        return self.direction, 180 if self.has_size else self.profile.reach

    def axes(self) -> np.ndarray:
        """Returns the light's up, its left and its direction, as the rows of a matrix."""
        forward = unit(np.array(self.direction))
        up = self.up or ((1, 0, 0) if _are_parallel(forward, _DOWN) else (0, 1, 0))
        left = unit(np.cross(up, forward))
        return np.array([np.cross(forward, left), left, forward])

    def placed(self, matrix: np.ndarray) -> Self:
        return self.replace(
            position=transform_points(matrix, np.array(self.position)), **self._turned(matrix[:3, :3])
        )

    def _turned(self, linear: np.ndarray) -> dict[str, Any]:
        """Returns the fields that a 3x3 matrix changes."""
        if self.profile is None:
            return {}
        return {
            "direction": linear @ self.direction,
            "up": linear @ self.axes()[0],
            "profile": self.profile.mirror_image if np.linalg.det(linear) < 0 else self.profile,
        }

    def record(self, origin: np.ndarray) -> dict[str, Any]:
        return super().record(origin) | {
            "position": self.position - origin,
            "radius": self.bounding_radius,
            "inverse_range": 1 / (self.range or np.inf),
            "solid_angle": 4 * np.pi,
        }


def _are_parallel(first: Any, second: Any) -> bool:
    return bool(np.linalg.norm(np.cross(*unit(np.array([first, second], float)))) < _PARALLEL)
