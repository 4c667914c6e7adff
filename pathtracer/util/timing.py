"""Where the time of a render goes, and when its work is due to be saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

IMPORTED = perf_counter()  # The package imports this module before any other.

# Checkpoints lie this fraction of the time so far apart, up to a limit.
_AT_RISK, _LONGEST_SECONDS = 0.1, 120
_WORK_TO_SAVING = 20  # The work between checkpoints lasts at least this many times as long as saving one.


class Stopwatch:
    def __init__(self) -> None:
        self.seconds = {"compile": 0.0, "build": 0.0, "render": 0.0}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Adds the block's time to `stage`, less that of any stages that are timed within it."""
        started, before = perf_counter(), sum(self.seconds.values())
        yield
        self.seconds[stage] += perf_counter() - started - (sum(self.seconds.values()) - before)


class CheckpointTimer:
    def __init__(self, least_seconds: float) -> None:
        self._least = least_seconds
        self._started = perf_counter()
        self._next = self._started + least_seconds

    @property
    def is_due(self) -> bool:
        return perf_counter() >= self._next

    @contextmanager
    def saving(self) -> Iterator[None]:
        before = perf_counter()
        try:
            yield
        finally:
            now = perf_counter()
            at_risk = min(_AT_RISK * (now - self._started), _LONGEST_SECONDS)
            self._next = now + max(self._least, at_risk, _WORK_TO_SAVING * (now - before))
