"""How many paths a launch may take, from the time that earlier ones took."""

import math

import numpy as np

# A launch is planned to take several times as long as the quickest so far, which is mostly overhead.
# Windows resets a GPU after two seconds in one launch.
_LEAST_SECONDS, _MOST_SECONDS_ON_GPU, _WORK_TO_OVERHEAD = 0.2, 0.5, 8
_FIRST_PATHS, _LEAST_PATHS_ON_GPU, _MOST_GROWTH = 2**14, 2**12, 4
_LEAST_TIMED_SHARE = 1 / 32  # of `paths`: the time of a smaller launch may be all overhead


class LaunchSize:
    """A launch of `paths` is expected to take `seconds`."""

    def __init__(self, on_gpu: bool) -> None:
        self.paths, self.seconds, self._quickest = _FIRST_PATHS, _LEAST_SECONDS, math.inf
        self.least = _LEAST_PATHS_ON_GPU if on_gpu else _FIRST_PATHS
        self._most_seconds = _MOST_SECONDS_ON_GPU if on_gpu else _LEAST_SECONDS

    def record(self, paths: int, seconds: float) -> None:
        """Overhead makes a small launch look slow, so one that is in time lowers `paths` only to keep it safe."""
        self._quickest = min(self._quickest, seconds)
        self.seconds = min(max(_WORK_TO_OVERHEAD * self._quickest, _LEAST_SECONDS), self._most_seconds)
        wanted = paths * self.seconds / seconds
        if seconds < self.seconds:
            work, safe = seconds - self._quickest, math.inf
            if work > 0 and paths >= _LEAST_TIMED_SHARE * self.paths:
                safe = paths * (self._most_seconds - self._quickest) / work
            wanted = max(wanted, min(self.paths, safe))
        self.paths = int(np.clip(wanted, self.least, _MOST_GROWTH * self.paths))
