"""Published reflectance formulas, written apart from the renderer's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

# A visibility function takes n.l, n.v and alpha, and returns the masking term divided by 4 (n.l) (n.v).
Visibility = Callable[[Any, Any, float], Any]


def schlick(f0: Any, cosine: Any) -> Any:
    return f0 + (1 - f0) * (1 - cosine) ** 5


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


def gltf_brdf(
    directions: tuple[np.ndarray, np.ndarray, np.ndarray],
    color: np.ndarray,
    metallic: float,
    alpha: float,
    visibility: Visibility = correlated_smith,
) -> np.ndarray:
    """Evaluates Appendix B of glTF 2.0 times n.l. `directions` are the normal, the light and (n, 3) views."""
    normal, light, views = directions
    halves = (views + light) / np.linalg.norm(views + light, axis=1, keepdims=True)
    n_h = halves @ normal[:, None]
    v_h = halves @ light[:, None]
    n_v = views @ normal[:, None]
    n_l = light @ normal
    specular = alpha**2 / (math.pi * (n_h**2 * (alpha**2 - 1) + 1) ** 2) * visibility(n_l, n_v, alpha)
    coat = schlick(0.04, v_h)
    dielectric = (1 - coat) * color / math.pi + coat * specular
    return ((1 - metallic) * dielectric + metallic * schlick(color, v_h) * specular) * n_l
