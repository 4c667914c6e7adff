"""Shadow rays that pass through panes, media and their boundaries, one surface in each round."""

from pathtracer.compute.lanes import any_of, for_each
from pathtracer.compute.types import Constant, HitRef, Lane, Vec3Ref, WaveRef, i32, ti, vec3
from pathtracer.compute.vectors import largest
from pathtracer.geometry.ray import NONE
from pathtracer.geometry.traversal import trace
from pathtracer.integrator.glass import medium_stack, pane_shadows
from pathtracer.integrator.rays.intersect import stops_ray


@ti.func
def _stops_shadow(wave: Constant, lane: Lane, hit: HitRef, direction: Vec3Ref) -> i32:
    """A hit at no distance ends the search, where nothing nearer could take the ray around it."""
    stops, blocks = 1, 1
    if ti.static(wave.features.surface.alpha_tested):
        stops = stops_ray((wave, True), lane, hit, direction)
        if ti.static(wave.features.media.present):
            blocks = wave.crossings[lane].medium == 0
    if ti.static(wave.features.surface.panes):
        blocks = blocks and not pane_shadows.may_pass(wave, lane, hit)
    if blocks:
        hit.distance = 0
    return stops


@ti.func
def _meet(wave: WaveRef, lane: Lane) -> None:
    direct = wave.interactions[lane].direct
    has_hit = direct.hit.primitive.slot != NONE
    weight = vec3(not has_hit or direct.hit.distance > 0)
    passes = False
    if ti.static(wave.features.media.present):
        stack, ray = wave.shadow_stacks, direct.ray
        if weight.x > 0:
            medium = stack[lane, stack.depths[lane]]
            weight = medium_stack.through_medium(
                wave, lane, medium, ray.origin, ray.direction, ray.near, direct.hit.distance
            )
        if ti.static(wave.features.surface.alpha_tested):
            crossing = wave.crossings[lane]
            passes = has_hit and crossing.medium != 0
            if passes:
                medium_stack.cross(wave, stack, lane, crossing.medium, crossing.is_front, False)
                ray.near, ray.source = direct.hit.distance, wave.interactions.direct.hit.primitive.load(lane)
    if ti.static(wave.features.surface.panes):
        if not passes:
            weight *= pane_shadows.meet(wave, lane)
    direct.radiance *= weight
    direct.needs_ray = has_hit and largest(abs(direct.radiance)) > 0


@ti.func
def intersect_shadow(wave: WaveRef) -> None:
    direct = wave.interactions.direct
    while any_of(direct.needs_ray, wave):
        trace(wave.traversal, direct.ray, direct.needs_ray, direct.hit, False, _stops_shadow, wave)
        for_each(direct.needs_ray, _meet, wave)
