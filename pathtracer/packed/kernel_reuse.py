"""Lets a scene with fewer kinds of material use the kernel of an earlier one, where compiling would take longer."""

from dataclasses import replace
from typing import Any

from pathtracer.packed.features import Features

# A kernel gives the same bytes with these and with further models, if its scene does not use them.
NEUTRAL_FLAGS = (
    "glossy", "ggx", "beckmann", "transmissive", "unlit", "albedo_tables", "energy_preserving", "extended", "sheen",
    "iridescent", "coated_emitters",
)  # fmt: skip
# A render of more samples than this, in all its pixels, gains more from a lean kernel than that takes to compile.
MOST_SAMPLES = 2**24


class KernelReuse:
    """`samples` is the size of the render that the next scene is packed for."""

    def __init__(self) -> None:
        self.samples = 0
        self._earlier: list[Features] = []

    def features_for(self, needed: Features) -> Features:
        if needed in self._earlier:
            return needed
        if self.samples <= MOST_SAMPLES:
            for earlier in self._earlier:
                if _covers(earlier, needed):
                    return earlier
        self._earlier.append(needed)
        return needed


def _covers(wide: Features, needed: Features) -> bool:
    added: dict[str, Any] = {name: True for name in NEUTRAL_FLAGS if getattr(wide, name)}
    return set(needed.models) <= set(wide.models) and replace(needed, models=wide.models, **added) == wide
