"""Packs materials, with their textures and their tables."""

import functools

import numpy as np

from pathtracer.bsdf.models import KERNEL_CODE
from pathtracer.bsdf.types import DISTRIBUTIONS, MASKINGS, Models, core_words, model_code, stored_names
from pathtracer.compute.records import Heap, word_offset
from pathtracer.packed.features import BsdfFeatures
from pathtracer.packed.layout import TEXTURE, TEXTURE_WORDS, material_layout
from pathtracer.packed.pack_patterns import ORIGIN, Centre
from pathtracer.packed.pack_textures import TexturePacker
from pathtracer.scene.base import MAX_RADIANCE
from pathtracer.scene.material import Material
from pathtracer.scene.materials import CookTorrance, Mix, OpenPBR, model_of
from pathtracer.scene.parameter import Parameter
from pathtracer.scene.texture import BaseTexture

_ANY_COUNT = 2**30  # A mix has this count of textures, which `resolve` limits to the chosen part's.
_FIRST = ("opacity", "emission")
_HEIGHT, _IRRADIANCE = Parameter(1, -MAX_RADIANCE, MAX_RADIANCE), Parameter(3, 0, MAX_RADIANCE, is_color=True)


@functools.cache
def _stored_names(kind: type[Material], custom: Models) -> dict[str, str]:
    """Maps each attribute that kernels read to its field in the layout of parameters."""
    model = model_of(kind)
    if model.is_custom():
        return stored_names(model, custom.index(model))
    names = *model.kernel_parameters(), *model.switches, *model.constants, "ior"
    present = [name for name in names if name in kind.model_fields or hasattr(kind, name)]
    return {name: model.shared_names.get(name, name) for name in present}


class MaterialPacker:
    """Packs materials into the heap.

    Only the rasterizer gets mipmaps and occlusion, and only an `extended` kernel the textures of its extra parameters.
    """

    def __init__(
        self,
        heap: Heap,
        features: BsdfFeatures,
        for_raster: bool = False,
        textures: type[TexturePacker] = TexturePacker,
    ) -> None:
        self._heap, self._features, self._for_raster = heap, features, for_raster
        self._textures = textures(heap, features.parameters, for_raster)
        self._tables: dict[tuple, int] = {}
        self._layout, self._custom = material_layout(features), features.custom_models

    def texels(self) -> np.ndarray:
        return self._textures.texels.words()

    def add(self, material: Material, centre: Centre = ORIGIN) -> int:
        """`centre` is that of the meshes that will use it, as `pack_rest_poses` gives it."""
        record = np.zeros((), self._layout)
        self._fill_parameters(record["parameters"], material)
        self._fill_tables(record["parameters"], material)
        textures = self._texture_records(material, centre)
        record["textures"] = self._heap.add(textures)
        record["all_textures"] = len(textures)
        record["opacity_textures"] = isinstance(material.opacity, BaseTexture)
        record["emission_textures"] = sum(isinstance(getattr(material, name), BaseTexture) for name in _FIRST)
        if isinstance(material, CookTorrance | OpenPBR) and material.has("clearcoat"):
            record["emission_textures"] = len(textures)
        if material.bump_map is not None:
            record["bump"] = record["textures"] + (len(textures) - 1) * TEXTURE_WORDS
        if self._for_raster:
            self._fill_maps(record, material, centre)
        record["alpha_cutoff"] = -1 if material.alpha_cutoff is None else material.alpha_cutoff
        for name in ("double_sided", "cull_backfaces", "black_back", "additive_emission"):
            record[name] = getattr(material, name)
        record["cull_backfaces"] &= self._for_raster or not material.has_subsurface
        record["black_back"] &= not material.is_translucent
        if isinstance(material, Mix):
            self._fill_mix(record, material, textures, centre)
        return self._heap.add(record)

    def _fill_mix(self, record: np.ndarray, material: Mix, textures: np.ndarray, centre: Centre) -> None:
        record["parts"] = [self.add(part, centre) for part in material.branches()]
        record["all_textures"] = _ANY_COUNT
        for index in np.flatnonzero(textures["target"] == word_offset(self._features.parameters, "weight")):
            record["weight"] = record["textures"] + index * TEXTURE_WORDS

    def _fill_maps(self, record: np.ndarray, material: Material, centre: Centre) -> None:
        """Adds the rasterizer's maps of heights and of light.

        They drive no parameter, so their targets are not read.
        """
        if material.bump_map is not None:
            heights = self._textures.parameter(material.bump_map, "slope", _HEIGHT, centre)
            heights["scale"], heights["bias"] = (
                heights[key] * material.bump_scale for key in ("scale", "bias")
            )
            heights["nearest"] = False
            values = np.array(material.bump_map.value_range()) * material.bump_scale
            record["height"] = self._heap.add(heights)
            record["height_range"] = (values.min(), values.max())
        if material.light_map is not None:
            record["light_map"] = self._heap.add(
                self._textures.parameter(material.light_map, "emission", _IRRADIANCE)
            )

    def _texture_records(self, material: Material, centre: Centre) -> np.ndarray:
        """Makes the material's TEXTURE records. Those of opacity and emission come first, and the bump map's last."""
        if not material.textures:
            return np.zeros(0, TEXTURE)
        stored = _stored_names(type(material), self._custom)
        marks, packer = model_of(type(material)).kernel_parameters(), self._textures
        names = [*_FIRST, *(name for name in marks if name not in _FIRST)]
        records = [
            packer.parameter(getattr(material, name), stored[name], marks[name], centre)
            for name in names
            if isinstance(getattr(material, name), BaseTexture) and (self._for_raster or name != "occlusion")
        ]
        for name in ("normal", "clearcoat_normal"):
            if texture := material.normal_map if name == "normal" else material.get(f"{name}_map", None):
                records.append(packer.direction(texture, name, getattr(material, f"{name}_scale")))
        if texture := material.get("anisotropy_map", None):
            records.append(packer.direction(texture, "anisotropy_direction"))
        if material.bump_map is not None:
            records += packer.slopes(material.bump_map, material.bump_scale, centre)
        textures = np.array(records, TEXTURE)
        return (
            textures
            if self._features.extended
            else textures[textures["target"] < core_words(self._features.parameters)]
        )

    def _fill_parameters(self, parameters: np.ndarray, material: Material) -> None:
        parameters["ior"] = 1
        has_textures = bool(material.textures)
        for name, stored in _stored_names(type(material), self._custom).items():
            value = getattr(material, name)
            if not (has_textures and isinstance(value, BaseTexture)):
                parameters[stored] = value
        parameters["model"] = model_code(model_of(type(material)), self._custom)
        parameters["distribution"] = DISTRIBUTIONS.index(material.get("distribution", "ggx"))
        parameters["masking"] = MASKINGS.index(material.get("masking", "separable"))
        parameters["normal"] = parameters["clearcoat_normal"] = (0, 0, 1)
        parameters["anisotropy_direction"] = (1, 0)
        if material.has_subsurface:  # The rasterizer keeps the diffuse lobe, and blurs its light.
            parameters["diffuse_transmission"], parameters["transmittance"] = not self._for_raster, 1

    def _fill_tables(self, parameters: np.ndarray, material: Material) -> None:
        needed_tables = getattr(KERNEL_CODE.get(model_of(type(material))), "needed_tables", None)
        for name, make, arguments in needed_tables(material) if needed_tables else ():
            if (make, arguments) not in self._tables:
                self._tables[make, arguments] = self._heap.add(make(*arguments))
            parameters[name] = self._tables[make, arguments]
