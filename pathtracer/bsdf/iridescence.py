"""The Fresnel term of a thin film: Belcour and Barla, A Practical Extension to Microfacet Theory for the Modeling of
Varying Iridescence (2017). `reflectance` is the simpler form that KHR_materials_iridescence gives it.
"""

from typing import Any

import numpy as np

from pathtracer.bsdf import fresnel
from pathtracer.compute.elementary import exp, sincospi
from pathtracer.compute.types import MaterialRef, Spectrum, ValueRef, f32, ti, vec3, vec4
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
_ORDERS = 6  # Airy's sum is cut off after so many terms.
# This is the colour of a spectrum of ones, which is not quite white.
_EVEN = (
    np.add(_AMPLITUDES[:3], (_AMPLITUDES[3], 0, 0)) @ np.array([_RGB_OF_X, _RGB_OF_Y, _RGB_OF_Z])
).tolist()


@ti.func
def _color_of(parts: vec4, signs: vec3) -> Spectrum:
    xyz = signs * vec3(parts.x + parts.w, parts.y, parts.z)
    return combine([Spectrum(_RGB_OF_X), Spectrum(_RGB_OF_Y), Spectrum(_RGB_OF_Z)], xyz)


@ti.func
def _fringes(path_difference: f32, signs: vec3) -> Spectrum:
    """Returns the colour of one interference term. A sign of -1 stands for a phase shift of half a wave."""
    wave = sincospi(vec4(_HALF_WAVES_PER_NANOMETRE) * path_difference)[1]
    return _color_of(vec4(_AMPLITUDES) * wave * exp(-vec4(_DECAYS) * path_difference**2), signs)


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


@ti.func
def _amplitudes(near: ValueRef, far: ValueRef) -> Any:
    return (near - far) / ti.max(near + far, 1e-20)


@ti.func
def airy_reflectance(cosine: f32, film: f32, base: Spectrum, nanometres: f32) -> Spectrum:
    """Sums Airy's series for both polarisations, with the exact amplitudes. The indices are real, and relative.

    Each term's wave and decay follow from those of the terms before it.
    """
    inner = film * fresnel.refracted_cosine(cosine, film)
    below = ti.sqrt(ti.max(base * base - 1 + cosine * cosine, 0))
    top_s, top_p = _amplitudes(cosine, inner), _amplitudes(film * film * cosine, inner)
    bottom_s, bottom_p = _amplitudes(inner, below), _amplitudes(base * base * inner, film * film * below)
    trip_s, trip_p = -top_s * bottom_s, -top_p * bottom_p
    term_s = (1 - top_s * top_s) * (1 - bottom_s * bottom_s) / ti.max(1 - trip_s * trip_s, 1e-6)
    term_p = (1 - top_p * top_p) * (1 - bottom_p * bottom_p) / ti.max(1 - trip_p * trip_p, 1e-6)
    passed = 0.5 * (term_s + term_p)

    path_difference = 2 * nanometres * inner
    first_wave = sincospi(vec4(_HALF_WAVES_PER_NANOMETRE) * path_difference)[1]
    first_decay = exp(-vec4(_DECAYS) * path_difference**2)
    earlier, wave, heights, decay = vec4(1), first_wave, vec4(_AMPLITUDES), first_decay
    for _ in ti.static(range(_ORDERS)):
        term_s, term_p = term_s * trip_s, term_p * trip_p
        heights = ti.select(decay > 1e-4, heights * decay, 0.0)  # Denormal numbers would be slow.
        passed += (term_s + term_p) * _color_of(heights * wave, vec3(1)) / Spectrum(_EVEN)
        earlier, wave = wave, 2 * first_wave * wave - earlier
        decay = ti.select(decay > 1e-4, decay * first_decay * first_decay, 0.0)
    return ti.select(inner > 0 and cosine > 0, ti.math.clamp(1 - passed, 0, 1), 1.0)
