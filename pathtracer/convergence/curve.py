"""Splits a renderer's error into noise and bias, and fits the rate at which it falls.

The noise is the spread between independent runs, which needs no reference. The squared bias is the mean product
of two different runs' errors, less the reference's own variance, so that no one's noise is taken for bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pathtracer.comparison.verdict.frame import Frame
from pathtracer.film.accuracy import DARK

_SIGNIFICANT = 4  # A bias must exceed this many standard errors.
_SLOWEST_FALL = -0.15  # A bias that falls more slowly than this power of the samples is a plateau.
_PLATEAU_SPAN = 4  # A plateau is judged between sample counts that differ by this factor.


@dataclass(frozen=True)
class Point:
    """The error at one count of samples.

    Errors are root mean squares, relative to the reference plus 0.01. `bias` is 0 unless it is significant.
    """

    spp: int
    seconds: float  # This is the median time of one run, with its pilot.
    error: float
    noise: float
    bias: float
    paths: float = 0  # This counts a pixel's paths in one run, with its pilot.


@dataclass(frozen=True)
class Curve:
    """The errors of one method, which fall as samples^`rate`.

    `rate` is None if an error is zero. `bias` is the level of a plateau, or 0 if there is none.
    """

    name: str
    points: list[Point]
    rate: float | None
    rate_error: float
    runs: int
    bias: float
    pilot: bool = False

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Returns the confidence interval of the rate."""
        if self.rate is None:
            return np.nan, np.nan
        half = float(special.stdtrit(self.runs - 1, 0.5 + confidence / 2)) * self.rate_error
        return self.rate - half, self.rate + half


def measure_point(
    spp: int, paths: float, seconds: float, frames: Sequence[Frame], truth: Frame
) -> tuple[Point, np.ndarray]:
    """Returns the point, and for the jackknife its squared error with each run left out in turn."""
    scale = np.abs(truth.rgb) + DARK
    errors = [(frame.rgb - truth.rgb) / scale for frame in frames]
    total = np.sum(errors, axis=0)
    squares = np.sum(np.square(errors), axis=0)
    runs = len(errors)
    truth_variance = (truth.noise / scale) ** 2
    variance, products = _moments(total, squares, runs)
    rounding = np.mean(((frames[0].rounding + truth.rounding) / scale) ** 2)
    each_pixel = (products - truth_variance).mean(axis=2)
    # Below the reference's own noise, the skew of that noise could pass for bias.
    least = max(_SIGNIFICANT * _standard_error(each_pixel, errors), truth_variance.mean(), rounding)
    biased, noisy = each_pixel.mean() > least, variance.mean() > min(rounding, 1e-11)
    noise, bias = float(np.sqrt(variance.mean() * noisy)), float(np.sqrt(each_pixel.mean() * biased))
    others = (_moments(total - error, squares - error**2, runs - 1) for error in errors)
    left_out = np.array(
        [np.mean(spread * noisy + (product - truth_variance) * biased) for spread, product in others]
    )
    return Point(spp, seconds, float(np.hypot(noise, bias)), noise, abs(bias), paths), left_out


def _moments(total: np.ndarray, squares: np.ndarray, runs: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the variance of the runs, and the mean product of two different runs."""
    products = (total**2 - squares) / (runs * (runs - 1))
    return np.maximum(squares / runs - products, 0), products


def _standard_error(each_pixel: np.ndarray, errors: list[np.ndarray]) -> float:
    """Estimates the standard error of the mean squared bias from the pixels and from the runs, and takes the larger.

    The pixels of another renderer need not be independent, and there may be only one.
    """
    total = sum(errors)
    runs = len(errors)
    each_run = [np.mean(error * (total - error)) / (runs - 1) for error in errors]
    return max(each_pixel.std() / np.sqrt(each_pixel.size), 2 * np.std(each_run, ddof=1) / np.sqrt(runs))


def fit_curve(name: str, measured: Sequence[tuple[Point, np.ndarray]], pilot: bool) -> Curve:
    """Fits a line to the logarithms by least squares. The points are independent, so their variances add."""
    points = [point for point, _ in measured]
    left_out = np.array([squares for _, squares in measured])
    runs = left_out.shape[1]
    rate = None
    rate_error = 0.0
    if all(point.error > 0 for point in points):
        counts = np.log([point.spp for point in points])
        weights = (counts - counts.mean()) / ((counts - counts.mean()) ** 2).sum()
        rate = float(weights @ np.log([point.error for point in points]))
        variances = (runs - 1) * np.var(np.log(np.maximum(left_out, 1e-300)) / 2, axis=1)
        rate_error = float(np.sqrt(weights**2 @ variances))
    return Curve(name, points, rate, rate_error, runs, _plateau(points), pilot)


def _plateau(points: list[Point]) -> float:
    """Returns the last bias, or 0 if it shrinks as the samples grow, as a deterministic renderer's error does."""
    last = points[-1]
    earlier = next((point for point in points[::-1] if point.spp * _PLATEAU_SPAN <= last.spp), points[0])
    return last.bias if last.bias > earlier.bias * (last.spp / earlier.spp) ** _SLOWEST_FALL else 0.0
