"""The Fresnel term of a thin film, in the form that KHR_materials_iridescence gives to Belcour and Barla,
A Practical Extension to Microfacet Theory for the Modeling of Varying Iridescence (2017)."""

import numpy as np

from pathtracer.bsdf import fresnel
from pathtracer.compute.elementary import exp, sincospi
from pathtracer.compute.types import MaterialRef, Spectrum, f32, ti, vec3, vec4
from pathtracer.compute.vectors import PI, combine

# The colour matching functions are Gaussians over the wave number: one each for X, Y and Z, and a second for X.
_HEIGHTS = np.array([5.4856e-13, 4.4201e-13, 5.2481e-13, 9.7470e-14])
_CENTRES = np.array([1.6810e6, 1.7953e6, 2.2084e6, 2.2399e6])
_VARIANCES = np.array([4.3278e9, 9.3046e9, 6.6121e9, 4.5282e9])
_AMPLITUDES = (_HEIGHTS * np.sqrt(2 * PI * _VARIANCES) / 1.0685e-7).tolist()
_HALF_WAVES_PER_NANOMETRE = (2e-9 * _CENTRES).tolist()
_DECAYS = ((2e-9 * PI) ** 2 * _VARIANCES).tolist()
_RGB_OF_X = (3.2404542, -0.9692660, 0.0556434)
_RGB_OF_Y = (-1.5371385, 1.8760108, -0.2040259)
_RGB_OF_Z = (-0.4985314, 0.0415560, 1.0572252)


@ti.func
def _fringes(path_difference: f32, signs: vec3) -> Spectrum:
    """Returns the colour of one interference term. A sign of -1 stands for a phase shift of half a wave."""
    wave = sincospi(vec4(_HALF_WAVES_PER_NANOMETRE) * path_difference)[1]
    parts = vec4(_AMPLITUDES) * wave * exp(-vec4(_DECAYS) * path_difference**2)
    xyz = signs * vec3(parts.x + parts.w, parts.y, parts.z)
    return combine([Spectrum(_RGB_OF_X), Spectrum(_RGB_OF_Y), Spectrum(_RGB_OF_Z)], xyz)


@ti.func
def reflectance(material: MaterialRef, base_f0: Spectrum, cosine: f32) -> Spectrum:
    """Returns the reflectance of the film, over a base whose reflectance head-on is `base_f0`."""
    film = material.iridescence_ior
    result = Spectrum(1)
    within = fresnel.refracted_cosine(cosine, film)
    if within > 0:
        top = fresnel.normal_reflectance(film)
        top += (1 - top) * fresnel.schlick_weight(cosine)
        amplitude = ti.sqrt(ti.min(base_f0 + 1e-4, 0.9999))
        base = (1 + amplitude) / (1 - amplitude)
        bottom = ((base - film) / (base + film)) ** 2
        bottom += (1 - bottom) * fresnel.schlick_weight(within)
        shifts = ti.select(base < film, -1.0, 1.0) * ti.select(film < 1, 1.0, -1.0)

        round_trip = ti.min(ti.max(top * bottom, 1e-5), 0.9999)
        from_below = (1 - top) ** 2 * bottom / (1 - round_trip)
        result = top + from_below
        strength = from_below - (1 - top)
        signs = vec3(1)
        for order in ti.static(range(1, 3)):
            strength = strength * ti.sqrt(round_trip)
            signs = signs * shifts
            result += (
                2 * strength * _fringes(order * 2 * film * material.iridescence_thickness * within, signs)
            )
    return ti.max(result, 0)
