"""The steps of `shade_surface` that use what the pilot has learned."""

from typing import Any

from pathtracer.backend import Ref, f32, i32, ti, uvec2, vec2, vec3
from pathtracer.device.vertex import to_world
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.notes import AT, facing_normal
from pathtracer.lanes import any_of, fill, for_all, for_each, for_first, visit
from pathtracer.lights import environment, openings
from pathtracer.lights.choice import sky_at
from pathtracer.lights.types import SKY, LightSample
from pathtracer.pilot.records import CELL_WORDS, NOTE_WORDS, NOTED_VERTICES
from pathtracer.sampling import directions
from pathtracer.sampling.discrete import Search, begin_search, bisect
from pathtracer.vectors import FAR, PI, component, dot

OpeningSample: Any = ti.types.struct(
    panels=i32,
    origin=vec3,
    bits=uvec2,
    rest=uvec2,
    search=Search,
    panel=i32,
    direction=vec3,
    place=environment.SkyPlace,
)


@ti.func
def _go_to_root(wave: Ref, lane: Ref) -> None:
    wave.interactions[lane].guiding.node = 1


@ti.func
def _descend(wave: Ref, lane: Ref) -> None:
    here = wave.interactions[lane]
    split = wave.guide.splits[wave.job.guide.splits + 2 * here.guiding.node]
    axis, at = split.axis, split.at
    key = ti.select(
        axis < 3, component(here.vertex.point.position, axis), component(facing_normal(here.vertex), axis - 3)
    )
    here.guiding.node = 2 * here.guiding.node + i32(key > at)


@ti.func
def _enter_cell(wave: Ref, lane: Ref) -> None:
    path, here, first_note = wave.paths[lane], wave.interactions[lane], wave.tasks[lane].first_note
    path.cell = wave.job.guide.cells + (here.guiding.node - (1 << wave.job.guide.depth)) * CELL_WORDS
    is_noted = first_note >= 0 and path.bounces < NOTED_VERTICES
    path.note = ti.select(is_noted, (first_note + path.bounces) * NOTE_WORDS, -1)
    cell, guiding = wave.guide.cells[path.cell], here.guiding
    guiding.brightness, guiding.table, guiding.share = cell.brightness, cell.scatter, cell.scatter_share
    # The table takes its share of the diffuse lobe. What is left of the number serves whichever is chosen.
    own = ti.select(here.numbers.lobe < here.vertex.surface.lobes.diffuse, guiding.share, 0.0)
    u = here.numbers.direction
    used = u.x < own
    guiding.used, guiding.change, guiding.bin = used, 0, NONE
    here.u = vec2(ti.min(ti.select(used, u.x, u.x - own) / ti.select(used, own, 1 - own), 0.9999999), u.y)
    guiding.needs_density = path.alive & i32(guiding.share > 0 or is_noted)
    if ti.static(wave.features.environment_map):
        # The light and the onward direction are separate terms, so `numbers.lobe` can decide for both.
        guiding.sky_share = cell.sky_share
        guiding.by_opening = here.wants_light & i32(here.numbers.lobe < guiding.sky_share)
        here.wants_light -= guiding.by_opening


@ti.func
def find_cells(wave: Ref) -> None:
    """Also decides where the guide's tables stand in for the choice of a light, and for the diffuse lobe."""
    for_all(_go_to_root, wave)
    for _ in range(wave.job.guide.depth):
        for_all(_descend, wave)
    for_all(_enter_cell, wave)


@ti.func
def light_pdf(wave: Ref, path: Ref, pdf: f32) -> f32:
    """The density of light sampling with the guide, from that without, for all but the sky."""
    if ti.static(wave.features.environment_map):
        pdf *= 1 - wave.guide.cells[path.cell].sky_share
    return pdf


@ti.func
def sky_pdf(wave: Ref, path: Ref, origin: Ref, direction: Ref, pdf: f32, escaped: Ref) -> f32:
    """The same for the sky."""
    if ti.static(wave.features.environment_map):
        cell = wave.guide.cells[path.cell]
        if cell.sky_share > 0:
            leaving = openings.look_up(
                wave.guide.words, wave.job.guide.openings, cell.panels, origin, direction
            )
            pdf += cell.sky_share * (leaving.pdf - pdf)
            if path.note >= 0:
                address = path.note + ti.static(AT["escape_bin" if escaped else "sky_bin"])
                wave.notes[address] = leaving.bin + 1.0
                wave.notes[address + 1] = cell.sky_share * leaving.pdf / (pdf + 1e-30)
    return pdf


