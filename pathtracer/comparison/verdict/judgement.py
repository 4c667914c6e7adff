"""Tests whether a difference exceeds the tolerance by more than noise explains.

There are three families of tests: the image mean, tiles of several sizes, and the count of wrong pixels. Each gets a
third of the level, shared among its tests by Bonferroni's rule, which needs no independent channels.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from pathtracer.comparison.verdict.criteria import Criteria
from pathtracer.comparison.verdict.difference import Sums, by_regions, critical_t, difference
from pathtracer.comparison.verdict.pair import Pair, describe_broken
from pathtracer.film.accuracy import DARK

Verdict = Literal["pass", "fail", "inconclusive"]

LEVEL = 0.01
POWER = 0.9  # A bias that is called detectable is seen with this probability.
TILE = 16
_FAMILY_LEVEL = LEVEL / 3
_LEAST_TILE_PIXELS = 32  # A tile with fewer pixels is left to the test of pixels, which allows for outliers.
_LEAST_SAMPLES = 16  # This many are advised where the noise is unknown.
_CHANNELS = ("red", "green", "blue", "alpha")
# Missing light may reach a fraction of the pixels that is this many times its fraction of the light.
_LIT_PIXELS = 30
_MISSING_LIGHT = (
    "The candidate is brighter in places, but the reference lacks light that its paths cannot find. "
    "Render the reference with --integrator photon."
)
_ORIGIN = np.zeros(1, int)


@dataclass(frozen=True)
class Finding:
    """What one family of tests saw. `detectable` is relative, and infinite if nothing could be tested."""

    detectable: float
    failure: str | None = None


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reasons: list[str]
    detectable: dict[str, float]
    samples_needed: int | None
    # This is each pixel's excess, divided by what noise explains. Above 1, the pixel is wrong.
    significance: np.ndarray
    failed_tiles: list[tuple[int, int, int, int]]  # Each has an x, a y, a width and a height.


def judge(pair: Pair) -> Judgement:
    found = difference(pair)
    pixels, significance = _test_pixels(found, pair)
    tiles, failed_tiles = _test_tiles(found, pair.criteria)
    findings = {"mean": _test_mean(found, pair.criteria), "tile": tiles, "pixel": pixels}
    failures = [f"In the candidate, {describe_broken(pair.broken)}."] if pair.broken.any() else []
    failures += [finding.failure for finding in findings.values() if finding.failure]
    detectable = {name: finding.detectable for name, finding in findings.items()}
    verdict, reason, needed = ("fail", "", None) if failures else _without_failure(pair, found)
    if failures and not pair.broken.any() and _may_be_missing_light(pair, found, significance):
        verdict, failures = "inconclusive", [_MISSING_LIGHT]
    return Judgement(verdict, failures or [reason], detectable, needed, significance, failed_tiles)


def percent(fraction: float | None, sign: str = "") -> str:
    if fraction is None:
        return "unknown"
    value = 100 * fraction
    return f"{value:{sign},.0f}%" if 99.5 <= abs(value) < 1e9 else f"{value:{sign}.3g}%"


def _may_be_missing_light(pair: Pair, found: Sums, significance: np.ndarray) -> bool:
    """Whether the candidate is nowhere darker, and brighter in no more pixels than missing light explains."""
    header = pair.reference.image.metadata
    fraction = header.get("missing_in_pixels", header.get("missing_light", 1))
    if not header.get("missing_paths") or (significance > 1).mean() > _LIT_PIXELS * fraction:
        return False
    for sums, _, _ in _tilings(found):
        in_tiles, _ = _test_regions(sums, pair.criteria.tolerance, _FAMILY_LEVEL / sums.error.size)
        if (in_tiles[sums.error < 0] > 1).any():
            return False
    return True


def _significance(excess: np.ndarray, explained: np.ndarray) -> np.ndarray:
    return np.where(excess > 0, excess / np.maximum(explained, 1e-9 * np.abs(excess) + 1e-300), 0)


def _test_regions(sums: Sums, tolerance: float, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Gives the significance in each region and channel, and the bias detectable in each region's worst channel."""
    degrees = sums.degrees()
    noise = np.sqrt(sums.variance + sums.shared)
    critical = critical_t(degrees, level)
    seen = (critical + special.stdtrit(degrees, POWER)) * noise + sums.rounding + sums.slip
    relative = seen / np.where(sums.scale > 0, sums.scale, 1)
    return _significance(sums.excess(tolerance), critical * noise + sums.slip), relative.max(axis=2)


