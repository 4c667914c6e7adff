"""Ambient occlusion: the share of cosine-weighted directions that meet nothing within a radius.

Zhukov, Iones and Kronin, An Ambient Light Illumination Model (1998), with no falloff.
"""

from pathtracer.compute.lanes import for_all
from pathtracer.compute.types import Lane, WaveRef, f32, i32, ti, vec3
from pathtracer.compute.vectors import dot, normalize
from pathtracer.geometry.ray import NONE
from pathtracer.packed.interaction import spawn_ray, to_world
from pathtracer.sampling import warps


@ti.func
def _see_background(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    misses = path.has_ray & i32(wave.interactions[lane].hit.primitive.slot == NONE)
    path.alpha = 1 - f32(misses and wave.job.transparent)
    path.radiance = vec3(path.alpha * misses)
    path.alive = path.alive - misses
    path.has_ray = False


@ti.func
def _sample_direction(wave: WaveRef, lane: Lane) -> None:
    """A direction that a shading normal puts below its own triangle is open."""
    path, here = wave.paths[lane], wave.interactions[lane]
    vertex, direct = here.vertex, here.direct
    local = normalize(vertex.surface.diffuse_normal + warps.spherical_cap(here.numbers.direction, 2))
    ray = spawn_ray(vertex.point, here.hit.primitive, to_world(wave.scene, vertex, local))
    ray.far = wave.job.ao_radius
    direct.ray = ray
    direct.radiance = vec3(f32(path.alive))
    direct.needs_ray = path.alive and dot(local, vertex.surface.true_normal) > 0
    path.alive, path.bounces = False, 1


@ti.func
def shade_background(wave: WaveRef) -> None:
    for_all(_see_background, wave)


@ti.func
def shade_surface(wave: WaveRef) -> None:
    for_all(_sample_direction, wave)
