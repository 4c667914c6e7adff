"""The visitor that follows a light path along delta lobes, and stores it as a photon where it first scatters
otherwise: on a rough surface, or in a medium.

A task is one photon, and has its own place among the launch's records.
"""

from typing import Any

from pathtracer.bsdf import scattering
from pathtracer.compute.lanes import for_each
from pathtracer.compute.types import Lane, Normal3, Point3, Spectrum, WaveRef, f32, i32, ti, vec4
from pathtracer.compute.vectors import FAR
from pathtracer.integrator.core.interfaces import Visitor, for_live_paths
from pathtracer.integrator.core.photon_records import PHOTON_WORDS
from pathtracer.integrator.glass import panes
from pathtracer.integrator.light_paths.shadowless import pass_shadowless, receiver_of
from pathtracer.integrator.volume.segments import collision_of
from pathtracer.packed.interaction import facing_normal

_Words: Any = ti.types.vector(PHOTON_WORDS, f32)


@ti.func
def _is_caustic(wave: WaveRef, lane: Lane) -> i32:
    """Tells whether no shadow ray can find the path's light."""
    is_caustic = wave.paths[lane].bounces > 0
    if ti.static(wave.features.surface.panes):
        is_caustic = is_caustic and wave.runs[lane].state != panes.OUTSIDE
    return is_caustic


@ti.func
def _store(
    wave: WaveRef, lane: Lane, position: Point3, normal: Normal3, flux: Spectrum, receiver: f32
) -> None:
    path, emitted = wave.paths[lane], wave.emitted[lane]
    about = vec4(path.bounces, emitted.target, emitted.light_pdf, receiver)
    words = _Words(position, normal, -path.ray.direction, flux, about, path.time)
    first = wave.tasks[lane].slot * PHOTON_WORDS
    for index in ti.static(range(PHOTON_WORDS)):  # Records are uploaded only if they are read.
        wave.records[first + index] = wave.records[first + index] + words[index]


@ti.func
def _collide(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    if _is_caustic(wave, lane) and not wave.path_media[lane].properties.is_subsurface:
        position, flux = collision_of(wave, lane)
        _store(wave, lane, position, Normal3(0), flux, 0)
    path.alive, path.has_ray, wave.segments[lane].collides = False, False, False


@ti.func
def _in_media(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present):
        for_each(wave.segments.collides, _collide, wave)


@ti.func
def _land(wave: WaveRef, lane: Lane) -> None:
    """A surface with both kinds of lobe stops half of the photons."""
    path, here = wave.paths[lane], wave.interactions[lane]
    is_stored = _is_caustic(wave, lane) and not scattering.is_only_delta(here.vertex.surface)
    receiver = receiver_of(wave, here.coords.object)
    may_go_on = wave.scene.objects[here.coords.object].has_delta and receiver == 0
    probability = ti.select(may_go_on, 0.5 * is_stored, 1.0)
    if here.numbers.roulette < probability:
        path.alive, here.scatters = False, False
        if is_stored:
            flux = path.throughput / probability
            _store(wave, lane, here.vertex.point.position, facing_normal(here.vertex), flux, receiver)
    else:
        path.throughput *= 1 / (1 - probability)
        here.numbers.roulette = (here.numbers.roulette - probability) / (1 - probability)


@ti.func
def _follow_delta_lobe(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    path.alive = wave.interactions[lane].chosen.is_delta and not path.is_last
    path.has_ray = path.alive
    if ti.static(wave.features.surface.panes):
        wave.runs[lane].state *= wave.runs[lane].kind != 0
        panes.advance(wave, lane, wave.emitted[lane].light_distance >= FAR)


STORING = Visitor(
    along_rays=pass_shadowless,
    in_media=_in_media,
    visit=for_live_paths(_land),
    depart=for_live_paths(_follow_delta_lobe),
)
