"""Finds the likely causes of a failure between two images, and says what they leave unexplained."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pathtracer.comparison.diagnosis import Cause, Diagnosis
from pathtracer.comparison.image_causes.misfit import Gauge
from pathtracer.comparison.image_causes.mistakes import Mistakes, Pixels, Subject, resample
from pathtracer.comparison.image_causes.search import Search
from pathtracer.comparison.image_causes.wording import describe
from pathtracer.comparison.verdict.judgement import judge
from pathtracer.comparison.verdict.pair import Pair, describe_broken
from pathtracer.comparison.verdict.selection import find_silhouettes

_FINE_BLOCK, _COARSE_BLOCK = (1, 4, 6, 4, 1), (1,) * 9
_LEAST_COARSE_BLOCKS = 25
_NOISY = 0.8
# These mistakes fit a part of almost any difference in shading, so they are named only if they leave none.
_CURVES, _CURVE_TOLERANCE = {"gain", "gamma", "tonemap", "offset"}, 0.02
_NO_CURVE = (
    "A gain or a curve fits a part of the difference, but leaves error in the shading, so it is not named. "
    "Compare the frame with its scene to look for a shader's bug."
)


def diagnose(pair: Pair) -> Diagnosis:
    found = _diagnose_finite(pair) if pair.valid.any() else Diagnosis()
    if not pair.broken.any():
        return found
    text = f"In the candidate, {describe_broken(pair.broken)}."
    broken = Cause("non-finite", 1, text, {"pixels": int(pair.broken.sum())})
    return replace(found, causes=[broken, *found.causes]) if found.causes else Diagnosis([broken])


def _diagnose_finite(pair: Pair) -> Diagnosis:
    if not pair.candidate.rgb[pair.valid].any() and pair.reference.rgb[pair.valid].any():
        if pair.candidate.alpha[pair.valid].any():
            return Diagnosis([Cause("blank", 1, "The candidate is black in every pixel.")], 0)
        return Diagnosis(
            [Cause("alpha", 1, "The candidate's alpha is 0 in every pixel.", {"alpha": "zero"})], 0
        )
    subject = Subject.of(pair)
    for gauge in _gauges(subject, pair.valid):
        search = Search(subject, gauge)
        if (best := search.best()).made:
            return _explanation(pair, subject, gauge, best, search.rivals(best))
    return Diagnosis([], 1, "None of the usual mistakes explains the difference.")


def image_mistakes(pair: Pair) -> Mistakes:
    subject = Subject.of(pair)
    return Search(subject, Gauge(subject, pair.valid, _FINE_BLOCK)).best() if pair.valid.any() else Mistakes()


def _gauges(subject: Subject, valid: np.ndarray) -> Iterator[Gauge]:
    """Yields a gauge of small blocks, and one of large blocks if those average much of the error away.

    The second is needed because noise can hide a small gain.
    """
    yield (fine := Gauge(subject, valid, _FINE_BLOCK))
    if valid.sum() >= _LEAST_COARSE_BLOCKS * len(_COARSE_BLOCK) ** 2:
        coarse = Gauge(subject, valid, _COARSE_BLOCK)
        if coarse(Mistakes()).total < _NOISY * fine(Mistakes()).total:
            yield coarse


def _explanation(
    pair: Pair, subject: Subject, gauge: Gauge, best: Mistakes, rivals: list[Mistakes]
) -> Diagnosis:
    """Shares the explained error among the mistakes, by how much of it returns without each."""
    noise = min(gauge(best))  # Images that share their noise show less of it than their standard errors say.

    def left_by(mistakes: Mistakes) -> float:
        return float(
            np.clip((gauge(mistakes).total - noise) / max(gauge(Mistakes()).total - noise, 1e-300), 0, 1)
        )

    left = left_by(best)
    losses = {name: max(gauge(best.without(name)).total - gauge(best).total, 1e-300) for name in best.made}
    causes = [
        describe(name, best, subject, (1 - left) * loss / sum(losses.values()))
        for name, loss in losses.items()
    ]
    causes.sort(key=lambda cause: -cause.explained)
    for rival in rivals:
        cause = describe(rival.made[0], rival, subject, min(1 - left, 1 - left_by(rival)))
        causes.append(replace(cause, description=f"Or, about as well: {cause.description}"))
    allowed = _allowing_for(best, subject, pair)
    remainder = f"{left:.1%} of the error is left."
    # Interpolation cannot stand in for a render between the pixels.
    is_aligned = not any(size % 1 for size in best.shift)
    still = is_aligned and judge(allowed).verdict == "fail"
    if is_aligned:
        remainder += f" Allowing for this, the images {'still differ' if still else 'no longer fail'}."
    if still and set(best.made) & _CURVES and _differs_off_edges(allowed):
        causes = [cause for cause in causes if cause.kind not in _CURVES]
        remainder = _NO_CURVE
        if not causes:
            return Diagnosis([], 1, remainder)
    causes = [replace(cause, sure=not (still or rivals)) for cause in causes]
    return Diagnosis(causes, left, remainder, None if subject.swapped else allowed.reference.rgb)


def _differs_off_edges(pair: Pair) -> bool:
    valid = pair.valid & ~find_silhouettes(*pair.frames)[0]
    criteria = pair.criteria.replace(tolerance=max(pair.criteria.tolerance, _CURVE_TOLERANCE))
    return bool(valid.any()) and judge(replace(pair, valid=valid, criteria=criteria)).verdict == "fail"


def _allowing_for(mistakes: Mistakes, subject: Subject, pair: Pair) -> Pair:
    """Gives a pair of the source with those mistakes made, and the target."""
    source, target, shape = subject.source, subject.target, pair.valid.shape
    rows, columns = np.arange(shape[0])[:, None], np.arange(shape[1])
    y, x = mistakes.source_position(rows, columns, shape)
    backdrop = None if source.backdrop is None else resample(source.backdrop, y, x)
    pixels = Pixels(
        resample(source.rgb, y, x), resample(source.alpha, y, x), target.rgb, target.alpha, backdrop
    )
    rgb = subject.predict(mistakes, pixels)
    noise, rounding = (
        np.abs(subject.predict(mistakes, replace(pixels, rgb=pixels.rgb + resample(offset, y, x))) - rgb)
        for offset in (source.noise, source.rounding)
    )
    mistaken = replace(source, rgb=rgb, alpha=pixels.alpha, noise=noise, rounding=rounding)
    inside = (y >= 0) & (y < shape[0]) & (x >= 0) & (x < shape[1])
    return replace(
        pair, reference=mistaken, candidate=target, valid=pair.valid & inside, broken=pair.broken & False
    )
