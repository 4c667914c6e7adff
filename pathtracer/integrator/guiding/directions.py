"""Finds each vertex's cell of the guide, and samples the directions that the pilot has learned there."""

from pathtracer.compute.lanes import any_of, for_all
from pathtracer.compute.types import Lane, WaveRef, f32, i32, ti, vec2
from pathtracer.compute.vectors import PI, component, dot
from pathtracer.geometry.ray import NONE
from pathtracer.packed.interaction import facing_normal, to_world
from pathtracer.pilot.records import (
    AXIS_MASK,
    CELL_WORDS,
    LEAST_CHOICE,
    LEAST_LIKELIHOOD,
    PATCH_SUMS,
    PILOT_VERTEX_WORDS,
    RECORDED_VERTICES,
)
from pathtracer.sampling import directions, patches
from pathtracer.sampling.patches import PATCH_WORDS, PATCHES


@ti.func
def _go_to_root(wave: WaveRef, lane: Lane) -> None:
    wave.interactions[lane].guiding.node = 1


@ti.func
def _descend(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    split = wave.guide.words[wave.job.guide.splits + here.guiding.node]
    axis = split & AXIS_MASK
    at = ti.bit_cast(split, f32)
    key = ti.select(
        axis < 3, component(here.vertex.point.position, axis), component(facing_normal(here.vertex), axis - 3)
    )
    here.guiding.node = 2 * here.guiding.node + i32(key > at)


@ti.func
def _allowed(probability: f32, likelihood: f32) -> f32:
    """Limits a table's probability, so that a direction which the table never gives keeps its LEAST_LIKELIHOOD."""
    return ti.min(probability, ti.max(1 - LEAST_LIKELIHOOD / ti.max(likelihood, 1e-30), 0))


@ti.func
def _enter_cell(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    here = wave.interactions[lane]
    first_record = wave.tasks[lane].first_record
    path.cell = wave.job.guide.cells + (here.guiding.node - (1 << wave.job.guide.depth)) * CELL_WORDS
    is_recorded = first_record >= 0 and path.bounces < RECORDED_VERTICES
    path.record = ti.select(is_recorded, (first_record + path.bounces) * PILOT_VERTEX_WORDS, -1)
    cell = wave.guide.cells[path.cell]
    guiding = here.guiding
    guiding.brightness, guiding.table = cell.brightness, cell.scatter
    guiding.probability = _allowed(cell.guide_probability, path.likelihood)
    # The table replaces the diffuse lobe at random. What is left of the number serves whichever is chosen.
    own = ti.select(here.numbers.lobe < here.vertex.surface.lobes.diffuse, guiding.probability, 0.0)
    u = here.numbers.direction
    used = u.x < own
    guiding.used = used
    guiding.change = 0
    guiding.bin = NONE
    here.u = vec2(ti.min(ti.select(used, u.x, u.x - own) / ti.select(used, own, 1 - own), 0.9999999), u.y)
    guiding.patch = PATCHES
    guiding.patch_density = 0
    guiding.needs_density = path.alive & i32(guiding.probability > 0 or is_recorded)
    likelihood = path.likelihood
    light_pmf = cell.light_pmf
    plain = wave.job.guide.light_pmf
    if ti.static(wave.features.lights.environment_map):
        # The light and the onward direction are separate terms, so `numbers.lobe` can decide for both.
        path.portal_probability = _allowed(cell.portal_probability, likelihood)
        likelihood *= 1 - path.portal_probability
        guiding.by_portal = here.wants_light & i32(here.numbers.lobe < path.portal_probability)
        here.wants_light -= guiding.by_portal
    # What the portals leave of the likelihood may go to the choice of a light, and the rest to the shadow ray.
    is_learned = light_pmf != plain and likelihood * LEAST_CHOICE >= LEAST_LIKELIHOOD
    path.light_pmf = ti.select(is_learned, light_pmf, plain)
    likelihood *= ti.select(is_learned, LEAST_CHOICE, 1.0)
    guiding.least_shadow = LEAST_LIKELIHOOD / ti.max(likelihood, 1e-30)


@ti.func
def find_cells(wave: WaveRef) -> None:
    """Also decides where the guide's tables stand in for the choice of a light, and for the diffuse lobe."""
    for_all(_go_to_root, wave)
    for _ in range(wave.job.guide.depth):
        for_all(_descend, wave)
    for_all(_enter_cell, wave)


@ti.func
def _sample_direction(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    here.guiding.direction = directions.sample(wave.guide.words, here.guiding.table, here.u)


@ti.func
def _choose_patch(wave: WaveRef, lane: Lane) -> None:
    """What is left of the random number then samples the chosen patch, or the table."""
    here = wave.interactions[lane]
    cell = wave.paths[lane].cell
    index = patches.choose(wave.guide.cells[cell].patch_sums, here.u.x)
    low = wave.guide.numbers[cell + PATCH_SUMS + index]
    high = wave.guide.numbers[cell + PATCH_SUMS + ti.min(index + 1, PATCHES)]
    pmf = ti.select(index < PATCHES, high, 1.0) - low
    used = here.guiding.used
    here.u.x = ti.select(used, ti.min((here.u.x - low) / pmf, 0.9999999), here.u.x)
    here.guiding.patch = ti.select(used, index, PATCHES)
    here.guiding.patch_density = ti.select(used and index < PATCHES, pmf, 0.0)


@ti.func
def _aim_at_patch(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    guide = wave.job.guide
    patch = wave.guide.patches[
        guide.patches + ti.min(here.guiding.patch, guide.patch_count - 1) * PATCH_WORDS
    ]
    aimed = patches.sample(patch, here.vertex.point.position, here.u)
    here.guiding.direction = ti.select(here.guiding.patch < PATCHES, aimed.direction, here.guiding.direction)
    here.guiding.patch_density *= aimed.density


@ti.func
def sample_directions(wave: WaveRef) -> None:
    if any_of(wave.interactions.guiding.used, wave):
        if wave.job.guide.patch_count > 0:
            for_all(_choose_patch, wave)
        for_all(_sample_direction, wave)
        if wave.job.guide.patch_count > 0:
            for_all(_aim_at_patch, wave)


@ti.func
def _turn_to_world(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    here.guiding.direction = to_world(wave.scene, here.vertex, here.chosen.incoming)


@ti.func
def _add_patch_density(wave: WaveRef, lane: Lane) -> None:
    """Adds the density of the patch with the number `wave.turn`."""
    here = wave.interactions[lane]
    sums = wave.paths[lane].cell + PATCH_SUMS + wave.turn
    patch = wave.guide.patches[wave.job.guide.patches + wave.turn * PATCH_WORDS]
    pmf = wave.guide.numbers[sums + 1] - wave.guide.numbers[sums]
    density = patches.density(patch, here.vertex.point.position, here.guiding.direction)
    here.guiding.patch_density += ti.select(here.guiding.patch == wave.turn, 0.0, pmf * density)


@ti.func
def _find_density(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    surface = here.vertex.surface
    incoming = here.chosen.incoming
    guiding = here.guiding
    binned = directions.look_up(wave.guide.words, guiding.table, guiding.direction)
    density = binned.density * (1 - wave.guide.numbers[wave.paths[lane].cell + (PATCH_SUMS + PATCHES)])
    change = surface.lobes.diffuse * (
        density + guiding.patch_density - ti.max(dot(incoming, surface.diffuse_normal), 0) * (1 / PI)
    )
    applies = (
        surface.lobes.diffuse > 0 and not here.chosen.is_delta and dot(incoming, surface.true_normal) >= 0
    )
    guiding.change, guiding.bin = ti.select(applies, change, 0.0), ti.select(applies, binned.bin, NONE)


@ti.func
def find_densities(wave: WaveRef) -> None:
    """Finds the guide's density of each chosen direction. MIS keeps to the BSDF's, which saves a second look-up."""
    if any_of(wave.interactions.guiding.needs_density, wave):
        for_all(_turn_to_world, wave)
        for index in range(wave.job.guide.patch_count):
            wave.turn = index
            for_all(_add_patch_density, wave)
        for_all(_find_density, wave)
