"""A material's parameters at one point, with its textures and the mesh's colours applied."""

from typing import Any

import numpy as np

from pathtracer.backend import Ref, f32, i32, ti, vec2, vec3, vec4
from pathtracer.bsdf.types import CORE_WORDS, PARAMETERS
from pathtracer.device.layout import TEXTURE
from pathtracer.device.point import interpolate, uv_at, uv_step
from pathtracer.device.texture import Spread, lookup
from pathtracer.records import Table, struct_of, word_offset
from pathtracer.scene.material import MODELS

_TEXTURE_WORDS = TEXTURE.itemsize // 4
_OPACITY, _EMISSION = word_offset(PARAMETERS, "opacity"), word_offset(PARAMETERS, "emission")
_TINTED = [word_offset(PARAMETERS, "base_color") + channel for channel in range(3)] + [_OPACITY]
TEXTURED = {name for name in PARAMETERS.names or () if PARAMETERS[name].base.kind == "f"}
# What a feature's code reads, besides the parameters of the scene's models.
_NEEDED_BY = {
    "glossy": ("roughness", "anisotropy", "distribution", "masking", "ior"),
    "albedo_tables": ("albedo_table", "nonlinear"),
    "transmissive": ("absorption", "relative_ior"),
    "tangents": ("normal",),
    "bumped": ("slope",),
}


def material_words(scene: Any) -> int:
    return PARAMETERS.itemsize // 4 if scene.features.extended else CORE_WORDS


def material_type(features: Any) -> Any:
    """A struct of the PARAMETERS that kernels with those features read."""
    return struct_of(np.dtype([(name, _as_stored(name)) for name in parameter_names(features)]))


def parameter_names(features: Any) -> list[str]:
    names = PARAMETERS.names or ()
    if features.extended:
        return list(names)
    needed = {name for model in features.models for name in MODELS[model].parameters()} | {"model"}
    needed |= {name for feature, more in _NEEDED_BY.items() if getattr(features, feature) for name in more}
    return [name for name in names if name in needed and word_offset(PARAMETERS, name) < CORE_WORDS]


def _as_stored(name: str) -> np.dtype:
    """LLVM turns tests of one integer into a switch, which it cannot vectorise."""
    return np.dtype("f4") if name in ("model", "distribution", "masking") else PARAMETERS[name]


@ti.func
def by_name(values: Ref) -> Any:
    """The record of `PARAMETERS` in `values`."""
    return ti.static(Table(values, PARAMETERS))[0]


@ti.func
def value_of(texture: Ref, texel: vec4) -> vec3:
    channels = texture.channels
    value = vec3(texel[channels.x], texel[channels.y], texel[channels.z]) * texture.scale + texture.bias
    return ti.min(ti.max(value, texture.low), texture.high)


@ti.func
def resolve(scene: Ref, spot: Ref, texture_count: i32, footprint: Ref) -> Any:
    """Applies only the first `texture_count` of the material's textures. `footprint` is for mipmaps only."""
    item = scene.objects[spot.object]
    values = ti.static(Table(scene.heap, ("i4", material_words(scene)), 1))[item.material]
    if ti.static(scene.features.textured):
        uv, spread, uv_set = vec2(0), Spread(), -1
        for index in range(texture_count):
            texture = scene.textures[scene.materials[item.material].textures + index * _TEXTURE_WORDS]
            if texture.uv_set != uv_set:
                uv_set = texture.uv_set
                uv = uv_at(scene, spot, uv_set)
                if ti.static(scene.features.mipmapped):
                    across = uv_step(scene, spot, uv_set, footprint.across)
                    spread = Spread(across, uv_step(scene, spot, uv_set, footprint.down), footprint.probes)
            value = value_of(texture, lookup(scene, texture, uv, spread))
            for lane in range(texture.width):
                values[texture.target + lane] = ti.bit_cast(value[lane], i32)
        if item.colors != 0:
            color = interpolate(scene, spot, scene.vec4s, item.colors, 4)
            for lane, word in ti.static(enumerate(_TINTED)):
                values[word] = ti.bit_cast(ti.min(ti.bit_cast(values[word], f32) * color[lane], 1), i32)
    return values


@ti.func
def opacity_and_emission(scene: Ref, spot: Ref, texture_count: i32) -> vec4:
    """As `resolve` gives them, at less cost. `texture_count` is the record's for opacity, or for emission."""
    item = scene.objects[spot.object]
    record = scene.materials[item.material]
    opacity, emission = record.parameters.opacity, record.parameters.emission
    if ti.static(scene.features.textured):
        for index in range(texture_count):
            texture = scene.textures[record.textures + index * _TEXTURE_WORDS]
            value = value_of(texture, lookup(scene, texture, uv_at(scene, spot, texture.uv_set), None))
            opacity = ti.select(texture.target == _OPACITY, value.x, opacity)
            emission = ti.select(texture.target == _EMISSION, value, emission)
        if item.colors != 0:
            opacity = ti.min(opacity * interpolate(scene, spot, scene.vec4s, item.colors, 4).a, 1)
    return vec4(opacity, emission)


@ti.func
def coverage(scene: Ref, spot: Ref, opacity: f32) -> f32:
    """The chance that a ray meets the surface here."""
    cutoff = scene.materials[scene.objects[spot.object].material].alpha_cutoff
    return ti.select(cutoff < 0, opacity, f32(opacity >= cutoff))
