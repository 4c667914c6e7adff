"""The means of a frame's regions, and the verdict on them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from pathtracer.film.accuracy import DARK

Verdict = Literal[
    "pass", "permitted", "not-applicable", "expected-failure", "fail", "inconclusive", "missing"
]

_FALSE_ALARM = 1e-5  # This is for one channel of one region, and the pack has a few hundred of those.


@dataclass(frozen=True)
class Measurement:
    """The arrays have the shape (regions, 3). `noise` and `rounding` bound the errors of each kind in `found`."""

    found: np.ndarray
    noise: np.ndarray
    rounding: np.ndarray
    white: float = np.inf  # The frame's file clips at this value.

    def allowed(self, expected: np.ndarray, tolerance: float) -> np.ndarray:
        return tolerance * (expected + DARK) + self.rounding + self.noise

    def agrees(self, expected: np.ndarray, tolerance: float) -> np.ndarray:
        """Tells for each region whether all its channels are within what is allowed."""
        shown = np.minimum(expected, self.white)
        return (np.abs(self.found - shown) <= self.allowed(shown, tolerance)).all(axis=1)

    def misfit(self, values: np.ndarray) -> float:
        """Returns the largest difference from `values`, as the frame's file would hold them."""
        return float(np.abs(self.found - np.minimum(values, self.white)).max())

    def verdict(self, expected: np.ndarray, tolerance: float, resolution: float) -> Verdict:
        """A pass needs noise within `resolution` of each region's brightest channel, or it would mean nothing."""
        if not self.agrees(expected, tolerance).all():
            return "fail"
        sharp = self.noise <= resolution * (expected.max(axis=1, keepdims=True) + DARK)
        return "pass" if sharp.all() else "inconclusive"


def noise_bound(standard_error: np.ndarray, degrees: int) -> np.ndarray:
    """Returns the half-width of Student's confidence interval."""
    return -special.stdtrit(degrees, _FALSE_ALARM / 2) * standard_error
