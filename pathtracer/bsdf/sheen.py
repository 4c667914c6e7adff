"""KHR_materials_sheen: Conty Estevez and Kulla, Production Friendly Microfacet Sheen BRDF (2017).

The base is dimmed in the reciprocal way, by the greater of the sheen's albedos for the two directions.
"""

import functools

import numpy as np

from pathtracer.bsdf import tables
from pathtracer.compute.elementary import exp, power
from pathtracer.compute.types import AnglesRef, MaterialRef, SurfaceRef, f32, ti, vec2, vec3
from pathtracer.compute.vectors import PI, largest

# Below this the lobe is a sliver at the horizon, where the fitted masking term lets it gain much energy.
LEAST_ROUGHNESS = 0.07
# These are a to e of the fit a / (1 + b x^c) + d x + e to the logarithm of Smith's lambda, at an alpha of 1 and of 0.
_ROUGH_FIT = (21.5473, 3.82987, 0.19823, -1.97760, -4.32054)
_SMOOTH_FIT = (25.3245, 3.32435, 0.16801, -1.27393, -4.85967)
_NODES = 48


@ti.func
def _smith_lambdas(cosines: vec2, alpha: f32) -> vec2:
    rough = ti.Vector(_ROUGH_FIT)
    a, b, c, d, e = rough + (ti.Vector(_SMOOTH_FIT) - rough) * (1 - alpha) ** 2
    x = vec3(ti.max(ti.min(cosines, 1 - cosines), 1e-30), 0.5)
    fit = a / (1 + b * power(x, c)) + d * x + e
    return exp(ti.select(cosines < 0.5, fit.xy, 2 * fit.z - fit.xy))


@ti.func
def density(alpha: f32, angles: AnglesRef, least: f32) -> f32:
    """The squared sine of the half vector is at least `least`."""
    cosine = (angles.view + angles.light) / ti.max(2 * angles.half, 1e-9)
    return (2 + 1 / alpha) / (2 * PI) * power(ti.max(1 - cosine * cosine, least), 0.5 / alpha)


@ti.func
def lobe(material: MaterialRef, angles: AnglesRef) -> f32:
    """Returns the BRDF of a white sheen, times the cosine."""
    alpha = ti.max(material.sheen_roughness, LEAST_ROUGHNESS) ** 2
    hidden = 1 + _smith_lambdas(vec2(angles.view, angles.light), alpha).sum()
    return ti.select(
        angles.light > 0, density(alpha, angles, 1e-30) / (4 * ti.max(angles.view, 1e-6) * hidden), 0
    )


@ti.func
def albedo_scaling(material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> f32:
    """Returns the fraction of light that the sheen leaves to the base."""
    most = ti.max(surface.view_albedos.sheen, angles.light_albedos.sheen)
    return ti.max(1 - largest(material.sheen_color) * most, 0)


@functools.cache
def table_row(roughness: float, is_neubelt: bool = False) -> np.ndarray:
    """Integrates `lobe` on the host, for a view at each of the table's cosines.

    Engines take the visibility term of Neubelt and Pettineo, Crafting a Next-gen Material Pipeline (2013) instead.
    """
    alpha = max(roughness, LEAST_ROUGHNESS) ** 2
    (nodes, weights) = tables.gauss_rule(_NODES)
    a, b, c, d, e = np.add(_ROUGH_FIT, np.subtract(_SMOOTH_FIT, _ROUGH_FIT) * (1 - alpha) ** 2)

    def fit(x: np.ndarray | float) -> np.ndarray:
        return a / (1 + b * x**c) + d * x + e

    view = tables.COSINES[:, None, None]
    light = nodes[:, None] ** 2
    hidden = 1 + sum(np.exp(np.where(x < 0.5, fit(x), 2 * fit(0.5) - fit(1 - x))) for x in (view, light))
    if is_neubelt:
        hidden = 1 / view + 1 / light - 1
    between = view * light + np.sqrt((1 - view**2) * (1 - light**2)) * np.cos(np.pi * nodes)
    sine_squared = np.maximum(1 - (view + light) ** 2 / (2 + 2 * between), 0)
    values = (2 + 1 / alpha) * sine_squared ** (0.5 / alpha) / (4 * view * hidden)
    row = np.zeros((tables.SIZE + 1, 2))
    row[:-1, 0] = values @ weights @ (2 * nodes * weights)
    return row
