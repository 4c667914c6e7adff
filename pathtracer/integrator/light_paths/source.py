"""The source that starts paths at the lights, and so carries flux.

A path begins with a point on a target, and a light sample from there. So every kind of light emits, and nothing is
sent where there is no mirror or glass.
"""

from typing import Any

from pathtracer.bsdf.types import SMOOTH_COAT
from pathtracer.compute.lanes import visit
from pathtracer.compute.records import Table
from pathtracer.compute.types import Lane, Normal3, Spectrum, WaveRef, f32, i32, ti, u32, vec2, vec3
from pathtracer.compute.vectors import FAR, combine, cross, dot, largest, normalize
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.integrator.core.interfaces import Source, for_live_paths
from pathtracer.integrator.core.interior import copy_for_shadow, insert, interior_at, settle
from pathtracer.integrator.core.interior_probe import probe_interiors, request_probe
from pathtracer.integrator.core.job import PAIRING_WORD
from pathtracer.integrator.core.photon_records import TARGET, TARGET_WORDS, sliced_time
from pathtracer.integrator.core.start import begin_path
from pathtracer.integrator.core.state import transmittance
from pathtracer.integrator.glass import panes
from pathtracer.integrator.rays.shadow_walk import trace_shadows
from pathtracer.lights.sampler import sample_lights
from pathtracer.lights.types import SKY
from pathtracer.packed.point import SurfaceCoords, shape_at, slot_at
from pathtracer.sampling import warps
from pathtracer.sampling.discrete import choose
from pathtracer.sampling.sobol import (
    CAMERA,
    camera_numbers,
    pairing_index,
    sampler_at,
    to_unit,
    vertex_numbers,
)

_SPARED_BOUNCES, _MOST_SURVIVAL, _FAINT = 32, 0.9, 0.25
_OFFSET = 24 * 2.0**-24  # Rays start at this fraction of a target's size plus its distance from the origin.

# A path `is_new` until it is known to see its light, and `has_arrived` once it has met its target.
# Its first ray starts `step` from the target, with that `power`. Its ray `passes` the shadowless object that it has
# hit, and has `passed` one before. It has made so many `choices` between passing and landing.
# The ray began at `near`, before it passed any.
Emitted: Any = ti.types.struct(
    is_new=i32,
    has_arrived=i32,
    target=i32,
    normal=Normal3,
    step=f32,
    light_distance=f32,
    light_pdf=f32,
    power=f32,
    passes=i32,
    passed=i32,
    choices=i32,
    near=f32,
)


@ti.func
def _target(wave: WaveRef, index: i32) -> Any:
    return ti.static(Table(wave.guide.words, TARGET, 1))[wave.job.targets + index * TARGET_WORDS]


@ti.func
def _choose_target(wave: WaveRef, lane: Lane) -> None:
    path, here = wave.paths[lane], wave.interactions[lane]
    task, emitted = wave.tasks[lane], wave.emitted[lane]
    sampler = sampler_at(task.key, u32(task.index))
    numbers = vertex_numbers(
        sampler, CAMERA, u32(wave.job_words[PAIRING_WORD + pairing_index(task.index, CAMERA)])
    )
    time = 0.0
    if ti.static(wave.features.moves):
        time = sliced_time(camera_numbers(sampler, u32(0)).time, wave.job.photon_times)
    begin_path(wave, lane, sampler, time, 0)
    here.numbers = numbers
    # The photons of a map are so many that the first two Sobol dimensions serve best for the place.
    place = vertex_numbers(sampler, 0, u32(wave.job_words[PAIRING_WORD + pairing_index(task.index, 0)])).light
    choice = choose(wave.guide.words, wave.job.target_sums, wave.job.target_count, place.x)
    target = _target(wave, choice.index)
    u = vec2(choice.remainder, to_unit(place.y))
    a, b, c = target.corners
    area = target.area
    if ti.static(wave.features.bvh.moving):
        if wave.scene.objects[target.object].motion != 0:
            coords = SurfaceCoords(target.object, target.triangle, vec3(0), time)
            whole = shape_at(wave.scene, slot_at(wave.scene, target.slot, coords), coords)
            a, b, c = [combine([whole.a, whole.b, whole.c], weights) for weights in (a, b, c)]
            area = 0.5 * cross(b - a, c - a).norm()
    size = largest(ti.max(abs(b - a), abs(c - a))) + 2 * target.radius
    emitted.step = _OFFSET * (largest(ti.max(abs(a), abs(b), abs(c))) + size)
    weights = warps.triangle(u)
    position, normal = (
        a + (b - a) * weights.x + (c - a) * weights.y,
        normalize(cross(normalize(b - a), c - a)),
    )
    if target.radius > 0:
        normal = warps.spherical_cap(u, 2)
        position = a + target.radius * normal
    here.vertex.point.position, path.normal = position, Normal3(0)
    emitted.is_new, emitted.target, emitted.normal, emitted.choices = True, choice.index, normal, 0
    path.throughput = Spectrum(area / choice.probability)


