"""Finds the stretch of a path's ray that lies in a medium, and the first collision on it.

A channel is chosen in proportion to the path's throughput, and the density is the mean of all three by those weights.
"""

from typing import Any

from pathtracer.compute.elementary import exp, log
from pathtracer.compute.lanes import any_of, for_all, for_each
from pathtracer.compute.types import Lane, Point3, Spectrum, WaveRef, f32, i32, ti, u32, vec2
from pathtracer.compute.vectors import EPSILON, FAR, dot, largest
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.core.medium import ray_in_box
from pathtracer.integrator.core.state import Crossing, transmittance
from pathtracer.integrator.rays.intersect import trace_rays
from pathtracer.media import grid, tracking
from pathtracer.media.types import GRID, HOMOGENEOUS
from pathtracer.sampling.sobol import VertexNumbers, mix, vertex_numbers

_FIRST_VERTEX = 2**28  # The segments take the random numbers of the sampler's vertices from this one on.
# No collision lies within this many roundings before a surface, where it might fall on the other side.
_MARGIN = 16 * EPSILON

# A ray `is_cut` if it was traced only as far as its `flight`, and hit nothing. `has_detail` flags the scalar step.
# The light from `distance` on, which is that of the collision if it `collides`, is multiplied by `weight`.
# The medium has `emitted` that light on the way there.
Segment: Any = ti.types.struct(
    in_medium=i32,
    may_scatter=i32,
    has_detail=i32,
    is_cut=i32,
    finds_lights=i32,
    u=f32,
    u_channel=f32,
    flight=f32,
    stretch=vec2,
    collides=i32,
    distance=f32,
    weight=Spectrum,
    emitted=Spectrum,
    extinction=f32,
    crossing=Crossing,
    passes=i32,
)


@ti.func
def numbers_of(wave: WaveRef, lane: Lane) -> VertexNumbers:
    """Returns the random numbers of the path's latest segment. The compiler drops those that are not used."""
    return vertex_numbers(wave.paths[lane].sampler, _FIRST_VERTEX + wave.path_media[lane].segments, u32(0))


@ti.func
def channel_of(values: Spectrum, weights: Spectrum, u: f32) -> f32:
    """Returns one channel of the values, which `u` chooses in proportion to the weights."""
    target = u * (weights.x + weights.y + weights.z)
    return ti.select(
        target < weights.x, values.x, ti.select(target < weights.x + weights.y, values.y, values.z)
    )


@ti.func
def _margin(wave: WaveRef, lane: Lane, distance: f32) -> f32:
    return _MARGIN * (largest(abs(wave.paths[lane].ray.origin)) + distance)


@ti.func
def _begin(wave: WaveRef, lane: Lane) -> None:
    """The way into a subsurface material is no bounce. A new key keeps the way out from taking the same numbers."""
    path, state = wave.paths[lane], wave.path_media[lane]
    wave.segments[lane].in_medium = path.has_ray & i32(state.properties.kind != 0)
    wave.segments[lane].is_cut = False
    wave.crossings[lane].interior = 0
    if ti.static(wave.features.media.subsurface):
        path.bounces -= state.enters
        path.sampler.key = ti.select(state.enters, mix(path.sampler.key + u32(1)), path.sampler.key)
        state.enters = False


@ti.func
def _draw_flight(wave: WaveRef, lane: Lane) -> None:
    path, state, segment = wave.paths[lane], wave.path_media[lane], wave.segments[lane]
    properties = state.properties
    state.segments += segment.in_medium
    numbers = numbers_of(wave, lane)
    is_spent = path.bounces >= wave.job.max_bounces or (wave.job.whitted and path.pdf < FAR)
    may_scatter = (
        segment.in_medium and largest(properties.scattering) > 0 and (properties.is_holdout or not is_spent)
    )
    if ti.static(wave.features.paths.bidirectional):  # A ray that is aimed at a light vertex is only dimmed.
        may_scatter = may_scatter and wave.extra_paths[lane].vertex == 0
    extinction = channel_of(properties.extinction, path.throughput, numbers.roulette)
    flight = ti.select(extinction > 1e-20, -log(1 - numbers.lobe) / ti.max(extinction, 1e-20), FAR)
    segment.may_scatter, segment.u, segment.u_channel = may_scatter, numbers.lobe, numbers.roulette
    segment.flight = ti.select(may_scatter, flight, FAR)
    segment.is_cut = may_scatter and properties.is_short and path.ray.far >= FAR and flight < FAR
    end = path.ray.near + flight
    path.ray.far = ti.select(segment.is_cut, end + 2 * _margin(wave, lane, end), path.ray.far)


