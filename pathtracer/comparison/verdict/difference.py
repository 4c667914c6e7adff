"""The difference of a pair, with what noise and rounding allow, at the scale of a pixel and of a region."""

from typing import NamedTuple

import numpy as np
from scipy import special

from pathtracer.comparison.verdict.frame import Frame
from pathtracer.comparison.verdict.pair import Pair
from pathtracer.film.accuracy import DARK, nearby_mean
from pathtracer.film.tonemap import to_display

_POOLED_PIXELS = 25  # `nearby_mean` takes this many.
# Pooling claims no more degrees of freedom than this, since neighbours differ and their noise is skewed.
_MOST_POOLED_DEGREES = 15
_LEAST_REGION = 16
_USUAL_ERROR, _SLIP_LEVEL = 3, 1e-4


def by_regions(join: np.ufunc, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Reduces an image over the rectangles that start at those rows and columns."""
    return join.reduceat(join.reduceat(values, rows, axis=0), columns, axis=1)


def critical_t(degrees: np.ndarray | float, level: float) -> np.ndarray:
    """Gives the critical value of a two-sided Student's t test."""
    return -special.stdtrit(degrees, level / 2)


class Sums(NamedTuple):
    """Each field is summed over the tested pixels of a region, and has shape (rows, columns, channels)."""

    pixels: np.ndarray
    error: np.ndarray  # This is the candidate minus the reference.
    scale: np.ndarray  # The error is relative to this.
    rounding: np.ndarray
    variance: np.ndarray
    # This is half the variance of the estimated variance, for Satterthwaite's formula.
    variance_of_variance: np.ndarray
    shared: np.ndarray  # A region has this much more variance, since its pixels share photons.
    slip: np.ndarray  # This is the largest of `_slips`, and not their sum.

    def joined(self, rows: np.ndarray, columns: np.ndarray) -> "Sums":
        """Gives the sums over the larger regions that start at these indices."""
        joins = [np.maximum if name == "slip" else np.add for name in self._fields]
        return Sums(
            *(by_regions(join, values, rows, columns) for join, values in zip(joins, self, strict=True))
        )

    def excess(self, tolerance: float) -> np.ndarray:
        return np.abs(self.error) - tolerance * self.scale - self.rounding

    def degrees(self) -> np.ndarray:
        noisy = self.variance_of_variance > 0
        return np.where(noisy, self.variance**2 / np.where(noisy, self.variance_of_variance, 1), 1e9).clip(
            1, 1e9
        )

    def cautious_noise(self) -> np.ndarray:
        """Gives each pixel at least the mean variance around it, since it may have missed rare bright samples."""
        return np.sqrt(np.maximum(self.variance, nearby_mean(self.variance)))

    def cautious_degrees(self, own: int) -> np.ndarray:
        """Gives that noise's degrees of freedom, which exceed a pixel's `own` if neighbours share its variance."""
        nearby = self._replace(
            variance=nearby_mean(self.variance),
            variance_of_variance=nearby_mean(self.variance_of_variance) / _POOLED_PIXELS,
        )
        return np.maximum(np.minimum(nearby.degrees(), _MOST_POOLED_DEGREES), own).astype(int)


def difference(pair: Pair) -> Sums:
    """Gives sums whose regions are single pixels. Alpha is a fourth channel where both frames have transparency."""
    with_alpha = all(frame.transparent for frame in pair.frames)
    sides = [_channels(frame, pair, with_alpha) for frame in pair.frames]
    (reference, reference_variance, reference_rounding), (candidate, variance, rounding) = sides
    keep = pair.tested[:, :, None].astype(np.float64)
    error = keep * (candidate - reference)
    noise = np.sqrt(reference_variance + variance)
    return Sums(
        pixels=keep,
        error=error,
        scale=keep * (np.abs(reference) + DARK),
        rounding=keep * (reference_rounding + rounding),
        variance=keep * (reference_variance + variance),
        variance_of_variance=keep
        * (reference_variance**2 / pair.reference.degrees + variance**2 / pair.candidate.degrees),
        shared=keep
        * (reference_variance * (pair.reference.sharing - 1) + variance * (pair.candidate.sharing - 1)),
        slip=_slips(np.abs(error), noise, pair.least_degrees),
    )


def _slips(error: np.ndarray, noise: np.ndarray, degrees: int) -> np.ndarray:
    """Gives each error's part beyond three standard errors, if so few replicates could have agreed on it by chance.

    One pixel with a tiny lamp in it can outweigh its whole region, so a region is forgiven its largest slip.
    """
    possible = error < critical_t(degrees, _SLIP_LEVEL) * noise
    return np.maximum(error - _USUAL_ERROR * noise, 0) * possible


def _channels(frame: Frame, pair: Pair, with_alpha: bool) -> list[np.ndarray]:
    """Gives the frame's values, their variance and their rounding."""
    colour = [frame.rgb, frame.noise**2, frame.rounding]
    if not with_alpha:
        return colour
    coverage = np.clip((pair.reference.alpha + pair.candidate.alpha) / 2, 0, 1)
    noisy = frame.image.stderr is not None
    # The binomial variance is a bound on alpha's.
    variance = noisy * coverage * (1 - coverage) / (frame.samples or frame.degrees + 1)
    rounding = np.full_like(coverage, 0.501 / (frame.levels or 1024))
    return [np.dstack(layers) for layers in zip(colour, (frame.alpha, variance, rounding), strict=True)]


def excess(pair: Pair) -> np.ndarray:
    """Gives each pixel's error beyond what is allowed, with its sign. It is relative, and at most 1."""
    reference, candidate = pair.frames
    error, level = candidate.rgb - reference.rgb, np.abs(reference.rgb) + DARK
    noise = _USUAL_ERROR * (reference.noise + candidate.noise)
    allowed = reference.rounding + candidate.rounding + noise + pair.criteria.tolerance * level
    return (
        np.copysign((np.abs(error) - allowed).clip(0), error)
        / (level + np.abs(candidate.rgb))
        * pair.valid[..., None]
    )


def worst_region(pair: Pair) -> list[int] | None:
    """Gives the x, y, width and height of the square in which the error beyond what is allowed is easiest to see.

    A relative error would favour shadows, where nothing shows. It is None if there is no such error.
    """
    reference, candidate = (frame.rgb for frame in pair.frames)
    beyond = np.abs(excess(pair)) * (np.abs(reference) + DARK + np.abs(candidate))
    allowed = candidate - np.copysign(beyond, candidate - reference)
    exposure = 0 if pair.display_referred else pair.criteria.exposure
    tonemap = "none" if pair.display_referred else "reinhard"
    seen = np.abs(to_display(candidate, exposure, tonemap) - to_display(allowed, exposure, tonemap))
    side = min(max(min(pair.valid.shape) // 8, _LEAST_REGION), *pair.valid.shape)
    sums = np.pad(seen.sum(axis=2).cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    within = sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side]
    y, x = np.unravel_index(within.argmax(), within.shape)
    return [int(x), int(y), side, side] if within[y, x] > 0 else None
