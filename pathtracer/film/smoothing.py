"""Smooths a noisy image with one of the classic filters.

The bilateral filter is that of Tomasi and Manduchi, Bilateral Filtering for Gray and Color Images (1998). The joint one
takes its weights from other layers, as in Petschnigg et al., Digital Photography with Flash and No-Flash Image Pairs
(2004).
"""

import itertools

import numpy as np

from pathtracer.errors import InputError
from pathtracer.film.accuracy import DARK

FILTERS, GUIDES = ("box", "gaussian", "bilateral", "joint-bilateral"), ("albedo", "normal", "depth")
MAX_RADIUS = 16
# A neighbour's weight is a Gaussian of its difference from the pixel, with these standard deviations. Colour and depth
# are compared by their logarithms.
_WIDTHS = {"color": 0.35, "albedo": 0.05, "normal": 0.2, "depth": 0.05}


def smoothed(rgba: np.ndarray, name: str, radius: int, aovs: dict[str, np.ndarray]) -> np.ndarray:
    if name not in FILTERS:
        raise InputError(f"the filter should be one of {', '.join(FILTERS)}, got {name!r}")
    if not isinstance(radius, int | np.integer) or not 1 <= radius <= MAX_RADIUS:
        raise InputError(f"radius: should be a whole number from 1 to {MAX_RADIUS}, got {radius!r}")
    guides = _guides(rgba, name, aovs)
    total, weights = np.zeros(rgba.shape), np.zeros((*rgba.shape[:2], 1))
    for step in itertools.product(
        *(range(-reach, reach + 1) for reach in np.minimum(radius, np.subtract(rgba.shape[:2], 1)))
    ):
        own, other = (
            tuple(
                slice(max(sign * by, 0), side + min(sign * by, 0))
                for by, side in zip(step, rgba.shape, strict=False)
            )
            for sign in (-1, 1)
        )
        distance = np.square(guides[own] - guides[other]).sum(axis=2, keepdims=True)
        weight = np.exp(-(distance + (name != "box") * np.square(step).sum() / (radius / 2) ** 2) / 2)
        total[own] += weight * rgba[other]
        weights[own] += weight
    return (total / weights).astype(np.float32)


def _guides(rgba: np.ndarray, name: str, aovs: dict[str, np.ndarray]) -> np.ndarray:
    """Returns the channels whose differences lower a neighbour's weight, each divided by its standard deviation."""
    if name == "bilateral":
        return np.log(rgba[..., :3].clip(0) + DARK) / (_WIDTHS["color"] * np.sqrt(3))
    if name != "joint-bilateral":
        return rgba[..., :0]
    if missing := [guide for guide in GUIDES if guide not in aovs]:
        raise InputError(
            f"the joint bilateral filter needs the layers {', '.join(missing)}; render with those `aovs`"
        )
    values = aovs | {"depth": np.log(aovs["depth"].clip(1e-20, 1e20))}
    return np.dstack([values[guide] / _WIDTHS[guide] for guide in GUIDES])
