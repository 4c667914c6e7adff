"""Moves each path along its ray: to a collision, across a boundary that has no surface, or to the ray's end.

A lane that has scattered or crossed has a ray again. It is set aside while the lanes that wait at surfaces are shaded.
"""

from typing import Any

from pathtracer.compute.lanes import any_of, assign_where, count_of, fill, for_all, for_each, visit
from pathtracer.compute.lazy_taichi import assign, builds_code
from pathtracer.compute.types import Lane, Normal3, WaveRef, i32, ti
from pathtracer.compute.vectors import FAR, dot, largest
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.integrator.core.interior import settle
from pathtracer.integrator.core.roulette import survival_in_medium
from pathtracer.integrator.core.state import PathState, transmittance
from pathtracer.integrator.glass import panes
from pathtracer.integrator.rays.intersect import may_pass_hits, pass_boundary
from pathtracer.integrator.rays.mattes import hold_out
from pathtracer.integrator.volume.segments import numbers_of
from pathtracer.media import phase
from pathtracer.sampling.sobol import mix, to_unit

_FULL_ENOUGH, _FULL_ENOUGH_WITH_MEDIA = 0.75, 0.5


@ti.func
def _advance(wave: WaveRef, lane: Lane) -> None:
    path, hit = wave.paths[lane], wave.interactions[lane].hit
    distance = ti.select(path.has_ray, hit.distance - path.travelled, 0.0)
    path.throughput *= transmittance(wave.features, path.absorption, distance)
    path.alive = path.alive - (path.has_ray & (i32(hit.primitive.slot == NONE) | path.is_last))
    path.has_ray = False


@ti.func
def _advance_in_media(wave: WaveRef, lane: Lane) -> None:
    path, segment, hit = wave.paths[lane], wave.segments[lane], wave.interactions[lane].hit
    distance = ti.select(segment.collides, segment.distance, hit.distance) - path.travelled
    weight = segment.weight * transmittance(wave.features, path.absorption, distance)
    path.throughput *= ti.select(path.has_ray, weight, 1.0)
    has_hit = hit.primitive.slot != NONE
    is_lit = largest(path.throughput) > 0
    segment.collides = segment.collides and is_lit
    segment.passes = (
        path.has_ray and is_lit and has_hit and segment.crossing.interior != 0 and not segment.collides
    )
    goes_on = segment.collides | segment.passes
    ends = path.has_ray and not goes_on and (path.is_last or not has_hit or not is_lit)
    path.alive, path.has_ray = path.alive and not ends, goes_on


@ti.func
def _scatter(wave: WaveRef, lane: Lane) -> None:
    """A step of a subsurface walk is no bounce. Where no light was sampled, what the ray finds counts in full."""
    path, state, segment = wave.paths[lane], wave.path_media[lane], wave.segments[lane]
    properties, collides = state.properties, segment.collides
    before = path.ray.direction
    direction = phase.sample(properties.anisotropy, before, numbers_of(wave, lane).direction)
    ray = Ray(path.ray.origin + segment.distance * before, direction, 0, FAR, PrimitiveId(NONE, NONE), NONE)
    assign_where(collides, path.ray, ray)
    is_sampled = properties.is_lit and not (wave.job.whitted and properties.is_subsurface)
    assign_where(
        collides,
        path.pdf,
        ti.select(is_sampled, phase.evaluate(properties.anisotropy, dot(before, direction)), FAR),
    )
    assign_where(collides, path.unshadowed, i32(properties.is_lit and not wave.job.shadows))
    assign_where(collides, path.light_pmf, wave.job.guide.light_pmf)
    assign_where(collides, path.normal, Normal3(0))
    assign_where(collides, path.portal_probability, 0.0)
    assign_where(collides, path.travelled, 0.0)
    if ti.static(wave.features.paths.light_aovs):
        path.diffuse_fraction = ti.select(collides and path.bounces == 0, 1.0, path.diffuse_fraction)
    if ti.static(wave.features.surface.panes):
        assign_where(collides, wave.runs[lane].state, panes.BROKEN)
        assign_where(collides, wave.runs[lane].is_shifted, 0)
    if ti.static(wave.features.surface.flagged):
        path.from_camera &= 1 - collides
    if ti.static(wave.features.surface.flagged or wave.features.paths.bidirectional):
        path.has_scattered |= collides
    is_bounce = collides & (1 - properties.is_subsurface)
    path.bounces += is_bounce
    state.collisions += collides
    state.bounces += is_bounce & (1 - properties.is_endless)
    survival = survival_in_medium(wave, lane)
    dies = collides & i32(to_unit(mix(state.random + ti.cast(state.collisions, ti.u32))) >= survival)
    path.throughput *= ti.select(collides, 1 / survival, 1.0)
    path.alive -= dies
    path.has_ray -= dies


