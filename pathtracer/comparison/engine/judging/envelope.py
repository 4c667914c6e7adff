"""Judges a frame against the range of the drawings that a conforming rasterizer may make.

Coverage is not bounded at silhouettes, so those are not judged. Elsewhere a pixel, and the mean of a block of them,
must lie within the range.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import ndimage

from pathtracer.comparison.verdict.difference import by_regions
from pathtracer.comparison.verdict.frame import Frame, local_contrast
from pathtracer.comparison.verdict.judgement import Judgement, judge
from pathtracer.comparison.verdict.pair import Pair
from pathtracer.film.accuracy import DARK

_BLOCK = 8
# The range grows by this fraction on each side, since an engine's way may lie a little beyond all of ours.
_MARGIN = 0.35
# Snapping may move what is interpolated by this many pixels, on a GPU with four bits for it.
_SUBPIXEL = 1 / 16
_STEPS = 1.3  # A target may round by this many half codes. Direct3D allows 0.6 of a code.
# In a sum, a pixel's error is limited to this fraction of its value, so that a few glints cannot fail a tile.
_MOST_WEIGHT = 0.25
_UNBOUNDED = 0.5  # A pixel is not judged if its range is wider than this fraction of its value.
_COMPARED_PIXELS = 2**14  # The nearest drawing is found on about this many.


class Envelope:
    """The range of some drawings, which are RGB in the candidate's encoding.

    `others` differ from the first image in their lighting, and not in their sampling. Each of the `images` may be moved
    as far as they are.
    """

    def __init__(self, images: list[np.ndarray], others: list[np.ndarray], stride: int) -> None:
        self.images = images
        gaps = [np.zeros_like(images[0]), *(other - images[0] for other in others)]
        self._offsets = reduce(np.minimum, gaps), reduce(np.maximum, gaps)
        # This widens the range of a single pixel, and mostly averages out in a block.
        self.slack = _SUBPIXEL / stride * local_contrast(images[0])

    def nearest(self, candidate: np.ndarray, valid: np.ndarray) -> np.ndarray:
        place = tuple(axis[:: 1 + valid.sum() // _COMPARED_PIXELS] for axis in np.nonzero(valid))
        return min(self.images, key=lambda image: misfit(image[place], candidate[place]))

    def ends(
        self, mean: Callable[[np.ndarray], np.ndarray] = lambda values: values
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gives the lower and the upper end of the range, for each pixel or for the `mean` of each block."""
        means = list(map(mean, self.images))
        low = reduce(np.minimum, means) + mean(self._offsets[0])
        high = reduce(np.maximum, means) + mean(self._offsets[1])
        return low - _MARGIN * (high - low), high + _MARGIN * (high - low)


def misfit(predicted: np.ndarray, given: np.ndarray) -> float:
    """Measures how colours differ. It grows only slowly past 1%, so that a few pixels cannot outweigh the rest."""
    error = (predicted - given) / (np.abs(predicted) + np.abs(given) + 2 * DARK)
    return float(np.log1p(np.square(200 * error)).mean()) if error.size else 0


def _within(reference: Frame, candidate: Frame, low: np.ndarray, high: np.ndarray) -> Frame:
    """Widens the reference's allowance for rounding to the end of the range that is on the candidate's side."""
    reach = np.where(candidate.rgb > reference.rgb, high - reference.rgb, reference.rgb - low)
    return replace(reference, rounding=reference.rounding + reach.clip(0))


def judged(pair: Pair, envelope: Envelope, edges: np.ndarray) -> tuple[Pair, Judgement]:
    """Judges the candidate against the envelope, in pixels and in blocks, with the `edges` left out.

    The pair's reference gives the noise and the alpha. In the pair that is returned, its colours are those of the
    drawing that is nearest to the candidate.
    """
    low, high = envelope.ends()
    low, high = low - envelope.slack, high + envelope.slack
    is_loose = (high - low).max(axis=2) > _UNBOUNDED * (envelope.images[0].max(axis=2) + 10 * DARK)
    valid = pair.valid & ~edges & ~is_loose
    candidate = replace(pair.candidate, rounding=_STEPS * pair.candidate.rounding)
    reference = replace(pair.reference, rgb=envelope.nearest(candidate.rgb, valid).astype(float))
    pixels = replace(
        pair, reference=_within(reference, candidate, low, high), candidate=candidate, valid=valid
    )
    most = _MOST_WEIGHT * (np.abs(reference.rgb) + DARK) + candidate.rounding + 10 * reference.noise
    most += 2 * pair.criteria.tolerance * (np.abs(reference.rgb) + DARK)
    limited = replace(candidate, rgb=candidate.rgb.clip(low - most, high + most))
    judgement = judge(replace(pixels, candidate=limited))
    if judgement.verdict != "fail":
        blocks = judge(_in_blocks(replace(pixels, reference=reference, candidate=limited), envelope))
        if blocks.verdict == "fail":
            reason = "Each pixel alone could be right, but their means over blocks of 8x8 are not."
            tiles: Any = [tuple(_BLOCK * value for value in tile) for tile in blocks.failed_tiles]
            judgement = replace(
                judgement, verdict="fail", reasons=[reason], failed_tiles=tiles, samples_needed=None
            )
    return pixels, judgement


def _in_blocks(pair: Pair, envelope: Envelope) -> Pair:
    """Gives the pair of the blocks' means, in which texture filters differ far less than in a pixel."""
    rows, columns = (np.arange(0, side, _BLOCK) for side in pair.valid.shape)

    def total(values: np.ndarray) -> np.ndarray:
        return by_regions(np.add, values * pair.valid[..., None], rows, columns)

    counts = total(np.ones(1))

    def mean(values: np.ndarray) -> np.ndarray:
        return total(values) / np.maximum(counts, 1)

    def error_of_mean(variances: np.ndarray) -> np.ndarray:
        return np.sqrt(total(variances)) / np.maximum(counts, 1)

    def small(frame: Frame) -> Frame:
        # Rounding averages out where the values spread over many codes.
        spread = np.sqrt(np.maximum(mean(frame.rgb**2) - mean(frame.rgb) ** 2, 0))
        rounding = mean(frame.rounding) * np.where(spread > 4 * mean(frame.rounding), 0.4, 1)
        noise = error_of_mean(frame.noise**2)
        unknown = total(frame.unknown_noise[..., None])[..., 0] > 0
        rgb, alpha = mean(frame.rgb), np.ones_like(counts)
        return Frame(frame.name, frame.image, rgb, alpha, noise, rounding, unknown & False, unknown)

    reference, candidate = map(small, pair.frames)
    low, high = envelope.ends(mean)
    # What differs from pixel to pixel does not average out entirely.
    scatter = 2 * error_of_mean((np.subtract(*envelope.ends()) / 2) ** 2 + envelope.slack**2)
    reference = _within(reference, candidate, low - scatter, high + scatter)
    valid = counts[..., 0] >= _BLOCK**2 / 2
    return Pair(reference, candidate, None, pair.criteria, valid, valid & False)


def without_noise(difference: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Replaces each pixel of a difference by the local mean, as far as its noise leaves room for that."""
    return ndimage.uniform_filter(difference, (7, 7, 1)).clip(difference - 3 * noise, difference + 3 * noise)
