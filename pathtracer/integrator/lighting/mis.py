"""Weighs the two ways of finding light: Veach and Guibas, Optimally Combining Sampling Techniques (1995)."""

from pathtracer.compute.types import Lane, Spectrum, WaveRef, f32, i32, ti
from pathtracer.compute.vectors import FAR
from pathtracer.integrator.core.job import BSDF_ALONE, LIGHT_ALONE
from pathtracer.integrator.core.medium import through_medium
from pathtracer.integrator.core.state import collect, transmittance
from pathtracer.integrator.glass.panes import is_shifted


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
def add_found_light(
    wave: WaveRef, lane: Lane, radiance: Spectrum, light_pdf: f32, is_near: i32, kept: f32
) -> None:
    """Adds light that the path's ray has found, and that light sampling finds with that density.

    Where photons bring that light, the path has only as much radiance as is `kept` from them.
    """
    path, strategy = wave.paths[lane], wave.job.strategy
    can_be_sampled = path.pdf < FAR and not (is_near and is_shifted(wave, lane))
    weight = 1.0
    if light_pdf > 0 and can_be_sampled and strategy != BSDF_ALONE:
        weight = ti.select(strategy == LIGHT_ALONE, 0.0, power_heuristic(path.pdf, light_pdf))
    if ti.static(wave.features.paths.gathers_photons):
        if path.is_caustic and not can_be_sampled:
            radiance = ti.min(radiance, kept)
    collect(wave.features, path, path.throughput * radiance * weight, path.bounces, path.diffuse_fraction)
