"""Adds the light of a light vertex where a path meets one: at the end of an extra path, or by merging."""

from typing import Any

from pathtracer.bsdf import scattering
from pathtracer.bsdf.types import Direction, Scattering
from pathtracer.compute.lanes import any_of, for_all, for_each
from pathtracer.compute.types import (
    Direction3,
    Lane,
    Normal3,
    ScatteringRef,
    Spectrum,
    WaveRef,
    f32,
    i32,
    ti,
)
from pathtracer.compute.vectors import EPSILON, dot, largest, normalize
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.bidirectional import weights
from pathtracer.integrator.bidirectional.connecting import choose_connection
from pathtracer.integrator.bidirectional.extra_paths import CONNECTS, ORDINARY, aim_at_vertex
from pathtracer.integrator.bidirectional.merging import merge_in_medium, merge_on_surface
from pathtracer.integrator.bidirectional.scores import cosine_at, hypot, weight_of, width_of
from pathtracer.integrator.core.light_vertices import light_vertex
from pathtracer.integrator.core.medium import scattering_at
from pathtracer.integrator.core.state import LightAovs, collect, diffuse_fraction, transmittance
from pathtracer.integrator.volume.segments import collision_of
from pathtracer.media import phase
from pathtracer.packed.interaction import facing_normal, to_local

# The BSDF is evaluated toward the light `vertex` with that address, if there is one. Either the path `departs` for it,
# or it is here, with that `flux` for each unit of area. Both directions are in the shading frame.
Junction: Any = ti.types.struct(
    vertex=i32, departs=i32, flux=Spectrum, to_vertex=Direction3, to_light=Direction3, scattering=Scattering
)


@ti.func
def _add_light(
    wave: WaveRef, lane: Lane, address: i32, light: Spectrum, scattered: ScatteringRef, others: f32
) -> None:
    """Weighs and adds the light of the vertex at that address. An extra path keeps nothing else, and ends."""
    path, scores, extra = wave.paths[lane], wave.scores[lane], wave.extra_paths[lane]
    vertex = light_vertex(wave, address)
    width = width_of(vertex.cosine, scattered)
    merging = ti.select(vertex.direct > 0, 0.0, scores.merging)
    own, rival = scores.arrival, merging
    if extra.kind == ORDINARY:
        own, rival = merging, scores.arrival
    else:
        path.radiance, path.alive, path.has_ray, extra.has_joined = Spectrum(0), False, False, True
        if ti.static(wave.features.paths.light_aovs):
            path.layers = LightAovs(0)
    rival = hypot(rival, vertex.direct + vertex.edge * weights.connecting_score(wave, lane)) * width
    light *= ti.select(width > 0, weight_of(own * width, hypot(rival, hypot(others, vertex.others))), 0.0)
    if ti.static(wave.features.paths.composited):
        path.matte.light *= extra.kind == ORDINARY
        path.matte.differs |= i32(path.matte.caught != 0)
    fraction = ti.select(path.bounces == 0, diffuse_fraction(scattered), path.diffuse_fraction)
    collect(wave.features, path, light, path.bounces + 1 + i32(vertex.bounces), fraction)


@ti.func
def _meet_aimed_vertex(wave: WaveRef, lane: Lane) -> None:
    """The ray has found its vertex if the hit lies in that vertex's plane."""
    path, extra, junction = wave.paths[lane], wave.extra_paths[lane], wave.junctions[lane]
    vertex, point = light_vertex(wave, extra.vertex), wave.interactions[lane].vertex.point
    tolerance = 2 * point.ray_offset + 8 * EPSILON * largest(abs(point.position))
    is_there = abs(dot(point.position - vertex.position, vertex.normal)) < tolerance
    if is_there and abs(dot(point.normal, vertex.normal)) > 0.5:
        junction.vertex = extra.vertex
        spread = weights.spread_at(wave, lane, point.position)
        junction.flux = vertex.flux * (extra.gain * cosine_at(wave, lane, path.ray.direction) / spread)
    path.alive = False


@ti.func
def _find_vertex(wave: WaveRef, lane: Lane) -> None:
    path, here = wave.paths[lane], wave.interactions[lane]
    extra, junction, scores = wave.extra_paths[lane], wave.junctions[lane], wave.scores[lane]
    weights.arrive_at_surface(wave, lane)
    here.wants_light &= i32(extra.kind == ORDINARY)
    is_rough, lobes = not scattering.is_only_delta(here.vertex.surface), here.vertex.surface.lobes
    if extra.vertex != 0:
        _meet_aimed_vertex(wave, lane)
    elif extra.kind == CONNECTS and is_rough:
        if scores.connects:
            transmits = lobes.glass + lobes.translucent > 0
            choose_connection(wave, lane, here.vertex.point.position, facing_normal(here.vertex), transmits)
        junction.vertex, junction.departs, path.alive = extra.vertex, True, extra.vertex != 0
    elif is_rough and scores.merging > 0:
        merged = merge_on_surface(wave, lane)
        junction.vertex, junction.flux = merged.vertex, merged.flux
    if junction.vertex != 0:
        vertex = light_vertex(wave, junction.vertex)
        direction = vertex.direction
        if junction.departs:
            direction = normalize(vertex.position - here.vertex.point.position)
        elif i32(vertex.bounces) >= wave.job.max_bounces - path.bounces:
            junction.vertex = 0
        junction.to_vertex = to_local(wave.scene, here.vertex, direction)


