"""What a conforming rasterizer may make of each pixel, found by drawing the view in each way that it is free to.

Coverage is not bounded at silhouettes, so those are not judged. Elsewhere a pixel, and the mean of a block of them,
must lie within the range of those drawings.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from pathtracer.comparison.engine.decoding import AFTER_FILTER, AFTER_ROUNDING, set_decoding
from pathtracer.comparison.engine.records import Edit, Records, departing
from pathtracer.comparison.engine.trials import Sampling, Trials
from pathtracer.comparison.verdict.frame import Frame, local_contrast
from pathtracer.comparison.verdict.judgement import Judgement, judge
from pathtracer.comparison.verdict.pair import Pair
from pathtracer.comparison.verdict.selection import depth_edges, id_edges
from pathtracer.film.accuracy import DARK

PLAIN, MIPMAPPED = Sampling(), Sampling(1)
_BLOCK = 8
_MARGIN = 0.35  # of the range, on each side: an engine's way may lie a little beyond all of ours
_CORNER = 0.45  # pixels; MSAA's samples lie within this
_SUBPIXEL = 1 / 32  # pixels by which snapping may move what is interpolated
_GRAZING = 0.12  # below this cosine with the view, engines clamp as they please
_STEPS = 1.3  # of half a code: Direct3D allows 0.6 of one
_LEAST_ROUGHNESS = 0.1  # engines keep it above some such value, lest their highlights overflow
_MOST_WEIGHT = 0.25  # in a sum, a pixel is off by at most this share, so that a few glints cannot fail a tile
_DATA, _DRIFT = ("normal", "metallic", "roughness"), 1.5 / 255
_UNBOUNDED = 0.5  # a pixel whose range is wider than this share of its value is not judged


def as_engine(records: Records) -> None:
    """No bug: engines shade by the shading normal alone, and emissive surfaces light nothing."""
    records.departures = records.departures._replace(plain_normals=True)
    records.lighting.lamps["source"]["intensity"][records.lighting.lamps["is_patch"] != 0] = 0


def decoded_late(records: Records, decoding: int = AFTER_FILTER) -> None:
    """glTF only recommends that colours be decoded before they are filtered."""
    for texture in records.textures():
        if texture["srgb"]:
            set_decoding(records.heap, texture, decoding if texture["depth"] == 1 else AFTER_FILTER)


def _drifted(side: int, records: Records) -> None:
    """Filters and mipmaps of 8 bits round at every step, and always the same way."""
    for texture in records.textures(*_DATA):
        texture["bias"] += side * _DRIFT * texture["scale"] * (texture["depth"] == 1)


def drawings(trials: Trials, edits: Sequence[Edit], stride: int) -> list[np.ndarray]:
    """The first is from the pixel centres, without mipmaps."""
    records = trials.records([as_engine, *edits])
    has_textures = bool(records.textures())
    ways = [PLAIN, MIPMAPPED, Sampling(1, 0.6), Sampling(1, 1.7), Sampling(16)] if has_textures else [PLAIN]
    images = [trials.draw(records, way, stride) for way in ways]
    late = trials.records([as_engine, *edits, decoded_late])
    if late.fingerprint() != records.fingerprint():
        images += [trials.draw(late, way, stride) for way in (PLAIN, MIPMAPPED, Sampling(1, 1.7))]
        rounded = trials.records([as_engine, *edits, partial(decoded_late, decoding=AFTER_ROUNDING)])
        images.append(trials.draw(rounded, MIPMAPPED, stride))
    if records.textures(*_DATA):
        images += [
            trials.draw(trials.records([as_engine, *edits, partial(_drifted, side)]), MIPMAPPED, stride)
            for side in (-1, 1)
        ]
    if records.is_smoother_than(_LEAST_ROUGHNESS):
        clamped = trials.records([as_engine, *edits, departing(least_roughness=_LEAST_ROUGHNESS)])
        images.append(trials.draw(clamped, MIPMAPPED, stride))
    # Opposite corners cancel on a gradient, as MSAA's samples do, and not at a crease.
    for x, y in (_CORNER, _CORNER), (_CORNER, -_CORNER):
        corners = [trials.draw(records, Sampling(1, 1, shift), stride) for shift in ((x, y), (-x, -y))]
        images.append((corners[0] + corners[1]) / 2)
    return images


def silhouettes(trials: Trials, edits: Sequence[Edit]) -> np.ndarray:
    layers, _ = trials.layers(trials.records(edits))
    return id_edges(layers["object_id"]) | depth_edges(layers["depth"])


def grazing(trials: Trials, edits: Sequence[Edit], stride: int) -> np.ndarray:
    return trials.layers(trials.records(edits), stride)[1] < _GRAZING


@dataclass(frozen=True)
class Envelope:
    """`images` are RGB, as the candidate is shown. Each may be moved by anything between the `offsets`."""

    images: list[np.ndarray]
    offsets: tuple[np.ndarray, np.ndarray]
    slack: np.ndarray  # for each pixel alone

    @classmethod
    def of(
        cls,
        images: list[np.ndarray],
        others: list[np.ndarray],
        show: Callable[[np.ndarray], np.ndarray],
        stride: int,
    ) -> "Envelope":
        """`others` differ from the first image in their lighting, and not in their sampling."""
        shown = list(map(show, images))
        gaps = [np.zeros_like(shown[0]), *(show(other) - shown[0] for other in others)]
        slack = _SUBPIXEL / stride * local_contrast(shown[0])
        return cls(shown, (np.minimum.reduce(gaps), np.maximum.reduce(gaps)), slack)

    def nearest(self, candidate: np.ndarray, valid: np.ndarray) -> np.ndarray:
        return min(self.images, key=lambda image: misfit(image[valid], candidate[valid]))

    def ends(
        self, mean: Callable[[np.ndarray], np.ndarray] = lambda values: values
    ) -> tuple[np.ndarray, np.ndarray]:
        means = list(map(mean, self.images))
        low, high = (
            np.minimum.reduce(means) + mean(self.offsets[0]),
            np.maximum.reduce(means) + mean(self.offsets[1]),
        )
        return low - _MARGIN * (high - low), high + _MARGIN * (high - low)


def misfit(predicted: np.ndarray, given: np.ndarray) -> float:
    """Of rows of colours. It grows only slowly past 1%, so that a few pixels cannot outweigh the rest."""
    error = (predicted - given) / (np.abs(predicted) + np.abs(given) + 2 * DARK)
    return float(np.log1p(np.square(200 * error)).mean()) if error.size else 0


def _within(reference: Frame, candidate: Frame, low: np.ndarray, high: np.ndarray) -> Frame:
    """What it is allowed reaches to the end of the range, on the candidate's side."""
    reach = np.where(candidate.rgb > reference.rgb, high - reference.rgb, reference.rgb - low)
    return replace(reference, rounding=reference.rounding + reach.clip(0))


