"""Defines what all punctual lights share. The kinds are in `lights`."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from pathtracer.scene.base import MAX_RADIANCE, Amount, Color, Description, Vector
from pathtracer.scene.motion import OptionalMover


def _not_zero(direction: tuple[float, float, float]) -> tuple[float, float, float]:
    if not np.linalg.norm(direction):
        raise ValueError("should not be zero")
    return direction


def check_product(peak: float, intensity: float) -> None:
    if peak * intensity > MAX_RADIANCE:
        raise ValueError(f"colour times intensity is {peak * intensity:g}; the limit is {MAX_RADIANCE:g}")


Direction = Annotated[Vector, AfterValidator(_not_zero)]


class Light(Description):
    kind: ClassVar[str]  # This is the light's `type` in a scene file.
    is_distant: ClassVar[bool] = False
    own_fields: ClassVar[tuple[tuple[str, str], ...]] = ()  # A kind adds these to the PUNCTUAL record.

    name: str = ""
    color: Color = (1.0, 1.0, 1.0)
    intensity: Amount = 1.0
    motion: OptionalMover = Field(None, exclude=True, repr=False)

    def at(self, time: float) -> Self:
        """Returns the light where its motion takes it in `time` seconds."""
        if not self.motion:
            return self
        return self.placed(self.motion.matrix(time)).replace(motion=self.motion.later(time))

    @model_validator(mode="after")
    def _representable(self) -> Self:
        check_product(max(self.color), self.intensity)
        return self

    @property
    @abstractmethod
    def has_size(self) -> bool:
        """Tells whether the light has an extent, so that a ray can hit it."""

    @property
    def cone(self) -> tuple[Any, float]:
        """Gives the axis of the cone that the light shines into, and its half angle in degrees."""
        return (0, 0, 1), 180

    @abstractmethod
    def placed(self, matrix: np.ndarray) -> Self:
        """Returns the light moved by a 4x4 matrix. As in glTF, scale leaves its intensity and range alone."""

    def record(self, origin: np.ndarray) -> dict[str, Any]:
        """Returns the light's fields of the PUNCTUAL record, with positions relative to `origin`.

        Packing replaces an image among them by its address.
        """
        cutoff = np.cos(np.radians(self.cone[1]))
        return {
            "intensity": np.multiply(self.color, self.intensity),
            "distant": self.is_distant,
            "cutoff": cutoff,
        }
