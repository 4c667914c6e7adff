"""A path's use of what the pilot has learned, and the notes that a pilot path leaves."""

from typing import Any

from pathtracer.backend import Ref, f32, ti, vec3
from pathtracer.device.vertex import to_world
from pathtracer.geometry.traversal import NONE
from pathtracer.lights import openings
from pathtracer.lights.choice import sample_light, sky_along
from pathtracer.lights.types import SKY, LightSample
from pathtracer.pilot.records import CELL_WORDS, NOTE, NOTE_WORDS, NOTED_VERTICES
from pathtracer.records import word_offset
from pathtracer.sampling import directions
from pathtracer.vectors import FAR, PI, dot

_Key: Any = ti.types.vector(6, f32)
_AT = {name: word_offset(NOTE, name) for name in NOTE.names or ()}
DIRECT, WEIGHT, _BIN, _LIFT = _AT["direct"], _AT["weight"], _AT["bin"], _AT["lift"]
_CELL, _BEFORE, _SKY, _ESCAPE = _AT["cell"], _AT["before"], _AT["sky_bin"], _AT["escape_bin"]


@ti.func
def enter_cell(context: Ref, path: Ref, position: Ref, normal: Ref) -> None:
    key, node, guide = _Key(position, normal), 1, context.job.guide
    for _ in range(guide.depth):
        split = context.guide.splits[guide.splits + 2 * node]
        node += node + ti.select(key[split.axis] > split.at, 1, 0)
    number = node - (1 << guide.depth)
    path.cell, path.note = guide.cells + number * CELL_WORDS, -1
    if path.first_note >= 0 and path.bounces < NOTED_VERTICES:
        path.note = (path.first_note + path.bounces) * NOTE_WORDS
        for axis in range(6):
            context.notes[path.note + axis] = key[axis]
        context.notes[path.note + _CELL] = number + 1.0
        context.notes[path.note + _BEFORE] = path.radiance.x + path.radiance.y + path.radiance.z


@ti.func
def light_pdf(context: Ref, path: Ref, pdf: f32) -> f32:
    """The density of `guided_light`, from that of `sample_light`, for all but the sky."""
    if ti.static(context.scene.features.environment_map):
        pdf *= 1 - context.guide.cells[path.cell].sky_share
    return pdf


@ti.func
def sky_pdf(context: Ref, path: Ref, origin: Ref, direction: Ref, pdf: f32, escaped: Ref) -> f32:
    """The same for the sky."""
    if ti.static(context.scene.features.environment_map):
        cell = context.guide.cells[path.cell]
        if cell.sky_share > 0:
            leaving = openings.look_up(
                context.guide.words, context.job.guide.openings, cell.panels, origin, direction
            )
            pdf += cell.sky_share * (leaving.pdf - pdf)
            if path.note >= 0:
                address = path.note + ti.static(_ESCAPE if escaped else _SKY)
                context.notes[address] = leaving.bin + 1.0
                context.notes[address + 1] = cell.sky_share * leaving.pdf / (pdf + 1e-30)
    return pdf


@ti.func
def guided_light(context: Ref, path: Ref, position: Ref, numbers: Ref) -> LightSample:
    """The light and the onward direction are separate terms, so `numbers.lobe` can decide for both."""
    scene = ti.static(context.scene)
    light, by_opening = LightSample(), False
    if ti.static(scene.features.environment_map):
        cell = context.guide.cells[path.cell]
        by_opening = numbers.lobe < cell.sky_share
        if by_opening:
            box = context.job.guide.openings
            toward = openings.sample(
                context.guide.words, box, cell.panels, position, numbers.environment, numbers.light
            )
            if dot(toward, toward) > 0:
                sky = sky_along(scene, context.lights, toward)
                light = LightSample(toward, FAR, sky.radiance, sky.pdf, False, vec3(0), SKY)
    if not by_opening:
        light = sample_light(scene, context.lights, position, path.normal, numbers)
    if ti.static(scene.features.environment_map):
        if light.slot == SKY:
            light.pdf, light.slot = sky_pdf(context, path, position, light.direction, light.pdf, False), NONE
        else:
            light.pdf = light_pdf(context, path, light.pdf)
    return light


@ti.func
def onward_density(context: Ref, path: Ref, vertex: Ref, incoming: Ref, pdf: f32) -> f32:
    """Of a direction that is not singular, when the cell's table takes its share of the diffuse lobe.

    `pdf` is the BSDF's own. MIS goes on weighing by that, which saves looking up the light's direction too.
    """
    cell, surface = context.guide.cells[path.cell], vertex.surface
    if (cell.scatter_share > 0 or path.note >= 0) and dot(incoming, surface.true_normal) >= 0:
        binned = directions.look_up(
            context.guide.words, cell.scatter, to_world(context.scene, vertex, incoming)
        )
        change = surface.lobes.diffuse * (
            binned.density - ti.max(dot(incoming, surface.diffuse_normal), 0) * (1 / PI)
        )
        if path.note >= 0 and surface.lobes.diffuse > 0:
            context.notes[path.note + _BIN], context.notes[path.note + _LIFT] = (
                binned.bin + 1.0,
                change / (pdf + 1e-20),
            )
        pdf += cell.scatter_share * change
    return pdf
