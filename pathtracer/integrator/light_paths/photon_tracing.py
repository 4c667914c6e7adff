"""The stages that trace photons. A task is one photon, which is written to the notes if it lands.

A photon begins with a point on a target, and a light sample from there. So every kind of light emits, and no photon
is sent where there is no mirror or glass. It then follows delta lobes only.
"""

from typing import Any

from pathtracer.bsdf import scattering
from pathtracer.bsdf.types import SMOOTH_COAT
from pathtracer.compute.lanes import for_all, for_each, visit
from pathtracer.compute.records import Table
from pathtracer.compute.types import Lane, WaveRef, f32, i32, ti, u32, vec2, vec3
from pathtracer.compute.vectors import FAR, cross, dot, largest, normalize
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.integrator.camera_paths.start_paths import reset_path
from pathtracer.integrator.core.job import PAIRING_WORD
from pathtracer.integrator.core.photon_records import PHOTON_WORDS, TARGET, TARGET_WORDS
from pathtracer.integrator.glass import ior_stack, panes
from pathtracer.integrator.lighting.shade_background import reach_end
from pathtracer.integrator.lighting.shade_emission import end_path
from pathtracer.integrator.rays.intersect import trace_rays
from pathtracer.integrator.surface.facets import sample_facets
from pathtracer.integrator.surface.shade_surface import bounce, evaluate_bsdfs, prepare_bsdf, sample_bsdf
from pathtracer.lights.sampler import sample_lights
from pathtracer.lights.types import SKY
from pathtracer.packed.interaction import facing_normal
from pathtracer.packed.point import coords_at
from pathtracer.sampling import warps
from pathtracer.sampling.discrete import begin_search, end_search
from pathtracer.sampling.sobol import CAMERA, pairing_index, sampler_at, to_unit, vertex_numbers

_SPARED_BOUNCES, _MOST_SURVIVAL, _FAINT = 32, 0.9, 0.25

# `is_new` until its shadow ray is traced, which starts `step` from the target. `power` is what it had there.
Emitted: Any = ti.types.struct(
    is_new=i32, wants_ray=i32, target=i32, normal=vec3, step=f32, light_distance=f32, light_pdf=f32, power=f32
)
_Words: Any = ti.types.vector(PHOTON_WORDS, f32)


@ti.func
def _target(wave: WaveRef, index: i32) -> Any:
    return ti.static(Table(wave.guide.words, TARGET, 1))[wave.job.targets + index * TARGET_WORDS]


@ti.func
def _choose_target(wave: WaveRef, lane: Lane) -> None:
    path, here, task, emitted = (
        wave.paths[lane],
        wave.interactions[lane],
        wave.tasks[lane],
        wave.emitted[lane],
    )
    reset_path(wave, lane)
    sampler = sampler_at(task.key, u32(task.index))
    numbers = vertex_numbers(
        sampler, CAMERA, u32(wave.job_words[PAIRING_WORD + pairing_index(task.index, CAMERA)])
    )
    path.sampler, here.numbers = sampler, numbers
    # The photons of a map are so many that the first two Sobol dimensions serve best for the place.
    place = vertex_numbers(sampler, 0, u32(wave.job_words[PAIRING_WORD + pairing_index(task.index, 0)])).light
    search = begin_search(wave.job.target_sums, place.x)
    span = wave.job.target_count
    while span > 1:
        search.low += ti.select(wave.guide.words[search.low + (span >> 1)] <= search.target, span >> 1, 0)
        span -= span >> 1
    choice = end_search(wave.guide.words, search)
    target = _target(wave, choice.index)
    u = vec2(choice.remainder, to_unit(place.y))
    a, b, c = target.corners
    weights = warps.triangle(u)
    position, normal = (
        a + (b - a) * weights.x + (c - a) * weights.y,
        normalize(cross(normalize(b - a), c - a)),
    )
    if target.radius > 0:
        normal = warps.spherical_cap(u, 2)
        position = a + target.radius * normal
    here.vertex.point.position, path.normal = position, vec3(0)
    emitted.is_new, emitted.target, emitted.normal = True, choice.index, normal
    path.throughput = vec3(target.area / choice.probability)


