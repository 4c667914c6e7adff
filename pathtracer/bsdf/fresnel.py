"""Fresnel reflectance of unpolarised light."""

from pathtracer.compute.types import Spectrum, f32, ti


@ti.func
def schlick_weight(cosine: f32) -> f32:
    """Returns the weight of F90 in Schlick, An Inexpensive BRDF Model for Physically-based Rendering (1994)."""
    x = ti.min(ti.max(1 - cosine, 0), 1)
    square = x * x
    return square * square * x


@ti.func
def normal_reflectance(ior: f32) -> f32:
    amplitude = (ior - 1) / (ior + 1)
    return amplitude * amplitude


@ti.func
def refracted_cosine(cosine: f32, eta: f32) -> f32:
    """Returns the cosine of the refracted ray by Snell's law, or 0 past the critical angle."""
    return ti.sqrt(ti.max((eta - 1) * (eta + 1) + cosine * cosine, 0)) / eta


@ti.func
def dielectric(cosine: f32, eta: f32) -> f32:
    c = ti.max(cosine, 1e-9)
    root = ti.sqrt(ti.max((eta - 1) * (eta + 1) + c * c, 0))  # This is eta times the refracted cosine.
    s = (c - root) / (c + root)
    p = (eta * eta * c - root) / (eta * eta * c + root)
    return ti.min(0.5 * (s * s + p * p), 1)  # A GPU's approximate x / x may exceed 1.


@ti.func
def conductor(cosine: f32, eta: Spectrum, k: Spectrum) -> Spectrum:
    """Evaluates the exact equations for a metal, in which a + ib is the complex root of (eta + ik)^2 - sin^2."""
    c = ti.max(cosine, 1e-9)
    real = eta * eta - k * k
    imaginary = 2 * eta * k
    shifted = (real - 1) + c * c
    modulus = ti.sqrt(shifted * shifted + imaginary * imaginary)
    # The smaller square follows from 2ab = imaginary, since a difference would cancel.
    larger = 0.5 * (modulus + ti.abs(shifted))
    smaller = 0.25 * imaginary * imaginary / ti.max(larger, 1e-30)
    a, b2 = ti.sqrt(ti.select(shifted > 0, larger, smaller)), ti.select(shifted > 0, smaller, larger)
    # The second fraction is the reflectance of parallel light over that of perpendicular light.
    sine2 = 1 - c * c
    across = b2 * c * c + 1e-15
    s_above, s_below = (c - a) ** 2 + b2, (c + a) ** 2 + b2
    p_above, p_below = (a * c - sine2) ** 2 + across, (a * c + sine2) ** 2 + across
    return 0.5 * s_above * (p_above + p_below) / (s_below * p_below)


@ti.func
def f82_tint(cosine: f32, f0: Spectrum, tint: Spectrum) -> Spectrum:
    """Lowers Schlick's term to `tint` times itself at a cosine of 1/7 (Kutz, Hašan and Edmondson, 2021)."""
    weight = schlick_weight(cosine)
    dip = cosine * (1 - cosine) * weight * (7**7 / 6**6)
    return ti.max(f0 + (1 - f0) * weight - dip * (1 - tint) * (f0 + (1 - f0) * (6 / 7) ** 5), 0)
