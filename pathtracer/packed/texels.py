"""Reads the texels of one level of a texture. They are made linear before they are filtered."""

from typing import Any

from pathtracer.compute.types import (
    FeaturesRef,
    ImageRef,
    Ref,
    SceneRef,
    TextureRef,
    ValueRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
    vec4,
)
from pathtracer.packed.layout import IMAGE_WORDS
from pathtracer.packed.pack_textures import WRAPS

_CLAMP, _MIRROR = WRAPS.index("clamp"), WRAPS.index("mirror")

# `low` and `high` are the first and the last of two by two texels. `weights` has those of all four, row by row.
Taps: Any = ti.types.struct(low=ti.math.ivec2, high=ti.math.ivec2, weights=vec4)


@ti.func
def level_of(scene: SceneRef, texture: TextureRef, level: i32) -> Any:
    return scene.images[texture.mipmaps + level * IMAGE_WORDS]


@ti.func
def within_period(texture: TextureRef, uv: vec2) -> vec2:
    """Brings texture coordinates near the image without changing what they show, so that `wrap` can take them."""
    uv = ti.min(ti.max(uv, -1e9), 1e9)
    period = ti.select(texture.wrap == _MIRROR, 2.0, 1.0)
    return ti.select(texture.wrap == _CLAMP, ti.min(ti.max(uv, -1), 2), uv - period * ti.floor(uv / period))


@ti.func
def wrap_any(texel: Ref, size: ValueRef, mode: ValueRef) -> ti.math.ivec2:
    """Does what `wrap` does for a texel at any distance."""
    return wrap(
        ti.select(mode == _CLAMP, texel, texel % ti.select(mode == _MIRROR, 2 * size, size)), size, mode
    )


@ti.func
def wrap(texel: Ref, size: ValueRef, mode: ValueRef) -> ti.math.ivec2:
    """Maps a texel into the image by the wrap mode. It must lie less than one period outside."""
    period = ti.select(mode == _MIRROR, 2 * size, size)
    within = texel + ti.select(texel < 0, period, ti.select(texel < period, 0, -period))
    repeated = ti.select(mode == _CLAMP, ti.min(ti.max(texel, 0), size - 1), within)
    return ti.min(repeated, 2 * size - 1 - repeated)


@ti.func
def from_srgb(encoded: vec3) -> vec3:
    return ti.select(encoded <= 0.04045, encoded / 12.92, (abs(encoded + 0.055) / 1.055) ** 2.4)


@ti.func
def decode(scene: SceneRef, texture: TextureRef, address: i32, first: i32) -> vec4:
    """Returns the linear value of the texel at `address`, whose first word the caller has read as `first`."""
    depth = texture.depth
    value = vec4(0)
    if depth == 1:
        codes = ((first >> ti.Vector([0, 8, 16, 24])) & 0xFF) + ti.Vector([1, 1, 1, 0]) * (256 * texture.srgb)
        value = ti.bit_cast(ti.Vector([scene.texels[codes[channel]] for channel in range(4)]), f32)
    else:
        second = scene.texels[address + 1]
        value = (ti.Vector([first, first >> 16, second, second >> 16]) & 0xFFFF) / 65535
        if depth == 4:
            value = ti.bit_cast(
                ti.Vector([first, second, scene.texels[address + 2], scene.texels[address + 3]]), f32
            )
        if texture.srgb:
            value.rgb = from_srgb(value.rgb)
    return value


@ti.func
def address_of(scene: SceneRef, texture: TextureRef, image: ImageRef, texel: ti.math.ivec2) -> i32:
    """Returns a texel's address. In an atlas it lies in its cell's own image, where `Atlas.indices` finds it."""
    start, width, within = image.texels, image.size.x, texel
    if ti.static(scene.features.surface.tiled):
        cell_size = image.cell_size
        if cell_size.x > 0:
            cell = texel // cell_size
            tile = scene.images[start + (cell.y * (width // cell_size.x) + cell.x) * IMAGE_WORDS]
            within = (2 * (texel - cell * cell_size) + 1) * tile.size // (2 * cell_size)
            start, width = tile.texels, tile.size.x
    return start + (within.y * width + within.x) * texture.depth


@ti.func
def fetch(scene: SceneRef, texture: TextureRef, image: ImageRef, texel: ti.math.ivec2) -> vec4:
    address = address_of(scene, texture, image, texel)
    return decode(scene, texture, address, scene.texels[address])


@ti.func
def taps_around(features: FeaturesRef, texture: TextureRef, size: ValueRef, uv: vec2, nearest: i32) -> Taps:
    """Finds the four texels of bilinear filtering. With `nearest`, the first has all the weight."""
    place = within_period(texture, uv) * size - ti.select(nearest, 0.0, 0.5)
    cell = ti.floor(place, i32)
    low, high = wrap(cell, size, texture.wrap), wrap(cell + 1 - nearest, size, texture.wrap)
    after = ti.select(nearest, 0.0, place - cell)
    before = 1 - after
    if ti.static(features.surface.bumped):
        before = ti.select(texture.derivative, -size, before)
        after = ti.select(texture.derivative, size, after)
    return Taps(
        low,
        high,
        vec4(before.x, after.x, before.x, after.x) * vec4(before.y, before.y, after.y, after.y),
    )


@ti.func
def texel_of(taps: Ref, tap: i32) -> ti.math.ivec2:
    return ti.select(ti.Vector([tap & 1, tap & 2]) != 0, taps.high, taps.low)


@ti.func
def within_level(scene: SceneRef, texture: TextureRef, image: ImageRef, uv: vec2, nearest: i32) -> vec4:
    value = vec4(0)
    taps = taps_around(scene.features, texture, image.size, uv, nearest)
    for tap in range(ti.select(nearest, 1, 4)):
        value += taps.weights[tap] * fetch(scene, texture, image, texel_of(taps, tap))
    return value


@ti.func
def mapped_step(texture: TextureRef, step: vec2) -> vec2:
    """Turns a change of the mesh's texture coordinates into a change of the image's."""
    columns = texture.uv_columns
    return columns[0] * step.x + columns[1] * step.y