def judged(pair: Pair, envelope: Envelope, edges: np.ndarray) -> tuple[Pair, Judgement]:
    """The pair's reference gives the noise and alpha. It becomes the drawing that is nearest to the candidate."""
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
    """Filters differ far less in the mean of a block than in a pixel."""
    rows, columns = (np.arange(0, side, _BLOCK) for side in pair.valid.shape)

    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(values * pair.valid[..., None], rows, axis=0), columns, axis=1)

    counts = total(np.ones(1))

    def mean(values: np.ndarray) -> np.ndarray:
        return total(values) / np.maximum(counts, 1)

    def small(frame: Frame) -> Frame:
        # Rounding averages out where the values spread over many codes.
        spread = np.sqrt(np.maximum(mean(frame.rgb**2) - mean(frame.rgb) ** 2, 0))
        rounding = mean(frame.rounding) * np.where(spread > 4 * mean(frame.rounding), 0.4, 1)
        noise = np.sqrt(total(frame.noise**2)) / np.maximum(counts, 1)
        unknown = total(frame.unknown_noise[..., None])[..., 0] > 0
        rgb, alpha = mean(frame.rgb), np.ones_like(counts)
        return replace(
            frame,
            rgb=rgb,
            alpha=alpha,
            noise=noise,
            rounding=rounding,
            broken=unknown & False,
            unknown_noise=unknown,
        )

    reference, candidate = map(small, pair.frames)
    low, high = envelope.ends(mean)
    # What differs from pixel to pixel does not average out entirely.
    scatter = (
        2
        * np.sqrt(total((np.subtract(*envelope.ends()) / 2) ** 2 + envelope.slack**2))
        / np.maximum(counts, 1)
    )
    reference = _within(reference, candidate, low - scatter, high + scatter)
    valid = counts[..., 0] >= _BLOCK**2 / 2
    return Pair(reference, candidate, None, pair.criteria, valid, valid & False)


def without_noise(difference: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Its local mean, as far as the noise leaves room for that."""
    return ndimage.uniform_filter(difference, (7, 7, 1)).clip(difference - 3 * noise, difference + 3 * noise)
