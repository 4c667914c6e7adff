"""Finds a small gain that the range of the drawings hides in every pixel.

The frame is fitted by a blend of the drawings, once with any gain and once with only an allowed one. A freedom such
as the rounding of a texture brightens some pixels and not others, so it cannot stand in for a gain.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import lsq_linear

from pathtracer.comparison.engine.drawing.style import Style
from pathtracer.comparison.engine.judging.expectation import NONE
from pathtracer.comparison.engine.judging.sample import Sample
from pathtracer.comparison.image_causes.mistakes import Mistakes
from pathtracer.film.accuracy import DARK

_STEP = 0.02  # The effect of a gain is measured over this much.
_NEAR = 0.25  # Only pixels within this fraction of the drawing count.
# A pixel scatters by its rounding, by this fraction of its value, and by this fraction of the drawings' spread.
_OF_VALUE, _OF_SPREAD = 0.005, 0.5
_LEAST_PIXELS = 100
# The gain must lower the cost by this fraction, and by this much in the mean.
_OF_COST, _LEAST_COST = 0.01, 5e-5


def hidden_gain(sample: Sample, style: Style, drawings: Sequence[np.ndarray], allowed: float) -> float | None:
    """Gives the frame's gain, if one within the fraction `allowed` fits clearly worse."""
    nearest = min(drawings, key=lambda drawn: sample.misfit(drawn, style, NONE))
    base = sample.shown(nearest, style, NONE)
    slope = (sample.shown(nearest, style, Mistakes(gain=1 + _STEP)) - base) / _STEP
    ceiling = 0.95 if sample.expectation.subject.tonemap else np.inf
    is_near = np.abs(sample.given - base) < _NEAR * base + 3 * sample.rounding
    used = is_near & (base > DARK / 5) & (base < ceiling)
    if used.sum() < _LEAST_PIXELS:
        return None
    others = np.stack([(sample.shown(drawn, style, NONE) - base)[used] for drawn in drawings], axis=1)
    columns = np.column_stack([slope[used], others]).astype(float)
    target, rounding = (sample.given - base)[used], sample.rounding[used]
    scatter = np.sqrt(rounding**2 + (_OF_VALUE * base[used]) ** 2 + (_OF_SPREAD * others.std(axis=1)) ** 2)

    def fit(most_gain: float) -> tuple[float, float]:
        """Gives the gain and the cost, which is Cauchy's, of the residuals beyond the rounding."""
        bounds = [-most_gain, *[0] * len(drawings)], [most_gain, *[1] * len(drawings)]
        residuals = target
        for _ in range(3):
            weights = 1 / np.hypot(scatter, residuals / 2)
            triangle: Any = np.linalg.qr(np.column_stack([columns, target]) * weights[:, None], "r")
            found = lsq_linear(triangle[:, :-1], triangle[:, -1], bounds, "bvls").x
            residuals = target - columns @ found
        return 1 + found[0], np.log1p(np.square((np.abs(residuals) - rounding).clip(0) / scatter)).mean()

    gain, cost = fit(_NEAR)
    if abs(gain - 1) > allowed and fit(allowed)[1] > (1 + _OF_COST) * cost + _LEAST_COST:
        return float(gain)
    return None
