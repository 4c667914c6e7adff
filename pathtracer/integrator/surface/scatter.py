"""Scatters each path at its surface: prepares the BSDF, samples and evaluates it, and gives the path its next ray."""

from typing import Any

from pathtracer.bsdf import albedos, scattering
from pathtracer.bsdf.models import has, models_with
from pathtracer.bsdf.types import Direction, Scattering
from pathtracer.compute.lanes import for_all, for_each, visit
from pathtracer.compute.types import Lane, WaveRef, i32, ti, u32
from pathtracer.compute.vectors import FAR, dot, largest
from pathtracer.integrator.core.interior import leave_shadowless_solids, settle
from pathtracer.integrator.core.job import BSDF_ALONE
from pathtracer.integrator.core.state import diffuse_fraction
from pathtracer.integrator.glass.refraction import meet_boundary
from pathtracer.integrator.surface import terminator
from pathtracer.integrator.surface.crossing import cross_surfaces
from pathtracer.integrator.surface.facets import sample_facets
from pathtracer.packed.interaction import facing_normal, spawn_ray, to_local, to_world
from pathtracer.sampling.sobol import mix

_MOST_LIKELIHOOD = 1e9  # A long path's would overflow.
# The BSDF is evaluated for up to three directions, in this order.
_TO_VERTEX, _TO_LIGHT, _ONWARD = -1, 0, 1


def _first_turn(features: Any) -> int:
    if features.paths.visitor != "lighting":
        return _ONWARD
    return _TO_VERTEX if features.paths.bidirectional else _TO_LIGHT


@ti.func
def _may_scatter(wave: WaveRef, lane: Lane) -> i32:
    path, here, material = wave.paths[lane], wave.interactions[lane], wave.materials[lane]
    alive = path.alive and not (here.black_back and here.vertex.surface.inside)
    if ti.static(wave.features.bsdf.unlit):
        alive = alive and not has(wave.features, material, "radiance")
    is_past_rough = path.pdf < FAR
    if ti.static(wave.features.surface.panes):
        is_past_rough = is_past_rough and (path.unshadowed or not wave.runs[lane].kind)
    may_go_on = path.bounces < wave.job.max_bounces
    if ti.static(wave.features.bsdf.null_panes):
        may_go_on = may_go_on or material.null_transmission != 0
    return alive and may_go_on and not (wave.job.whitted and is_past_rough)


@ti.func
def _prepare_bsdf(wave: WaveRef, lane: Lane) -> None:
    path, here, material = wave.paths[lane], wave.interactions[lane], wave.materials[lane]
    path.alive = _may_scatter(wave, lane)
    surface = wave.interactions.vertex.surface.load(lane)
    if ti.static(wave.features.media.subsurface):
        # The back of an open mesh, seen from outside, is a diffuse surface.
        is_open = material.has_subsurface and surface.inside and not wave.path_media[lane].is_walking
        material.diffuse_transmission = ti.select(is_open, 0.0, material.diffuse_transmission)
        material.has_subsurface = ti.select(is_open, 0, material.has_subsurface)
    scattering.prepare(wave.scene, material, surface, here.vertex.outgoing)
    here.vertex.surface = surface
    here.scatters, here.u = path.alive, here.numbers.direction
    here.wants_light = path.alive & i32(
        wave.job.strategy != BSDF_ALONE and not scattering.is_only_delta(surface)
    )
    if ti.static(wave.features.bsdf.transmissive):
        here.solid = path.alive & scattering.bounds_solid(wave.scene, material, surface)
    if ti.static(wave.features.lights.tree):
        path.normal = ti.select(surface.lobes.glass > 0, 0.0, facing_normal(here.vertex))
        if ti.static(wave.features.bsdf.translucent):
            path.normal *= ti.select(
                surface.lobes.translucent > 0, ti.select(surface.lobes.translucent == 1, -1.0, 0.0), 1.0
            )


