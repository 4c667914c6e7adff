"""Scatters a light path with the weight that a path from the camera would have, going the other way.

Veach (1997, chapter 5) has the adjoint BSDF. Not every model is reciprocal, so a rough lobe is evaluated a second time,
for a viewer in the direction that the light leaves in.
"""

from pathtracer.bsdf import albedos, scattering
from pathtracer.bsdf.types import SMOOTH_COAT
from pathtracer.compute.lanes import for_all, visit
from pathtracer.compute.types import Lane, Normal3, Spectrum, WaveRef, ti
from pathtracer.compute.vectors import dot
from pathtracer.integrator.bidirectional.scores import cosine_at, is_plain_view, lets_light_on, width_of
from pathtracer.integrator.core.state import transmittance
from pathtracer.integrator.surface.scatter import measure_albedos
from pathtracer.packed.interaction import interaction_at, to_local


@ti.func
def leave_out_value(wave: WaveRef, lane: Lane) -> None:
    """Runs before the bounce, which then only divides a rough lobe's path by its density."""
    here, emitted = wave.interactions[lane], wave.emitted[lane]
    here.onward.value = ti.select(here.chosen.is_delta, here.onward.value, 1.0)
    emitted.to_light = -wave.paths[lane].ray.direction


@ti.func
def _weigh_delta_lobe(wave: WaveRef, lane: Lane) -> None:
    """Refraction does not scale flux, and shading normals do."""
    path, here, emitted = wave.paths[lane], wave.interactions[lane], wave.emitted[lane]
    surface, before, after = here.vertex.surface, here.vertex.outgoing, here.chosen.incoming
    normal = Normal3(0, 0, 1)
    if ti.static(wave.features.bsdf.extended):
        normal = ti.select(here.chosen.is_delta == SMOOTH_COAT, surface.coat_normal, normal)
    gain = abs(dot(before, normal) * dot(after, surface.true_normal))
    gain /= ti.max(abs(dot(before, surface.true_normal) * dot(after, normal)), 1e-12)
    if ti.static(wave.features.bsdf.transmissive):
        gain *= ti.select(here.crosses, surface.eta * surface.eta, 1.0)
    path.throughput *= ti.select(here.scatters and here.chosen.is_delta, gain, 1.0)
    if ti.static(wave.features.bsdf.transmissive):
        # The light lies behind an open mesh, such as a sheet of water, which no probe can find.
        is_behind = (
            here.scatters and emitted.is_first and here.solid and surface.inside and here.boundary.solids == 0
        )
        distance = ti.select(is_behind, emitted.light_distance, 0.0)
        path.throughput *= transmittance(wave.features, wave.materials[lane].absorption, distance)
        path.eta_scale = 1


@ti.func
def _turn_round(wave: WaveRef, lane: Lane) -> None:
    here, material = wave.interactions[lane], wave.materials[lane]
    point, eta, inside = (
        wave.interactions.vertex.point.load(lane),
        here.vertex.surface.eta,
        here.vertex.surface.inside,
    )
    direction = wave.paths[lane].ray.direction
    here.vertex = interaction_at(wave.scene, point, material, here.shading, direction, point.normal)
    here.incoming = to_local(wave.scene, here.vertex, wave.emitted[lane].to_light)
    wave.emitted[lane].eta = ti.select(here.vertex.surface.inside != inside, 1 / eta, eta)


@ti.func
def _read_albedos(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    albedos.fill_in(wave.scene, wave.materials[lane], here.vertex.surface, here.vertex.outgoing)
    here.albedos = albedos.toward(wave.scene, wave.materials[lane], here.vertex.surface, here.incoming)


@ti.func
def _prepare(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    surface = wave.interactions.vertex.surface.load(lane)
    scattering.prepare(wave.scene, wave.materials[lane], surface, here.vertex.outgoing)
    if ti.static(wave.features.bsdf.transmissive):
        surface.eta = ti.select(here.solid, wave.emitted[lane].eta, surface.eta)
    here.vertex.surface = surface


@ti.func
def _evaluate(wave: WaveRef, lane: Lane) -> None:
    here, tabulated = wave.interactions[lane], wave.interactions.albedos.load(lane)
    here.lit = scattering.evaluate(
        wave.scene,
        wave.materials[lane],
        here.vertex.surface,
        here.vertex.outgoing,
        here.incoming,
        0,
        tabulated,
    )


@ti.func
def _weigh_for_viewer(wave: WaveRef, lane: Lane) -> None:
    path, here, emitted = wave.paths[lane], wave.interactions[lane], wave.emitted[lane]
    to_viewer, to_light = path.ray.direction, emitted.to_light
    cosine, is_rough = cosine_at(wave, lane, to_light), here.scatters and not here.chosen.is_delta
    value = ti.select(is_rough, here.lit.value * (cosine_at(wave, lane, to_viewer) / cosine), Spectrum(1))
    goes_on = is_plain_view(wave, lane, to_viewer) and lets_light_on(wave, lane, to_light)
    path.throughput *= ti.select(here.scatters, ti.select(goes_on, value, 0.0), 1.0)
    emitted.width = ti.select(is_rough, width_of(cosine, here.lit), 0.0)


@ti.func
def weigh_bounces(wave: WaveRef) -> None:
    """Also finds each vertex's width. The vertex is left as the next viewer sees it."""
    if ti.static(wave.features.bsdf.glossy):
        for_all(_weigh_delta_lobe, wave)
    for_all(_turn_round, wave)
    if ti.static(wave.features.bsdf.albedo_tables or wave.features.bsdf.sheen):
        visit(wave.tabulated, _read_albedos, wave, False)
    for_all(_prepare, wave)
    measure_albedos(wave)
    for step in ti.static([_evaluate, _weigh_for_viewer]):
        for_all(step, wave)
