"""A copy of a rasterizer's packed scene, as records that can be changed. No change needs another kernel."""

from typing import Any

import numpy as np

from pathtracer.bsdf.faults import RIGHT
from pathtracer.compute.records import word_offset
from pathtracer.lights.types import ENVIRONMENT
from pathtracer.packed.features import Features
from pathtracer.packed.layout import OBJECT, TEXTURE, material_layout
from pathtracer.raster.lighting.pack import CONTENTS, DIFFUSE_LEVEL, LAMP


def _view(words: np.ndarray, address: Any, count: Any, layout: np.dtype) -> Any:
    return words[address : address + int(count) * layout.itemsize // 4].view(layout)


class Records:
    """`fronts` is the `front` of each object's DRAW, and `faults` are those of `bsdf.faults`."""

    def __init__(
        self,
        features: Features,
        heap: np.ndarray,
        addresses: np.ndarray,
        lighting: np.ndarray,
        fronts: np.ndarray,
    ) -> None:
        self._layout = features.bsdf.parameters
        self.heap, self.lighting, self.fronts = heap.copy(), lighting.copy(), fronts.copy()
        self.faults: dict[str, float] = dict(RIGHT)
        self.objects = _view(self.heap, addresses[0] if len(addresses) else 0, len(addresses), OBJECT)
        waiting = np.unique(self.objects["material"]).tolist()
        self.materials = []
        for address in waiting:
            (material,) = _view(self.heap, address, 1, material_layout(features.bsdf))
            if material["parts"][0]:
                waiting += material["parts"].tolist()
            else:
                self.materials.append(material)
        (contents,) = _view(self.lighting, 0, 1, CONTENTS)
        self.contents = contents
        self.lamps = _view(self.lighting, contents["lamps"], contents["lamp_count"], LAMP)
        self.skies = _view(self.lighting, contents["skies"], DIFFUSE_LEVEL + 1, ENVIRONMENT)

    def offset(self, parameter: str) -> int:
        return word_offset(self._layout, parameter)

    def textures(self, *parameters: str) -> list[Any]:
        """Those that drive one of these, or else all."""
        targets = list(map(self.offset, parameters))
        return [
            texture
            for material in self.materials
            for texture in _view(self.heap, material["textures"], material["all_textures"], TEXTURE)
            if not targets or texture["target"] in targets
        ]

    def is_smoother_than(self, roughness: float) -> bool:
        """Perhaps."""
        return any(material["parameters"]["roughness"] < roughness for material in self.materials)

    def fingerprint(self) -> bytes:
        """Equal where the changes are."""
        parts = [self.objects, self.lamps, self.skies, self.fronts, *self.materials, *self.textures()]
        return b"".join(part.tobytes() for part in parts) + repr(self.faults).encode()


def set_srgb(texture: Any, is_srgb: bool) -> None:
    """Its mipmaps are then averaged in the other space too."""
    if texture["srgb"] != is_srgb:
        texture["srgb"] = is_srgb
        texture["mipmaps"], texture["other_mipmaps"] = texture["other_mipmaps"], texture["mipmaps"]
