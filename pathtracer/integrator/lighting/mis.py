"""Weighs the two ways of finding light: Veach and Guibas, Optimally Combining Sampling Techniques (1995)."""

from pathtracer.compute.types import (
    CoordsRef,
    HitRef,
    Lane,
    Normal3,
    PointRef,
    ShapeRef,
    Spectrum,
    WaveRef,
    f32,
    i32,
    ti,
)
from pathtracer.compute.vectors import FAR, dot
from pathtracer.integrator.bidirectional.scores import FirstVertex
from pathtracer.integrator.bidirectional.weights import share_of_path_tracing
from pathtracer.integrator.core.job import BSDF_ALONE, LIGHT_ALONE
from pathtracer.integrator.core.medium import through_medium
from pathtracer.integrator.core.state import collect, transmittance
from pathtracer.integrator.glass.panes import is_shifted
from pathtracer.lights import area
from pathtracer.lights.choice import surface_pdf
from pathtracer.lights.types import LightSample


@ti.func
def power_heuristic(pdf: f32, other: f32) -> f32:
    return 1 / (1 + ti.min(ti.max(other / pdf, 1e-9), 1e18) ** 2)


@ti.func
def transmittance_to(wave: WaveRef, lane: Lane, distance: f32) -> Spectrum:
    """Returns the transmittance along the path's ray, from where it has got to. Media obey the option `shadows`."""
    path = wave.paths[lane]
    result = Spectrum(1)
    if path.solids > 0:
        result = transmittance(wave.features, path.absorption, distance - path.travelled)
    if ti.static(wave.features.media.present):
        if not path.unshadowed:
            result *= through_medium(wave, lane, wave.path_media[lane].address, path.ray, distance)
    return result


@ti.func
def _can_be_sampled(wave: WaveRef, lane: Lane, is_near: i32) -> i32:
    return wave.paths[lane].pdf < FAR and not (is_near and is_shifted(wave, lane))


@ti.func
def first_vertex(wave: WaveRef, lane: Lane, is_near: i32) -> FirstVertex:
    """Returns the vertex at which a light path would start, for the light that the path's ray has found."""
    first = wave.scores.last.load(lane)
    if _can_be_sampled(wave, lane, is_near):
        first = wave.scores.last_rough.load(lane)
    return first


@ti.func
def add_found_light(wave: WaveRef, lane: Lane, radiance: Spectrum, light_pdf: f32, is_near: i32) -> None:
    """Adds light that the path's ray has found, and that light sampling finds with that density."""
    path, strategy = wave.paths[lane], wave.job.strategy
    weight = 1.0
    if light_pdf > 0 and _can_be_sampled(wave, lane, is_near) and strategy != BSDF_ALONE:
        weight = ti.select(strategy == LIGHT_ALONE, 0.0, power_heuristic(path.pdf, light_pdf))
    collect(wave.features, path, path.throughput * radiance * weight, path.bounces, path.diffuse_fraction)


@ti.func
def add_found_surface(
    wave: WaveRef,
    lane: Lane,
    radiance: Spectrum,
    hit: HitRef,
    coords: CoordsRef,
    shape: ShapeRef,
    point: PointRef,
) -> None:
    """Adds the light of a point on an emitter, which has been dimmed on its way along the path's ray."""
    scene, lights = ti.static(wave.scene, wave.lights)
    path = wave.paths[lane]
    origin, cosine = path.ray.origin, -dot(path.ray.direction, point.normal)
    pdf = surface_pdf(
        scene, lights, path.light_pmf, coords, shape, point, origin, path.normal, hit.distance, cosine
    )
    if ti.static(wave.features.paths.bidirectional):
        first = first_vertex(wave, lane, True)
        if first.rivals > 0:
            pmf, span = wave.job.guide.light_pmf, (point.position - first.position).norm()
            plain = surface_pdf(
                scene, lights, pmf, coords, shape, point, first.position, Normal3(0), span, cosine
            )
            sampled = scene.materials[scene.objects[coords.object].material].parameters.emission
            if ti.static(area.may_vary(wave.features)):
                sampled = area.emission(
                    scene, hit.primitive.slot, coords.weights, path.time, -path.ray.direction
                )
            light = LightSample(path.ray.direction, span, sampled)
            radiance *= share_of_path_tracing(wave, lane, first, light, plain)
    add_found_light(wave, lane, radiance, pdf * (1 - path.portal_probability), True)