@ti.func
def _apply_flags(wave: WaveRef, lane: Lane) -> None:
    """From the first vertex on, the interiors that were hidden from the camera count."""
    here = wave.interactions[lane]
    wave.paths[lane].from_camera = False
    if ti.static(wave.has_interiors):
        if wave.paths[lane].has_scattered or not scattering.is_only_delta(here.vertex.surface):
            leave_shadowless_solids(wave, lane, here.material_address)
        settle(wave, lane)


@ti.func
def _measure(wave: WaveRef, lane: Lane) -> None:
    vertex = wave.interactions[lane].vertex
    scattering.measure(wave.scene, wave.materials[lane], vertex.surface, vertex.outgoing)


@ti.func
def measure_albedos(wave: WaveRef) -> None:
    if ti.static(models_with(wave.features, "measure")):
        for_each(wave.interactions.scatters, _measure, wave)


@ti.func
def prepare_bsdfs(wave: WaveRef) -> None:
    """Also ends the paths that may not scatter here."""
    for_all(_prepare_bsdf, wave)
    if ti.static(wave.features.surface.flagged):
        for_each(wave.paths.alive, _apply_flags, wave)
    if ti.static(wave.features.paths.smooth_terminator):
        for_each(wave.paths.alive, terminator.lift, wave)
    if ti.static(wave.features.bsdf.transmissive):
        for_each(wave.interactions.solid, meet_boundary, wave)
    measure_albedos(wave)


@ti.func
def _sample_bsdf(wave: WaveRef, lane: Lane) -> None:
    here, material = wave.interactions[lane], wave.materials[lane]
    vertex = here.vertex
    chosen = scattering.sample(
        wave.scene, material, vertex.surface, vertex.outgoing, here.numbers.lobe, here.u, here.facet
    )
    if here.guiding.used:
        incoming = to_local(wave.scene, vertex, here.guiding.direction)
        chosen = Direction(incoming, False, dot(incoming, vertex.surface.true_normal) >= 0)
    here.chosen = chosen
    if ti.static(_first_turn(wave.features) == _ONWARD):
        here.incoming = chosen.incoming
    else:
        here.incoming = to_local(wave.scene, vertex, wave.light_samples[lane].direction)
    if ti.static(wave.features.paths.bidirectional):
        wave.junctions[lane].to_light = here.incoming
        here.incoming = wave.junctions[lane].to_vertex


