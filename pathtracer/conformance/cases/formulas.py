"""Published reflectance formulas, written apart from the renderer's."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.comparison.engine.conventions.choices import LETTER, Conventions

# A visibility function takes n.l, n.v and alpha, and returns the masking term divided by 4 (n.l) (n.v).
Visibility = Callable[[Any, Any, float], Any]


def schlick(f0: Any, cosine: Any) -> Any:
    return f0 + (1 - f0) * (1 - cosine) ** 5


def spherical_gaussian(f0: Any, cosine: Any) -> Any:
    """Approximates Schlick's formula as in Karis, Real Shading in Unreal Engine 4 (2013)."""
    return f0 + (1 - f0) * 2 ** (-cosine * (5.55473 * cosine + 6.98316))


def fresnel(ior: float, cosine: Any) -> Any:
    """Returns the reflectance for unpolarised light that enters a dielectric from air."""
    g = np.sqrt(ior**2 - 1 + cosine**2)
    return (
        0.5
        * ((g - cosine) / (g + cosine)) ** 2
        * (1 + ((cosine * (g + cosine) - 1) / (cosine * (g - cosine) + 1)) ** 2)
    )


def correlated_smith(light: Any, view: Any, alpha: float) -> Any:
    return 0.5 / (view * _smith_root(light, alpha) + light * _smith_root(view, alpha))


def separable_smith(light: Any, view: Any, alpha: float) -> Any:
    return 1 / ((light + _smith_root(light, alpha)) * (view + _smith_root(view, alpha)))


def _smith_root(cosine: Any, alpha: float) -> Any:
    return np.sqrt(alpha**2 + (1 - alpha**2) * cosine**2)


def _hammon(light: Any, view: Any, alpha: float) -> Any:
    return 0.5 / ((1 - alpha) * 2 * light * view + alpha * (light + view))


def _schlick_smith(light: Any, view: Any, k: float) -> Any:
    return 0.25 / ((k + (1 - k) * light) * (k + (1 - k) * view))


_VISIBILITIES: dict[str, Visibility] = {
    "correlated": correlated_smith,
    "separable": separable_smith,
    "fast": _hammon,
    "schlick-direct": lambda light, view, alpha: _schlick_smith(light, view, (alpha**0.5 + 1) ** 2 / 8),
    "schlick-ibl": lambda light, view, alpha: _schlick_smith(light, view, alpha / 2),
}
_ALBEDO_COSINES = np.linspace(0.02, 1, 50)


def ggx_albedo(cosine: Any, alpha: float) -> Any:
    """Returns the fraction of an even sky that white GGX reflects in one scattering, with correlated masking."""
    return np.interp(cosine, _ALBEDO_COSINES, _ggx_albedos(alpha))


@functools.cache
def _ggx_albedos(alpha: float) -> np.ndarray:
    """Integrates over half vectors by the midpoint rule, in cells that each hold the same share of D (n.h)."""
    shares, azimuths = np.meshgrid((np.arange(256) + 0.5) / 256, (np.arange(32) + 0.5) * math.pi / 32)
    n_h = np.sqrt((1 - shares) / (1 + (alpha**2 - 1) * shares))
    n_v = _ALBEDO_COSINES[:, None, None]
    v_h = n_v * n_h + np.sqrt((1 - n_v**2) * (1 - n_h**2)) * np.cos(azimuths)
    n_l = np.maximum(2 * v_h * n_h - n_v, 0)
    return np.mean(4 * correlated_smith(n_l, n_v, alpha) * n_l * v_h / n_h, axis=(1, 2))


BRDF_CHOICES = (
    "multiple_scattering",
    "diffuse_weight",
    "visibility",
    "fresnel",
    "least_roughness",
    "added_alpha",
)


def gltf_brdf(
    directions: tuple[np.ndarray, np.ndarray, np.ndarray],
    color: np.ndarray,
    metallic: float,
    alpha: float,
    conventions: Conventions = LETTER,
) -> np.ndarray:
    """Evaluates Appendix B of glTF 2.0 times n.l, with an engine's departures in `BRDF_CHOICES`.

    `directions` are the normal, the light and (n, 3) views.
    """
    normal, light, views = directions
    halves = (views + light) / np.linalg.norm(views + light, axis=1, keepdims=True)
    n_h = halves @ normal[:, None]
    v_h = halves @ light[:, None]
    n_v = views @ normal[:, None]
    n_l = light @ normal
    alpha = max(alpha, conventions["least_roughness"] ** 2) + conventions["added_alpha"]
    distribution = alpha**2 / (math.pi * (n_h**2 * (alpha**2 - 1) + 1) ** 2)
    specular = distribution * _VISIBILITIES[conventions["visibility"]](n_l, n_v, alpha)
    f0 = (1 - metallic) * 0.04 + metallic * color
    if conventions["multiple_scattering"] == "turquin":
        # See Turquin, Practical Multiple Scattering Compensation for Microfacet Models (2019).
        specular = specular * (1 + f0 * (1 / ggx_albedo(n_v, alpha) - 1))
    curve = spherical_gaussian if conventions["fresnel"] == "spherical-gaussian" else schlick
    reflected = curve(f0, v_h)
    losses = {"mixed-fresnel": reflected, "f0": 0.04, "none": 0}
    lost = losses.get(conventions["diffuse_weight"], curve(0.04, v_h))
    return ((1 - metallic) * (1 - lost) * color / math.pi + reflected * specular) * n_l
