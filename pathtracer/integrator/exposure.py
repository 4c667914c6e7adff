"""Adds samples to a film, in launches short enough for progress and Ctrl-C."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer import backend
from pathtracer.errors import DeviceError
from pathtracer.film.film import PATHS, Film
from pathtracer.film.sums import BLOCK_DEPTH, Blocks, Sums
from pathtracer.integrator.launch import CUT_SHORT, launch
from pathtracer.integrator.launch_size import LaunchSize
from pathtracer.integrator.plan import EARLY_SAMPLES, Plan
from pathtracer.scene.settings import MAX_SAMPLES

_HELD_SECONDS = 1  # the longest that a run's new samples stay off the film
_RUN_SAMPLES = 256  # a run has as many pixels as take so many samples in one launch
_MAX_TASKS = 2**20  # in one launch; it bounds the memory
# New pixels may cost far more than the last, so a GPU's first launch on them has this share of the paths.
_FIRST_SHARE = 1 / 16


class Exposure:
    """The result does not depend on how the work is cut. `plan_for` gives the plan of the sample with an index."""

    def __init__(self, scene: tuple[Any, ...], job: np.ndarray, plan_for: Callable[[int], Plan]) -> None:
        self._scene, self._job, self._plan_for = scene, job, plan_for
        self._on_gpu, self._longest_step = backend.on_gpu(), MAX_SAMPLES
        self._size = LaunchSize(self._on_gpu)
        self._last_run = range(0)
        self._block = BLOCK_DEPTH * int(job["replicates"])
        self._most_blocks = _MAX_TASKS // int(job["replicates"])  # of all pixels together

    @property
    def rate(self) -> float:
        """Roughly, in paths a second."""
        return self._size.paths / self._size.seconds

    def advance(self, film: Film, goal: int, gained: Callable[[int], None]) -> None:
        """Bring every pixel to that many samples. `gained` hears of each launch's, and may raise to end it."""
        stop = film.first_sample + goal
        for rest in film.runs(goal):
            step = min(goal - int(film.samples[rest.start]), max(self._block, _RUN_SAMPLES))
            while rest:
                count = self._fitting(rest, self._size.paths // min(step, self._longest_step), stop - 1)
                run, rest = rest[:count], rest[count:]
                sums = film.sums(run)
                while sums.end < stop:
                    tally, until = np.zeros_like(film.tally), time.perf_counter() + _HELD_SECONDS
                    try:
                        while sums.end < stop and time.perf_counter() < until:
                            gained(self._add_some(sums, tally, run, stop) * len(run))
                    finally:
                        film.put(run, sums, tally)

    def fill(self, blocks: Blocks, run: range, stop: int) -> np.ndarray:
        """Add the samples up to `stop` for a few pixels, and return their tally."""
        tally = np.zeros(PATHS + 1, np.int64)
        while blocks.end < stop:
            self._add_some(blocks, tally, run, stop)
        return tally

    def _fitting(self, pixels: range, paths: int, sample: int) -> int:
        """How many of those pixels, from the first on, take that many paths for that sample."""
        if self._on_gpu:  # a small launch takes fewer samples, and keeps its threads
            paths = max(paths, self._size.least)
        count = min(paths, self._most_blocks, len(pixels))
        allotted = self._plan_for(sample).allotted(self._job, pixels.start, count)
        return int(np.searchsorted(np.cumsum(allotted["paths"]), paths).clip(max=count - 1)) + 1

    def _add_some(self, sums: Sums | Blocks, tally: np.ndarray, run: range, stop: int) -> int:
        plan = self._plan_for(sums.end)
        if plan is not self._plan_for(stop - 1):
            stop = EARLY_SAMPLES
        allotted = plan.allotted(self._job, run.start, len(run))
        paths = int(allotted["paths"].sum())
        # A GPU's launch may end within a block, so it is offered one more.
        blocks = self._size.paths // self._block // paths + self._on_gpu
        blocks = max(1, min(blocks, self._most_blocks // len(allotted)))
        end = min((sums.end // self._block + blocks) * self._block, sums.end + self._longest_step, stop)
        if self._on_gpu:
            share, self._last_run = 1 if run == self._last_run else _FIRST_SHARE, run
            end = min(end, sums.end + max(1, int(share * self._size.paths / paths)))
        step, started, added = end - sums.end, time.perf_counter(), sums.blocks_until(end)
        self._job["first_sample"], self._job["end_sample"] = sums.end, end
        counted = launch(self._scene, self._job, plan, run.start, allotted, added)
        if counted is None:
            self._longest_step = _shorter(step, self._block)
            return 0
        sums.add(added, end)
        tally[:PATHS] += counted
        tally[PATHS] += paths * step
        self._size.record(paths * step, time.perf_counter() - started)
        return step


def _shorter(step: int, block: int) -> int:
    replicates = block // BLOCK_DEPTH
    if step <= replicates:
        raise DeviceError(CUT_SHORT)
    return max(replicates, min(step, block) // 4)
