"""The visitor for a denoiser's guides: the colour and the normal of the first surface past all mirrors and glass."""

from pathtracer.bsdf.models import color_of
from pathtracer.compute.lanes import assign_where, for_all, for_each
from pathtracer.compute.types import Lane, Spectrum, WaveRef, i32, ti
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.core.interfaces import Visitor
from pathtracer.lights import environment

GUIDE_BOUNCES = 8
_SHARP = 0.01  # A lobe with a lower alpha than this shows what it reflects.


@ti.func
def _see_background(wave: WaveRef, lane: Lane) -> None:
    """A guide lies between 0 and 1, so the sky is compressed."""
    path = wave.paths[lane]
    if wave.interactions[lane].hit.primitive.slot == NONE:
        sky = environment.emission(wave.scene, wave.lights.table.environment, path.ray.direction).radiance
        sky = ti.select(wave.job.transparent and path.bounces == 0, 0.0, sky / (1 + sky))
        path.radiance = path.throughput * path.eta_scale * sky


@ti.func
def _see_surface(wave: WaveRef, lane: Lane) -> None:
    """Each surface replaces what the path has seen before."""
    path, here = wave.paths[lane], wave.interactions[lane]
    color = Spectrum(path.throughput * path.eta_scale * color_of(wave.features, wave.materials[lane]))
    assign_where(path.alive, path.radiance, color)
    assign_where(
        path.alive, path.facing, here.shading.normal * ti.select(here.vertex.surface.inside, -1.0, 1.0)
    )


@ti.func
def _follow(wave: WaveRef, lane: Lane) -> None:
    path, surface = wave.paths[lane], wave.interactions[lane].vertex.surface
    spreads = surface.lobes.diffuse + surface.lobes.translucent + surface.lobes.sheen > 0
    path.alive &= i32(not spreads and surface.alpha.x < _SHARP and not path.is_last)
    path.has_ray = path.alive


@ti.func
def _along_rays(wave: WaveRef) -> None:
    for_each(wave.paths.has_ray, _see_background, wave)


@ti.func
def _arrive(wave: WaveRef) -> None:
    for_all(_see_surface, wave)


@ti.func
def _depart(wave: WaveRef) -> None:
    for_all(_follow, wave)


GUIDES = Visitor(along_rays=_along_rays, arrive=_arrive, depart=_depart)
