"""The visitor that lights each vertex, by sampling a light and by what the path's own rays find, joined by MIS.

If the job asks for it, the same visitor records the vertices for the pilot.
"""

from pathtracer.compute.lanes import any_of, for_all, for_each
from pathtracer.compute.types import Lane, WaveRef, i32, ti
from pathtracer.compute.vectors import largest
from pathtracer.integrator.bidirectional import joining, weights
from pathtracer.integrator.core.interfaces import Visitor
from pathtracer.integrator.core.roulette import play_roulette
from pathtracer.integrator.glass import pane_shadows, panes
from pathtracer.integrator.guiding import directions, portals, recording
from pathtracer.integrator.lighting.along_rays import find_light_along_rays
from pathtracer.integrator.lighting.direct_light import set_up_direct_light
from pathtracer.integrator.lighting.emission import add_emission, add_glow
from pathtracer.integrator.lighting.volume_light import add_scattered_light
from pathtracer.integrator.rays import mattes
from pathtracer.integrator.rays.shadow_walk import trace_shadows
from pathtracer.lights.sampler import sample_lights


@ti.func
def _in_media(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present):
        for_each(wave.segments.has_detail, add_glow, wave)
        recording.record_segments(wave)
        if ti.static(wave.features.media.lit):
            if any_of(wave.segments.in_medium, wave):
                add_scattered_light(wave)
        if ti.static(wave.features.paths.bidirectional):
            joining.join_in_media(wave)


@ti.func
def _after_collisions(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present and wave.features.paths.bidirectional):
        joining.leave_collisions(wave)


@ti.func
def _arrive(wave: WaveRef) -> None:
    if ti.static(wave.features.paths.composited):
        for_each(wave.paths.alive, mattes.meet_matte, wave)
    add_emission(wave)
    if ti.static(wave.features.surface.panes):
        for_all(panes.forget, wave)
        for_each(wave.runs.kind, panes.remember, wave)


@ti.func
def _visit(wave: WaveRef) -> None:
    if ti.static(wave.features.paths.bidirectional):
        joining.find_vertices(wave)
    directions.find_cells(wave)
    sample_lights(wave.light_sampler, wave.interactions.wants_light)
    portals.sample_portals(wave)
    if ti.static(wave.features.paths.bidirectional):
        for_each(wave.paths.alive, weights.find_light_pdf, wave)
    portals.weigh_lights(wave)
    directions.sample_directions(wave)


@ti.func
def _connect(wave: WaveRef) -> None:
    directions.find_densities(wave)
    for_all(set_up_direct_light, wave)
    if ti.static(wave.features.paths.bidirectional):
        for_all(weights.weigh_direct_light, wave)
        joining.join(wave)
    if ti.static(wave.features.surface.panes):
        for_all(pane_shadows.begin, wave)


@ti.func
def _cull_last_ray(wave: WaveRef, lane: Lane) -> None:
    """At the bounce limit a ray matters only if it may find light."""
    path = wave.paths[lane]
    bounds = wave.job.emitter_bounds
    origin, direction = path.ray.origin, path.ray.direction
    inverse = 1 / ti.select(abs(direction) < 1e-20, 1e-20, direction)
    low, high = (bounds[0] - origin) * inverse, (bounds[1] - origin) * inverse
    enter = largest(ti.min(low, high))
    leave = -largest(-ti.max(low, high))
    path.is_last &= i32(ti.max(enter, 0) * 0.9999 > leave)
    path.alive &= i32(wave.job.has_background or not path.is_last)


@ti.func
def _depart(wave: WaveRef) -> None:
    if ti.static(wave.features.paths.bidirectional):
        joining.leave_surfaces(wave)
    if ti.static(wave.features.paths.composited):
        mattes.leave_surfaces(wave)
    if ti.static(wave.features.surface.panes):
        for_each(wave.runs.kind, panes.restore, wave)
    if any_of(wave.paths.is_last, wave):
        for_all(_cull_last_ray, wave)
    for_all(play_roulette, wave)
    trace_shadows(wave)
    recording.record_vertices(wave)


LIGHTING = Visitor(find_light_along_rays, _in_media, _after_collisions, _arrive, _visit, _connect, _depart)
