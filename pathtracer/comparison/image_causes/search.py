"""Finds the few mistakes that best explain a difference."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from pathtracer.comparison.image_causes.alignment import evident_flips, whole_pixel_shift
from pathtracer.comparison.image_causes.misfit import Gauge, Misfit
from pathtracer.comparison.image_causes.mistakes import ALPHAS, GAMMAS, ORDERS, Mistakes, Subject
from pathtracer.film.tonemap import TONEMAPS

# A mistake is named only if it divides the error by this much. A curve or a gain fits part of almost any
# difference in lighting, so more is asked of those.
_EVIDENCE = {"gain": 3.9, "tonemap": 4, "gamma": 4, "offset": 8}
_USUAL_EVIDENCE = 2
# Little is asked during the search, since one of two mistakes may do little alone.
_EVIDENCE_WHILE_SEARCHING = 1.03
_RIVAL = 1.5
_NOISE_MARGIN = 0.1
_NEGLIGIBLE = 2e-7
_NEARLY_NOTHING = 0.03
_SWEEPS = 3


class Search:
    def __init__(self, subject: Subject, gauge: Gauge) -> None:
        self._subject, self._gauge = subject, gauge
        self._fitted: dict[Mistakes, Mistakes] = {}
        # Flips that the edges bear out need no more evidence, however different the lighting is.
        self._evident = self._improved(Mistakes(), [evident_flips(subject)])

    def best(self) -> Mistakes:
        """Improves one kind of mistake at a time, and then keeps only those that lessen the error enough."""
        current = self._evident
        for _ in range(_SWEEPS):
            before = current
            for moves in self._gains, self._rearrangements, self._tones, self._alphas, self._shifts:
                current = self._improved(current, moves(current))
            if current == before:
                break
        for count in range(len(current.made)):
            for dropped in itertools.combinations(current.made, count):
                self._improved(current, self._gains(current.without(*dropped)))
        best = min(self._gauge.measured, key=self._cost)
        return best if self._follows_the_picture(best) else self._evident

    def rivals(self, best: Mistakes) -> list[Mistakes]:
        """Gives other kinds of single mistake that fit about as well as a single best one, as in a symmetric image."""
        by_kind: dict[str, Mistakes] = {}
        for other in sorted(self._gauge.measured, key=self._cost):
            if len(other.made) == len(best.made) == 1 and self._cost(other) <= _RIVAL * self._cost(best):
                by_kind.setdefault(other.made[0], other)
        return [other for kind, other in by_kind.items() if kind not in best.made]

    def _follows_the_picture(self, mistakes: Mistakes) -> bool:
        """Whether the mistakes beat a flat image, or leave next to nothing.

        A gain or a curve brings any image nearer to any other, if only by flattening it.
        """
        flat = _beyond_noise(self._gauge.of_flat_image())
        noise = self._gauge(mistakes).noise
        bounds = flat / _USUAL_EVIDENCE, _NEARLY_NOTHING * self._error(Mistakes()), noise + 2 * _NEGLIGIBLE
        return self._error(mistakes) <= max(bounds)

    def _error(self, mistakes: Mistakes) -> float:
        return _beyond_noise(self._gauge(mistakes))

    def _cost(self, mistakes: Mistakes) -> float:
        evidence = [
            _EVIDENCE.get(name, _USUAL_EVIDENCE) for name in mistakes.made if name not in self._evident.made
        ]
        # These can fit more kinds of difference than any other, so still more is asked of them.
        if mistakes.alpha == "background" or {"gain", "gamma"} <= set(mistakes.made):
            evidence.append(_USUAL_EVIDENCE)
        return self._error(mistakes) * float(np.prod(evidence))

    def _improved(self, current: Mistakes, moves: Iterable[Mistakes]) -> Mistakes:
        return min([current, *moves], key=lambda m: self._error(m) * _EVIDENCE_WHILE_SEARCHING ** len(m.made))

    def _gains(self, current: Mistakes) -> list[Mistakes]:
        plain = current.without("gain")
        if plain not in self._fitted:
            self._fitted[plain] = self._gauge.with_best_gain(plain)
        return [plain, self._fitted[plain]]

    def _rearrangements(self, current: Mistakes) -> Iterator[Mistakes]:
        for start in dict.fromkeys([current.without("shift"), current]):
            for flip_y, flip_x, order in itertools.product((False, True), (False, True), ORDERS):
                moved = replace(start, flip_y=flip_y, flip_x=flip_x, channel_order=order)
                yield from (moved, moved.without("gain"))

    def _tones(self, current: Mistakes) -> Iterator[Mistakes]:
        if not self._subject.swapped:
            yield self._gauge.with_best_offset(current.without("gain", "gamma", "tonemap"))
        tonemaps = [name for name in TONEMAPS if name != self._subject.tonemap]
        for start in dict.fromkeys([current.without("gamma", "tonemap", "offset"), current]):
            for gamma in None, *GAMMAS:
                yield from self._gains(replace(start, gamma=gamma))
            for tonemap in None, *tonemaps:
                yield from self._gains(replace(start, tonemap=tonemap))

    def _alphas(self, current: Mistakes) -> Iterator[Mistakes]:
        source = self._subject.source.transparent
        target = self._subject.target.transparent
        for alpha in None, *ALPHAS:
            if source != target if alpha == "background" else source:
                yield from self._gains(replace(current, alpha=alpha))

    def _shifts(self, current: Mistakes) -> Iterator[Mistakes]:
        starts = [current.without("shift"), replace(current, shift=whole_pixel_shift(self._subject, current))]
        best = self._improved(current, starts)
        for step in 1, 0.5, 0.25:
            offsets = itertools.product((-step, 0, step), repeat=2)
            x, y = best.shift
            best = self._improved(best, [replace(best, shift=(x + dx, y + dy)) for dx, dy in offsets])
        yield best


def _beyond_noise(misfit: Misfit) -> float:
    """Gives the error that noise does not explain, plus a little of the noise.

    That little keeps chance from halving an error, and leaves something to compare if the images share their noise.
    """
    return max(misfit.total - misfit.noise, 0) + _NOISE_MARGIN * min(misfit) + _NEGLIGIBLE