@ti.func
def _aim_at_light(wave: WaveRef, lane: Lane) -> None:
    path, light, emitted = wave.paths[lane], wave.light_samples[lane], wave.emitted[lane]
    cosine = abs(dot(light.direction, emitted.normal))
    radiance = ti.max(light.radiance - ti.select(light.slot == SKY, wave.job.kept_sky, 0.0), 0)
    path.throughput *= radiance * (cosine / light.pdf)
    emitted.power, emitted.light_distance = largest(path.throughput), light.distance
    emitted.light_pdf = ti.select(light.is_delta, FAR, light.pdf)
    emitted.step = _target(wave, emitted.target).offset / cosine
    origin = wave.interactions[lane].vertex.point.position + emitted.step * light.direction
    ray = Ray(origin, light.direction, 0, FAR, PrimitiveId(NONE, NONE), ti.max(light.slot, NONE))
    if light.distance < FAR:
        ray.far = dot(light.end - origin, light.direction)
    path.ray = ray
    emitted.is_new = light.pdf > 0 and emitted.power > 0 and ray.far > 0
    path.alive, path.has_ray = emitted.is_new, emitted.is_new
    if ti.static(wave.features.surface.panes):
        run = wave.runs[lane]
        run.state, run.crossings, run.direction = panes.OUTSIDE, 0, -light.direction


@ti.func
def start_paths(wave: WaveRef) -> None:
    visit(wave.starting, _choose_target, wave, False)
    sample_lights(wave.light_sampler, wave.emitted.is_new)
    visit(wave.starting, _aim_at_light, wave, True)


@ti.func
def _want_ray(wave: WaveRef, lane: Lane) -> None:
    wave.emitted[lane].wants_ray = ti.select(wave.turn, wave.paths[lane].has_ray, wave.emitted[lane].is_new)


@ti.func
def _arrive(wave: WaveRef, lane: Lane) -> None:
    """In turn 0 the way to the light must be clear. In turn 1 the ray that comes back must hit the target."""
    path, hit, emitted = wave.paths[lane], wave.interactions[lane].hit, wave.emitted[lane]
    goes_on = hit.primitive.slot == NONE
    if wave.turn == 0:
        path.ray = Ray(
            path.ray.origin, -path.ray.direction, 0, 2 * emitted.step, PrimitiveId(NONE, NONE), NONE
        )
    elif goes_on:
        goes_on = False
    else:
        coords, target = coords_at(wave.scene, hit.primitive, hit.u, hit.v), _target(wave, emitted.target)
        goes_on = coords.object == target.object and (coords.triangle == target.triangle or target.radius > 0)
    path.alive, path.has_ray = goes_on, goes_on
    emitted.is_new = goes_on and wave.turn == 0


@ti.func
def intersect_closest(wave: WaveRef) -> None:
    for turn in range(2):
        wave.turn = turn
        for_all(_want_ray, wave)
        trace_rays(wave, wave.paths.ray, wave.emitted.wants_ray, wave.interactions.hit, False)
        for_each(wave.emitted.is_new, _arrive, wave)


@ti.func
def shade_background(wave: WaveRef) -> None:
    for_all(reach_end, wave)


@ti.func
def end_paths(wave: WaveRef) -> None:
    for_all(end_path, wave)


@ti.func
def _enter_solids(wave: WaveRef, lane: Lane) -> None:
    """`_land` absorbs the light on its way to a target that it meets from inside."""
    path, here, emitted = wave.paths[lane], wave.interactions[lane], wave.emitted[lane]
    target = _target(wave, emitted.target)
    if path.solids == ior_stack.AT_CAMERA and target.solid_count > 0:
        ior_stack.begin_within(wave, lane, target.solids, target.solid_count)
        if not (here.solid and here.vertex.surface.inside):
            path.throughput *= ior_stack.transmittance(wave.features, path.absorption, emitted.light_distance)


