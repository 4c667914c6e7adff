"""Traces the paths' rays, and their shadow rays."""

from pathtracer.compute.lanes import for_all
from pathtracer.compute.types import Constant, HitRef, Lane, LanesRef, Vec3Ref, WaveRef, i32, ti
from pathtracer.geometry.ray import NONE
from pathtracer.geometry.traversal import trace
from pathtracer.integrator.rays.mattes import is_absent
from pathtracer.packed.point import coords_at
from pathtracer.packed.visibility import Viewer, is_front, is_seen


@ti.func
def stops_ray(context: Constant, lane: Lane, hit: HitRef, direction: Vec3Ref) -> i32:
    """A ray stops at the boundary of a medium even where it does not see it, and goes on in the next round."""
    wave, is_shadow = ti.static(context)
    path = wave.paths[lane]
    viewer = Viewer(
        wave.paths.sampler.load(lane), 2 * (path.bounces + wave.features.paths.from_light) - is_shadow, 0
    )
    stops = is_seen(wave.scene, viewer, hit, direction)
    is_there = 1
    if ti.static(wave.features.surface.flagged):
        is_there = i32(
            not is_absent(wave, lane, coords_at(wave.scene, hit.primitive, hit.u, hit.v).object, is_shadow)
        )
        stops = stops and is_there
    if ti.static(wave.features.media.present):
        coords = coords_at(wave.scene, hit.primitive, hit.u, hit.v)
        medium = wave.scene.objects[coords.object].medium
        if ti.static(wave.features.surface.flagged):
            if not is_there:  # a ray that has got inside may still leave
                medium *= i32(not is_front(wave.scene, coords, hit, direction))
        crossing = wave.crossings[lane]
        if stops:
            crossing.medium = 0
        elif medium != 0:
            crossing.medium, crossing.is_front = medium, is_front(wave.scene, coords, hit, direction)
            stops = True
    return stops


@ti.func
def trace_rays(wave: WaveRef, rays: LanesRef, wanted: LanesRef, hits: LanesRef, is_shadow: Constant) -> None:
    accept = ti.static(stops_ray if wave.features.surface.alpha_tested else None)
    trace(wave.traversal, rays, wanted, hits, is_shadow, accept, (wave, is_shadow))


@ti.func
def intersect_closest(wave: WaveRef) -> None:
    trace_rays(wave, wave.paths.ray, wave.paths.has_ray, wave.interactions.hit, False)


@ti.func
def _block(wave: WaveRef, lane: Lane) -> None:
    direct = wave.interactions[lane].direct
    direct.radiance = ti.select(direct.needs_ray and direct.hit.primitive.slot != NONE, 0.0, direct.radiance)


@ti.func
def intersect_shadow(wave: WaveRef) -> None:
    direct = wave.interactions.direct
    trace_rays(wave, direct.ray, direct.needs_ray, direct.hit, True)
    for_all(_block, wave)
