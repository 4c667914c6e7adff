"""Samples a light and the BSDF at each vertex, and sets up the shadow ray and the path's next ray."""

from pathtracer.bsdf import albedos, scattering
from pathtracer.bsdf.types import Direction, Scattering
from pathtracer.compute.lanes import any_of, for_all, for_each, visit
from pathtracer.compute.types import Lane, WaveRef, i32, ti, u32
from pathtracer.compute.vectors import FAR, dot, largest
from pathtracer.integrator.core.job import BSDF_ALONE
from pathtracer.integrator.glass import ior_stack, medium_stack, pane_shadows, panes
from pathtracer.integrator.guiding import directions, portals
from pathtracer.integrator.lighting import photon_gathering
from pathtracer.integrator.lighting.direct_light import diffuse_share, set_up_direct_light, skips_shadows
from pathtracer.integrator.rays import mattes
from pathtracer.integrator.surface import terminator
from pathtracer.integrator.surface.facets import sample_facets
from pathtracer.lights.sampler import sample_lights
from pathtracer.packed.interaction import facing_normal, spawn_ray, to_local, to_world
from pathtracer.sampling.sobol import mix

_MOST_LIKELIHOOD = 1e9  # a long path's would overflow


@ti.func
def prepare_bsdf(wave: WaveRef, lane: Lane) -> None:
    path, here, material = wave.paths[lane], wave.interactions[lane], wave.materials[lane]
    surface = wave.interactions.vertex.surface.load(lane)
    if ti.static(
        wave.features.media.subsurface
    ):  # the back of an open mesh, seen from outside, is a diffuse one
        is_open = material.has_subsurface and surface.inside and not wave.path_media[lane].is_walking
        material.diffuse_transmission = ti.select(is_open, 0.0, material.diffuse_transmission)
        material.has_subsurface = ti.select(is_open, 0, material.has_subsurface)
    scattering.prepare(wave.scene, material, surface, here.vertex.outgoing)
    here.vertex.surface = surface
    here.scatters = path.alive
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
def sample_bsdf(wave: WaveRef, lane: Lane) -> None:
    here, material = wave.interactions[lane], wave.materials[lane]
    vertex = here.vertex
    chosen = scattering.sample(
        wave.scene, material, vertex.surface, vertex.outgoing, here.numbers.lobe, here.u, here.facet
    )
    if here.guiding.used:
        incoming = to_local(wave.scene, vertex, here.guiding.direction)
        chosen = Direction(incoming, False, dot(incoming, vertex.surface.true_normal) >= 0)
    here.chosen = chosen
    here.incoming = to_local(wave.scene, vertex, wave.light_samples[lane].direction)


