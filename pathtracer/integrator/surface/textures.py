"""Applies the textures of a wave's materials, one texture of each in a round.

Finding the texels is a step apart from reading them, so that the cache misses of many lanes overlap.
"""

from typing import Any

from pathtracer.compute.lanes import any_of, assign_where, fill, for_all, visit
from pathtracer.compute.lazy_taichi import builds_code, element
from pathtracer.compute.records import word_offset
from pathtracer.compute.types import Lane, WaveRef, i32, ti, vec2, vec3, vec4
from pathtracer.packed import pattern
from pathtracer.packed.layout import TEXTURE_WORDS
from pathtracer.packed.point import uv_at
from pathtracer.packed.texels import address_of, decode, taps_around, texel_of
from pathtracer.packed.texture import lookup, mapped, value_of

_Pair: Any = ti.math.ivec2

# `texture` is the address of the next, and `left` counts them. The fields from `size` to `depth` are that texture's.
# `words` has the first word of each texel. `value` goes to the parameter at the offset `target`.
TextureState: Any = ti.types.struct(
    texture=i32,
    left=i32,
    uv_set=i32,
    uv=vec2,
    centre=vec2,
    size=_Pair,
    wrap=_Pair,
    derivative=_Pair,
    nearest=i32,
    texels=i32,
    depth=i32,
    addresses=ti.math.ivec4,
    weights=vec4,
    words=ti.math.ivec4,
    value=vec3,
    target=i32,
)


@ti.func
def _read_texture(wave: WaveRef, lane: Lane) -> None:
    state = wave.textures[lane]
    texture = wave.scene.textures[state.texture]
    if texture.uv_set != state.uv_set:
        state.uv_set, state.uv = (
            texture.uv_set,
            uv_at(wave.scene, wave.interactions[lane].coords, texture.uv_set),
        )
    state.centre = mapped(texture, state.uv)
    state.size = texture.image.size
    state.wrap = texture.wrap
    state.nearest = texture.nearest
    state.texels = texture.image.texels
    state.depth = texture.depth
    if ti.static(wave.features.surface.bumped):
        state.derivative = texture.derivative


@ti.func
def _find_texels(wave: WaveRef, lane: Lane) -> None:
    state = wave.textures[lane]
    taps = taps_around(wave.features, state, state.size, state.centre, state.nearest)
    low, high = taps.low, taps.high
    rows = ti.Vector([low.y, low.y, high.y, high.y]) * state.size.x
    state.addresses = state.texels + (rows + ti.Vector([low.x, high.x, low.x, high.x])) * state.depth
    state.weights = taps.weights


@ti.func
def _find_tiled_texels(wave: WaveRef, lane: Lane) -> None:
    """Finding a texel of an atlas reads the scene, which a vector step cannot do."""
    state = wave.textures[lane]
    texture = wave.scene.textures[state.texture]
    taps = taps_around(wave.features, state, state.size, state.centre, state.nearest)
    addresses = ti.math.ivec4(0)
    for tap in range(4):
        addresses[tap] = address_of(wave.scene, texture, texture.image, texel_of(taps, tap))
    state.addresses, state.weights = addresses, taps.weights


@ti.func
def _read_texels(wave: WaveRef, lane: Lane) -> None:
    addresses = wave.textures[lane].addresses
    wave.textures[lane].words = ti.Vector([wave.scene.texels[addresses[tap]] for tap in range(4)])


@ti.func
def _filter(wave: WaveRef, lane: Lane) -> None:
    state = wave.textures[lane]
    texture = wave.scene.textures[state.texture]
    total = vec4(0)
    addresses = state.addresses
    weights = state.weights
    words = state.words
    for tap in range(4):
        total += weights[tap] * decode(wave.scene, texture, addresses[tap], words[tap])
    if ti.static(wave.features.surface.procedural):
        if texture.steps != 0:
            total = pattern.evaluate(wave.scene, texture, wave.interactions[lane].coords, None, lookup)
    state.value = value_of(texture, total)
    state.target = texture.target


@builds_code
def _set_parameter(material: Any, layout: Any, names: Any, target: Any, value: Any) -> None:
    """A slope has a texture for each of its components."""
    for name in (name for name in names if layout[name].base.kind == "f"):
        offset = word_offset(layout, name)
        field = getattr(material, name)
        shape = layout[name].shape
        if name == "slope":
            for axis, part in enumerate((field.x, field.y)):
                assign_where(target == offset + axis, part, element(value, 0))
        else:
            parts = [element(value, index) for index in range(shape[0] if shape else 1)]
            assign_where(target == offset, field, ti.Vector(parts) if shape else parts[0])


@ti.func
def _apply(wave: WaveRef, lane: Lane) -> None:
    state = wave.textures[lane]
    target = ti.select(state.left > 0, state.target, -1)
    value = state.value
    _set_parameter(wave.materials[lane], wave.features.bsdf.parameters, wave.parameter_names, target, value)
    state.texture, state.left = state.texture + TEXTURE_WORDS, ti.max(state.left - 1, 0)


@ti.func
def apply_textures(wave: WaveRef) -> None:
    while any_of(wave.textures.left, wave):
        fill(wave.textured, wave.textures.left)
        visit(wave.textured, _read_texture, wave, False)
        if ti.static(wave.features.surface.tiled):
            visit(wave.textured, _find_tiled_texels, wave, False)
        else:
            for_all(_find_texels, wave)
        visit(wave.textured, _read_texels, wave, False)
        visit(wave.textured, _filter, wave, True)
        for_all(_apply, wave)
