"""What all punctual lights share. The kinds are in `lights`."""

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
    kind: ClassVar[str]  # its `type` in a scene file
    is_distant: ClassVar[bool] = False
    own_fields: ClassVar[tuple[tuple[str, str], ...]] = ()  # of the PUNCTUAL record, for its `profile`

    name: str = ""
    color: Color = (1.0, 1.0, 1.0)
    intensity: Amount = 1.0
    motion: OptionalMover = Field(None, exclude=True, repr=False)

    def at(self, time: float) -> Self:
        """As its motion leaves it after so many seconds."""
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
        """Whether a ray can find it."""

    @property
    def cone(self) -> tuple[Any, float]:
        """The axis of the cone that it shines into, and the half angle in degrees."""
        return (0, 0, 1), 180

    @abstractmethod
    def placed(self, matrix: np.ndarray) -> Self:
        """As in glTF, scale moves a light and leaves its intensity and range alone."""

    def record(self, origin: np.ndarray) -> dict[str, Any]:
        """Its fields of the PUNCTUAL record, with positions relative to `origin`. An image becomes its address."""
        cutoff = np.cos(np.radians(self.cone[1]))
        return {
            "intensity": np.multiply(self.color, self.intensity),
            "distant": self.is_distant,
            "cutoff": cutoff,
        }
