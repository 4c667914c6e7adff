"""Describes a flat lamp with a profile."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from pathtracer.scene.base import MAX_COORDINATE, is_real
from pathtracer.scene.lights.point import PointLight

LEAST_SIDE = 1e-6
_Side = Annotated[float, Field(ge=LEAST_SIDE, le=MAX_COORDINATE)]
_Sides = Annotated[
    tuple[_Side, _Side], BeforeValidator(lambda value: (value,) * 2 if is_real(value) else value)
]


class PanelLight(PointLight):
    """A rectangle that faces along `direction`, and each part of which shines by the `profile`.

    `size` is its side, or its width and then its height along `up`. If `round`, it is the ellipse within that. From
    afar it is the point light with that profile.
    """

    kind = "panel"
    own_fields = (("half_sides", "2f4"), ("area", "f4"), ("is_round", "i4"))

    size: _Sides = (1.0, 1.0)
    round: bool = False

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.profile is None:
            raise ValueError("profile is missing; a flat lamp without one is an area light")
        if self.radius or self.range:
            raise ValueError("a panel has no radius and no range")
        return self

    @property
    def has_size(self) -> bool:
        return True

    @property
    def bounding_radius(self) -> float:
        return float(max(self.size) if self.round else np.hypot(*self.size)) / 2

    def record(self, origin: np.ndarray) -> dict[str, Any]:
        width, height = self.size
        return super().record(origin) | {
            "half_sides": (width / 2, height / 2),
            "area": width * height * (np.pi / 4 if self.round else 1),
            "is_round": self.round,
        }
