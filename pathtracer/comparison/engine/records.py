"""A copy of the rasterizer's packed scene, as records that a trial can change. No change needs another kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.comparison.engine.shader import Departures
from pathtracer.compute.arrays import download
from pathtracer.compute.records import word_offset
from pathtracer.packed.layout import OBJECT, TEXTURE, material_layout
from pathtracer.raster.lighting.layout import LightingRecords, records_at
from pathtracer.raster.pipeline import Pipeline


class Records:
    """`objects` and `materials` are views of `heap`. A mix is listed as its parts."""

    def __init__(self, pipeline: Pipeline, lighting: np.ndarray) -> None:
        bsdf, addresses = pipeline.bsdf_features, pipeline.models.addresses
        self._layout = bsdf.parameters
        self.heap, self.fronts = download(pipeline.heap).copy(), pipeline.models.fronts.copy()
        self.lighting = LightingRecords(lighting)
        self.departures = Departures()
        self.objects = records_at(self.heap, addresses[0] if len(addresses) else 0, len(addresses), OBJECT)
        waiting = np.unique(self.objects["material"]).tolist()
        self.materials = []
        for address in waiting:
            (material,) = records_at(self.heap, address, 1, material_layout(bsdf))
            if material["parts"][0]:
                waiting += material["parts"].tolist()
            else:
                self.materials.append(material)

    def offset(self, parameter: str) -> int:
        return word_offset(self._layout, parameter)

    def textures(self, *parameters: str) -> list[Any]:
        """Gives the TEXTURE records that drive one of these parameters, or all of them if none is named."""
        targets = list(map(self.offset, parameters))
        return [
            texture
            for material in self.materials
            for texture in records_at(self.heap, material["textures"], material["all_textures"], TEXTURE)
            if not targets or texture["target"] in targets
        ]

    def is_smoother_than(self, roughness: float) -> bool:
        """Whether any material's packed roughness is below `roughness`. Texels are not looked at."""
        return any(material["parameters"]["roughness"] < roughness for material in self.materials)

    def fingerprint(self) -> bytes:
        """Gives bytes that are equal for two copies if the edits have left them alike."""
        lighting = self.lighting
        parts = [self.objects, lighting.lamps, lighting.skies, self.fronts, self.departures.uniforms()]
        return b"".join(part.tobytes() for part in (*parts, *self.materials, *self.textures()))


Edit = Callable[[Records], object]


def departing(**values: Any) -> Edit:
    """Gives the edit that sets those fields of `Departures`."""

    def edit(records: Records) -> None:
        records.departures = records.departures._replace(**values)

    return edit
