"""Keeps the scores of a path from the camera, and gives path tracing its share of the light that the path finds."""

from typing import Any

from pathtracer.bsdf import scattering
from pathtracer.compute.lanes import assign_where
from pathtracer.compute.types import (
    Direction3Ref,
    Lane,
    LightSampleRef,
    Normal3,
    Point3,
    Ref,
    WaveRef,
    f32,
    i32,
    ti,
)
from pathtracer.compute.vectors import PI, dot
from pathtracer.integrator.bidirectional.scores import (
    FirstVertex,
    cosine_at,
    cosine_in_medium,
    density_of_emission,
    density_of_targets,
    emitted_radiance,
    has_no_size,
    hypot,
    is_plain_view,
    lets_light_on,
    survival_at,
    weight_of,
    width_of,
)
from pathtracer.integrator.core.light_vertices import receiver_of
from pathtracer.integrator.core.state import WITHOUT_OBJECTS
from pathtracer.lights.choice import light_probability
from pathtracer.lights.types import SKY
from pathtracer.media import phase
from pathtracer.packed.camera import pixel_cross_section


@ti.func
def spread_at(wave: WaveRef, lane: Lane, position: Point3) -> f32:
    """Returns the cross-section of a pixel at a point of the camera's ray, and on any other ray that of a steradian."""
    offset = position - wave.paths[lane].ray.origin
    return ti.select(
        wave.scores[lane].at_camera,
        pixel_cross_section(
            wave.features.paths.distorted, wave.job.camera, position, wave.paths[lane].ray.direction
        ),
        dot(offset, offset),
    )


@ti.func
def _arrive(wave: WaveRef, lane: Lane, position: Point3, cosine: f32, merging: f32, is_rough: i32) -> None:
    """What can be splatted is never merged."""
    scores = wave.scores[lane]
    scores.arrival = scores.edge * spread_at(wave, lane, position) / cosine
    scores.merging = ti.select(scores.at_camera and scores.edge > 0, 0.0, merging)
    scores.connects = scores.may_connect and is_rough and wave.job.guide.techniques.connections > 0
    scores.may_connect = scores.may_connect and not is_rough


@ti.func
def arrive_at_surface(wave: WaveRef, lane: Lane) -> None:
    """A catcher's second path lacks the objects that light paths come by, so it has no rivals."""
    path, here, scores = wave.paths[lane], wave.interactions[lane], wave.scores[lane]
    to_viewer, is_rough = -path.ray.direction, not scattering.is_only_delta(here.vertex.surface)
    merging = wave.job.guide.techniques.merging.x
    if ti.static(wave.features.bsdf.dispersive):  # A connection's two parts would have different wavelengths.
        scores.may_connect = scores.may_connect and wave.materials[lane].dispersion == 0
    _arrive(wave, lane, here.vertex.point.position, cosine_at(wave, lane, to_viewer), merging, is_rough)
    casts_shadows = receiver_of(wave, here.coords.object) == 0
    scores.others *= casts_shadows and is_plain_view(wave, lane, to_viewer)
    scores.emitting = wave.job.guide.techniques.emitting * casts_shadows
    scores.targets = density_of_targets(wave, lane)
    if ti.static(wave.features.paths.composited):
        if path.matte.caught == WITHOUT_OBJECTS:
            scores.targets, scores.emitting, scores.merging = 0, 0, 0


@ti.func
def _is_reached(wave: WaveRef, lane: Lane) -> i32:
    """Tells whether light paths scatter in the path's medium."""
    state = wave.path_media[lane]
    is_reached = not (state.properties.is_subsurface or state.properties.is_holdout or state.is_shadowless)
    if ti.static(wave.features.paths.composited):
        is_reached = is_reached and wave.paths[lane].matte.caught != WITHOUT_OBJECTS
    return is_reached


@ti.func
def arrive_in_medium(wave: WaveRef, lane: Lane, position: Point3) -> i32:
    """Returns whether light paths scatter there."""
    scores, is_reached = wave.scores[lane], _is_reached(wave, lane)
    coefficient = cosine_in_medium(wave, lane, position)
    _arrive(wave, lane, position, coefficient, wave.job.guide.techniques.merging.y, True)
    scores.others *= survival_at(wave, PI)
    scores.heading, scores.targets = wave.paths[lane].ray.direction, 0
    scores.emitting = wave.job.guide.techniques.emitting * is_reached
    if not is_reached:
        scores.others, scores.arrival, scores.merging, scores.connects = 0, 0, 0, False
    return is_reached


@ti.func
def others_toward(wave: WaveRef, lane: Lane, direction: Direction3Ref, width: f32) -> f32:
    """Returns the scores behind the path's vertex on a surface, for light that comes from that direction."""
    return ti.select(
        lets_light_on(wave, lane, direction), wave.scores[lane].others * survival_at(wave, width), 0.0
    )


@ti.func
def connecting_score(wave: WaveRef, lane: Lane) -> f32:
    """Returns the count of connections from this vertex for each path, times what one is worth."""
    techniques = wave.job.guide.techniques
    count = techniques.connections / ti.max(wave.tasks[lane].paths, 1)
    return ti.select(wave.scores[lane].connects, techniques.connecting * count, 0.0)