@ti.func
def _land(wave: WaveRef, lane: Lane) -> None:
    """A surface with both kinds of lobe stops half of the photons. Light that a shadow ray finds is not stored."""
    path, here, emitted = wave.paths[lane], wave.interactions[lane], wave.emitted[lane]
    surface = here.vertex.surface
    is_stored = path.bounces > 0 and not scattering.is_only_delta(surface)
    if ti.static(wave.features.surface.panes):
        is_stored = is_stored and wave.runs[lane].state != panes.OUTSIDE
    chance = ti.select(wave.scene.objects[here.coords.object].has_delta, 0.5 * is_stored, 1.0)
    if here.numbers.roulette < chance:
        path.alive, here.scatters = False, False
        if is_stored:
            position, flux = here.vertex.point.position, path.throughput / chance
            about = vec3(path.bounces, emitted.target, emitted.light_pdf)
            words = _Words(position, facing_normal(here.vertex), -path.ray.direction, flux, about)
            first = wave.tasks[lane].slot * PHOTON_WORDS
            for index in ti.static(range(PHOTON_WORDS)):  # the notes are read, so that they are uploaded
                wave.notes[first + index] = wave.notes[first + index] + words[index]
    else:
        path.throughput *= 1 / (1 - chance)
        here.numbers.roulette = (here.numbers.roulette - chance) / (1 - chance)
    if ti.static(wave.features.bsdf.transmissive):
        if path.bounces == 0 and here.solid and surface.inside:  # the light is in this solid
            absorption = wave.materials[lane].absorption
            path.throughput *= ior_stack.transmittance(wave.features, absorption, emitted.light_distance)
    here.u = here.numbers.direction


@ti.func
def _turn_to_chosen(wave: WaveRef, lane: Lane) -> None:
    wave.interactions[lane].incoming = wave.interactions[lane].chosen.incoming


@ti.func
def _carry_flux(wave: WaveRef, lane: Lane) -> None:
    """The adjoint BSDF (Veach 1997, chapter 5): refraction does not scale flux, and shading normals do."""
    path, here = wave.paths[lane], wave.interactions[lane]
    surface, before, after = here.vertex.surface, here.vertex.outgoing, here.chosen.incoming
    normal = vec3(0, 0, 1)
    if ti.static(wave.features.bsdf.extended):
        normal = ti.select(here.chosen.is_delta == SMOOTH_COAT, surface.coat_normal, normal)
    gain = abs(dot(before, normal) * dot(after, surface.true_normal))
    gain /= ti.max(abs(dot(before, surface.true_normal) * dot(after, normal)), 1e-12)
    if ti.static(wave.features.bsdf.transmissive):
        gain *= ti.select(here.crosses, surface.eta * surface.eta, 1.0)
    survival = ti.min(largest(path.throughput) * gain / (_FAINT * wave.emitted[lane].power), 1)
    survival = ti.min(survival, ti.select(path.bounces < _SPARED_BOUNCES, 1.0, _MOST_SURVIVAL))
    path.alive = here.chosen.is_delta and here.numbers.roulette < survival and not path.is_last
    path.has_ray = path.alive
    path.throughput *= gain / survival
    if ti.static(wave.features.surface.panes):
        wave.runs[lane].state *= wave.runs[lane].kind != 0
        panes.advance(wave, lane, wave.emitted[lane].light_distance >= FAR)


@ti.func
def shade_surface(wave: WaveRef) -> None:
    for_all(prepare_bsdf, wave)
    if ti.static(wave.features.bsdf.transmissive):
        for_each(wave.paths.alive, _enter_solids, wave)
        for_each(wave.interactions.solid, ior_stack.meet_boundary, wave)
    for_each(wave.paths.alive, _land, wave)
    sample_facets(wave)
    for_all(sample_bsdf, wave)
    for_all(_turn_to_chosen, wave)
    evaluate_bsdfs(wave, 1)
    for_all(bounce, wave)
    for_each(wave.paths.alive, _carry_flux, wave)
    if ti.static(wave.features.bsdf.transmissive):
        for_each(wave.interactions.crosses, ior_stack.cross_boundary, wave)
