"""Measures how much error some mistakes would leave, on a sample of small blocks.

Averaging a block makes the blur of an interpolated shift count for little. The error of a block is relative to its
brightest pixels in both images, so that it is at most 1, and no light or firefly outweighs the rest.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pathtracer.comparison.image_causes.mistakes import Mistakes, Pixels, Subject, resample
from pathtracer.comparison.verdict.frame import Frame

_PIXEL_BUDGET = 24_000
_NOISE_DAMPING = 200  # This makes a block count for half where the noise is 14% of its value.
_ROBUST_SCALE = 0.02
_MAX_LOG_GAIN = 30


class Misfit(NamedTuple):
    total: float  # This is the mean squared relative error.
    noise: float  # Independent noise in the two images would give this much of it.


class Gauge:
    """Gives the `Misfit` of any mistakes when it is called, and keeps all that it has `measured`."""

    def __init__(self, subject: Subject, valid: np.ndarray, window: Sequence[float]) -> None:
        """`window` weighs a block's pixels along each axis."""
        self._subject = subject
        self._predict = subject.predict
        self._window = np.array(window if len(window) <= min(valid.shape) else [1]) / max(window)
        self._rows, self._columns, self._block_weights = self._choose_blocks(valid)
        here = (self._rows, self._columns)
        target = subject.target
        weights = valid[here] * np.outer(self._window, self._window).ravel()
        self._pixel_weights = (weights / weights.sum(axis=1, keepdims=True))[:, None, :]
        self._target_pixels = target.rgb[here], target.alpha[here]
        self._target, self._target_peak = self._mean(target.rgb[here]), self._peak(target.rgb[here])
        self._target_variance = self._variance(_spread(target)[here])
        lit = self._target[self._target > 0]
        self._dark = 0.1 * float(np.median(lit)) if lit.size else 1e-30
        source = subject.source
        backdrop = [] if source.backdrop is None else [source.backdrop]
        self._source = np.dstack([source.rgb, source.alpha, _spread(source), *backdrop])
        self._moved: tuple[object, np.ndarray] = None, self._source
        self.measured: dict[Mistakes, Misfit] = {}

    def __call__(self, mistakes: Mistakes) -> Misfit:
        if mistakes not in self.measured:
            self.measured[mistakes] = self._measure(mistakes)
        return self.measured[mistakes]

    def of_flat_image(self) -> Misfit:
        """Gives the misfit of the target's median colour, which knows nothing of the source."""
        colour = np.median(self._target, axis=0)
        return self._misfit(colour, np.abs(colour), self._target_variance)

    def with_best_offset(self, mistakes: Mistakes) -> Mistakes:
        """Fits an offset that is not negative, since light that is missing is rarely a constant."""
        plain = mistakes.without("offset")
        errors = self._target - self._mean(self._predict(plain, self._pixels(plain)[0]))
        return replace(plain, offset=max(0, float(np.median(errors))))

    def with_best_gain(self, mistakes: Mistakes) -> Mistakes:
        """Fits the gain at which as much of the image is too bright as is too dark."""
        pixels = self._pixels(mistakes)[0]

        @functools.cache
        def imbalance(log_gain: float) -> float:
            predicted = self._mean(self._predict(replace(mistakes, gain=np.exp(log_gain)), pixels))
            error = (predicted - self._target) / (np.abs(predicted) + np.abs(self._target) + self._dark)
            return float(self._block_weights @ (error / np.hypot(error, _ROBUST_SCALE)).sum(axis=1))

        near, far = 0.0, 0.5
        direction = -np.sign(imbalance(0))
        while direction * imbalance(direction * far) < 0:
            near, far = far, 3 * far
            if near > _MAX_LOG_GAIN:
                return mistakes.without("gain")
        log_gain = _root(imbalance, direction * near, direction * far) if direction else 0
        return replace(mistakes, gain=float(np.exp(log_gain)))

    def _measure(self, mistakes: Mistakes) -> Misfit:
        pixels, spread = self._pixels(mistakes)
        predicted = self._predict(mistakes, pixels)
        change = self._predict(mistakes, replace(pixels, rgb=pixels.rgb + spread)) - predicted
        blurred = [np.convolve(self._window, (size % 1, 1 - size % 1)) for size in mistakes.shift]
        smoothing = np.prod([window @ window / (self._window @ self._window) for window in blurred])
        return self._misfit(
            self._mean(predicted),
            self._peak(predicted),
            smoothing * self._variance(change) + self._target_variance,
        )

    def _misfit(self, mean: np.ndarray, peak: np.ndarray, variance: np.ndarray) -> Misfit:
        scale = (peak + self._target_peak + self._dark) ** 2 + _NOISE_DAMPING * variance
        squares = (mean - self._target) ** 2, variance
        return Misfit(*(float(self._block_weights @ (values / scale).mean(axis=1)) for values in squares))

    def _pixels(self, mistakes: Mistakes) -> tuple[Pixels, np.ndarray]:
        movement = mistakes.flip_y, mistakes.flip_x, mistakes.shift
        if self._moved[0] != movement:
            position = mistakes.source_position(self._rows, self._columns, self._source.shape)
            self._moved = movement, resample(self._source, *position)
        values = self._moved[1]
        backdrop = None if self._subject.source.backdrop is None else values[..., 7:]
        return Pixels(values[..., :3], values[..., 3:4], *self._target_pixels, backdrop), values[..., 4:7]

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return (self._pixel_weights @ values)[:, 0]

    def _peak(self, values: np.ndarray) -> np.ndarray:
        return np.abs(values).max(axis=1, where=self._pixel_weights[:, 0, :, None] > 0, initial=0)

    def _variance(self, spread: np.ndarray) -> np.ndarray:
        return (self._pixel_weights**2 @ spread**2)[:, 0]

    def _choose_blocks(self, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Gives the rows and the columns of each block's pixels, and each block's weight.

        If there are too many, half of a sample is drawn evenly and half in proportion to the error.
        """
        side = len(self._window)
        stride = max(1, round(self._window.sum()))
        subject = self._subject
        starts = [
            np.arange(0, length - side + stride, stride).clip(max=length - side) for length in valid.shape
        ]
        top, left = (corner.reshape(-1, 1) for corner in np.meshgrid(*starts, indexing="ij"))
        rows, columns = top + np.arange(side**2) // side, left + np.arange(side**2) % side
        used = valid[rows, columns].any(axis=1)
        rows, columns = rows[used], columns[used]
        count = max(_PIXEL_BUDGET // side**2, 512)
        if len(rows) <= count:
            return rows, columns, np.full(len(rows), 1 / len(rows))
        source, target = subject.source, subject.target
        predicted = self._predict(
            Mistakes(), Pixels(source.rgb, source.alpha, target.rgb, target.alpha, source.backdrop)
        )
        ours, theirs = (np.abs(rgb).sum(axis=2)[rows, columns].sum(axis=1) for rgb in (predicted, target.rgb))
        error = ((ours - theirs) / (ours + theirs + 0.1 * theirs.mean() + 1e-30)) ** 2 + 1e-30
        pmf = (error / error.sum() + 1 / len(rows)) / 2
        chosen, times = np.unique(
            np.random.default_rng(0).choice(len(rows), count, p=pmf), return_counts=True
        )
        return rows[chosen], columns[chosen], times / (pmf[chosen] * count * len(rows))


def _root(function: Callable[[float], float], first: float, second: float) -> float:
    """Finds a root by the Illinois method, since importing SciPy's solvers would slow a comparison by a tenth."""
    at_first, at_second = function(first), function(second)
    while abs(second - first) > 1e-4 and at_second and at_first != at_second:
        between = second - at_second * (second - first) / (at_second - at_first)
        value = function(between)
        first, at_first = (second, at_second) if value * at_second < 0 else (first, at_first / 2)
        second, at_second = between, value
    return second


def _spread(frame: Frame) -> np.ndarray:
    """Gives the standard deviation of noise and rounding together, as it is estimated and with no margin."""
    noise = 0 if frame.image.stderr is None else np.nan_to_num(frame.image.stderr, posinf=0, neginf=0)
    return np.hypot(noise, frame.rounding / np.sqrt(3))