@ti.func
def _request_opening(wave: Ref, lane: Ref) -> None:
    here, state = wave.interactions[lane], wave.openings[wave.queue.position]
    state.panels, state.origin = wave.guide.cells[wave.paths[lane].cell].panels, here.vertex.point.position
    state.bits, state.rest = here.numbers.environment, here.numbers.light


@ti.func
def _search_panels(wave: Ref, index: Ref) -> None:
    state = wave.openings[index]
    state.search = begin_search(state.panels, state.bits.x)


@ti.func
def _search_bins(wave: Ref, index: Ref) -> None:
    state = wave.openings[index]
    state.panel = state.search.low - state.search.sums
    state.search = begin_search(openings.bins_of(wave.job.guide.openings, state.panel), state.bits.y)


@ti.func
def _aim_at_opening(wave: Ref, index: Ref) -> None:
    state, box = wave.openings[index], wave.job.guide.openings
    within = state.search.low - state.search.sums
    state.direction = openings.direction_through(box, state.panel, within, state.origin, state.rest)
    state.place = environment.place_of(wave.lights.table.environment, state.direction)


@ti.func
def _look_through_opening(wave: Ref, lane: Ref) -> None:
    state = wave.openings[wave.queue.position]
    if dot(state.direction, state.direction) > 0:
        sky = sky_at(wave.scene, wave.lights, state.place)
        wave.light_samples[lane] = LightSample(
            state.direction, FAR, sky.radiance, sky.pdf, False, vec3(0), SKY
        )


@ti.func
def _weigh_light(wave: Ref, lane: Ref) -> None:
    guiding, light = wave.interactions[lane].guiding, wave.light_samples[lane]
    is_sky = light.slot == SKY
    guiding.by_opening = is_sky and guiding.sky_share > 0
    light.pdf *= ti.select(is_sky, 1.0, 1 - guiding.sky_share)
    light.slot = ti.select(is_sky, NONE, light.slot)


@ti.func
def _weigh_sky(wave: Ref, lane: Ref) -> None:
    position, light = wave.interactions[lane].vertex.point.position, wave.light_samples[lane]
    light.pdf = sky_pdf(wave, wave.paths[lane], position, light.direction, light.pdf, False)


@ti.func
def sample_openings(wave: Ref) -> None:
    """After `sample_lights`. Every light sample then has the density of the two techniques together."""
    if ti.static(wave.features.environment_map):
        fill(wave.queue, wave.interactions.guiding.by_opening)
        count = wave.queue.count
        if count > 0:
            visit(wave.queue, _request_opening, wave, False)
            for_first(count, _search_panels, wave)
            bisect(wave.guide.words, wave.openings.search, wave.width, count, openings.PANELS)
            for_first(count, _search_bins, wave)
            bisect(wave.guide.words, wave.openings.search, wave.width, count, openings.BINS)
            for_first(count, _aim_at_opening, wave)
            visit(wave.queue, _look_through_opening, wave, True)
        for_all(_weigh_light, wave)
        for_each(wave.interactions.guiding.by_opening, _weigh_sky, wave)


@ti.func
def _sample_direction(wave: Ref, lane: Ref) -> None:
    here = wave.interactions[lane]
    here.guiding.direction = directions.sample(wave.guide.words, here.guiding.table, here.u)


@ti.func
def sample_directions(wave: Ref) -> None:
    if any_of(wave.interactions.guiding.used, wave):
        for_all(_sample_direction, wave)


@ti.func
def _find_density(wave: Ref, lane: Ref) -> None:
    here = wave.interactions[lane]
    surface, incoming, guiding = here.vertex.surface, here.chosen.incoming, here.guiding
    binned = directions.look_up(wave.guide.words, guiding.table, to_world(wave.scene, here.vertex, incoming))
    change = surface.lobes.diffuse * (
        binned.density - ti.max(dot(incoming, surface.diffuse_normal), 0) * (1 / PI)
    )
    applies = (
        surface.lobes.diffuse > 0 and not here.chosen.singular and dot(incoming, surface.true_normal) >= 0
    )
    guiding.change, guiding.bin = ti.select(applies, change, 0.0), ti.select(applies, binned.bin, NONE)


@ti.func
def find_densities(wave: Ref) -> None:
    """Of the chosen directions. MIS goes on weighing by the BSDF's own, which saves looking up the light's too."""
    if any_of(wave.interactions.guiding.needs_density, wave):
        for_all(_find_density, wave)