@ti.func
def _read_albedos(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    here.albedos = albedos.toward(wave.scene, wave.materials[lane], here.vertex.surface, here.incoming)


@ti.func
def _evaluate_bsdf(wave: WaveRef, lane: Lane) -> None:
    """Each turn moves the earlier results on by one place, and leaves the next turn's direction in `incoming`."""
    here, material = wave.interactions[lane], wave.materials[lane]
    vertex = here.vertex
    is_delta = here.chosen.is_delta * ti.max(wave.turn, 0)
    found = Scattering()
    is_wanted = ti.select(wave.turn, here.scatters & here.chosen.valid, i32(wave.light_samples[lane].pdf > 0))
    if ti.static(wave.features.paths.bidirectional):
        is_wanted = ti.select(wave.turn == _TO_VERTEX, i32(wave.junctions[lane].vertex != 0), is_wanted)
    if is_wanted:
        tabulated = wave.interactions.albedos.load(lane)
        found = scattering.evaluate(
            wave.scene, material, vertex.surface, vertex.outgoing, here.incoming, is_delta, tabulated
        )
    here.incoming = here.chosen.incoming
    if ti.static(wave.features.paths.bidirectional):
        wave.junctions[lane].scattering = here.lit
        here.incoming = ti.select(wave.turn == _TO_VERTEX, wave.junctions[lane].to_light, here.incoming)
    here.lit = here.onward
    here.onward = found


@ti.func
def sample_bsdfs(wave: WaveRef) -> None:
    """Chooses each path's next direction, and evaluates the BSDF for that and for the visitor's directions."""
    sample_facets(wave)
    for_all(_sample_bsdf, wave)
    # This is a loop because evaluation is large, and Taichi inlines every call.
    for turn in range(ti.static(_first_turn(wave.features)), _ONWARD + 1):
        wave.turn = turn
        if ti.static(wave.features.bsdf.albedo_tables or wave.features.bsdf.sheen):
            visit(wave.tabulated, _read_albedos, wave, False)
        for_all(_evaluate_bsdf, wave)


@ti.func
def skips_shadows(wave: WaveRef, lane: Lane, transmits: i32) -> i32:
    """In a render without shadows, only light through glass or within a solid is blocked."""
    here = wave.interactions[lane]
    surface = here.vertex.surface
    if ti.static(wave.features.bsdf.translucent):
        enters = (here.solid or wave.materials[lane].has_subsurface) and not surface.inside
        transmits = transmits and (surface.lobes.translucent == 0 or enters)
    return not wave.job.shadows and not transmits and not (surface.inside and here.solid)


@ti.func
def _bounce(wave: WaveRef, lane: Lane) -> None:
    path, here = wave.paths[lane], wave.interactions[lane]
    vertex, chosen, onward = here.vertex, here.chosen, here.onward
    transmits = dot(chosen.incoming, vertex.surface.true_normal) < 0
    density = onward.pdf + here.guiding.probability * here.guiding.change
    path.throughput = ti.select(
        onward.pdf > 0 and density > 0, path.throughput * onward.value * (1 / density), 0.0
    )
    path.alive &= i32(largest(path.throughput) > 0)
    path.pdf = ti.select(chosen.is_delta, FAR, onward.pdf)
    path.unshadowed = skips_shadows(wave, lane, transmits)
    path.ray = spawn_ray(vertex.point, here.hit.primitive, to_world(wave.scene, vertex, chosen.incoming))
    if ti.static(wave.features.bsdf.transmissive):
        here.crosses = path.alive & here.solid & i32(transmits)
        path.eta_scale *= ti.select(here.crosses, vertex.surface.eta * vertex.surface.eta, 1.0)
    if ti.static(wave.features.paths.light_aovs):
        path.diffuse_fraction = ti.select(path.bounces == 0, diffuse_fraction(onward), path.diffuse_fraction)
    ratio = ti.select(path.alive, density / onward.pdf, 1.0)
    path.likelihood = ti.min(path.likelihood * ratio, _MOST_LIKELIHOOD)
    here.weight = largest(path.throughput) * path.eta_scale * ti.select(path.alive, ratio, 0.0)
    here.density = density
    if ti.static(wave.has_interiors):
        path.travelled = 0
    if ti.static(wave.features.surface.flagged or wave.features.paths.bidirectional):
        path.has_scattered |= i32(not chosen.is_delta)
    path.bounces += 1
    if ti.static(wave.features.bsdf.null_panes):
        _discount_pass(wave, lane, transmits)
    else:
        path.is_last = path.alive & i32(path.bounces == wave.job.max_bounces)


@ti.func
def _discount_pass(wave: WaveRef, lane: Lane, transmits: i32) -> None:
    """Takes back the bounce of a path that went through a pane with `null_transmission`.

    The path gets a new key, since its next vertex would otherwise draw the same random numbers. No ray is known to be
    a path's last, and one that such a pane reflects at the limit ends here.
    """
    path, here = wave.paths[lane], wave.interactions[lane]
    here.passes = i32(transmits and wave.materials[lane].null_transmission != 0)
    path.bounces -= here.passes
    if ti.static(wave.features.surface.flagged and wave.features.paths.source == "camera"):
        path.from_camera = path.bounces == 0 and not path.has_scattered
    path.sampler.key = ti.select(here.passes, mix(path.sampler.key + u32(2)), path.sampler.key)
    path.alive &= i32(path.bounces <= wave.job.max_bounces)


@ti.func
def bounce(wave: WaveRef) -> None:
    for_all(_bounce, wave)
    cross_surfaces(wave)
