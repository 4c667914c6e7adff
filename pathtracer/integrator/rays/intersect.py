"""Traces the paths' rays, and the shadow rays of scenes in which those pass nothing."""

from typing import Any

from pathtracer.compute.lanes import for_all
from pathtracer.compute.types import Constant, Direction3Ref, HitRef, Lane, LanesRef, Ref, WaveRef, i32, ti
from pathtracer.geometry.ray import NONE
from pathtracer.geometry.traversal import trace
from pathtracer.integrator.core.interior import SUBSURFACE, cross, interior_at, is_inner_face
from pathtracer.integrator.rays.mattes import is_absent, is_hidden
from pathtracer.packed.layout import HIDDEN
from pathtracer.packed.point import coords_at
from pathtracer.packed.visibility import Viewer, is_front, is_seen


@ti.func
def stops_ray(context: Constant, lane: Lane, hit: HitRef, direction: Direction3Ref) -> i32:
    """A ray also stops at a boundary of a medium that it does not see. It goes on from there in the next round."""
    wave, is_shadow = ti.static(context)
    path = wave.paths[lane]
    coords = coords_at(wave.scene, hit.primitive, hit.u, hit.v)
    stops, is_there = 1, 1
    if ti.static(wave.features.surface.alpha_tested):
        vertex = path.bounces + wave.features.paths.from_light
        if ti.static(wave.features.surface.flagged):  # The way into a subsurface material is no bounce.
            vertex = ti.max(vertex, 1 - path.from_camera)
        stops = is_seen(
            wave.scene, Viewer(wave.paths.sampler.load(lane), 2 * vertex - is_shadow, 0), hit, direction
        )
    if ti.static(wave.features.surface.flagged):
        is_there = i32(not is_absent(wave, lane, coords.object, is_shadow))
        stops = stops and is_there
    if ti.static(wave.features.media.present):
        stack = wave.shadow_interiors if ti.static(is_shadow) else wave.interiors
        may_be_inner = ti.static(wave.features.media.subsurface) and stack.depths[lane] > 0
        passed, front = 0, 0
        if may_be_inner or not stops:
            address = wave.scene.objects[coords.object].interior
            interior = interior_at(wave, address)
            if interior.medium != 0 and (not stops or (interior.flags & SUBSURFACE) != 0):
                front = is_front(wave.scene, coords, hit, direction)
                # An absent object is not entered, but a ray may leave it. The camera's ray keeps track of hidden ones.
                if not stops and (is_there or not front or is_hidden(wave, lane, coords.object, is_shadow)):
                    passed = address
                if ti.static(wave.features.media.subsurface):
                    is_walking = is_shadow or wave.path_media[lane].is_walking
                    if stops and is_walking and is_inner_face(stack, lane, interior, front):
                        passed = address
        stops = stops or passed != 0
        if stops:
            wave.crossings[lane].interior, wave.crossings[lane].is_front = passed, front
    return stops


@ti.func
def pass_boundary(wave: WaveRef, stack: Ref, lane: Lane, crossing: Ref, is_shadow: Constant) -> None:
    """A ray that passes a surface without scattering enters only its medium, unless the surface is merely hidden."""
    interior = interior_at(wave, crossing.interior)
    is_unseen = False
    if ti.static(wave.features.surface.flagged and not is_shadow):
        is_unseen = wave.paths[lane].from_camera and (interior.flags & HIDDEN) != 0
    interior.material = ti.select(crossing.is_front and not is_unseen, 0, interior.material)
    cross(wave, stack, lane, interior, crossing.is_front, is_unseen)


def may_pass_hits(features: Any) -> bool:
    return features.surface.alpha_tested or features.media.subsurface


@ti.func
def trace_rays(wave: WaveRef, rays: LanesRef, wanted: LanesRef, hits: LanesRef, is_shadow: Constant) -> None:
    accept = ti.static(stops_ray if may_pass_hits(wave.features) else None)
    trace(wave.traversal, rays, wanted, hits, is_shadow, accept, (wave, is_shadow))


@ti.func
def _block(wave: WaveRef, lane: Lane) -> None:
    direct = wave.interactions[lane].direct
    direct.radiance = ti.select(direct.needs_ray and direct.hit.primitive.slot != NONE, 0.0, direct.radiance)


@ti.func
def intersect_shadow(wave: WaveRef) -> None:
    direct = wave.interactions.direct
    trace_rays(wave, direct.ray, direct.needs_ray, direct.hit, True)
    for_all(_block, wave)
