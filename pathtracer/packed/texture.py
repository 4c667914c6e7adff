"""Texture lookup, through a pixel's footprint where there are mipmaps."""

from typing import Any

from pathtracer.compute.types import SceneRef, SpreadRef, TextureRef, f32, i32, ti, vec2, vec3, vec4
from pathtracer.packed import ewa
from pathtracer.packed.texels import level_of, mapped_step, within_level

# With this `nearest`, a texture is interpolated only where it is magnified, as glTF's samplers may ask.
NEAREST_WHEN_SMALL = 2
# `across` and `down` are how the barycentrics change from one pixel to the next. `probes` is the most look-ups to spend
# on that: 1 is trilinear filtering, 0 reads the full-size image bilinearly, and a negative count reads its nearest
# texel.
Footprint: Any = ti.types.struct(across=vec3, down=vec3, probes=i32)
# A spread is a footprint in one set of texture coordinates.
Spread: Any = ti.types.struct(across=vec2, down=vec2, probes=i32)
_Probes: Any = ti.types.struct(count=i32, step=vec2, level=f32)


@ti.func
def plan_probes(texture: TextureRef, spread: SpreadRef) -> _Probes:
    """Trilinear filtering takes OpenGL's level. Anisotropic probes lie along the long axis of the pixel's ellipse."""
    size = texture.image.size
    across, down = mapped_step(texture, spread.across) * size, mapped_step(texture, spread.down) * size
    across, down = ti.min(ti.max(across, -1e6), 1e6), ti.min(ti.max(down, -1e6), 1e6)
    count = 1
    step = vec2(0)
    width = 0.0
    if spread.probes == 1:
        width = ti.sqrt(ti.max(across.norm_sqr(), down.norm_sqr()))
    elif spread.probes > 1:
        squares = across * across + down * down
        shear = across.x * across.y + down.x * down.y
        mean, skew = 0.5 * (squares.x + squares.y), 0.5 * (squares.x - squares.y)
        radius = ti.sqrt(skew * skew + shear * shear)
        long, short = ti.sqrt(mean + radius), ti.sqrt(ti.max(mean - radius, 0))
        count = ti.min(ti.max(ti.ceil(long / ti.max(short, 1) - 0.01, i32), 1), spread.probes)
        axis = ti.select(skew > 0, vec2(radius + skew, shear), vec2(shear, radius - skew))
        step = axis * (long / (count * axis.norm(1e-30))) / size
        width = ti.max(short, long / count)
    return _Probes(count, step, ti.min(ti.math.log2(ti.max(width, 1)), texture.last_level))


@ti.func
def mapped(texture: TextureRef, uv: vec2) -> vec2:
    """Turns the mesh's texture coordinates into the image's."""
    return mapped_step(texture, uv) + texture.uv_columns[2]


@ti.func
def lookup(scene: SceneRef, texture: TextureRef, uv: vec2, spread: SpreadRef) -> vec4:
    centre = mapped(texture, uv)
    value = vec4(0)
    if ti.static(scene.features.surface.mipmapped):
        is_elliptical = False
        if ti.static(scene.features.passes.ewa):
            is_elliptical = ewa.applies(texture, spread)
            if is_elliptical:
                value = ewa.lookup(scene, texture, centre, spread)
        probes = plan_probes(texture, spread)
        nearest = ti.select(texture.nearest == NEAREST_WHEN_SMALL, probes.level > 0, texture.nearest)
        nearest = nearest or (spread.probes < 0 and not any(texture.derivative))
        level = i32(probes.level)
        blend = probes.level - level
        for index in range(ti.select(is_elliptical, 0, ti.select(blend > 0, 2, 1) * probes.count)):
            coarser = i32(index >= probes.count)
            place = centre + probes.step * (index - coarser * probes.count - 0.5 * (probes.count - 1))
            weight = ti.select(coarser, blend, 1 - blend) / probes.count
            value += weight * within_level(
                scene, texture, level_of(scene, texture, level + coarser), place, nearest
            )
    else:
        value = within_level(scene, texture, texture.image, centre, texture.nearest)
    return value


@ti.func
def value_of(texture: TextureRef, texel: vec4) -> vec3:
    """Turns a filtered texel into the value of the texture's parameter."""
    channels = texture.channels
    value = vec3(texel[channels.x], texel[channels.y], texel[channels.z]) * texture.scale + texture.bias
    return ti.min(ti.max(value, texture.low), texture.high)
