"""Adds samples to a film, in launches short enough for progress and Ctrl-C."""

import time
from collections.abc import Callable

import numpy as np

from pathtracer.compute import backend
from pathtracer.errors import DeviceError
from pathtracer.film.film import PATHS, Film
from pathtracer.film.sums import BLOCK_DEPTH, Blocks, Sums
from pathtracer.integrator.host.launch import CUT_SHORT, LaunchSize, launch
from pathtracer.integrator.host.sampling_plan import EARLY_SAMPLES, SamplingPlan
from pathtracer.packed.layout import PackedScene
from pathtracer.scene.settings import MAX_SAMPLES

_HELD_SECONDS = 1  # A run's new samples stay off the film for at most this long.
_RUN_SAMPLES = 256  # A run has as many pixels as can take so many samples in one launch.
_MAX_TASKS = 2**20  # This bounds the memory of one launch.
# New pixels may cost far more than the last, so a GPU's first launch on them has this fraction of the paths.
_FIRST_FRACTION = 1 / 16
_LEAST_TASKS_OF_THREAD = 2**11  # A wave of the CPU runs half empty while its last tasks end.


class Launcher:
    """The result does not depend on how the work is cut. `plan_for` gives the plan of the sample with an index."""

    def __init__(self, scene: PackedScene, job: np.ndarray, plan_for: Callable[[int], SamplingPlan]) -> None:
        self._scene, self._job, self._plan_for = scene, job, plan_for
        self._on_gpu = backend.on_gpu()
        self._longest_step = MAX_SAMPLES
        self._size = LaunchSize(self._on_gpu)
        self._last_run = range(0)
        self._block = BLOCK_DEPTH * int(job["replicates"])
        threads = 0 if self._on_gpu else backend.current_device().threads
        self._least_pixels = threads * _LEAST_TASKS_OF_THREAD // int(job["replicates"])
        self._most_blocks = _MAX_TASKS // int(job["replicates"])  # This counts all pixels together.

    @property
    def rate(self) -> float:
        """Estimates how many paths are traced in a second."""
        return self._size.paths / self._size.seconds

    def advance(self, film: Film, goal: int, gained: Callable[[int], None]) -> None:
        """Brings every pixel to that many samples. `gained` is told the samples of each launch, and may raise."""
        stop = film.first_sample + goal
        for rest in film.runs(goal):
            depth = min(goal - int(film.samples[rest.start]), max(self._block, _RUN_SAMPLES))
            while rest:
                count = self._fitting(rest, self._size.paths // min(depth, self._longest_step), stop - 1)
                run, rest = rest[:count], rest[count:]
                sums = film.sums(run)
                while sums.end < stop:
                    tally = np.zeros_like(film.tally)
                    until = time.perf_counter() + _HELD_SECONDS
                    try:
                        while sums.end < stop and time.perf_counter() < until:
                            gained(self._step(sums, run, stop, tally) * len(run))
                    finally:
                        film.put(run, sums, tally)

    def fill(self, blocks: Blocks, run: range, stop: int) -> np.ndarray:
        """Adds the samples up to `stop` for a few pixels, and returns their tally."""
        tally = np.zeros(PATHS + 1, np.int64)
        while blocks.end < stop:
            self._step(blocks, run, stop, tally)
        return tally

    def _fitting(self, pixels: range, paths: int, sample: int) -> int:
        """Counts how many of those pixels, from the first on, take that many paths for that sample."""
        if self._on_gpu:  # A small launch takes fewer samples, and keeps its threads.
            paths = max(paths, self._size.least)
        count = min(paths, self._most_blocks, len(pixels))
        budget = self._plan_for(sample).budget(self._job, pixels.start, count)
        count = int(np.searchsorted(np.cumsum(budget["paths"]), paths).clip(max=count - 1)) + 1
        # Costly paths would leave too few tasks, so a launch takes more pixels and fewer samples.
        if self._scene.features.media.present:
            count = max(count, self._least_pixels)
        return count

    def _step(self, sums: Sums | Blocks, run: range, stop: int, tally: np.ndarray) -> int:
        """Makes one launch, and returns the samples that each pixel has gained: none if it was cut short."""
        plan = self._plan_for(sums.end)
        if plan is not self._plan_for(stop - 1):
            stop = EARLY_SAMPLES
        budget = plan.budget(self._job, run.start, len(run))
        paths = int(budget["paths"].sum())
        end = min(self._end_of_step(sums.end, run, paths), stop)
        self._job["first_sample"], self._job["end_sample"] = sums.end, end
        started = time.perf_counter()
        samples, added = end - sums.end, sums.blocks_until(end)
        counted = launch(self._scene, self._job, plan, run.start, budget, added)
        if counted is None:
            self._longest_step = _shorter(samples, self._block)
            return 0
        sums.add(added, end)
        tally[:PATHS] += counted[:PATHS]
        tally[PATHS] += paths * samples
        self._size.record(paths * samples, time.perf_counter() - started)
        return samples

    def _end_of_step(self, first: int, run: range, paths: int) -> int:
        """Returns the sample at which a launch should end, if each sample of the run takes that many paths."""
        # A GPU's launch may end within a block, so it is offered one more.
        blocks = self._size.paths // self._block // paths + self._on_gpu
        blocks = max(1, min(blocks, self._most_blocks // len(run)))
        end = min((first // self._block + blocks) * self._block, first + self._longest_step)
        if self._on_gpu:
            fraction = 1 if run == self._last_run else _FIRST_FRACTION
            self._last_run = run
            return min(end, first + max(1, int(fraction * self._size.paths / paths)))
        if self._scene.features.media.present:
            replicates = self._block // BLOCK_DEPTH
            return min(end, first + max(1, self._size.paths // paths // replicates) * replicates)
        return end


def _shorter(step: int, block: int) -> int:
    replicates = block // BLOCK_DEPTH
    if step <= replicates:
        raise DeviceError(CUT_SHORT)
    return max(replicates, min(step, block) // 4)
