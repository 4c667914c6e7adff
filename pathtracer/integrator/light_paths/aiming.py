"""Starts a light path with a point on a target, and a light sample from there.

So every kind of light emits, and paths go where the view has a use for them.
"""

from typing import Any

from pathtracer.compute.records import Table
from pathtracer.compute.types import (
    Lane,
    Normal3,
    Spectrum,
    WaveRef,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import FAR, combine, cross, dot, largest, normalize
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.integrator.bidirectional.scores import emitted_radiance, has_no_size
from pathtracer.integrator.core.interior import copy_for_shadow, insert, interior_at, settle
from pathtracer.integrator.core.interior_probe import request_probe
from pathtracer.integrator.core.light_vertices import TARGET, TARGET_WORDS
from pathtracer.integrator.core.state import transmittance
from pathtracer.packed.point import SurfaceCoords, shape_at, slot_at
from pathtracer.sampling import warps

_OFFSET = 24 * 2.0**-24  # Rays start at this fraction of a target's size plus its distance from the origin.


@ti.func
def _target(wave: WaveRef, index: i32) -> Any:
    return ti.static(Table(wave.guide.words, TARGET, 1))[wave.job.targets + index * TARGET_WORDS]


@ti.func
def choose_point(wave: WaveRef, lane: Lane, u: vec2) -> None:
    path, emitted = wave.paths[lane], wave.emitted[lane]
    target = _target(wave, emitted.target)
    a, b, c = target.corners
    area = target.area
    if ti.static(wave.features.bvh.moving):
        if wave.scene.objects[target.object].motion != 0:
            coords = SurfaceCoords(target.object, target.triangle, vec3(0), path.time)
            whole = shape_at(wave.scene, slot_at(wave.scene, target.slot, coords), coords)
            a, b, c = [combine([whole.a, whole.b, whole.c], weights) for weights in (a, b, c)]
            area = 0.5 * cross(b - a, c - a).norm()
    weights = warps.triangle(u)
    position, normal = (
        a + (b - a) * weights.x + (c - a) * weights.y,
        normalize(cross(normalize(b - a), c - a)),
    )
    extent = largest(ti.max(abs(a), abs(b), abs(c))) + largest(ti.max(abs(b - a), abs(c - a)))
    if target.radius > 0:
        normal = warps.spherical_cap(position.xy, 2)
        position, extent = (
            target.centre + target.radius * normal,
            largest(abs(target.centre)) + 2 * target.radius,
        )
    emitted.step = _OFFSET * extent
    wave.interactions[lane].vertex.point.position, path.normal, emitted.normal = position, Normal3(0), normal
    path.throughput *= area


@ti.func
def aim_at_light(wave: WaveRef, lane: Lane) -> None:
    path, light, emitted = wave.paths[lane], wave.light_samples[lane], wave.emitted[lane]
    cosine = abs(dot(light.direction, emitted.normal))
    path.throughput *= light.radiance * (cosine / light.pdf)
    emitted.light_distance, emitted.light_pdf = light.distance, light.pdf
    emitted.is_delta, emitted.radiance = has_no_size(light), emitted_radiance(light)
    emitted.step /= cosine
    origin = wave.interactions[lane].vertex.point.position + emitted.step * light.direction
    ray = Ray(origin, light.direction, 0, FAR, PrimitiveId(NONE, NONE), light.slot)
    if light.distance < FAR:
        ray.far = dot(light.end - origin, light.direction)
    emitted.is_new = light.pdf > 0 and largest(abs(path.throughput)) > 0 and ray.far > 0
    direct = wave.interactions[lane].direct
    direct.ray, direct.needs_ray, direct.radiance = ray, emitted.is_new, Spectrum(emitted.is_new)
    path.ray = ray
    if emitted.is_new:
        request_probe(wave, lane, path.ray)
    if ti.static(wave.features.surface.panes):
        wave.runs[lane].direction = -light.direction


@ti.func
def enter_open_medium(wave: WaveRef, lane: Lane) -> None:
    """A target that bounds the medium itself is in it only on its back."""
    emitted = wave.emitted[lane]
    target = _target(wave, emitted.target)
    item = wave.scene.objects[target.object]
    is_in_front = dot(wave.light_samples[lane].direction, emitted.normal) * item.handedness > 0
    if target.open_interior != 0 and not (target.open_interior == item.interior and is_in_front):
        insert(wave, wave.interiors, lane, 0, interior_at(wave, target.open_interior))
        settle(wave, lane)
    copy_for_shadow(wave, lane)


@ti.func
def turn_back(wave: WaveRef, lane: Lane) -> None:
    """Turns the ray toward the target, with the light that gets through to it."""
    path, emitted, direct = wave.paths[lane], wave.emitted[lane], wave.interactions[lane].direct
    path.throughput = ti.select(emitted.is_new, path.throughput * direct.radiance, 0.0)
    emitted.is_new, direct.needs_ray = False, False
    path.ray = Ray(path.ray.origin, -path.ray.direction, 0, 2 * emitted.step, PrimitiveId(NONE, NONE), NONE)


@ti.func
def meet_target(wave: WaveRef, lane: Lane) -> None:
    """A path must first meet the triangle that it was aimed at, or that place would get light twice."""
    path, coords, emitted = wave.paths[lane], wave.interactions[lane].coords, wave.emitted[lane]
    target = _target(wave, emitted.target)
    path.alive = coords.object == target.object and (coords.triangle == target.triangle or target.radius > 0)
    path.throughput *= transmittance(wave.features, path.absorption, emitted.light_distance)