@ti.func
def _read_albedos(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    here.albedos = albedos.toward(wave.scene, wave.materials[lane], here.vertex.surface, here.incoming)


@ti.func
def _evaluate_bsdf(wave: WaveRef, lane: Lane) -> None:
    """Turn 0 is for the light's direction, 1 for the chosen one, and -1 for a photon's."""
    here, material = wave.interactions[lane], wave.materials[lane]
    vertex = here.vertex
    is_delta = here.chosen.is_delta * ti.max(wave.turn, 0)
    found = Scattering()
    is_wanted = ti.select(wave.turn, here.scatters & here.chosen.valid, i32(wave.light_samples[lane].pdf > 0))
    if ti.static(wave.features.paths.gathers_photons):
        is_wanted = ti.select(wave.turn < 0, wave.gathered[lane].is_found, is_wanted)
    if is_wanted:
        tabulated = wave.interactions.albedos.load(lane)
        found = scattering.evaluate(
            wave.scene, material, vertex.surface, vertex.outgoing, here.incoming, is_delta, tabulated
        )
    here.lit = here.onward
    here.onward = found
    here.incoming = here.chosen.incoming


@ti.func
def bounce(wave: WaveRef, lane: Lane) -> None:
    path, here = wave.paths[lane], wave.interactions[lane]
    vertex, chosen, onward = here.vertex, here.chosen, here.onward
    transmits = dot(chosen.incoming, vertex.surface.true_normal) < 0
    density = onward.pdf + here.guiding.share * here.guiding.change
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
        path.diffuse_share = ti.select(path.bounces == 0, diffuse_share(onward), path.diffuse_share)
    ratio = ti.select(path.alive, density / onward.pdf, 1.0)
    path.likelihood = ti.min(path.likelihood * ratio, _MOST_LIKELIHOOD)
    here.weight = largest(path.throughput) * path.eta_scale * ti.select(path.alive, ratio, 0.0)
    here.density = density
    if ti.static(wave.features.surface.panes or wave.features.media.present):
        path.travelled = 0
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
    path.sampler.key = ti.select(here.passes, mix(path.sampler.key + u32(2)), path.sampler.key)
    path.alive &= i32(path.bounces <= wave.job.max_bounces)


@ti.func
def _cull_last_ray(wave: WaveRef, lane: Lane) -> None:
    """At the bounce limit a ray matters only if it may find light."""
    path = wave.paths[lane]
    bounds = wave.job.glow_bounds
    origin, direction = path.ray.origin, path.ray.direction
    inverse = 1 / ti.select(abs(direction) < 1e-20, 1e-20, direction)
    low, high = (bounds[0] - origin) * inverse, (bounds[1] - origin) * inverse
    enter = largest(ti.min(low, high))
    leave = -largest(-ti.max(low, high))
    path.is_last &= i32(ti.max(enter, 0) * 0.9999 > leave)
    path.alive &= i32(wave.job.has_background or not path.is_last)


@ti.func
def evaluate_bsdfs(wave: WaveRef, turn: i32) -> None:
    wave.turn = turn
    if ti.static(wave.features.bsdf.albedo_tables or wave.features.bsdf.sheen):
        visit(wave.tabulated, _read_albedos, wave, False)
    for_all(_evaluate_bsdf, wave)


@ti.func
def shade_surface(wave: WaveRef) -> None:
    if ti.static(wave.features.surface.panes):
        for_all(panes.forget, wave)
        for_each(wave.runs.kind, panes.remember, wave)
    for_all(prepare_bsdf, wave)
    if ti.static(wave.features.paths.smooth_terminator):
        for_each(wave.paths.alive, terminator.lift, wave)
    if ti.static(wave.features.bsdf.transmissive):
        for_each(wave.interactions.solid, ior_stack.meet_boundary, wave)
    directions.find_cells(wave)
    sample_lights(wave.light_sampler, wave.interactions.wants_light)
    portals.sample_portals(wave)
    directions.sample_directions(wave)
    sample_facets(wave)
    for_all(sample_bsdf, wave)
    if ti.static(wave.features.paths.gathers_photons):
        photon_gathering.choose_photons(wave)
    # A loop, since evaluation is large and Taichi inlines every call.
    for turn in range(ti.static(-int(wave.features.paths.gathers_photons)), 2):
        evaluate_bsdfs(wave, turn)
        if ti.static(wave.features.paths.gathers_photons):
            if turn < 0:
                for_all(photon_gathering.add_photon_light, wave)
    directions.find_densities(wave)
    for_all(set_up_direct_light, wave)
    for_all(bounce, wave)
    if ti.static(wave.features.paths.composited):
        mattes.leave_surfaces(wave)
    if ti.static(wave.features.surface.panes):
        for_all(pane_shadows.begin, wave)
        for_each(wave.runs.kind, panes.restore, wave)
    if ti.static(wave.features.media.present):
        for_each(wave.interactions.scatters, medium_stack.leave_surface, wave)
    if any_of(wave.paths.is_last, wave):
        for_all(_cull_last_ray, wave)
    if ti.static(wave.features.bsdf.transmissive):
        for_each(wave.interactions.crosses, ior_stack.cross_boundary, wave)
