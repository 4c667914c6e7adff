"""Finds the colour that a projector throws in a direction."""

from pathtracer.compute import elementary
from pathtracer.compute.types import Direction3, PunctualRef, SceneRef, Spectrum, i32, ti, vec2, vec3
from pathtracer.compute.vectors import dot
from pathtracer.packed.texels import wrap_any


@ti.func
def tint(scene: SceneRef, light: PunctualRef, direction: Direction3) -> Spectrum:
    depth = dot(light.direction, direction)
    place = vec2(dot(light.across, direction), dot(light.down, direction))
    color = Spectrum(0)
    if 2 * abs(place).max() < depth:
        size = light.size
        point = vec3(place / depth + 0.5, 1)
        texel = vec2(dot(light.to_u, point), dot(light.to_v, point)) * size - 0.5
        texel = ti.select(light.is_nearest, ti.floor(texel + 0.5), texel)
        for tap in range(4):
            cell = ti.floor(texel, i32) + ti.Vector([tap & 1, tap >> 1])
            weights = 1 - abs(texel - cell)
            cell = wrap_any(cell, size, light.wrap)
            color += weights.x * weights.y * scene.vec3s[light.image + 3 * (cell.y * size.x + cell.x)]
        color /= ti.select(light.is_irradiance, depth * depth * depth, 1.0)
        color *= ti.min(ti.max(light.cone_offset - elementary.acos(depth) * light.cone_scale, 0), 1)
    return color
