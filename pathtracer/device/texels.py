"""The texels of one level of a texture. They are made linear before they are filtered."""

from typing import Any

from pathtracer.backend import Ref, f32, i32, ti, vec2, vec4
from pathtracer.device.layout import IMAGE
from pathtracer.device.pack_textures import WRAPS

_CLAMP, _MIRROR = WRAPS.index("clamp"), WRAPS.index("mirror")
_IMAGE_WORDS = IMAGE.itemsize // 4


@ti.func
def level_of(scene: Ref, texture: Ref, level: i32) -> Any:
    return scene.images[texture.mipmaps + level * _IMAGE_WORDS]


@ti.func
def within_period(texture: Ref, uv: vec2) -> vec2:
    uv = ti.min(ti.max(uv, -1e9), 1e9)
    period = ti.select(texture.wrap == _MIRROR, 2.0, 1.0)
    return ti.select(texture.wrap == _CLAMP, ti.min(ti.max(uv, -1), 2), uv - period * ti.floor(uv / period))


@ti.func
def wrap_any(texel: Ref, size: Ref, mode: Ref) -> ti.math.ivec2:
    return wrap(
        ti.select(mode == _CLAMP, texel, texel % ti.select(mode == _MIRROR, 2 * size, size)), size, mode
    )


@ti.func
def wrap(texel: Ref, size: Ref, mode: Ref) -> ti.math.ivec2:
    """The texel is less than a period outside the image."""
    period = ti.select(mode == _MIRROR, 2 * size, size)
    within = texel + ti.select(texel < 0, period, ti.select(texel < period, 0, -period))
    repeated = ti.select(mode == _CLAMP, ti.min(ti.max(texel, 0), size - 1), within)
    return ti.min(repeated, 2 * size - 1 - repeated)


@ti.func
def fetch(scene: Ref, texture: Ref, start: i32, index: i32) -> vec4:
    depth = texture.depth
    address = start + index * depth
    first = scene.texels[address]
    value = vec4(0)
    if depth == 1:
        codes = (first >> ti.Vector([0, 8, 16, 24])) & 0xFF
        value = codes / 255
        if texture.srgb:
            value.rgb = ti.bit_cast(
                ti.Vector([scene.texels[codes.r], scene.texels[codes.g], scene.texels[codes.b]]), f32
            )
    else:
        second = scene.texels[address + 1]
        value = (ti.Vector([first, first >> 16, second, second >> 16]) & 0xFFFF) / 65535
        if depth == 4:
            value = ti.bit_cast(
                ti.Vector([first, second, scene.texels[address + 2], scene.texels[address + 3]]), f32
            )
        if texture.srgb:
            value.rgb = ti.select(
                value.rgb <= 0.04045, value.rgb / 12.92, (abs(value.rgb + 0.055) / 1.055) ** 2.4
            )
    return value


@ti.func
def within_level(scene: Ref, texture: Ref, image: Ref, uv: vec2, nearest: i32) -> vec4:
    size = image.size
    place = within_period(texture, uv) * size - ti.select(nearest, 0.0, 0.5)
    cell = ti.floor(place, i32)
    blend = ti.select(nearest, 0.0, place - cell)
    value = vec4(0)
    for corner in range(ti.select(nearest, 1, 4)):
        step = ti.Vector([corner & 1, corner >> 1])
        texel, weight = wrap(cell + step, size, texture.wrap), ti.select(step, blend, 1 - blend)
        if ti.static(scene.features.bumped):
            weight = ti.select(texture.derivative, ti.select(step, size, -size), weight)
        value += weight.x * weight.y * fetch(scene, texture, image.texels, texel.y * size.x + texel.x)
    return value


@ti.func
def mapped_step(texture: Ref, step: vec2) -> vec2:
    """A change of the mesh's texture coordinates, as a change of the image's."""
    columns = texture.uv_columns
    return columns[0] * step.x + columns[1] * step.y
