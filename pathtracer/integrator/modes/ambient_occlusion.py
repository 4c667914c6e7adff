"""The visitor for ambient occlusion: the fraction of cosine-weighted directions that meet nothing within a radius.

Zhukov, Iones and Kronin, An Ambient Light Illumination Model (1998), with no falloff.
"""

from pathtracer.compute.lanes import for_all
from pathtracer.compute.types import Lane, Spectrum, WaveRef, f32, i32, ti
from pathtracer.compute.vectors import dot
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.core.interfaces import Visitor
from pathtracer.integrator.rays.intersect import intersect_shadow
from pathtracer.packed.interaction import spawn_ray, to_world
from pathtracer.sampling import warps


@ti.func
def _see_background(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    misses = path.has_ray & i32(wave.interactions[lane].hit.primitive.slot == NONE)
    path.alpha = ti.select(misses and wave.job.transparent, 0.0, path.alpha)
    path.radiance = Spectrum(path.alpha * misses)


@ti.func
def _sample_direction(wave: WaveRef, lane: Lane) -> None:
    """A direction that a shading normal puts below its own triangle is open."""
    path, here = wave.paths[lane], wave.interactions[lane]
    vertex, direct = here.vertex, here.direct
    local = warps.cosine_hemisphere(here.numbers.direction, vertex.surface.diffuse_normal)
    ray = spawn_ray(vertex.point, here.hit.primitive, to_world(wave.scene, vertex, local))
    ray.far = wave.job.ao_radius
    direct.ray = ray
    direct.radiance = Spectrum(f32(path.alive))
    direct.needs_ray = path.alive and dot(local, vertex.surface.true_normal) > 0
    path.alive, path.bounces = False, 1


@ti.func
def _along_rays(wave: WaveRef) -> None:
    for_all(_see_background, wave)


@ti.func
def _arrive(wave: WaveRef) -> None:
    for_all(_sample_direction, wave)
    intersect_shadow(wave)


OCCLUSION = Visitor(along_rays=_along_rays, arrive=_arrive, scatters=False)
