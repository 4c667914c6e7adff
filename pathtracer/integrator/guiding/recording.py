"""Records a pilot path's first vertices. It is the job that asks for this, so the pilot needs no kernel of its own."""

from operator import add

from pathtracer.compute.lanes import for_each
from pathtracer.compute.records import word_offset
from pathtracer.compute.types import Constant, Lane, Ref, WaveRef, i32, ti
from pathtracer.compute.vectors import largest, reduced
from pathtracer.integrator.volume.segments import collision_of
from pathtracer.packed.interaction import facing_normal
from pathtracer.pilot.records import PILOT_VERTEX, PILOT_VERTEX_WORDS, RECORDED_VERTICES

OFFSETS = {name: word_offset(PILOT_VERTEX, name) for name in PILOT_VERTEX.names or ()}


@ti.func
def record_sky(wave: WaveRef, record: i32, field: Constant, sky: Ref) -> None:
    """Writes the portals' bin at the offset `field` of a PILOT_VERTEX, and their part of the density after it."""
    if record >= 0 and sky.bin >= 0:
        wave.records[record + field] = sky.bin + 1.0
        wave.records[record + field + 1] = sky.part


@ti.func
def _record_vertex(wave: WaveRef, lane: Lane) -> None:
    words = ti.static(wave.records)
    path, here = wave.paths[lane], wave.interactions[lane]
    record = path.record
    position = here.vertex.point.position
    normal = facing_normal(here.vertex)
    if record >= 0:
        for axis in ti.static(range(3)):
            words[record + axis] = position[axis]
            words[record + 3 + axis] = normal[axis]
        words[record + OFFSETS["cell"]] = here.guiding.node - (1 << wave.job.guide.depth) + 1.0
        words[record + OFFSETS["before"]] = reduced(add, path.radiance)
        words[record + OFFSETS["weight"]] = here.weight
        words[record + OFFSETS["pdf"]] = ti.select(here.chosen.is_delta, 0.0, here.onward.pdf)
        # The records are read here, so that they are uploaded.
        words[record + OFFSETS["direct"]] = words[record + OFFSETS["direct"]] + reduced(
            add, here.direct.radiance
        )
        if here.wants_light:
            words[record + OFFSETS["light"]] = wave.light_sampler.state[lane].choice.index + 1.0
        if path.alive and here.guiding.bin >= 0:
            words[record + OFFSETS["bin"]] = here.guiding.bin + 1.0
            words[record + OFFSETS["density"]] = here.density
            words[record + OFFSETS["ratio"]] = here.density / (here.onward.pdf + 1e-20)
            words[record + OFFSETS["lift"]] = here.guiding.change / (here.onward.pdf + 1e-20)
        if ti.static(wave.features.lights.environment_map):
            record_sky(wave, record, OFFSETS["sky_bin"], here.guiding.sky)


@ti.func
def _record_segments(wave: WaveRef, lane: Lane) -> None:
    wave.records[wave.tasks[lane].first_record * PILOT_VERTEX_WORDS + OFFSETS["segments"]] = wave.path_media[
        lane
    ].segments


@ti.func
def _record_collision(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    if path.bounces < RECORDED_VERTICES and not wave.path_media[lane].properties.is_subsurface:
        record = (
            wave.job.collision_records + wave.tasks[lane].first_record + path.bounces
        ) * PILOT_VERTEX_WORDS
        position, throughput = collision_of(wave, lane)
        for axis in ti.static(range(3)):
            wave.records[record + axis] = position[axis]
        wave.records[record + OFFSETS["weight"]] = largest(throughput)


@ti.func
def record_segments(wave: WaveRef) -> None:
    if wave.job.records_vertices:
        for_each(wave.segments.in_medium, _record_segments, wave)
    if wave.job.collision_records:
        for_each(wave.segments.collides, _record_collision, wave)


@ti.func
def record_vertices(wave: WaveRef) -> None:
    if wave.job.records_vertices:
        for_each(wave.interactions.scatters, _record_vertex, wave)
