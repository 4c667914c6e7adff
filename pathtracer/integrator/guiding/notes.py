"""Records a pilot path's first vertices. It is the job that asks for this, so the pilot needs no kernel of its own."""

from operator import add

from pathtracer.compute.lanes import for_each
from pathtracer.compute.records import word_offset
from pathtracer.compute.types import Constant, Lane, Ref, WaveRef, i32, ti
from pathtracer.compute.vectors import reduced
from pathtracer.packed.interaction import facing_normal
from pathtracer.pilot.records import NOTE, NOTE_WORDS

AT = {name: word_offset(NOTE, name) for name in NOTE.names or ()}


@ti.func
def note_sky(wave: WaveRef, note: i32, field: Constant, sky: Ref) -> None:
    """Writes the portals' bin at the offset `field` of a NOTE, and their part of the density after it."""
    if note >= 0 and sky.bin >= 0:
        wave.records[note + field] = sky.bin + 1.0
        wave.records[note + field + 1] = sky.part


@ti.func
def _take_note(wave: WaveRef, lane: Lane) -> None:
    notes = ti.static(wave.records)
    path, here = wave.paths[lane], wave.interactions[lane]
    note = path.note
    position = here.vertex.point.position
    normal = facing_normal(here.vertex)
    if note >= 0:
        for axis in ti.static(range(3)):
            notes[note + axis] = position[axis]
            notes[note + 3 + axis] = normal[axis]
        notes[note + AT["cell"]] = here.guiding.node - (1 << wave.job.guide.depth) + 1.0
        notes[note + AT["before"]] = reduced(add, path.radiance)
        notes[note + AT["weight"]] = here.weight
        # The notes are read here, so that they are uploaded.
        notes[note + AT["direct"]] = notes[note + AT["direct"]] + reduced(add, here.direct.radiance)
        if here.wants_light:
            notes[note + AT["light"]] = wave.light_sampler.state[lane].choice.index + 1.0
        if path.alive and here.guiding.bin >= 0:
            notes[note + AT["bin"]] = here.guiding.bin + 1.0
            notes[note + AT["density"]] = here.density
            notes[note + AT["ratio"]] = here.density / (here.onward.pdf + 1e-20)
            notes[note + AT["lift"]] = here.guiding.change / (here.onward.pdf + 1e-20)
        if ti.static(wave.features.lights.environment_map):
            note_sky(wave, note, AT["sky_bin"], here.guiding.sky)


@ti.func
def _note_segments(wave: WaveRef, lane: Lane) -> None:
    wave.records[wave.tasks[lane].first_note * NOTE_WORDS + AT["segments"]] = wave.path_media[lane].segments


@ti.func
def note_segments(wave: WaveRef) -> None:
    if wave.job.takes_notes:
        for_each(wave.segments.in_medium, _note_segments, wave)


@ti.func
def take_notes(wave: WaveRef) -> None:
    if wave.job.takes_notes:
        for_each(wave.interactions.scatters, _take_note, wave)
