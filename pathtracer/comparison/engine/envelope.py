"""Bounds what a conforming rasterizer may make of each pixel, by drawing the view in each way that it is free to.

Coverage is not bounded at silhouettes, so those are not judged. Elsewhere a pixel, and the mean of a block of them,
must lie within the range of those drawings.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from pathtracer.comparison.engine.decoding import AFTER_FILTER, AFTER_ROUNDING, set_decoding
from pathtracer.comparison.engine.records import Edit, Records, departing
from pathtracer.comparison.engine.trials import Sampling, Trials
from pathtracer.comparison.verdict.difference import by_regions
from pathtracer.comparison.verdict.frame import Frame, local_contrast
from pathtracer.comparison.verdict.judgement import Judgement, judge
from pathtracer.comparison.verdict.pair import Pair
from pathtracer.comparison.verdict.selection import depth_edges, id_edges
from pathtracer.film.accuracy import DARK

PLAIN, MIPMAPPED = Sampling(), Sampling(1)
_FILTERS = PLAIN, MIPMAPPED, Sampling(1, 0.6), Sampling(1, 1.7), Sampling(16)
_BLOCK = 8
# The range grows by this fraction on each side, since an engine's way may lie a little beyond all of ours.
_MARGIN = 0.35
_CORNER = 0.45  # MSAA's samples lie within this many pixels of the centre.
_SUBPIXEL = 1 / 32  # Snapping may move what is interpolated by this many pixels.
_GRAZING = 0.12  # Below this cosine with the view, engines clamp in ways of their own.
_STEPS = 1.3  # A target may round by this many half codes. Direct3D allows 0.6 of a code.
# Engines keep the roughness above some such value, so that their highlights do not overflow.
_LEAST_ROUGHNESS = 0.1
# In a sum, a pixel's error is limited to this fraction of its value, so that a few glints cannot fail a tile.
_MOST_WEIGHT = 0.25
_DATA, _DRIFT = ("normal", "metallic", "roughness"), 1.5 / 255
_UNBOUNDED = 0.5  # A pixel is not judged if its range is wider than this fraction of its value.


def as_engine(records: Records) -> None:
    """Makes two departures that are no bugs: only the shading normal counts, and emissive surfaces light nothing."""
    records.departures = records.departures._replace(plain_normals=True)
    records.lighting.lamps["source"]["intensity"][records.lighting.lamps["is_patch"] != 0] = 0


def decoded_late(records: Records, decoding: int = AFTER_FILTER) -> None:
    """Decodes colours after they are filtered, since glTF only recommends doing so before."""
    for texture in records.textures():
        if texture["srgb"]:
            set_decoding(records.heap, texture, decoding if texture["depth"] == 1 else AFTER_FILTER)


def _drifted(side: int, records: Records) -> None:
    """Moves 8-bit data up or down, since filters and mipmaps of 8 bits round at every step, and always the same way."""
    for texture in records.textures(*_DATA):
        texture["bias"] += side * _DRIFT * texture["scale"] * (texture["depth"] == 1)


def drawings(trials: Trials, edits: Sequence[Edit], stride: int) -> list[np.ndarray]:
    """Draws the edited scene in each permitted way. The first is from the pixel centres, without mipmaps."""
    edits = [as_engine, *edits]
    records, late = trials.records(edits), trials.records([*edits, decoded_late])
    images = [trials.draw(records, each, stride) for each in (_FILTERS if records.textures() else [PLAIN])]
    freedoms: list[Edit] = []
    if late.fingerprint() != records.fingerprint():
        images += [trials.draw(late, sampling, stride) for sampling in (PLAIN, MIPMAPPED, Sampling(1, 1.7))]
        freedoms.append(partial(decoded_late, decoding=AFTER_ROUNDING))
    if records.textures(*_DATA):
        freedoms += partial(_drifted, -1), partial(_drifted, 1)
    if records.is_smoother_than(_LEAST_ROUGHNESS):
        freedoms.append(departing(least_roughness=_LEAST_ROUGHNESS))
    images += [trials.draw(trials.records([*edits, each]), MIPMAPPED, stride) for each in freedoms]
    # Opposite corners cancel on a gradient, as MSAA's samples do, and not at a crease.
    for x, y in (_CORNER, _CORNER), (_CORNER, -_CORNER):
        corners = [trials.draw(records, Sampling(1, 1, shift), stride) for shift in ((x, y), (-x, -y))]
        images.append((corners[0] + corners[1]) / 2)
    return images


def silhouettes(trials: Trials, edits: Sequence[Edit]) -> np.ndarray:
    layers, _ = trials.layers(edits)
    return id_edges(layers["object_id"]) | depth_edges(layers["depth"])


def grazing(trials: Trials, edits: Sequence[Edit], stride: int) -> np.ndarray:
    return trials.layers(edits, stride)[1] < _GRAZING


class Envelope:
    """The range of some drawings, which are RGB in the candidate's encoding.

    `others` differ from the first image in their lighting, and not in their sampling. Each of the `images` may be moved
    as far as they are.
    """

    def __init__(self, images: list[np.ndarray], others: list[np.ndarray], stride: int) -> None:
        self.images = images
        gaps = [np.zeros_like(images[0]), *(other - images[0] for other in others)]
        self._offsets = np.minimum.reduce(gaps), np.maximum.reduce(gaps)
        # This widens the range of a single pixel, and mostly averages out in a block.
        self.slack = _SUBPIXEL / stride * local_contrast(images[0])

    def nearest(self, candidate: np.ndarray, valid: np.ndarray) -> np.ndarray:
        return min(self.images, key=lambda image: misfit(image[valid], candidate[valid]))

    def ends(
        self, mean: Callable[[np.ndarray], np.ndarray] = lambda values: values
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gives the lower and the upper end of the range, for each pixel or for the `mean` of each block."""
        means = list(map(mean, self.images))
        low = np.minimum.reduce(means) + mean(self._offsets[0])
        high = np.maximum.reduce(means) + mean(self._offsets[1])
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
    reference = replace(pair.reference, rgb=envelope.nearest(candidate.rgb, valid))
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
