"""Shadow rays that pass through panes, media and their boundaries, one surface in each round."""

from pathtracer.compute.lanes import any_of, for_each
from pathtracer.compute.types import Constant, Direction3Ref, HitRef, Lane, Spectrum, WaveRef, i32, ti
from pathtracer.compute.vectors import largest
from pathtracer.geometry.ray import NONE
from pathtracer.geometry.traversal import trace
from pathtracer.integrator.core.interior import surroundings
from pathtracer.integrator.core.medium import through_medium
from pathtracer.integrator.glass import pane_shadows
from pathtracer.integrator.rays.intersect import intersect_shadow, may_pass_hits, pass_boundary, stops_ray
from pathtracer.lights.types import SKY


@ti.func
def _stops_shadow(wave: Constant, lane: Lane, hit: HitRef, direction: Direction3Ref) -> i32:
    """A hit that blocks the light gets a distance of 0, which ends the search."""
    stops, blocks = 1, 1
    if ti.static(may_pass_hits(wave.features)):
        stops = stops_ray((wave, True), lane, hit, direction)
        if ti.static(wave.features.media.present):
            blocks = wave.crossings[lane].interior == 0
    if ti.static(wave.features.surface.panes):
        blocks = blocks and not pane_shadows.may_pass(wave, lane, hit)
    if blocks:
        hit.distance = 0
    return stops


@ti.func
def _meet(wave: WaveRef, lane: Lane) -> None:
    direct = wave.interactions[lane].direct
    has_hit = direct.hit.primitive.slot != NONE
    weight = Spectrum(not has_hit or direct.hit.distance > 0)
    passes = False
    if ti.static(wave.features.media.present):
        ray = direct.ray
        if weight.x > 0:
            medium = surroundings(wave, wave.shadow_interiors, lane, NONE, 0).medium
            weight = through_medium(wave, lane, medium, ray, direct.hit.distance)
            if ti.static(wave.features.lights.glows):  # A ray to a medium must end within it.
                weight *= has_hit or ray.target >= SKY or ray.target == -medium
        if ti.static(may_pass_hits(wave.features)):
            passes = has_hit and wave.crossings[lane].interior != 0
            if passes:
                pass_boundary(wave, wave.shadow_interiors, lane, wave.crossings[lane], True)
                ray.near, ray.source = direct.hit.distance, wave.interactions.direct.hit.primitive.load(lane)
    if ti.static(wave.features.surface.panes):
        if not passes:
            weight *= pane_shadows.meet(wave, lane)
    direct.radiance *= weight
    direct.needs_ray = has_hit and largest(abs(direct.radiance)) > 0


@ti.func
def trace_shadows(wave: WaveRef) -> None:
    """Multiplies each lane's direct light by the fraction that reaches its vertex."""
    direct = wave.interactions.direct
    if ti.static(wave.features.surface.panes or wave.features.media.present):
        while any_of(direct.needs_ray, wave):
            trace(wave.traversal, direct.ray, direct.needs_ray, direct.hit, False, _stops_shadow, wave)
            for_each(direct.needs_ray, _meet, wave)
    else:
        intersect_shadow(wave)
