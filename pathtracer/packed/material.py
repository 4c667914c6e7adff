"""A material's parameters at one point, with its textures and the mesh's colours applied."""

from typing import Any

import numpy as np

from pathtracer.bsdf.models import derive, models_with
from pathtracer.bsdf.types import TRANSLUCENT, core_words, parameter_layout
from pathtracer.compute.lazy_taichi import builds_code
from pathtracer.compute.records import Table, loaded, struct_of, word_offset
from pathtracer.compute.types import (
    Constant,
    CoordsRef,
    FootprintRef,
    SceneRef,
    SpreadRef,
    TextureRef,
    ValueRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
    vec4,
)
from pathtracer.packed import pattern
from pathtracer.packed.feature_groups import flags_of
from pathtracer.packed.layout import TEXTURE_WORDS
from pathtracer.packed.point import SurfaceCoords, interpolate, uv_at, uv_step
from pathtracer.packed.texture import Footprint, Spread, lookup, value_of

# The core parameters lie at the same offsets in every layout.
_OPACITY, _EMISSION, _BASE_COLOR = (
    word_offset(parameter_layout(), name) for name in ("opacity", "emission", "base_color")
)
_TINTED = [_BASE_COLOR, _BASE_COLOR + 1, _BASE_COLOR + 2, _OPACITY]
# The code of each feature reads these parameters, besides those of the scene's models.
_NEEDED_BY = {
    "glossy": ("roughness", "anisotropy", "distribution", "masking", "ior"),
    "albedo_tables": ("albedo_table",),
    "transmissive": ("absorption", "relative_ior"),
    "dispersive": ("dispersion",),
    "tangents": ("normal",),
    "bumped": ("slope",),
}


def material_words(scene: Any) -> int:
    layout = scene.features.bsdf.parameters
    return layout.itemsize // 4 if scene.features.bsdf.extended else core_words(layout)


@builds_code
def offset_of(scene: Any, parameter: str) -> int:
    """Gives the index of a parameter's first word, among those that `resolve` returns."""
    return word_offset(scene.features.bsdf.parameters, parameter)


def material_type(features: Any) -> Any:
    """Makes a struct type of the parameters that kernels with those features read.

    Codes are floats there, because LLVM turns tests of one integer into a switch, which it cannot vectorise.
    """
    layout = features.bsdf.parameters
    codes = ("model", "distribution", "masking")
    return struct_of(
        np.dtype([(name, "f4" if name in codes else layout[name]) for name in parameter_names(features)])
    )


def parameter_names(features: Any) -> list[str]:
    layout = features.bsdf.parameters
    if features.bsdf.extended:
        return [name for name in layout.names if features.bsdf.translucent or name not in TRANSLUCENT]
    built_in = [kind for kind in features.bsdf.models if not kind.is_custom()]
    needed = {"model"} | {name for kind in built_in for name in (*kind.parameters(), *kind.switches)}
    needed |= {name for flag in flags_of(features) for name in _NEEDED_BY.get(flag, ())}
    needed |= set(layout.names) - set(parameter_layout().names or ())
    return [
        name for name in layout.names if name in needed and word_offset(layout, name) < core_words(layout)
    ]


@ti.func
def by_name(scene: SceneRef, values: ValueRef) -> Any:
    """Views the words that `resolve` returns as a record of parameters. It is a copy if a model changes them."""
    if ti.static(scene.features.bsdf.extended and models_with(scene.features, "derive")):
        material = loaded(ti.static(Table(values, scene.features.bsdf.parameters))[0])
        derive(scene.features, material)
        return material
    return ti.static(Table(values, scene.features.bsdf.parameters))[0]


@ti.func
def texel_at(
    scene: SceneRef,
    texture: TextureRef,
    coords: CoordsRef,
    footprint: FootprintRef,
    uv: ValueRef,
    spread: SpreadRef,
    lookup: Constant = lookup,
    is_mask: Constant = False,
) -> vec4:
    """Looks up an image at `uv` through `spread`, or evaluates a pattern at `coords` through `footprint`."""
    if ti.static(scene.features.surface.procedural_masks if is_mask else scene.features.surface.procedural):
        texel = vec4(0)
        if texture.steps != 0:
            texel = pattern.evaluate(scene, texture, coords, footprint, lookup)
        else:
            texel = lookup(scene, texture, uv, spread)
        return texel
    return lookup(scene, texture, uv, spread)


@ti.func
def _set_texel(values: ValueRef, texture: TextureRef, texel: vec4) -> None:
    value = value_of(texture, texel)
    for lane in range(texture.width):
        values[texture.target + lane] = ti.bit_cast(value[lane], i32)


