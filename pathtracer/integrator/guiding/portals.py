"""Samples the sky through the portals that the pilot has found, in place of some of the light samples."""

from typing import Any

from pathtracer.compute.lanes import any_of, assign_where, fill, for_all, for_first, visit
from pathtracer.compute.types import (
    Direction3,
    Direction3Ref,
    Lane,
    PathRef,
    Point3,
    Point3Ref,
    WaveRef,
    f32,
    i32,
    ti,
    uvec2,
)
from pathtracer.compute.vectors import dot
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.core.state import SkyDensity
from pathtracer.lights import environment, portals
from pathtracer.lights.choice import sky_at
from pathtracer.lights.types import SKY, Emission
from pathtracer.sampling.discrete import Search, begin_search, bisect

PortalSample: Any = ti.types.struct(
    panels=i32,
    light_pmf=i32,
    origin=Point3,
    bits=uvec2,
    rest=uvec2,
    search=Search,
    panel=i32,
    direction=Direction3,
    place=environment.SkyPlace,
    sky=Emission,
)


@ti.func
def mixed_density(
    wave: WaveRef, path: PathRef, origin: Point3Ref, direction: Direction3Ref, pdf: f32
) -> SkyDensity:
    """Mixes the density of sampling the sky with that of sampling the same direction through the portals."""
    cell = wave.guide.cells[path.cell]
    probability = path.portal_probability
    leaving = portals.look_up(wave.guide.words, wave.job.guide.portals, cell.panels, origin, direction)
    mixed = ti.select(probability > 0, pdf + probability * (leaving.pdf - pdf), pdf)
    return SkyDensity(
        mixed, ti.select(probability > 0, leaving.bin, NONE), probability * leaving.pdf / (mixed + 1e-30)
    )


@ti.func
def _request_portal(wave: WaveRef, lane: Lane) -> None:
    here, state = wave.interactions[lane], wave.portals[wave.queue.position]
    state.panels = wave.guide.cells[wave.paths[lane].cell].panels
    state.origin = here.vertex.point.position
    state.light_pmf = wave.paths[lane].light_pmf
    state.bits, state.rest = here.numbers.environment, here.numbers.light


@ti.func
def _search_panels(wave: WaveRef, index: Lane) -> None:
    state = wave.portals[index]
    state.search = begin_search(state.panels, state.bits.x)


@ti.func
def _search_bins(wave: WaveRef, index: Lane) -> None:
    state = wave.portals[index]
    state.panel = state.search.low - state.search.sums
    state.search = begin_search(portals.bins_of(wave.job.guide.portals, state.panel), state.bits.y)


@ti.func
def _aim_at_portal(wave: WaveRef, index: Lane) -> None:
    state = wave.portals[index]
    box = wave.job.guide.portals
    within = state.search.low - state.search.sums
    state.direction = portals.direction_through(box, state.panel, within, state.origin, state.rest)
    state.place = environment.place_of(wave.lights.table.environment, state.direction)


@ti.func
def _look_through_portal(wave: WaveRef, index: Lane) -> None:
    state = wave.portals[index]
    state.sky = sky_at(wave.scene, wave.lights, state.light_pmf, state.place)


@ti.func
def _deliver(wave: WaveRef, lane: Lane) -> None:
    state = wave.portals[wave.queue.position]
    if dot(state.direction, state.direction) > 0:
        wave.light_samples[lane] = environment.light_sample(
            state.direction, state.sky.radiance, state.sky.pdf
        )


@ti.func
def _weigh_light(wave: WaveRef, lane: Lane) -> None:
    guiding = wave.interactions[lane].guiding
    light = wave.light_samples[lane]
    is_sky = light.slot == SKY
    guiding.sky.bin = NONE
    guiding.by_portal = is_sky and wave.paths[lane].portal_probability > 0
    light.pdf *= ti.select(is_sky, 1.0, 1 - wave.paths[lane].portal_probability)
    light.slot = ti.select(is_sky, NONE, light.slot)


@ti.func
def _weigh_sky(wave: WaveRef, lane: Lane) -> None:
    here, light = wave.interactions[lane], wave.light_samples[lane]
    sky = mixed_density(wave, wave.paths[lane], here.vertex.point.position, light.direction, light.pdf)
    applies = here.guiding.by_portal
    assign_where(applies, here.guiding.sky, sky)
    assign_where(applies, light.pdf, sky.pdf)


@ti.func
def sample_portals(wave: WaveRef) -> None:
    """Runs after `sample_lights`, and gives its samples the density that `sample_lights` would have."""
    if ti.static(wave.features.lights.environment_map):
        fill(wave.queue, wave.interactions.guiding.by_portal)
        count = wave.queue.count
        if count > 0:
            visit(wave.queue, _request_portal, wave, False)
            for_first(count, _search_panels, wave)
            bisect(wave.guide.words, wave.portals.search, wave.width, count, portals.PANELS)
            for_first(count, _search_bins, wave)
            bisect(wave.guide.words, wave.portals.search, wave.width, count, portals.BINS)
            for_first(count, _aim_at_portal, wave)
            for_first(count, _look_through_portal, wave)
            visit(wave.queue, _deliver, wave, True)


@ti.func
def weigh_lights(wave: WaveRef) -> None:
    """Gives every light sample the density of the two techniques together."""
    if ti.static(wave.features.lights.environment_map):
        for_all(_weigh_light, wave)
        if any_of(wave.interactions.guiding.by_portal, wave):
            for_all(_weigh_sky, wave)
