"""Traces the paths' rays, and their shadow rays."""

from pathtracer.backend import Ref, i32, ti
from pathtracer.device.visibility import Viewer, is_seen
from pathtracer.geometry.ray import NONE
from pathtracer.geometry.traversal import trace
from pathtracer.lanes import for_all


@ti.func
def _stops_ray(context: Ref, lane: Ref, hit: Ref, direction: Ref) -> i32:
    wave, is_shadow = ti.static(context)
    path = wave.paths[lane]
    viewer = Viewer(wave.paths.sampler.load(lane), 2 * path.bounces - is_shadow, 0)
    return is_seen(wave.scene, viewer, hit, direction)


@ti.func
def trace_rays(wave: Ref, rays: Ref, wanted: Ref, hits: Ref, is_shadow: Ref) -> None:
    accept = ti.static(_stops_ray if wave.features.filtered else None)
    trace(wave.traversal, rays, wanted, hits, is_shadow, accept, (wave, is_shadow))


@ti.func
def intersect_closest(wave: Ref) -> None:
    trace_rays(wave, wave.paths.ray, wave.paths.has_ray, wave.interactions.hit, False)


@ti.func
def _block(wave: Ref, lane: Ref) -> None:
    direct = wave.interactions[lane].direct
    direct.radiance = ti.select(direct.needs_ray and direct.hit.place.slot != NONE, 0.0, direct.radiance)


@ti.func
def intersect_shadow(wave: Ref) -> None:
    direct = wave.interactions.direct
    trace_rays(wave, direct.ray, direct.needs_ray, direct.hit, True)
    for_all(_block, wave)