def _typical(detectable: np.ndarray, sums: Sums, counted: np.ndarray) -> float:
    """Gives the median over the regions that are not black. In a black background any bias would seem to show."""
    is_lit = counted & (sums.scale > 1.001 * DARK * sums.pixels).any(axis=2)
    return float(np.median(detectable[is_lit if is_lit.any() else counted]))


def _worst(sums: Sums, failed: np.ndarray) -> tuple[int, int, str]:
    """Gives the row and column of the failed region with the largest relative error, and that error in words."""
    relative = np.where(failed, sums.error / np.where(failed, sums.scale, 1), 0)
    index = np.unravel_index(np.argmax(np.abs(relative)), relative.shape)
    return int(index[0]), int(index[1]), f"{percent(relative[index], '+')} in {_CHANNELS[index[2]]}"


def _test_mean(pixels: Sums, criteria: Criteria) -> Finding:
    sums = pixels.joined(_ORIGIN, _ORIGIN)
    if not sums.pixels.any():
        return Finding(math.inf)
    significance, seen = _test_regions(sums, criteria.tolerance, _FAMILY_LEVEL / sums.error.size)
    if significance.max() <= 1:
        return Finding(seen.item())
    return Finding(seen.item(), f"The image mean is off by {_worst(sums, significance > 1)[2]}.")


def _tilings(pixels: Sums) -> Iterator[tuple[Sums, np.ndarray, np.ndarray]]:
    """Yields the sums and the edges of even tiles: about TILE pixels a side, then twice that, and so on."""
    sides = pixels.error.shape[:2]
    rows, columns = (np.linspace(0, side, max(1, round(side / TILE)) + 1).astype(int) for side in sides)
    sums = pixels.joined(rows[:-1], columns[:-1])
    while True:
        yield sums, rows, columns
        if max(len(rows), len(columns)) <= 3:
            return
        starts = [np.arange(0, len(edges) - 1, 2) for edges in (rows, columns)]
        sums = sums.joined(*starts)
        rows, columns = np.append(rows[starts[0]], sides[0]), np.append(columns[starts[1]], sides[1])


