"""The visitor that follows a light path along delta lobes, and stores it as a photon on the first rough surface.

A task is one photon, and has its own place among the launch's records.
"""

from typing import Any

from pathtracer.bsdf import scattering
from pathtracer.compute.types import Lane, WaveRef, f32, ti, vec4
from pathtracer.compute.vectors import FAR
from pathtracer.integrator.core.interfaces import Visitor, for_live_paths
from pathtracer.integrator.core.photon_records import PHOTON_WORDS
from pathtracer.integrator.glass import panes
from pathtracer.integrator.light_paths.shadowless import pass_shadowless, receiver_of
from pathtracer.packed.interaction import facing_normal

_Words: Any = ti.types.vector(PHOTON_WORDS, f32)


@ti.func
def _land(wave: WaveRef, lane: Lane) -> None:
    """A surface with both kinds of lobe stops half of the photons. Light that a shadow ray finds is not stored."""
    path, here, emitted = wave.paths[lane], wave.interactions[lane], wave.emitted[lane]
    is_stored = path.bounces > 0 and not scattering.is_only_delta(here.vertex.surface)
    if ti.static(wave.features.surface.panes):
        is_stored = is_stored and wave.runs[lane].state != panes.OUTSIDE
    receiver = receiver_of(wave, here.coords.object)
    may_go_on = wave.scene.objects[here.coords.object].has_delta and receiver == 0
    probability = ti.select(may_go_on, 0.5 * is_stored, 1.0)
    if here.numbers.roulette < probability:
        path.alive, here.scatters = False, False
        if is_stored:
            position, flux = here.vertex.point.position, path.throughput / probability
            about = vec4(path.bounces, emitted.target, emitted.light_pdf, receiver)
            words = _Words(position, facing_normal(here.vertex), -path.ray.direction, flux, about)
            first = wave.tasks[lane].slot * PHOTON_WORDS
            for index in ti.static(range(PHOTON_WORDS)):  # Records are uploaded only if they are read.
                wave.records[first + index] = wave.records[first + index] + words[index]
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
    along_rays=pass_shadowless, visit=for_live_paths(_land), depart=for_live_paths(_follow_delta_lobe)
)
