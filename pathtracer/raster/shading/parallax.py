"""Tatarchuk, Dynamic Parallax Occlusion Mapping (2006): the view is marched through a bump map's heights.

Textures are read where the view meets the heights. The outline, the depth and the shadows stay the triangle's.
"""

from pathtracer.compute.types import CoordsRef, Direction3, PointRef, SceneRef, i32, ti, vec2, vec3
from pathtracer.compute.vectors import cross, dot
from pathtracer.packed.material import texel_at
from pathtracer.packed.point import SurfaceCoords, uv_at, uv_step
from pathtracer.packed.texture import Footprint, Spread, value_of

_LEAST_COSINE = 0.05


@ti.func
def _weights_along(point: PointRef, step: vec3) -> vec3:
    """Gives the change of the corners' weights for a step, of which only the part within the plane counts."""
    normal = cross(point.first, point.second)
    second, third = vec2(dot(cross(step, point.second), normal), dot(cross(point.first, step), normal))
    return vec3(-second - third, second, third) / ti.max(dot(normal, normal), 1e-37)


@ti.func
def shifted(
    scene: SceneRef, coords: CoordsRef, point: PointRef, direction: Direction3, steps: i32
) -> SurfaceCoords:
    record = scene.materials[scene.objects[coords.object].material]
    result = coords
    cosine = -dot(direction, point.normal)
    if record.height != 0 and cosine > 0:
        texture = scene.textures[record.height]
        low, high = record.height_range
        # The weights change by this much for each metre of height along the view.
        slant = _weights_along(point, -direction / ti.max(cosine, _LEAST_COSINE))
        start = uv_at(scene, coords, texture.uv_set)
        along = uv_step(scene, coords, texture.uv_set, slant)
        height = high
        above = 0.0
        for step in range(steps + 1):
            level = high + (low - high) * step / steps
            there = SurfaceCoords(coords.object, coords.triangle, coords.weights + slant * level)
            texel = texel_at(scene, texture, there, Footprint(), start + along * level, Spread())
            ray_offset = level - value_of(texture, texel).x
            if ray_offset <= 0:
                height += (level - height) * above / ti.max(above - ray_offset, 1e-37)
                break
            height, above = level, ray_offset
        result.weights += slant * height
    return result