def _firefly_variance(pixels: Sums, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Gives the variance of a typical tile's noisiest pixel. Each noisy tile may have missed one such sample."""
    largest = by_regions(np.maximum, pixels.variance, rows[:-1], columns[:-1])
    noisy = largest[largest.any(axis=2)]
    return np.median(noisy, axis=0) if len(noisy) else np.zeros(1)


def _test_tiles(pixels: Sums, criteria: Criteria) -> tuple[Finding, list[tuple[int, int, int, int]]]:
    """A failure is reported at the smallest size that shows it."""
    tilings = list(_tilings(pixels))
    level = _FAMILY_LEVEL / sum(sums.error.size for sums, _, _ in tilings)
    least = min(_LEAST_TILE_PIXELS, max(1, pixels.pixels.sum()))
    detectable = math.inf
    firefly = _firefly_variance(pixels, *tilings[0][1:])
    for sums, rows, columns in tilings:
        cautious = sums._replace(variance=sums.variance + firefly * (sums.variance > 0))
        significance, seen = _test_regions(cautious, criteria.tolerance, level)
        counted = sums.pixels[:, :, 0] >= least
        if counted.any() and math.isinf(detectable):
            detectable = _typical(seen, sums, counted)
        failed = (significance > 1) & counted[:, :, None]
        if failed.any():
            xs, ys = columns.tolist(), rows.tolist()
            tiles = np.argwhere(failed.any(axis=2)).tolist()
            boxes = {(i, j): (xs[j], ys[i], xs[j + 1] - xs[j], ys[i + 1] - ys[i]) for i, j in tiles}
            row, column, error = _worst(sums, failed)
            place = "{2}x{3} at x={0}, y={1}".format(*boxes[row, column])
            failure = (
                f"{len(boxes):,} of {counted.sum():,} tiles differ; the worst, {place}, is off by {error}."
            )
            return Finding(detectable, failure), list(boxes.values())
    return Finding(detectable), []


def _test_pixels(sums: Sums, pair: Pair) -> tuple[Finding, np.ndarray]:
    """The count of wrong pixels is held to the outliers allowed, plus those that noise marks by chance."""
    tested = pair.tested
    count = int(tested.sum())
    outliers = pair.criteria.outliers
    if not count:
        return Finding(math.inf), np.zeros(tested.shape)
    chance = max(_FAMILY_LEVEL / count, outliers / 100)
    own = pair.least_degrees
    gained = sums.cautious_degrees(own) - own
    noise = sums.cautious_noise()
    degrees = own + np.arange(gained.max() + 1)
    critical = critical_t(degrees, chance / sums.error.shape[2])[gained]
    significance = _significance(sums.excess(pair.criteria.tolerance), critical * noise).max(axis=2)
    seen = (critical + special.stdtrit(degrees, POWER)[gained]) * noise + sums.rounding
    detectable = _typical((seen / np.where(sums.scale > 0, sums.scale, 1)).max(axis=2), sums, tested)
    wrong = int((significance > 1).sum())
    surplus = wrong - math.floor(outliers * count)
    if surplus <= 0 or special.bdtrc(surplus - 1, count, chance) > _FAMILY_LEVEL:
        return Finding(detectable), significance
    failure = f"{wrong:,} pixels differ: {percent(wrong / count)}, where {percent(outliers)} may."
    return Finding(detectable, failure), significance


def _without_failure(pair: Pair, found: Sums) -> tuple[Verdict, str, int | None]:
    reference, candidate, tolerance = *pair.frames, pair.criteria.tolerance
    if pair.overexposed:
        return "inconclusive", "Nearly every pixel is clipped to white; lower the frame's exposure.", None
    same_colour = np.abs(candidate.rgb - reference.rgb) <= reference.rounding + candidate.rounding
    if same_colour[pair.valid].all() and (found.excess(0) <= 0).all():
        alike = (
            "images" if reference.transparent == candidate.transparent else "colours, though not the alphas,"
        )
        return "pass", f"The {alike} are the same, up to rounding.", None
    untested = int((pair.valid & ~pair.tested).sum())
    if untested:
        reason = (
            f"The noise of {untested:,} pixels is unknown, as with one sample or one replicate; "
            f"take {_LEAST_SAMPLES} or more samples, in two or more replicates."
        )
        return "inconclusive", reason, _LEAST_SAMPLES
    if tolerance == 0:
        return "pass", "No difference is more than noise explains.", None
    # Rounding is left out, since more samples would not lessen it, and it has widened the tolerance already.
    unrounded = found._replace(rounding=np.zeros_like(found.rounding))
    detectable = _test_mean(unrounded, pair.criteria).detectable
    if detectable <= tolerance:
        return "pass", f"No difference exceeds {percent(tolerance)} by more than noise explains.", None
    factor = (detectable / tolerance) ** 2
    needed = _samples_needed(pair, factor)
    advice = f"about {needed:,} samples a pixel" if needed else f"{factor:.3g} times the samples"
    reason = f"Nothing fails, but the noise could hide a bias of {percent(tolerance)}; that takes {advice}."
    return "inconclusive", reason, needed


def _samples_needed(pair: Pair, factor: float) -> int | None:
    """Gives the samples for each noisy image that divide the mean's variance by `factor`, if it goes as 1 / samples."""
    noisy = [frame for frame in pair.frames if frame.image.stderr is not None]
    if not all(frame.samples for frame in noisy):
        return None
    variances = [float((frame.noise[pair.valid] ** 2).sum()) + 1e-300 for frame in noisy]
    return math.ceil(factor * np.average([frame.samples or 0 for frame in noisy], weights=variances))
