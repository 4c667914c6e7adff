"""Rough diffuse reflection: Portsmouth, Kutz and Hill, EON: A Practical Energy-Preserving Rough Diffuse BRDF (2024).

It is Fujii's form of Oren and Nayar's model, plus a reciprocal lobe for the light that is scattered more than once.
"""

from pathtracer.compute.elementary import acos
from pathtracer.compute.types import AnglesRef, Spectrum, f32, ti, vec2
from pathtracer.compute.vectors import PI

# These are the albedo of the term s / t for a view at the horizon, and its cosine-weighted mean.
_AT_HORIZON, _MEAN = 0.5 - 2 / (3 * PI), 2 / 3 - 28 / (15 * PI)


@ti.func
def _shortfalls(cosines: vec2) -> vec2:
    """Tells for two directions by how much the albedo of the term s / t is less than it is at the horizon."""
    sines = ti.sqrt(1 - cosines * cosines)
    cubic = cosines * (1 + sines + sines * sines) / (1 + sines)
    return _AT_HORIZON - sines * (acos(cosines) - sines * cosines + (2 / 3) * (cubic - 1)) * (1 / PI)


@ti.func
def terms(roughness: f32, angles: AnglesRef) -> vec2:
    """Returns the BRDFs of single and of multiple scattering, for white."""
    cosines = ti.min(vec2(angles.view, angles.light), 1)
    s = 2 * angles.half * angles.half - 1 - cosines.x * cosines.y
    t = ti.select(s > 0, ti.max(cosines.x, cosines.y, 1e-6), 1.0)
    lost = ti.max(_shortfalls(cosines), 0)
    single = ti.max(1 + roughness * s / t, 0)
    multiple = roughness * lost.x * lost.y * (1 / (_AT_HORIZON - _MEAN))
    return vec2(single, multiple) / (PI * (1 + _AT_HORIZON * roughness))


@ti.func
def mean_terms(roughness: f32, view: f32) -> vec2:
    """Returns the cosine-weighted means of the `terms`, over all directions of the light."""
    multiple = roughness * ti.max(_shortfalls(vec2(ti.min(view, 1))).x, 0) / (1 + _AT_HORIZON * roughness)
    return vec2(1 - multiple, multiple) / PI


@ti.func
def brdf(color: Spectrum, roughness: f32, white: vec2) -> Spectrum:
    """Colours the `terms` of a white surface."""
    mean = (1 + _MEAN * roughness) / (1 + _AT_HORIZON * roughness)
    return color * (white.x + white.y * color * mean / (1 - color * (1 - mean)))
