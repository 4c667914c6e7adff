"""Tabulates, by quadrature on the host, what a plastic's rough surface lets in and what it sends back to the base."""

import functools
from typing import NamedTuple

import numpy as np

from pathtracer.bsdf import tables

_POLAR_NODES, _AZIMUTHS, _INNER_COSINES = 48, 16, 48
_MITSUBA_RULE = np.linspace(1e-6, 1, 64), np.full(64, 1 / 64)  # Both ends count in full.


class Coat(NamedTuple):
    """The fields of a `Plastic` that its table depends on."""

    distribution: str
    ior: float
    variant: str
    masking: str
    thickness: float


@functools.lru_cache(maxsize=1024)
def table_row(roughness: float, coat: Coat) -> np.ndarray:
    """Returns a row whose first numbers are the fractions of light that reach the base, at each cosine.

    The mean's column has the fraction of the base's light that comes back to it.
    """
    row = np.zeros((tables.SIZE + 1, 2))
    alpha = max(roughness**2, 1e-7)
    row[:-1, 0] = _albedos(coat, alpha, coat.ior, tables.COSINES)[1]
    cosines, weights = _MITSUBA_RULE if coat.variant == "mitsuba" else _inner_rule(coat.ior)
    rising = cosines * weights * np.exp(-coat.thickness / cosines)
    row[-1, 0] = 2 * rising @ _albedos(coat, alpha, 1 / coat.ior, cosines)[0]
    return row


def _inner_rule(ior: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the nodes and weights of a quadrature over cosines within the coat.

    It is split at the critical angle, and crowded toward that on the side where reflectance falls like a square root.
    """
    critical = np.sqrt(max(1 - ior**-2, 0))
    nodes, weights = tables.gauss_rule(_INNER_COSINES // 2)
    cosines = np.concatenate([critical * nodes, critical + (1 - critical) * nodes**2])
    return np.maximum(cosines, 1e-6), np.concatenate(
        [critical * weights, (1 - critical) * 2 * nodes * weights]
    )


def _albedos(coat: Coat, alpha: float, eta: float, cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the flux that single scattering reflects and transmits, dimmed by the layer, for each of the cosines."""
    nodes, weights = tables.gauss_rule(_POLAR_NODES)
    # The nodes are over the fraction of the facets that are steeper, and are crowded toward 0.
    steeper, weights = nodes**3, weights * nodes**2
    slopes = alpha * np.sqrt(1 / steeper - 1 if coat.distribution == "ggx" else -np.log(steeper))[:, None]
    toward_view = slopes * np.cos((np.arange(_AZIMUTHS) + 0.5) * np.pi / _AZIMUTHS)
    view = cosines[:, None, None]
    up = 1 / np.hypot(1, slopes)
    facing = np.maximum(view + toward_view * np.sqrt(1 - view**2), 1e-30)
    visible = facing * weights[:, None]
    visible /= visible.sum(axis=(1, 2), keepdims=True)
    incident = facing * up
    refracted = np.sqrt(np.maximum(eta**2 - 1 + incident**2, 0)) / eta
    s = (incident - eta * refracted) / (incident + eta * refracted)
    p = (eta * incident - refracted) / (eta * incident + refracted)
    reflectance = (s**2 + p**2) / 2
    escapes = _leaving(coat, alpha, view, 2 * incident * up - view)
    enters = _leaving(coat, alpha, view, view / eta - (incident / eta - refracted) * up)
    return (
        (visible * reflectance * escapes).sum(axis=(1, 2)),
        (visible * (1 - reflectance) * enters).sum(axis=(1, 2)),
    )


def _leaving(coat: Coat, alpha: float, view: np.ndarray, cosine: np.ndarray) -> np.ndarray:
    """Returns G2 over the view's G1, times the layer's transmittance."""
    unmasked = _unmasked(coat.distribution, alpha, cosine)
    if coat.masking == "correlated":
        unmasked = unmasked / np.maximum(
            unmasked + (1 - unmasked) * _unmasked(coat.distribution, alpha, view), 1e-30
        )
    return unmasked * np.exp(-coat.thickness / np.maximum(cosine, 1e-12))


def _unmasked(distribution: str, alpha: float, cosine: np.ndarray) -> np.ndarray:
    """Returns Smith's G1, which is 0 below the horizon."""
    clipped = cosine.clip(1e-12, 1 - 1e-12)
    a = clipped / (alpha * np.sqrt(1 - clipped**2))
    if distribution == "ggx":
        return (cosine > 0) * 2 / (1 + np.hypot(1, 1 / a))
    from scipy.special import erfc

    return (cosine > 0) / (1 + (np.exp(-(a**2)) / (a * np.sqrt(np.pi)) - erfc(a)) / 2)
