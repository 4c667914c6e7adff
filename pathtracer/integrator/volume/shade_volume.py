"""Takes each ray through its medium: to a collision, across a boundary that has no surface, or to its end.

A lane that has scattered or crossed has a ray again. It is set aside while the lanes that wait at surfaces are shaded.
"""

from pathtracer.compute.lanes import any_of, assign_where, fill, for_all, for_each, visit
from pathtracer.compute.types import Lane, WaveRef, i32, ti, vec3
from pathtracer.compute.vectors import FAR, dot, largest
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.integrator.glass import medium_stack, panes
from pathtracer.integrator.glass.ior_stack import transmittance
from pathtracer.integrator.lighting import shade_background
from pathtracer.integrator.surface.roulette import survival_in_medium
from pathtracer.integrator.volume import volume_segment
from pathtracer.integrator.volume.volume_light import add_scattered_light
from pathtracer.media import phase
from pathtracer.sampling.sobol import mix, to_unit


@ti.func
def _look_ahead(wave: WaveRef, lane: Lane) -> None:
    volume_segment.measure(wave, lane)
    shade_background.look_for_sky(wave, lane, wave.segments[lane].finds_lights)


@ti.func
def _advance(wave: WaveRef, lane: Lane) -> None:
    path, segment, hit = wave.paths[lane], wave.segments[lane], wave.interactions[lane].hit
    distance = ti.select(segment.collides, segment.distance, hit.distance) - path.travelled
    weight = segment.weight * transmittance(wave.features, path.absorption, distance)
    path.throughput *= ti.select(path.has_ray, weight, 1.0)
    has_hit = hit.primitive.slot != NONE
    is_lit = largest(path.throughput) > 0
    segment.collides = segment.collides and is_lit
    segment.passes = (
        path.has_ray and is_lit and has_hit and segment.crossing.medium != 0 and not segment.collides
    )
    goes_on = segment.collides | segment.passes
    ends = path.has_ray and not goes_on and (path.is_last or not has_hit or not is_lit)
    path.alive, path.has_ray = path.alive and not ends, goes_on


@ti.func
def _scatter(wave: WaveRef, lane: Lane) -> None:
    """A step of a subsurface walk is no bounce. Where no light was sampled, what the ray finds counts in full."""
    path, state, segment = wave.paths[lane], wave.path_media[lane], wave.segments[lane]
    filling, collides = state.filling, segment.collides
    before = path.ray.direction
    direction = phase.sample(filling.anisotropy, before, volume_segment.numbers_of(wave, lane).direction)
    ray = Ray(path.ray.origin + segment.distance * before, direction, 0, FAR, PrimitiveId(NONE, NONE), NONE)
    assign_where(collides, path.ray, ray)
    is_sampled = filling.is_lit and not (wave.job.whitted and filling.is_subsurface)
    assign_where(
        collides,
        path.pdf,
        ti.select(is_sampled, phase.evaluate(filling.anisotropy, dot(before, direction)), FAR),
    )
    assign_where(collides, path.unshadowed, i32(filling.is_lit and not wave.job.shadows))
    assign_where(collides, path.chances, wave.job.guide.chances)
    assign_where(collides, path.normal, vec3(0))
    assign_where(collides, path.sky_share, 0.0)
    assign_where(collides, path.travelled, 0.0)
    if ti.static(wave.features.paths.light_aovs):
        path.diffuse_share = ti.select(collides and path.bounces == 0, 1.0, path.diffuse_share)
    if ti.static(wave.features.surface.panes):
        assign_where(collides, wave.runs[lane].state, panes.BROKEN)
        assign_where(collides, wave.runs[lane].is_shifted, 0)
    is_bounce = collides & (1 - filling.is_subsurface)
    path.bounces += is_bounce
    state.collisions += collides
    state.bounces += is_bounce & (1 - filling.is_endless)
    survival = survival_in_medium(wave, lane)
    dies = collides & i32(to_unit(mix(state.random + ti.cast(state.collisions, ti.u32))) >= survival)
    path.throughput *= ti.select(collides, 1 / survival, 1.0)
    path.alive -= dies
    path.has_ray -= dies


@ti.func
def _pass_boundary(wave: WaveRef, lane: Lane) -> None:
    """The ray keeps its origin, which the weights of MIS go by."""
    path, crossing, hit = wave.paths[lane], wave.segments[lane].crossing, wave.interactions[lane].hit
    medium_stack.cross(wave, wave.medium_stacks, lane, crossing.medium, crossing.is_front, False)
    medium_stack.refill(wave, lane)
    path.ray.near, path.travelled = hit.distance, hit.distance
    path.ray.source = wave.interactions.hit.primitive.load(lane)


@ti.func
def shade_volume(wave: WaveRef) -> None:
    for_all(_look_ahead, wave)
    shade_background.find_lights(wave, wave.segments.finds_lights)
    for_each(wave.interactions.escapes, shade_background.find_sky, wave)
    if any_of(wave.segments.in_medium, wave):
        volume_segment.find_collisions(wave)
        if ti.static(wave.features.media.lit):
            add_scattered_light(wave)
    for_all(_advance, wave)
    if any_of(wave.segments.collides, wave):
        for_all(_scatter, wave)
    if ti.static(wave.features.surface.alpha_tested):
        for_each(wave.segments.passes, _pass_boundary, wave)


@ti.func
def _set_aside(wave: WaveRef, lane: Lane) -> None:
    wave.saved_paths[lane] = wave.paths[lane]
    wave.paths[lane].alive, wave.paths[lane].has_ray = False, False
    if ti.static(wave.features.surface.panes):
        wave.saved_runs[lane] = wave.runs[lane]


@ti.func
def _take_up(wave: WaveRef, lane: Lane) -> None:
    wave.paths[lane] = wave.saved_paths[lane]
    if ti.static(wave.features.surface.panes):
        wave.runs[lane] = wave.saved_runs[lane]


@ti.func
def set_aside(wave: WaveRef) -> None:
    fill(wave.in_flight, wave.paths.has_ray)
    visit(wave.in_flight, _set_aside, wave, False)


@ti.func
def take_up(wave: WaveRef) -> None:
    visit(wave.in_flight, _take_up, wave, True)
