"""The rasterizer's packed scene, as records that a trial can change. No change needs another kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.comparison.engine.conventions.choices import CHOICES, LETTER
from pathtracer.comparison.engine.shading.departures import Departures
from pathtracer.compute.arrays import download
from pathtracer.compute.records import word_offset
from pathtracer.packed.layout import OBJECT, TEXTURE, material_layout
from pathtracer.raster.lighting.layout import LightingRecords, records_at
from pathtracer.raster.pipeline import Pipeline
from pathtracer.scene.transform import transform


class Records:
    """`objects` and `materials` are views of `heap`, a copy of the pipeline's. A mix is listed as its parts."""

    def __init__(self, pipeline: Pipeline, lighting: np.ndarray) -> None:
        bsdf, addresses = pipeline.bsdf_features, pipeline.models.addresses
        self._layout = bsdf.parameters
        self.heap, self.fronts = download(pipeline.heap).copy(), pipeline.models.fronts.copy()
        self.lighting = LightingRecords(lighting)
        self.objects = records_at(self.heap, addresses[0] if len(addresses) else 0, len(addresses), OBJECT)
        waiting = np.unique(self.objects["material"]).tolist()
        self.materials, self._textures = [], []
        parts = [self.objects, self.fronts, self.lighting.lamps, self.lighting.skies]
        for address in waiting:
            own = records_at(self.heap, address, 1, material_layout(bsdf))
            if own["parts"][0, 0]:
                waiting += own["parts"][0].tolist()
            else:
                textures = records_at(self.heap, own["textures"][0], own["all_textures"][0], TEXTURE)
                self.materials.append(own[0])
                self._textures += list(textures)
                parts += own, textures
        self._words = [part.view(np.int32) for part in parts]
        self._unedited = [words.copy() for words in self._words]
        self.restore()

    def restore(self) -> None:
        """Undoes all edits."""
        self.conventions, self.departures = dict(LETTER), Departures()
        for words, unedited in zip(self._words, self._unedited, strict=True):
            words[:] = unedited

    def offset(self, parameter: str) -> int:
        return word_offset(self._layout, parameter)

    def textures(self, *parameters: str) -> list[Any]:
        """Gives the TEXTURE records that drive one of these parameters, or all of them if none is named."""
        targets = list(map(self.offset, parameters))
        return [texture for texture in self._textures if not targets or texture["target"] in targets]

    def is_smoother_than(self, roughness: float) -> bool:
        """Whether any material's packed roughness is below `roughness`. Texels are not looked at."""
        return any(material["parameters"]["roughness"] < roughness for material in self.materials)

    def fingerprint(self) -> tuple[Any, ...]:
        """Gives a value that is the same after two sets of edits if they have left the records alike."""
        return b"".join(map(bytes, self._words)), *self.conventions.values(), *self.departures


Edit = Callable[[Records], object]


def turn_sky(degrees: float, records: Records) -> None:
    """Turns the environment about +Y, as its `rotation` does."""
    records.lighting.skies["axes"] @= transform(rotate=(0, degrees, 0))[:3, :3].T.astype(np.float32)


def departing(**values: Any) -> Edit:
    """Gives the edit that sets those conventions, and those fields of `Departures`."""

    def edit(records: Records) -> None:
        records.conventions |= {name: values[name] for name in values.keys() & CHOICES}
        records.departures = records.departures._replace(
            **{name: values[name] for name in values.keys() - CHOICES}
        )

    return edit