@ti.func
def measure_segment(wave: WaveRef, lane: Lane) -> None:
    """Finds the stretch of a ray that has been traced. An unshadowed ray finds all its lights in its first."""
    path, segment, properties = wave.paths[lane], wave.segments[lane], wave.path_media[lane].properties
    hit = wave.interactions[lane].hit
    has_hit = hit.primitive.slot != NONE
    path.ray.far = ti.select(segment.is_cut, FAR, path.ray.far)
    segment.is_cut = segment.is_cut and not has_hit
    end = hit.distance - ti.select(has_hit, _margin(wave, lane, hit.distance), 0.0)
    segment.stretch = vec2(path.ray.near, ti.select(segment.is_cut, FAR, ti.max(end, path.ray.near)))
    segment.finds_lights = (
        path.has_ray and not segment.is_cut and not (path.unshadowed and path.travelled > 0)
    )
    segment.has_detail = segment.in_medium & (properties.is_bounded | properties.emits)
    segment.collides, segment.weight = False, Spectrum(1)
    segment.crossing = wave.crossings[lane]


@ti.func
def _read_detail(wave: WaveRef, lane: Lane) -> None:
    """Clips the stretch to the medium's box, finds its emission, and finds a grid's collision."""
    path, state, segment = wave.paths[lane], wave.path_media[lane], wave.segments[lane]
    medium = wave.media.records[state.address]
    ray = ray_in_box(wave, lane, state.address, path.ray.origin, path.ray.direction)
    stretch = segment.stretch
    if state.properties.is_bounded:
        stretch = grid.clipped(ray, stretch.x, stretch.y)
    segment.stretch = stretch
    emitted = Spectrum(0)
    if state.properties.kind != GRID:
        length = stretch.y - stretch.x
        extinction = state.properties.extinction + path.absorption
        depth = extinction * length
        thin = ti.select(length < 0.5 * FAR, length, 0.0) * (1 - 0.5 * ti.min(depth, 1))
        emitted = medium.emission * ti.select(
            depth < 4e-3, thin, (1 - exp(-depth)) / ti.max(extinction, 1e-30)
        )
    elif ti.static(wave.features.media.grids):
        random = state.random
        u = ti.select(segment.may_scatter, segment.u, 1.0)
        found = tracking.delta_tracking(
            wave.scene, wave.media, medium, ray, stretch, path.throughput, path.absorption, u, random
        )
        state.random = random
        segment.collides, segment.distance = found.distance < FAR, found.distance
        segment.weight, segment.extinction, emitted = found.weight, found.extinction, found.emitted
    segment.emitted = emitted * exp(-path.absorption * (stretch.x - path.travelled))


@ti.func
def _collide(wave: WaveRef, lane: Lane) -> None:
    """Decides whether a ray in a homogeneous medium collides, and finds its weight either way."""
    path, properties, segment = wave.paths[lane], wave.path_media[lane].properties, wave.segments[lane]
    applies = segment.in_medium and properties.kind == HOMOGENEOUS
    length = segment.stretch.y - segment.stretch.x
    collides = segment.flight < length
    through = exp(-properties.extinction * ti.min(segment.flight, length))
    color = path.throughput
    density = dot(color, through * ti.select(collides, properties.extinction, 1.0)) / (
        color.x + color.y + color.z
    )
    weight = (
        through
        * ti.select(collides, properties.scattering, 1.0)
        / ti.select(segment.may_scatter, density, 1.0)
    )
    segment.weight = ti.select(applies, ti.select(density > 0, weight, 0.0), segment.weight)
    segment.collides = ti.select(applies, i32(collides), segment.collides)
    segment.distance = ti.select(applies, segment.stretch.x + segment.flight, segment.distance)


@ti.func
def collision_of(wave: WaveRef, lane: Lane) -> tuple[Point3, Spectrum]:
    """Returns the place of the segment's collision, and the throughput that the path will have once it is there."""
    path, segment = wave.paths[lane], wave.segments[lane]
    through = transmittance(wave.features, path.absorption, segment.distance - path.travelled)
    return path.ray.origin + segment.distance * path.ray.direction, path.throughput * segment.weight * through


@ti.func
def find_segments(wave: WaveRef) -> None:
    """Traces the paths' rays. In a medium a distance is drawn first, so that a ray in glass or skin can be short."""
    if ti.static(wave.features.media.present):
        for_all(_begin, wave)
        if any_of(wave.segments.in_medium, wave):
            for_all(_draw_flight, wave)
    trace_rays(wave, wave.paths.ray, wave.paths.has_ray, wave.interactions.hit, False)
    if ti.static(wave.features.media.present):
        for_all(measure_segment, wave)


@ti.func
def find_collisions(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present):
        if any_of(wave.segments.in_medium, wave):
            for_each(wave.segments.has_detail, _read_detail, wave)
            for_all(_collide, wave)
