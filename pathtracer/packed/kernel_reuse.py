"""Lets a scene with fewer kinds of material use the kernel of an earlier one, where compiling would take longer."""

from dataclasses import replace
from typing import Any

from pathtracer.packed.features import BsdfFeatures, SurfaceFeatures

# A kernel gives the same bytes with these and with further models, if its scene does not use them.
NEUTRAL_FLAGS = (
    "glossy", "ggx", "beckmann", "transmissive", "unlit", "albedo_tables", "energy_preserving", "extended", "sheen",
    "iridescent", "coated_emitters",
)  # fmt: skip
# A render of more samples than this, in all its pixels, gains more from a lean kernel than that takes to compile.
MOST_SAMPLES = 2**24


class KernelReuse:
    """Remembers the features of earlier scenes. The caller sets `samples` to the size of the next render."""

    def __init__(self) -> None:
        self.samples = 0
        self._earlier: dict[SurfaceFeatures, list[BsdfFeatures]] = {}

    def features_for(self, needed: BsdfFeatures, surface: SurfaceFeatures) -> BsdfFeatures:
        earlier = self._earlier.setdefault(surface, [])
        if needed not in earlier:
            if self.samples <= MOST_SAMPLES and (
                wider := [each for each in earlier if _covers(each, needed)]
            ):
                return wider[0]
            earlier.append(needed)
        return needed


def _covers(wide: BsdfFeatures, needed: BsdfFeatures) -> bool:
    added: dict[str, Any] = {name: True for name in NEUTRAL_FLAGS if getattr(wide, name)}
    return set(needed.models) <= set(wide.models) and replace(needed, models=wide.models, **added) == wide
