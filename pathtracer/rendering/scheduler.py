"""Samples in rounds until an image is accurate enough, time is up, or the samples run out.

Every pixel gets the same samples, so that `spp` alone gives the image again. Without a time limit the rounds
depend only on the pixels, so a render stops at the same count every time.
"""

import math
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Literal

from pathtracer.film.accuracy import image_error
from pathtracer.film.film import Film
from pathtracer.options.path import Options

Stop = Literal["spp", "target_error", "time_limit"]

_TRUSTED_SAMPLES = 64  # Fewer samples may all have missed the light, and so show no error.
_GOAL_MULTIPLE = 16
_SLOW_GROWTH_FROM = 256  # Below this count a pass quadruples the samples, and from it on doubles them.
_MIN_GROWTH, _MAX_GROWTH = 1.125, 2
_MAX_TIMED_GROWTH = 4
_TIME_MARGIN = 0.9  # A round is planned to take this fraction of the time that is left.
_WORTH_A_ROUND = 0.02  # A round must add this fraction of the samples that the last one added.
_QUICK_PASS_SECONDS = 2


class SampleScheduler:
    """Plans the rounds. `goal` is the count of samples at which the present one ends, and a checkpoint keeps it."""

    def __init__(self, film: Film, options: Options, goal: int | None = None) -> None:
        self._film, self._options = film, options
        first = 1 if options.time_limit else _TRUSTED_SAMPLES if options.target_error else options.spp
        self.goal = min(goal if goal and options.stops_early else first, options.spp)
        if options.stops_early:
            self.goal = max(self.goal, int(film.samples.max()))
        self.stopped_by: Stop = "spp"
        self._done, self._needed = float(film.samples.mean()), math.inf  # Both are in samples per pixel.
        self._started = self._shown = 0.0

    def goals(self, rate: Callable[[], float], started: float) -> Iterator[int]:
        """Yields the counts of samples that the film is to be brought to, one after another.

        `rate` estimates the paths traced in a second, and the time limit counts from `started`. Where the sums are
        kept, a round is cut into passes over the whole image, so that an interruption leaves a picture.
        """
        film = self._film
        self._started = started
        stop = None
        while not stop:
            before = self._done
            round_started = perf_counter()
            while (taken := int(film.samples.min())) < self.goal:
                quick = rate() * _QUICK_PASS_SECONDS / len(film.samples)
                step = (
                    1 << int(max(taken * (2 if taken >= _SLOW_GROWTH_FROM else 4), quick, 1)).bit_length() - 1
                )
                yield min(step, self.goal) if film.store else self.goal
            stop = self._plan_round(self.goal - before, round_started)
        self.stopped_by = stop

    def count(self, samples: int) -> float:
        """Takes note of a launch's samples, and returns the finished fraction of the render."""
        options = self._options
        self._done += samples / len(self._film.samples)
        by_time = (perf_counter() - self._started) / (options.time_limit or math.inf)
        fraction = max(self._done / min(self._needed, options.spp), by_time)
        self._shown = max(self._shown, min(fraction, 0.99 if options.stops_early else 1))
        return self._shown

    def _plan_round(self, gained: float, round_started: float) -> Stop | None:
        """Sets the next `goal`, or says why to stop. Each pixel `gained` so many samples in the last round."""
        film, options, taken = self._film, self._options, self.goal
        target = options.target_error
        error = image_error(*film.shown()) if target else math.inf
        if target and error <= target and taken >= min(_TRUSTED_SAMPLES, options.spp):
            return "target_error"
        if taken == options.spp:
            return "spp"
        if target:
            self._needed = max(taken * min(error / target, 1e6) ** 2, _TRUSTED_SAMPLES)
        goal = min(_toward(self._needed, taken, _MAX_GROWTH if target else _MAX_TIMED_GROWTH), options.spp)
        now = perf_counter()
        left = self._started + (options.time_limit or math.inf) - now
        affordable = _TIME_MARGIN * left * gained / (now - round_started)
        if gained < 0.5:  # A resumed round that was nearly done says nothing of the speed.
            affordable = 1 if options.time_limit else math.inf
        if left < 0 or affordable < min(max(1, _WORTH_A_ROUND * gained), goal - taken):
            return "time_limit"
        self.goal = int(min(goal, taken + affordable))
        return None


def _toward(needed: float, taken: int, max_growth: int) -> int:
    """Returns the next goal. `needed` is approached in steps, since Sobol points often converge sooner."""
    if taken < _TRUSTED_SAMPLES:
        return min(_MAX_TIMED_GROWTH * taken, _TRUSTED_SAMPLES)
    return _GOAL_MULTIPLE * math.ceil(
        min(max(needed, _MIN_GROWTH * taken), max_growth * taken) / _GOAL_MULTIPLE
    )
