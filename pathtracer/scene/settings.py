from typing import Annotated, Literal

from pydantic import Field

from pathtracer.scene.base import Description

MAX_IMAGE_SIDE = 32768
MAX_SAMPLES = 2**30
FILTER_REACH = 2  # No filter reaches farther than so many pixels from a pixel's centre.

_Side = Annotated[int, Field(ge=1, le=MAX_IMAGE_SIDE)]
Size = tuple[_Side, _Side]
Filter = Literal["box", "center", "tent", "gaussian", "pbrt-gaussian", "blackman-harris"]


class Settings(Description):
    """A scene's own defaults, which the options of a render override.

    With `clip_filter`, the pixels at the image's edge take no light from beyond it, as in Mitsuba.
    """

    size: Size | None = None
    spp: Annotated[int, Field(ge=1, le=MAX_SAMPLES)] = 256
    max_bounces: Annotated[int, Field(ge=0, le=MAX_SAMPLES)] | None = None
    filter: Filter = "box"
    clip_filter: bool = False
    transparent: bool = False
