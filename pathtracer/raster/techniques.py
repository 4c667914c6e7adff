"""The choice of real-time techniques, and of their quality."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pathtracer.device.features import Passes
from pathtracer.scene.base import Description

_PROBES = {"nearest": -1, "bilinear": 0, "trilinear": 1, "anisotropic": 16, "ewa": 16}


class Techniques(Description):
    msaa: Literal[1, 2, 4, 8] = 1
    aa: Literal["none", "ssaa", "fxaa", "taa"] = "none"
    aa_samples: Annotated[int, Field(ge=1, le=1024)] = 16
    shading: Literal["flat", "gouraud", "phong"] = "phong"
    pipeline: Literal["forward", "deferred"] = "forward"
    shadow_filter: Literal["hard", "pcf", "pcss", "variance"] = "pcf"
    shadow_taps: Annotated[int, Field(ge=2, le=32)] | None = None
    shadow_size: Annotated[int, Field(ge=32, le=8192)] = 2048
    cascades: Annotated[int, Field(ge=0, le=8)] = 0
    ao: Literal["none", "ssao", "gtao"] = "none"
    ao_samples: Annotated[int, Field(ge=4, le=4096)] = 64
    harmonics: Annotated[int, Field(ge=0, le=16)] = 0
    transparency: Literal["peeled", "sorted", "weighted"] = "peeled"
    parallax: Annotated[int, Field(ge=0, le=1024)] = 0
    texture_filter: Literal["nearest", "bilinear", "trilinear", "anisotropic", "ewa"] = "anisotropic"
    skybox: Annotated[int, Field(ge=0, le=2048)] = 0

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.aa == "ssaa" and self.scale**2 != self.aa_samples:
            raise ValueError(
                f"aa_samples: SSAA takes a square number, such as 4, 9 or 16, got {self.aa_samples}"
            )
        if self.pipeline == "deferred" and (self.msaa > 1 or self.shading != "phong"):
            raise ValueError(
                "a G-buffer holds one point for each pixel, so it has no MSAA, and no flat or Gouraud shading"
            )
        return self

    @property
    def scale(self) -> int:
        """How many times as wide the image is drawn."""
        return math.isqrt(self.aa_samples) if self.aa == "ssaa" else 1

    @property
    def probes(self) -> int:
        """As in `Footprint`."""
        return _PROBES[self.texture_filter]

    def passes(self) -> Passes:
        return Passes(
            shading=self.shading,
            deferred=self.pipeline == "deferred",
            shadow_filter=self.shadow_filter,
            cascaded=self.cascades > 0,
            screen_occlusion=self.ao != "none",
            weighted=self.transparency == "weighted",
            parallax=self.parallax > 0,
            ewa=self.texture_filter == "ewa",
            skybox=self.skybox > 0,
        )
