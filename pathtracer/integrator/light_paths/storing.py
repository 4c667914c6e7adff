"""The visitor that stores a light path's vertices, with the scores of the techniques that lie behind each."""

from pathtracer.bsdf import scattering
from pathtracer.compute.lanes import for_all, for_each
from pathtracer.compute.types import (
    Lane,
    Normal3,
    WaveRef,
    f32,
    i32,
    ti,
)
from pathtracer.compute.vectors import FAR, PI, dot, largest
from pathtracer.integrator.bidirectional.scores import cosine_at, cosine_in_medium, hypot, survival_at, use_of
from pathtracer.integrator.core.interfaces import Visitor
from pathtracer.integrator.core.light_vertices import receiver_of
from pathtracer.integrator.core.medium import scattering_at
from pathtracer.integrator.glass import panes
from pathtracer.integrator.light_paths import adjoint
from pathtracer.integrator.light_paths.landings import Landing, store_landings
from pathtracer.integrator.light_paths.shadowless import pass_shadowless
from pathtracer.integrator.light_paths.source import arrive
from pathtracer.integrator.volume.segments import collision_of
from pathtracer.media import phase
from pathtracer.packed.interaction import facing_normal
from pathtracer.packed.material import coverage, opacity_and_emission

_SPARED_BOUNCES, _MOST_SURVIVAL, _FAINT, _LEAST_USE = 32, 0.9, 0.25, 1 / 16


@ti.func
def _passes_panes(wave: WaveRef, lane: Lane) -> i32:
    """Tells whether the path has only passed panes since its target. One that starts here finds the same light."""
    passes = 0
    if ti.static(wave.features.surface.panes):
        passes = not wave.emitted[lane].is_first and wave.runs[lane].state == panes.OUTSIDE
    return passes


@ti.func
def _leave(wave: WaveRef, lane: Lane, width: f32, cosine: f32, merging: f32, survival: f32) -> None:
    """Adds the vertex's own score. The path's `likelihood` then tells roulette how much use the rest can be."""
    path, emitted = wave.paths[lane], wave.emitted[lane]
    emitted.others = (
        hypot(emitted.others, ti.select(emitted.is_first, emitted.per_width, merging) * width) / survival
    )
    emitted.edge, emitted.is_first = width / (cosine * survival), False
    emitted.survival *= survival
    if wave.tasks[lane].index >= wave.job.cached_paths:
        path.likelihood = emitted.survival * ti.max(
            use_of(wave.job.usual_score, emitted.others * emitted.survival), _LEAST_USE
        )


@ti.func
def _collide(wave: WaveRef, lane: Lane) -> None:
    path, emitted = wave.paths[lane], wave.emitted[lane]
    position, _ = collision_of(wave, lane)
    coefficient, cosine = scattering_at(wave, lane, position), cosine_in_medium(wave, lane, position)
    if not emitted.has_arrived:
        arrive(wave, lane, position, cosine, 0)
    if path.alive and not (_passes_panes(wave, lane) or wave.path_media[lane].properties.is_subsurface):
        flux = ti.select(coefficient > 0, collision_of(wave, lane)[1] / coefficient, 0.0)
        wave.landings[lane] = Landing(True, position, Normal3(0), flux, cosine, 0, True)
        emitted.to_light = -path.ray.direction
    else:
        path.alive, path.has_ray, wave.segments[lane].collides = False, False, False


@ti.func
def _in_media(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present):
        for_each(wave.segments.collides, _collide, wave)
        store_landings(wave)


@ti.func
def _leave_collision(wave: WaveRef, lane: Lane) -> None:
    ray, anisotropy = wave.paths[lane].ray, wave.path_media[lane].properties.anisotropy
    coefficient = cosine_in_medium(wave, lane, ray.origin)
    value = phase.evaluate(anisotropy, -dot(wave.emitted[lane].to_light, ray.direction))
    _leave(
        wave,
        lane,
        coefficient / value,
        coefficient,
        wave.job.guide.techniques.merging.y,
        survival_at(wave, PI),
    )


@ti.func
def _after_collisions(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present):
        for_each(wave.segments.collides, _leave_collision, wave)


@ti.func
def _land(wave: WaveRef, lane: Lane) -> None:
    """The path that meets the vertex has an opacity to pass too, and chooses its own part of a mix."""
    path, here = wave.paths[lane], wave.interactions[lane]
    item, surface = wave.scene.objects[here.coords.object], here.vertex.surface
    is_mix = ti.static(wave.features.bsdf.mixed) and here.material_address != item.material
    receiver = receiver_of(wave, here.coords.object)
    if (is_mix or not scattering.is_only_delta(surface)) and not _passes_panes(wave, lane):
        flux = path.throughput
        if ti.static(wave.features.surface.alpha_tested):
            if not item.opaque:
                textures = wave.scene.materials[item.material].opacity_textures
                opacity = opacity_and_emission(wave.scene, here.coords, textures).x
                flux /= ti.min(ti.max(coverage(wave.scene, here.coords, opacity), 1e-6), 1)
        cosine = cosine_at(wave, lane, path.ray.direction)
        two_sided = is_mix or surface.lobes.glass + surface.lobes.translucent > 0
        wave.landings[lane] = Landing(
            True, here.vertex.point.position, facing_normal(here.vertex), flux, cosine, receiver, two_sided
        )
    wave.emitted[lane].only_delta = _passes_panes(wave, lane)
    if receiver != 0:  # No light comes by way of an object that casts no shadows.
        path.alive, here.scatters = False, False


@ti.func
def _visit(wave: WaveRef) -> None:
    for_each(wave.paths.alive, _land, wave)
    store_landings(wave)


@ti.func
def _connect(wave: WaveRef) -> None:
    for_all(adjoint.leave_out_value, wave)


@ti.func
def _follow_panes(wave: WaveRef, lane: Lane) -> None:
    """Light that passes panes and then meets a delta lobe is that of a path whose target is the first pane."""
    path, emitted, is_delta = wave.paths[lane], wave.emitted[lane], wave.interactions[lane].chosen.is_delta
    if (emitted.only_delta and not is_delta) or (emitted.is_first and emitted.is_through_panes and is_delta):
        path.alive = False
    wave.runs[lane].state *= wave.runs[lane].kind != 0
    panes.advance(wave, lane, emitted.light_distance >= FAR)


@ti.func
def _go_on(wave: WaveRef, lane: Lane) -> None:
    """Plays roulette by the flux that is left, and by its use."""
    path = wave.paths[lane]
    cosine = cosine_at(wave, lane, path.ray.direction)
    width = wave.emitted[lane].width
    _leave(wave, lane, width, cosine, wave.job.guide.techniques.merging.x, survival_at(wave, width))
    survival = ti.min(largest(path.throughput) * path.likelihood / _FAINT, 1)
    survival = ti.min(survival, ti.select(path.bounces < _SPARED_BOUNCES, 1.0, _MOST_SURVIVAL))
    path.alive = wave.interactions[lane].numbers.roulette < survival and not path.is_last
    path.has_ray = path.alive
    path.throughput *= ti.select(path.alive, 1 / survival, 0.0)


@ti.func
def _depart(wave: WaveRef) -> None:
    if ti.static(wave.features.surface.panes):
        for_each(wave.paths.alive, _follow_panes, wave)
    adjoint.weigh_bounces(wave)
    for_each(wave.paths.alive, _go_on, wave)


STORING = Visitor(
    along_rays=pass_shadowless,
    in_media=_in_media,
    after_collisions=_after_collisions,
    visit=_visit,
    connect=_connect,
    depart=_depart,
)
