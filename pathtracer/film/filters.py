"""Tabulates the pixel filters, so that kernels can sample them.

A pixel draws its samples from its filter, and no sample counts for two pixels. That keeps the errors of the
pixels independent (Ernst, Stamminger and Greiner, Filter Importance Sampling, 2006).
"""

import functools
from collections.abc import Callable

import numpy as np

from pathtracer.scene.settings import FILTER_REACH

QUANTILES = 1024


def _blackman_harris(x: np.ndarray) -> np.ndarray:
    angle = np.pi * x / 1.5
    return 0.35875 + 0.48829 * np.cos(angle) + 0.14128 * np.cos(2 * angle) + 0.01168 * np.cos(3 * angle)


# Each filter has a radius in pixels, and a function that gives its weight along one axis.
_FILTERS: dict[str, tuple[float, Callable[[np.ndarray], np.ndarray]]] = {
    "center": (0.0, np.ones_like),
    "box": (0.5, np.ones_like),
    "tent": (1.0, lambda x: 1 - np.abs(x)),
    "gaussian": (2.0, lambda x: np.exp(-2 * x**2) - np.exp(-8)),
    "pbrt-gaussian": (1.5, lambda x: np.exp(-2 * x**2) - np.exp(-4.5)),
    "blackman-harris": (1.5, _blackman_harris),
}


@functools.cache
def filter_quantiles(name: str) -> np.ndarray:
    """Returns QUANTILES + 1 offsets from the pixel centre, with equal weight between each and the next."""
    radius, weight = _FILTERS[name]
    edges = np.linspace(-radius, radius, 16 * QUANTILES + 1)
    sums = np.append(0, np.cumsum(weight((edges[1:] + edges[:-1]) / 2)))
    quantiles = np.interp(np.linspace(0, sums[-1], QUANTILES + 1), sums, edges)
    quantiles.flags.writeable = False
    return quantiles


@functools.cache
def neighbour_sums(name: str) -> np.ndarray:
    """Has a column for each of QUANTILES parts of a pixel, along one axis.

    A column has the running sum of the weights that the pixels within FILTER_REACH give that part, from the first on.
    """
    edges = np.linspace(-0.5, 0.5, QUANTILES + 1) - np.arange(-FILTER_REACH, FILTER_REACH + 1)[:, None]
    below = np.interp(edges, filter_quantiles(name), np.arange(QUANTILES + 1))
    return np.cumsum(np.diff(below), axis=0, dtype=np.float32)


def filter_tails(name: str) -> np.ndarray:
    """Returns the fractions of the filter's weight that lie beyond one side of the pixel, and beyond its neighbour."""
    return np.interp([-0.5, -1.5], filter_quantiles(name), np.linspace(0, 1, QUANTILES + 1))