@ti.func
def _pass_boundary(wave: WaveRef, lane: Lane) -> None:
    """The ray keeps its origin, which the weights of MIS go by."""
    path, crossing, hit = wave.paths[lane], wave.segments[lane].crossing, wave.interactions[lane].hit
    pass_boundary(wave, wave.interiors, lane, crossing, False)
    settle(wave, lane)
    path.ray.near, path.travelled = hit.distance, hit.distance
    path.ray.source = wave.interactions.hit.primitive.load(lane)


@ti.func
def _hold_out(wave: WaveRef, lane: Lane) -> None:
    if wave.path_media[lane].properties.is_holdout:
        hold_out(wave, lane)
        wave.segments[lane].collides = False


@ti.func
def advance(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present):
        for_all(_advance_in_media, wave)
        if any_of(wave.segments.collides, wave):
            if ti.static(wave.features.paths.composited):
                for_each(wave.segments.collides, _hold_out, wave)
            for_all(_scatter, wave)
            if ti.static(wave.features.surface.flagged):  # What was hidden from the camera's ray now counts.
                for_each(wave.segments.collides, settle, wave)
        if ti.static(may_pass_hits(wave.features)):
            for_each(wave.segments.passes, _pass_boundary, wave)
    else:
        for_all(_advance, wave)


@ti.func
def enough_are_at_surfaces(wave: WaveRef) -> i32:
    """Shading costs as much for an empty lane as for a full one, so the hits wait until many lanes have one."""
    waiting = count_of(wave.paths.alive, wave)
    if ti.static(wave.features.media.present):
        waiting -= count_of(wave.paths.has_ray, wave)
    fraction = ti.static(_FULL_ENOUGH_WITH_MEDIA if wave.features.media.present else _FULL_ENOUGH)
    return waiting >= fraction * count_of(wave.tasks.busy, wave)


@builds_code
def _copy_path(features: Any, target: Any, source: Any) -> None:
    """Leaves out the fields that no step over all lanes changes at a surface, and those of absent features."""
    skipped = ["time", "alpha", "wavelength", "solids", "absorption", "facing"]
    skipped += [] if features.paths.light_aovs else ["layers", "diffuse_fraction"]
    skipped += [] if features.paths.composited else ["matte"]
    for name in PathState.members:
        if name not in skipped:
            assign(getattr(target, name), getattr(source, name))


@ti.func
def _set_aside(wave: WaveRef, lane: Lane) -> None:
    _copy_path(wave.features, wave.saved_paths[lane], wave.paths[lane])
    wave.paths[lane].alive, wave.paths[lane].has_ray = False, False
    if ti.static(wave.features.surface.panes):
        wave.saved_runs[lane] = wave.runs[lane]


@ti.func
def _take_up(wave: WaveRef, lane: Lane) -> None:
    _copy_path(wave.features, wave.paths[lane], wave.saved_paths[lane])
    if ti.static(wave.features.surface.panes):
        wave.runs[lane] = wave.saved_runs[lane]


@ti.func
def set_aside(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present):
        fill(wave.in_flight, wave.paths.has_ray)
        visit(wave.in_flight, _set_aside, wave, False)


@ti.func
def take_up(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present):
        visit(wave.in_flight, _take_up, wave, True)
