"""Packs materials, with their textures and their tables."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.bsdf.kulla_conty import albedo_table
from pathtracer.bsdf.plastic_table import plastic_table
from pathtracer.bsdf.sheen import sheen_table
from pathtracer.bsdf.tables import rows_between
from pathtracer.bsdf.types import CORE_WORDS, DISTRIBUTIONS, MASKINGS, MODEL_CODES, SWITCHES
from pathtracer.device.layout import MATERIAL, TEXTURE
from pathtracer.device.pack_textures import TexturePacker
from pathtracer.records import Heap
from pathtracer.scene.base import MAX_RADIANCE
from pathtracer.scene.material import CookTorrance, Material, Plastic
from pathtracer.scene.parameter import Parameter
from pathtracer.scene.texture import Texture

_FIRST = ("opacity", "emission")
_HEIGHT, _IRRADIANCE = Parameter(1, -MAX_RADIANCE, MAX_RADIANCE), Parameter(3, 0, MAX_RADIANCE, is_color=True)


class MaterialPacker:
    """Only the rasterizer gets mipmaps and occlusion, and only an `extended` kernel the textures of its fields."""

    def __init__(self, heap: Heap, for_raster: bool = False, extended: bool = True) -> None:
        self._heap, self._for_raster, self._extended = heap, for_raster, extended
        self._textures = TexturePacker(heap, mipmaps=for_raster)
        self._tables: dict[tuple, int] = {}

    def texels(self) -> np.ndarray:
        return self._textures.texels.words()

    def add(self, material: Material) -> int:
        record = np.zeros((), MATERIAL)
        self._fill_parameters(record["parameters"], material)
        self._fill_tables(record["parameters"], material)
        textures = self._texture_records(material)
        record["textures"], record["all_textures"] = self._heap.add(textures), len(textures)
        record["opacity_textures"] = isinstance(material.opacity, Texture)
        record["emission_textures"] = sum(isinstance(getattr(material, name), Texture) for name in _FIRST)
        if isinstance(material, CookTorrance) and material.clearcoat != 0:
            record["emission_textures"] = len(textures)
        if material.bump_map is not None:
            record["bump"] = record["textures"] + (len(textures) - 1) * TEXTURE.itemsize // 4
        if self._for_raster:
            self._fill_maps(record, material)
        record["alpha_cutoff"] = -1 if material.alpha_cutoff is None else material.alpha_cutoff
        for name in ("double_sided", "cull_backfaces", "black_back"):
            record[name] = getattr(material, name)
        return self._heap.add(record)

    def _fill_maps(self, record: np.ndarray, material: Material) -> None:
        """Those that drive no parameter, and so have no use for a target."""
        if material.bump_map is not None:
            heights = self._textures.parameter(material.bump_map, "slope", _HEIGHT)
            heights["scale"], heights["bias"] = (
                heights[key] * material.bump_scale for key in ("scale", "bias")
            )
            heights["nearest"], values = False, material.bump_map.values()[:, 0] * material.bump_scale
            record["height"], record["height_range"] = self._heap.add(heights), (values.min(), values.max())
        if material.light_map is not None:
            record["light_map"] = self._heap.add(
                self._textures.parameter(material.light_map, "emission", _IRRADIANCE)
            )

    def _texture_records(self, material: Material) -> np.ndarray:
        """Those of the bump map come last."""
        marks, packer = material.parameters(), self._textures
        names = [*_FIRST, *(name for name in marks if name not in _FIRST)]
        records = [
            packer.parameter(getattr(material, name), name, marks[name])
            for name in names
            if isinstance(getattr(material, name), Texture) and (self._for_raster or name != "occlusion")
        ]
        for name in ("normal", "clearcoat_normal"):
            if texture := getattr(material, f"{name}_map", None):
                records.append(packer.direction(texture, name, getattr(material, f"{name}_scale")))
        if texture := getattr(material, "anisotropy_map", None):
            records.append(packer.direction(texture, "grain"))
        if material.bump_map is not None:
            records += packer.slopes(material.bump_map, material.bump_scale)
        textures = np.array(records, TEXTURE)
        return textures if self._extended else textures[textures["target"] < CORE_WORDS]

    def _fill_parameters(self, parameters: np.ndarray, material: Material) -> None:
        parameters["ior"] = 1
        for name in {*material.parameters(), "ior", *SWITCHES} & vars(material).keys():
            if not isinstance(value := getattr(material, name), Texture):
                parameters[name] = value
        parameters["model"] = MODEL_CODES[material.model]
        parameters["distribution"] = DISTRIBUTIONS.index(getattr(material, "distribution", "ggx"))
        parameters["masking"] = MASKINGS.index(getattr(material, "masking", "separable"))
        parameters["is_mitsuba"] = getattr(material, "variant", "") == "mitsuba"
        parameters["normal"] = parameters["clearcoat_normal"] = (0, 0, 1)
        parameters["grain"] = (1, 0)

    def _fill_tables(self, parameters: np.ndarray, material: Material) -> None:
        if isinstance(material, Plastic):
            rows = _rows(material.roughness)
            parameters["albedo_table"] = self._table(
                plastic_table, material.distribution, material.ior, material.variant, rows
            )
        if isinstance(material, CookTorrance):
            if material.energy_preserving:
                parameters["albedo_table"] = self._table(
                    albedo_table, material.distribution, material.masking
                )
            if material.sheen_color != (0, 0, 0):
                parameters["sheen_table"] = self._table(sheen_table, _rows(material.sheen_roughness))

    def _table(self, make: Callable[..., np.ndarray], *arguments: Any) -> int:
        if (make, arguments) not in self._tables:
            self._tables[make, arguments] = self._heap.add(make(*arguments))
        return self._tables[make, arguments]


def _rows(roughness: float | Texture) -> range:
    values = roughness.values()[:, 0].clip(0, 1) if isinstance(roughness, Texture) else np.array(roughness)
    return rows_between(values.min(), values.max())
