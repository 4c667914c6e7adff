"""Samples in rounds until an image is accurate enough, time is up, or the samples run out.

Every pixel gets the same samples, so that `spp` alone gives the image again. Without a time limit the rounds
depend only on the pixels, so a render stops at the same count every time.
"""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Literal, Protocol

from pathtracer.film.accuracy import relative_error
from pathtracer.film.film import Film
from pathtracer.jobs.options import Options

Stop = Literal["spp", "target_error", "time_limit"]

_TRUSTED_SAMPLES = 64  # fewer may all have missed the light, and show no error
_ROUNDED_TO = 16  # samples
_SLOW_GROWTH_FROM = 256  # samples; until then each pass has four times those of the last
_LEAST_GROWTH, _MOST_GROWTH = 1.125, 2
_MOST_TIMED_GROWTH = 4
_TIME_MARGIN = 0.9  # of the time left, which a round is planned to take
_WORTH_A_ROUND = 0.02  # of the last one's samples
_QUICK_PASS_SECONDS = 2


class Exposes(Protocol):
    @property
    def rate(self) -> float: ...

    def advance(self, film: Film, goal: int, gained: Callable[[int], None]) -> None: ...


class Rounds:
    """`goal` is the count of samples that the present round ends at. A resumed render is given it again."""

    def __init__(self, film: Film, options: Options, goal: int | None = None) -> None:
        self._film, self._options = film, options
        first = 1 if options.time_limit else _TRUSTED_SAMPLES if options.target_error else options.spp
        self.goal = min(goal if goal and options.stops_early else first, options.spp)
        if options.stops_early:
            self.goal = max(self.goal, int(film.samples.max()))

    def expose(self, exposure: Exposes, progress: Callable[[float], None], started: float) -> Stop:
        """The time limit counts from `started`. Returns what ended it."""
        film, options = self._film, self._options
        target, limit = options.target_error, options.time_limit or math.inf
        needed, shown, done = math.inf, 0.0, float(film.samples.mean())

        def gained(samples: int) -> None:
            nonlocal shown, done
            done += samples / len(film.samples)
            fraction = max(done / min(needed, options.spp), (perf_counter() - started) / limit)
            shown = max(shown, min(fraction, 0.99 if options.stops_early else 1))
            progress(shown)

        while True:
            before, round_started = done, perf_counter()
            self._finish_round(exposure, gained)
            taken, error = self.goal, relative_error(film.mean[:, :3], film.stderr) if target else math.inf
            if target and error <= target and taken >= min(_TRUSTED_SAMPLES, options.spp):
                return "target_error"
            if taken == options.spp:
                return "spp"
            if target:
                needed = max(taken * min(error / target, 1e6) ** 2, _TRUSTED_SAMPLES)
            goal = min(_toward(needed, taken, _MOST_GROWTH if target else _MOST_TIMED_GROWTH), options.spp)
            now = perf_counter()
            affordable = _TIME_MARGIN * (started + limit - now) * (taken - before) / (now - round_started)
            if taken - before < 0.5:  # a resumed round that was all but done says nothing of the speed
                affordable = 1 if options.time_limit else math.inf
            if now > started + limit or affordable < min(
                max(1, _WORTH_A_ROUND * (taken - before)), goal - taken
            ):
                return "time_limit"
            self.goal = int(min(goal, taken + affordable))

    def _finish_round(self, exposure: Exposes, gained: Callable[[int], None]) -> None:
        """Where the sums are kept, in passes over the whole image, so that an interruption leaves a picture."""
        film = self._film
        while (taken := int(film.samples.min())) < self.goal:
            quick = exposure.rate * _QUICK_PASS_SECONDS / len(film.samples)
            step = 1 << int(max(taken * (2 if taken >= _SLOW_GROWTH_FROM else 4), quick, 1)).bit_length() - 1
            exposure.advance(film, min(step, self.goal) if film.store else self.goal, gained)


def _toward(needed: float, taken: int, most_growth: int) -> int:
    """Sobol points often converge faster than `needed` assumes, so it is approached in steps."""
    if taken < _TRUSTED_SAMPLES:
        return min(_MOST_TIMED_GROWTH * taken, _TRUSTED_SAMPLES)
    return _ROUNDED_TO * math.ceil(min(max(needed, _LEAST_GROWTH * taken), most_growth * taken) / _ROUNDED_TO)
