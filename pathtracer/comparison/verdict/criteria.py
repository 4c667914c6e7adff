"""How two images are to be compared."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pathtracer.film.tonemap import check_display
from pathtracer.scene.base import Description

# This is the default tolerance against a scene. It is tighter, since the envelope allows for what may differ.
FRAME_TOLERANCE = 0.005


class Criteria(Description):
    tolerance: Annotated[float, Field(ge=0, le=1e6)] = 0.02
    outliers: Annotated[float, Field(ge=0, le=1)] = 0.01
    exposure: float = 0
    tonemap: str = "none"
    silhouettes: bool = True

    @model_validator(mode="after")
    def _known_display(self) -> Self:
        check_display(self.exposure, self.tonemap)
        return self
