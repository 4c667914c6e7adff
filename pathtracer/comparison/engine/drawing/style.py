"""How one engine draws: its conventions, and its GPU's way of sampling."""

from typing import NamedTuple

from pathtracer.bsdf.types import MASKINGS
from pathtracer.comparison.engine.conventions.choices import LETTER, Conventions, is_prefiltered
from pathtracer.comparison.engine.drawing.records import Records, turn_sky
from pathtracer.comparison.engine.drawing.trials import Sampling

PLAIN, MIPMAPPED = Sampling(), Sampling(1)


class Style(NamedTuple):
    conventions: Conventions = LETTER
    sampling: Sampling = MIPMAPPED

    def edit(self, records: Records) -> None:
        """Besides the conventions, only the shading normal counts, and emissive surfaces light nothing."""
        records.conventions = dict(self.conventions)
        records.departures = records.departures._replace(plain_normals=True)
        lamps = records.lighting.lamps
        lamps["source"]["intensity"][lamps["is_patch"] != 0] = 0
        if is_prefiltered(self.conventions):
            lamps["radius"] = 0
            if degrees := self.conventions["sky_turn"]:
                turn_sky(degrees, records)
        if self.conventions["visibility"] in MASKINGS[1:]:
            set_masking(self.conventions["visibility"], records)

    def but(self, **conventions: object) -> "Style":
        return self._replace(conventions=self.conventions | conventions)


def set_masking(name: str, records: Records) -> None:
    for material in records.materials:
        material["parameters"]["masking"] = MASKINGS.index(name)