@ti.func
def resolve_at_uv(scene: SceneRef, address: i32, uv: vec2) -> Any:
    """Does what `resolve` does for the material at `address`, which is on no mesh."""
    values = ti.static(Table(scene.heap, ("i4", material_words(scene)), 1))[address]
    if ti.static(scene.features.surface.textured):
        record = scene.materials[address]
        for index in range(record.all_textures):
            texture = scene.textures[record.textures + index * TEXTURE_WORDS]
            coords = SurfaceCoords(weights=vec3(uv, 0))
            _set_texel(values, texture, texel_at(scene, texture, coords, None, uv, None))
    return values


@ti.func
def material_of(scene: SceneRef, coords: CoordsRef, u: f32) -> i32:
    """Returns the address of the object's material or, for a mix, of the part that the uniform number `u` chooses."""
    address = scene.objects[coords.object].material
    if ti.static(scene.features.bsdf.mixed):
        parts = scene.materials[address].parts
        while parts.x != 0:
            weight = scene.materials[address].parameters.weight
            if ti.static(scene.features.surface.textured):
                if scene.materials[address].weight != 0:
                    texture = scene.textures[scene.materials[address].weight]
                    uv = uv_at(scene, coords, texture.uv_set)
                    texel = texel_at(scene, texture, coords, Footprint(), uv, Spread(), lookup, True)
                    weight = value_of(texture, texel).x
            address = ti.select(u < weight, parts.y, parts.x)
            u = ti.min(ti.select(u < weight, u / weight, (u - weight) / (1 - weight)), 1 - 2**-24)
            parts = scene.materials[address].parts
    return address


@ti.func
def resolve(
    scene: SceneRef, coords: CoordsRef, texture_count: i32, footprint: FootprintRef, lookup: Constant = lookup
) -> Any:
    """Returns the words of the material's parameters, with its first `texture_count` textures applied.

    `footprint` is read only if there are mipmaps. A mix counts as its heavier part.
    """
    item = scene.objects[coords.object]
    address = material_of(scene, coords, 0.5)
    values = ti.static(Table(scene.heap, ("i4", material_words(scene)), 1))[address]
    if ti.static(scene.features.bsdf.mixed):
        texture_count = ti.min(texture_count, scene.materials[address].all_textures)
    if ti.static(scene.features.surface.textured):
        uv = vec2(0)
        spread = Spread()
        uv_set = -1
        for index in range(texture_count):
            texture = scene.textures[scene.materials[address].textures + index * TEXTURE_WORDS]
            if texture.uv_set != uv_set:
                uv_set = texture.uv_set
                uv = uv_at(scene, coords, uv_set)
                if ti.static(scene.features.surface.mipmapped):
                    across = uv_step(scene, coords, uv_set, footprint.across)
                    spread = Spread(across, uv_step(scene, coords, uv_set, footprint.down), footprint.probes)
            _set_texel(values, texture, texel_at(scene, texture, coords, footprint, uv, spread, lookup))
        if item.colors != 0:
            color = interpolate(scene, coords, scene.vec4s, item.colors, 4)
            for lane, word in ti.static(enumerate(_TINTED)):
                values[word] = ti.bit_cast(ti.min(ti.bit_cast(values[word], f32) * color[lane], 1), i32)
    return values


@ti.func
def opacity_and_emission(scene: SceneRef, coords: CoordsRef, texture_count: i32) -> vec4:
    """Returns these two parameters as `resolve` gives them, at less cost.

    `texture_count` is the material's `opacity_textures`, or its `emission_textures` if the emission is wanted too.
    """
    item = scene.objects[coords.object]
    record = scene.materials[item.material]
    opacity, emission = record.parameters.opacity, record.parameters.emission
    if ti.static(scene.features.surface.textured):
        for index in range(texture_count):
            texture = scene.textures[record.textures + index * TEXTURE_WORDS]
            uv = uv_at(scene, coords, texture.uv_set)
            value = value_of(texture, texel_at(scene, texture, coords, None, uv, None, lookup, True))
            opacity = ti.select(texture.target == _OPACITY, value.x, opacity)
            emission = ti.select(texture.target == _EMISSION, value, emission)
        if item.colors != 0:
            opacity = ti.min(opacity * interpolate(scene, coords, scene.vec4s, item.colors, 4).a, 1)
    return vec4(opacity, emission)


@ti.func
def coverage(scene: SceneRef, coords: CoordsRef, opacity: f32) -> f32:
    """Returns the probability that a ray meets the surface where it has that opacity."""
    cutoff = scene.materials[scene.objects[coords.object].material].alpha_cutoff
    return ti.select(cutoff < 0, opacity, f32(opacity >= cutoff))


@ti.func
def emitting_fraction(scene: SceneRef, coords: CoordsRef, opacity: f32) -> f32:
    """Returns the fraction of its emission that the surface gives where it has that opacity."""
    fraction = coverage(scene, coords, opacity)
    if ti.static(scene.features.surface.additive_emitters):
        fraction = ti.select(
            scene.materials[scene.objects[coords.object].material].additive_emission, 1.0, fraction
        )
    return fraction
