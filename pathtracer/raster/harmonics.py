"""Ramamoorthi and Hanrahan, An Efficient Representation for Irradiance Environment Maps (2001).

By the addition theorem, to keep the bands up to some order and weigh them by the clamped cosine's is to convolve
the environment with that cosine's Legendre series, cut at the order. So no coefficient need be formed.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Legendre


def band_limited_cosine(order: int) -> Callable[[np.ndarray], np.ndarray]:
    """Order 2 is the usual nine coefficients."""
    moments = [(Legendre.basis(1) * Legendre.basis(band)).integ(lbnd=0)(1) for band in range(order + 1)]
    return Legendre((np.arange(order + 1) + 0.5) * moments)