@ti.func
def _aim_at_light(wave: WaveRef, lane: Lane) -> None:
    path, light, emitted = wave.paths[lane], wave.light_samples[lane], wave.emitted[lane]
    cosine = abs(dot(light.direction, emitted.normal))
    radiance = ti.max(light.radiance - ti.select(light.slot == SKY, wave.job.kept_sky, 0.0), 0)
    path.throughput *= radiance * (cosine / light.pdf)
    emitted.power, emitted.light_distance = largest(path.throughput), light.distance
    emitted.light_pdf = ti.select(light.is_delta, FAR, light.pdf)
    emitted.step /= cosine
    origin = wave.interactions[lane].vertex.point.position + emitted.step * light.direction
    ray = Ray(origin, light.direction, 0, FAR, PrimitiveId(NONE, NONE), ti.max(light.slot, NONE))
    if light.distance < FAR:
        ray.far = dot(light.end - origin, light.direction)
    emitted.is_new = light.pdf > 0 and emitted.power > 0 and ray.far > 0
    direct = wave.interactions[lane].direct
    direct.ray, direct.needs_ray, direct.radiance = ray, emitted.is_new, Spectrum(emitted.is_new)
    path.ray = ray
    if emitted.is_new:
        request_probe(wave, lane, path.ray)
    if ti.static(wave.features.surface.panes):
        run = wave.runs[lane]
        run.state, run.crossings, run.direction = panes.OUTSIDE, 0, -light.direction


@ti.func
def _enter_open_medium(wave: WaveRef, lane: Lane) -> None:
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
def _turn_back(wave: WaveRef, lane: Lane) -> None:
    """If light gets through to it, the ray turns toward the target."""
    path, emitted, direct = wave.paths[lane], wave.emitted[lane], wave.interactions[lane].direct
    path.throughput *= direct.radiance
    path.alive, emitted.power = largest(direct.radiance) > 0, largest(path.throughput)
    path.has_ray, emitted.is_new, emitted.has_arrived = path.alive, False, False
    direct.needs_ray = False
    path.ray = Ray(path.ray.origin, -path.ray.direction, 0, 2 * emitted.step, PrimitiveId(NONE, NONE), NONE)


@ti.func
def _start_paths(wave: WaveRef) -> None:
    visit(wave.starting, _choose_target, wave, False)
    sample_lights(wave.light_sampler, wave.emitted.is_new)
    visit(wave.starting, _aim_at_light, wave, False)
    probe_interiors(wave)
    if ti.static(wave.features.media.present):
        visit(wave.starting, _enter_open_medium, wave, False)
    trace_shadows(wave)
    visit(wave.starting, _turn_back, wave, True)


@ti.func
def _meet_target(wave: WaveRef, lane: Lane) -> None:
    """A path must first meet the triangle that it was aimed at, or that place would get light twice."""
    path, coords, emitted = wave.paths[lane], wave.interactions[lane].coords, wave.emitted[lane]
    if not emitted.has_arrived:
        target = _target(wave, emitted.target)
        path.alive = coords.object == target.object and (
            coords.triangle == target.triangle or target.radius > 0
        )
        path.throughput *= transmittance(wave.features, path.absorption, emitted.light_distance)
        emitted.has_arrived = True


@ti.func
def _carry_flux(wave: WaveRef, lane: Lane) -> None:
    """Applies the adjoint BSDF (Veach 1997, chapter 5), and then roulette by the flux that is left.

    Refraction does not scale flux, and shading normals do.
    """
    path, here, emitted = wave.paths[lane], wave.interactions[lane], wave.emitted[lane]
    surface, before, after = here.vertex.surface, here.vertex.outgoing, here.chosen.incoming
    normal = Normal3(0, 0, 1)
    if ti.static(wave.features.bsdf.extended):
        normal = ti.select(here.chosen.is_delta == SMOOTH_COAT, surface.coat_normal, normal)
    gain = abs(dot(before, normal) * dot(after, surface.true_normal))
    gain /= ti.max(abs(dot(before, surface.true_normal) * dot(after, normal)), 1e-12)
    if ti.static(wave.features.bsdf.transmissive):
        gain *= ti.select(here.crosses, surface.eta * surface.eta, 1.0)
        # The light lies behind an open mesh, such as a sheet of water, which no probe can find.
        if path.bounces == 1 and here.solid and surface.inside and here.boundary.solids == 0:
            path.throughput *= transmittance(
                wave.features, wave.materials[lane].absorption, emitted.light_distance
            )
    survival = ti.min(largest(path.throughput) * gain / (_FAINT * emitted.power), 1)
    survival = ti.min(survival, ti.select(path.bounces < _SPARED_BOUNCES, 1.0, _MOST_SURVIVAL))
    path.alive = here.numbers.roulette < survival
    path.throughput *= gain / survival


LIGHT_SOURCE = Source(_start_paths, for_live_paths(_meet_target), for_live_paths(_carry_flux))
