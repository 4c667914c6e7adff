"""The source that starts paths at the lights, and so carries flux.

A path is either aimed at a target, or emitted by a near light in whatever direction that shines. The first suits far
lights and small pieces of glass, and the second lamps in shades and in fog. The two share each path's flux by their
densities.
"""

from typing import Any

from pathtracer.compute.lanes import visit
from pathtracer.compute.types import (
    Direction3,
    Lane,
    Normal3,
    Point3,
    Spectrum,
    WaveRef,
    f32,
    i32,
    ti,
    u32,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import FAR, dot, largest
from pathtracer.integrator.bidirectional.scores import LEAST_COSINE, density_of_emission, density_of_targets
from pathtracer.integrator.core.interfaces import Source, for_live_paths
from pathtracer.integrator.core.interior_probe import probe_interiors
from pathtracer.integrator.core.job import PAIRING_WORD
from pathtracer.integrator.core.light_vertices import sliced_time
from pathtracer.integrator.core.start import begin_path
from pathtracer.integrator.glass import pane_shadows, panes
from pathtracer.integrator.light_paths import aiming, emitting
from pathtracer.integrator.rays.shadow_walk import trace_shadows
from pathtracer.lights.sampler import sample_lights
from pathtracer.packed.point import point_of
from pathtracer.sampling.discrete import choose
from pathtracer.sampling.sobol import (
    CAMERA,
    camera_numbers,
    pairing_index,
    sampler_at,
    to_unit,
    vertex_numbers,
)

# A path's flux is its throughput times `power`. It `has_arrived` once it has met its first vertex, and `is_first`
# until it has left that.
Emitted: Any = ti.types.struct(
    power=f32,
    has_arrived=i32,
    is_first=i32,
    vertices=i32,
    target=i32,  # An emitted path has the number after the last target's.
    is_aimed=i32,
    is_caustic=i32,
    # An aimed path `is_new` until it is known to see its light. Its first ray starts `step` from the target.
    is_new=i32,
    normal=Normal3,
    step=f32,
    is_through_panes=i32,  # Its light came to the target through some.
    # An emitted path left the light with that number. On an emitter it left that place in that slot.
    light=i32,
    slot=i32,
    weights=vec3,
    # These are of the light sample that the first vertex has, or would have. `radiance` is a mean of the channels.
    light_distance=f32,
    light_pdf=f32,
    is_delta=i32,
    radiance=f32,
    # The ray `passes` the shadowless object that it has hit, and has `passed` one before. The path has made so many
    # `choices` between passing and landing. The ray began at `near`, before it passed any.
    passes=i32,
    passed=i32,
    choices=i32,
    near=f32,
    only_delta=i32,  # The path may leave this vertex by no other lobe.
    # `bidirectional.scores` explains these. Light sampling scores `per_width` times the width of the first vertex.
    others=f32,
    edge=f32,
    per_width=f32,
    width=f32,
    survival=f32,
    # `adjoint` keeps these while it turns a vertex round.
    to_light=Direction3,
    eta=f32,
)


@ti.func
def _begin(wave: WaveRef, lane: Lane) -> None:
    task, emitted = wave.tasks[lane], wave.emitted[lane]
    sampler = sampler_at(task.key, u32(task.index))
    time = 0.0
    if ti.static(wave.features.moves):
        time = sliced_time(camera_numbers(sampler, u32(0)).time, wave.job.light_times)
    begin_path(wave, lane, sampler, time, 0)
    pairing = u32(wave.job_words[PAIRING_WORD + pairing_index(task.index, CAMERA)])
    wave.interactions[lane].numbers = vertex_numbers(sampler, CAMERA, pairing)
    # The paths of a set are so many that the first two Sobol dimensions serve best for the place or the direction.
    bits = vertex_numbers(sampler, 0, u32(wave.job_words[PAIRING_WORD + pairing_index(task.index, 0)])).light
    choice = choose(wave.guide.words, wave.job.target_sums, wave.job.target_count + 1, bits.x)
    emitted.target, emitted.is_aimed = choice.index, choice.index < wave.job.target_count
    emitted.has_arrived, emitted.is_first, emitted.is_new, emitted.is_caustic = (
        False,
        True,
        emitted.is_aimed,
        False,
    )
    emitted.vertices, emitted.edge, emitted.choices, emitted.light_distance = 0, 0, 0, 0
    emitted.survival = 1
    wave.paths[lane].throughput = Spectrum(wave.job.share / choice.probability)
    if ti.static(wave.features.surface.panes):
        wave.runs[lane].state, wave.runs[lane].crossings = panes.OUTSIDE, 0
    u = vec2(choice.remainder, to_unit(bits.y))
    if emitted.is_aimed:
        aiming.choose_point(wave, lane, u)
    else:
        emitting.emit(wave, lane, u)


@ti.func
def _look_for_light(wave: WaveRef, lane: Lane) -> None:
    if wave.emitted[lane].is_aimed:
        aiming.aim_at_light(wave, lane)


@ti.func
def _begin_shadow_ray(wave: WaveRef, lane: Lane) -> None:
    if ti.static(wave.features.media.present):
        if wave.emitted[lane].is_aimed:
            aiming.enter_open_medium(wave, lane)
        else:
            emitting.enter_open_medium(wave, lane)
    if ti.static(wave.features.surface.panes):
        pane_shadows.begin_at(wave, lane, 0)


@ti.func
def _set_out(wave: WaveRef, lane: Lane) -> None:
    path, emitted = wave.paths[lane], wave.emitted[lane]
    if emitted.is_aimed:
        aiming.turn_back(wave, lane)
    flux = path.throughput
    emitted.power = ti.select(largest(flux) > 0, largest(flux), -largest(-flux))
    path.alive = 0 < abs(emitted.power) < FAR
    path.has_ray, path.throughput = path.alive, ti.select(path.alive, flux / emitted.power, 0.0)


@ti.func
def _start_paths(wave: WaveRef) -> None:
    visit(wave.starting, _begin, wave, False)
    sample_lights(wave.light_sampler, wave.emitted.is_new)
    visit(wave.starting, _look_for_light, wave, False)
    probe_interiors(wave)
    visit(wave.starting, _begin_shadow_ray, wave, False)
    trace_shadows(wave)
    visit(wave.starting, _set_out, wave, True)


@ti.func
def arrive(wave: WaveRef, lane: Lane, position: Point3, cosine: f32, targets: f32) -> None:
    """Takes the path's share of its flux at its first vertex, and finds the score of path tracing."""
    path, emitted = wave.paths[lane], wave.emitted[lane]
    if not emitted.is_aimed:
        emitting.arrive(wave, lane, position)
    emission = density_of_emission(
        wave.job.guide.techniques.emitting, cosine, emitted.radiance, emitted.light_pdf
    )
    emitted.has_arrived, emitted.per_width = True, 1 / ti.max(targets + emission, 1e-30)
    emitted.power *= ti.select(emitted.is_aimed, targets, emission) * emitted.per_width
    emitted.others = ti.select(emitted.is_delta, 0.0, cosine / emitted.light_pdf * emitted.per_width)
    path.alive &= i32(emitted.power != 0 and emitted.light_pdf > 0)


@ti.func
def _meet_surface(wave: WaveRef, lane: Lane) -> None:
    path, here, emitted = wave.paths[lane], wave.interactions[lane], wave.emitted[lane]
    if not emitted.has_arrived:
        point = point_of(wave.features, here.shape, here.coords.weights)
        if emitted.is_aimed:
            aiming.meet_target(wave, lane)
        emitted.is_caustic = wave.scene.objects[here.coords.object].is_smooth
        cosine = ti.max(abs(dot(path.ray.direction, point.normal)), LEAST_COSINE)
        arrive(wave, lane, point.position, cosine, density_of_targets(wave, lane))
        if ti.static(wave.features.surface.panes):
            path.bounces = wave.walks[lane].crossings
            emitted.is_through_panes = wave.walks[lane].crossings + wave.walks[lane].passes > 0


LIGHT_SOURCE = Source(_start_paths, for_live_paths(_meet_surface))