@ti.func
def _clear(wave: WaveRef, lane: Lane) -> None:
    wave.junctions[lane].vertex, wave.junctions[lane].departs = 0, False


@ti.func
def find_vertices(wave: WaveRef) -> None:
    for_all(_clear, wave)
    for_each(wave.interactions.scatters, _find_vertex, wave)


@ti.func
def _join(wave: WaveRef, lane: Lane) -> None:
    """A path that departs takes the vertex's direction as if it had sampled that, and makes up for its density."""
    path, here, junction = wave.paths[lane], wave.interactions[lane], wave.junctions[lane]
    if junction.departs:
        here.chosen, here.onward = Direction(junction.to_vertex, False, True), junction.scattering
        here.guiding.change = 0
        wave.extra_paths[lane].gain *= junction.scattering.pdf
    else:
        vertex = light_vertex(wave, junction.vertex)
        light = path.throughput * junction.scattering.value * junction.flux / vertex.cosine
        others = weights.others_toward(
            wave, lane, vertex.direction, width_of(vertex.cosine, junction.scattering)
        )
        _add_light(wave, lane, junction.vertex, light, junction.scattering, others)


@ti.func
def join(wave: WaveRef) -> None:
    for_each(wave.junctions.vertex, _join, wave)


@ti.func
def _aim(wave: WaveRef, lane: Lane) -> None:
    """The ray starts a little off its surface, and is aimed from there."""
    ray, address = wave.paths[lane].ray, wave.extra_paths[lane].vertex
    if address != 0:
        wave.paths[lane].ray.direction = normalize(light_vertex(wave, address).position - ray.origin)
        aim_at_vertex(wave, lane)


@ti.func
def leave_surfaces(wave: WaveRef) -> None:
    for_all(weights.leave_surface, wave)
    for_each(wave.junctions.departs, _aim, wave)


@ti.func
def _add_scattered(wave: WaveRef, lane: Lane, address: i32, light: Spectrum) -> None:
    cosine = dot(wave.paths[lane].ray.direction, light_vertex(wave, address).direction)
    value = phase.evaluate(wave.path_media[lane].properties.anisotropy, cosine)
    scattered = Scattering(Spectrum(value), value, Spectrum(value))
    _add_light(wave, lane, address, light * value, scattered, wave.scores[lane].others)


@ti.func
def _visit_medium(wave: WaveRef, lane: Lane) -> None:
    path, extra, segment = wave.paths[lane], wave.extra_paths[lane], wave.segments[lane]
    if extra.vertex != 0:
        vertex = light_vertex(wave, extra.vertex)
        is_there = wave.interactions[lane].hit.primitive.slot == NONE and vertex.normal.norm_sqr() == 0
        if is_there and i32(vertex.bounces) < wave.job.max_bounces - path.bounces:
            if weights.arrive_in_medium(wave, lane, vertex.position):
                light = path.throughput * segment.weight * scattering_at(wave, lane, vertex.position)
                light *= transmittance(wave.features, path.absorption, path.ray.far - path.travelled)
                light *= vertex.flux * (extra.gain / weights.spread_at(wave, lane, vertex.position))
                _add_scattered(wave, lane, extra.vertex, light)
    elif segment.collides:
        position, throughput = collision_of(wave, lane)
        weights.arrive_in_medium(wave, lane, position)
        if extra.kind == CONNECTS:
            if wave.scores[lane].connects:
                choose_connection(wave, lane, position, Normal3(0), True)
            if extra.vertex == 0:
                path.alive, path.has_ray, segment.collides = False, False, False
        elif wave.scores[lane].merging > 0:
            merged = merge_in_medium(wave, lane, position)
            if merged.vertex != 0:
                _add_scattered(wave, lane, merged.vertex, throughput * merged.flux)


@ti.func
def join_in_media(wave: WaveRef) -> None:
    if any_of(wave.segments.in_medium, wave):
        for_each(wave.segments.in_medium, _visit_medium, wave)


@ti.func
def _leave_collision(wave: WaveRef, lane: Lane) -> None:
    path, extra = wave.paths[lane], wave.extra_paths[lane]
    _aim(wave, lane)
    if extra.vertex != 0:
        cosine = dot(wave.scores[lane].heading, path.ray.direction)
        extra.gain *= phase.evaluate(wave.path_media[lane].properties.anisotropy, cosine)
    weights.leave_collision(wave, lane)


@ti.func
def leave_collisions(wave: WaveRef) -> None:
    for_each(wave.segments.collides, _leave_collision, wave)
