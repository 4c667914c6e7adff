"""What a window's pixels have gathered so far."""

from collections.abc import Iterator

import numpy as np

from pathtracer.film.store import SumStore
from pathtracer.film.sums import BLOCK_DEPTH, Sums

# What the tally counts. A kernel adds to the first two.
NON_FINITE, IOR_STACK_OVERFLOWS, PATHS = range(3)


class Film:
    """Pixels are numbered row by row, and each has its own count of `samples`.

    Without a `store`, a pixel can be given its samples only once. If the store fails, the film is no longer whole.
    """

    def __init__(
        self, pixels: int, channels: int, replicates: int, first_sample: int, store: SumStore | None
    ) -> None:
        self.replicates = replicates
        self.block = BLOCK_DEPTH * replicates
        self.first_sample = first_sample
        self.store = store
        self.is_whole = True
        self.samples, self.tally = np.zeros(pixels, np.int32), np.zeros(3, np.int64)
        self.mean = np.zeros((pixels, channels), np.float32)
        self.stderr = np.full((pixels, 3), np.inf, np.float32)

    def runs(self, goal: int) -> list[range]:
        """Of neighbours that have the same count of samples, which is below the goal."""
        starts = np.flatnonzero(np.diff(self.samples, prepend=-1)).tolist()
        runs = map(range, starts, [*starts[1:], len(self.samples)])
        return [run for run in runs if self.samples[run.start] < goal]

    def block_ends(self, goal: int) -> Iterator[int]:
        """Yields the counts of samples at which blocks end, up to the goal. The caller brings the film to each."""
        while (taken := int(self.samples.min())) < goal:
            end = ((self.first_sample + taken) // self.block + 1) * self.block
            yield min(goal, end - self.first_sample)

    def sums(self, run: range) -> Sums:
        taken = int(self.samples[run.start])
        if not (self.store and taken):
            return Sums.empty(self.mean.shape[1], self.replicates, len(run), self.first_sample)
        return self.store.read(run.start, len(run), self.first_sample, self.first_sample + taken)

    def put(self, run: range, sums: Sums, tally: np.ndarray) -> None:
        """`tally` is of the samples that are new in `sums`."""
        (mean, stderr) = sums.mean_and_error()
        part = slice(run.start, run.stop)
        self.is_whole = False
        if self.store:
            self.store.write(run.start, sums)
        self.mean[part] = mean.T
        self.stderr[part] = stderr.T
        self.samples[part] = sums.end - sums.first
        self.tally += tally
        self.is_whole = True