@ti.func
def _as_first_vertex(
    wave: WaveRef, lane: Lane, position: Point3, others: f32, width: f32, cosine: f32
) -> Any:
    """Light sampling is left all the direct light, so a first vertex is neither splatted nor merged."""
    scores = wave.scores[lane]
    rivals = hypot(others, ti.select(scores.at_camera, 0.0, scores.arrival * width))
    return FirstVertex(position, rivals, width, cosine, scores.targets, scores.emitting)


@ti.func
def leave_surface(wave: WaveRef, lane: Lane) -> None:
    here, scores, direction = wave.interactions[lane], wave.scores[lane], wave.paths[lane].ray.direction
    cosine, is_delta = cosine_at(wave, lane, direction), here.chosen.is_delta
    width = ti.select(is_delta, 0.0, width_of(cosine, here.onward))
    others = others_toward(wave, lane, direction, width)
    first = _as_first_vertex(wave, lane, here.vertex.point.position, others, width, cosine)
    scatters, is_rough = here.scatters, here.scatters & i32(not is_delta)
    assign_where(scatters, scores.last, first)
    assign_where(is_rough, scores.last_rough, first)
    assign_where(scatters, scores.others, hypot(others, hypot(scores.arrival, scores.merging) * width))
    assign_where(scatters, scores.edge, connecting_score(wave, lane) * width / cosine)
    assign_where(scatters, scores.at_camera, 0)


@ti.func
def leave_collision(wave: WaveRef, lane: Lane) -> None:
    path, scores = wave.paths[lane], wave.scores[lane]
    value = phase.evaluate(
        wave.path_media[lane].properties.anisotropy, dot(scores.heading, path.ray.direction)
    )
    coefficient = cosine_in_medium(wave, lane, path.ray.origin)
    width = coefficient / value
    first = _as_first_vertex(wave, lane, path.ray.origin, scores.others, width, coefficient)
    scores.last, scores.last_rough = first, first
    scores.others = hypot(scores.others, hypot(scores.arrival, scores.merging) * width)
    scores.edge, scores.at_camera = connecting_score(wave, lane) / value, False


@ti.func
def share_of_path_tracing(
    wave: WaveRef, lane: Lane, first: Ref, light: LightSampleRef, light_pdf: f32
) -> f32:
    """`light_pdf` is the density of the `light` for a light path that starts at the first vertex."""
    density = first.targets + density_of_emission(
        first.emitting, first.cosine, emitted_radiance(light), light_pdf
    )
    score = hypot(first.width, ti.select(has_no_size(light), 0.0, first.cosine / ti.max(light_pdf, 1e-30)))
    share = ti.select(light_pdf > 0, weight_of(score, first.rivals * density), 1.0)
    if ti.static(wave.features.paths.composited):
        matte = wave.paths[lane].matte
        matte.differs |= i32(matte.caught != 0 and share < 1)
    return share


@ti.func
def find_light_pdf(wave: WaveRef, lane: Lane) -> None:
    """A light path chooses its light without what the pilot has learned, and without a normal."""
    path, light = wave.paths[lane], wave.light_samples[lane]
    pdf, plain = light.pdf, wave.job.guide.light_pmf
    has_tree = ti.static(wave.features.lights.tree) and wave.lights.table.tree.nodes != 0
    if pdf > 0 and (has_tree or path.light_pmf != plain):
        index = ti.select(light.slot == SKY, 0, wave.light_sampler.state[lane].choice.index)
        position = wave.interactions[lane].vertex.point.position
        pdf *= light_probability(wave.scene, wave.lights, plain, index, position, Normal3(0))
        pdf /= ti.max(
            light_probability(wave.scene, wave.lights, path.light_pmf, index, position, path.normal), 1e-30
        )
    wave.scores[lane].light_pdf = pdf


@ti.func
def weigh_direct_light(wave: WaveRef, lane: Lane) -> None:
    here, light = wave.interactions[lane], wave.light_samples[lane]
    cosine = cosine_at(wave, lane, light.direction)
    width = width_of(cosine, here.lit)
    others = others_toward(wave, lane, light.direction, width)
    first = _as_first_vertex(wave, lane, here.vertex.point.position, others, width, cosine)
    first.rivals *= here.scatters
    here.direct.radiance *= share_of_path_tracing(wave, lane, first, light, wave.scores[lane].light_pdf)


@ti.func
def weigh_scattered_light(wave: WaveRef, lane: Lane) -> None:
    """The light was sampled from a point of its own on the path's ray, which has no part in the path's scores."""
    scores, light, position = (
        wave.scores[lane],
        wave.volume_sampler.state[lane].light,
        wave.volume_lights[lane].position,
    )
    if not scores.at_camera and _is_reached(wave, lane):
        cosine = dot(wave.paths[lane].ray.direction, light.direction)
        value = phase.evaluate(wave.path_media[lane].properties.anisotropy, cosine)
        coefficient = cosine_in_medium(wave, lane, position)
        rivals = hypot(
            scores.others * survival_at(wave, PI), scores.edge * spread_at(wave, lane, position) / value
        )
        first = FirstVertex(
            position, rivals, coefficient / value, coefficient, 0, wave.job.guide.techniques.emitting
        )
        wave.interactions[lane].direct.radiance *= share_of_path_tracing(wave, lane, first, light, light.pdf)
