"""Holds what the pixels of a render have gathered so far."""

from collections.abc import Iterator

import numpy as np

from pathtracer.film.channels import Channels, Layers, layers_in, rows_of
from pathtracer.film.composite import Compositor
from pathtracer.film.exr_space import ExrSpace, mixed
from pathtracer.film.store import SumStore
from pathtracer.film.sums import BLOCK_DEPTH, Sums
from pathtracer.options.aovs import COLOR, WORKING_STDERR_CHANNELS

# These are the indices of the counters in a film's `tally`. Kernels add to the first two.
NON_FINITE, INTERIOR_OVERFLOWS, PATHS = range(3)


class Film:
    """Has a count of `samples` for each pixel, row by row, and a record of the channels' `mean` and `stderr`.

    Without a `store` for the sums, a pixel must be given all its samples at once. If the store fails during a write,
    `is_whole` stays false, and the film must not be saved. With a `compositor` it also has the errors of that one's
    layers, which only the sums can give. So it is with the errors that the colours have in another `space`.
    """

    def __init__(
        self,
        pixels: int,
        channels: Channels,
        replicates: int,
        first_sample: int,
        store: SumStore | None,
        compositor: Compositor | None = None,
        space: ExrSpace | None = None,
    ) -> None:
        self.channels, self.replicates = channels, replicates
        self.block = BLOCK_DEPTH * replicates
        self.first_sample = first_sample
        self.store = store
        self.is_whole = True
        self.samples, self.tally = np.zeros(pixels, np.int32), np.zeros(3, np.int64)
        self.mean = np.zeros(pixels, channels.record)
        self.stderr = np.full(pixels * len(channels.varying_rows), np.inf, np.float32).view(channels.varying)
        self.compositor, self.composite_errors = compositor, Layers()
        if compositor:
            for name, values in compositor.noisy(
                layers_in(channels.record, rows_of(self.mean[:1])), slice(1)
            ).items():
                self.composite_errors[name] = np.full((pixels, values.shape[1]), np.inf, np.float32)
        names = (*(channels.varying.names or ()), *self.composite_errors) if space else ()
        self.space = space
        self.converted_errors = {
            name: np.full((pixels, 3), np.inf, np.float32)
            for name in names
            if name in WORKING_STDERR_CHANNELS
        }

    @property
    def means(self) -> Layers:
        return layers_in(self.channels.record, rows_of(self.mean))

    @property
    def errors(self) -> Layers:
        return layers_in(self.channels.varying, rows_of(self.stderr))

    def shown(self) -> tuple[Layers, Layers]:
        """Returns the layers of the finished image that have an error, and those errors."""
        if not self.compositor:
            return self.means, self.errors
        return self.compositor.noisy(self.means), self.composite_errors

    def runs(self, goal: int) -> list[range]:
        """Returns the runs of consecutive pixels that have equal counts of samples, if that count is below `goal`."""
        starts = np.flatnonzero(np.diff(self.samples, prepend=-1)).tolist()
        runs = map(range, starts, [*starts[1:], len(self.samples)])
        return [run for run in runs if self.samples[run.start] < goal]

    def step_ends(self, goal: int, step: int) -> Iterator[int]:
        """Yields the counts of samples at which such steps end, up to the goal. The caller brings the film to each."""
        while (taken := int(self.samples.min())) < goal:
            end = ((self.first_sample + taken) // step + 1) * step
            yield min(goal, end - self.first_sample)

    def sums(self, run: range) -> Sums:
        taken = int(self.samples[run.start])
        sums = Sums(self.channels, self.replicates, len(run), self.first_sample, self.first_sample + taken)
        if self.store and taken:
            self.store.read(run, sums)
        return sums

    def put(self, run: range, sums: Sums, tally: np.ndarray) -> None:
        """Replaces the sums of a run of pixels. `tally` counts only the samples that are new in them."""
        mean, stderr = sums.mean_and_error()
        part = slice(run.start, run.stop)
        self.is_whole = False
        if self.store:
            self.store.write(run, sums)
        rows_of(self.mean[part])[:] = mean
        rows_of(self.stderr[part])[:] = stderr
        self.find_composite_errors(run, sums)
        self.find_converted_errors(run, sums)
        self.samples[part] = sums.end - sums.first
        self.tally += tally
        self.is_whole = True

    def find_composite_errors(self, run: range, sums: Sums) -> None:
        """Some checkpoints have the spread of the colour alone. Its own error then stands for that of the whole."""
        if not (compositor := self.compositor):
            return
        part = slice(run.start, run.stop)

        def composed(rows: np.ndarray) -> np.ndarray:
            return np.vstack(
                [each.T for each in compositor.noisy(layers_in(self.channels.record, rows), part).values()]
            )

        _deal(sums.error_of(composed), self.composite_errors, part)
        color = self.composite_errors[COLOR][part]
        np.copyto(color, self.stderr[COLOR][part], where=np.isinf(color))

    def find_converted_errors(self, run: range, sums: Sums) -> None:
        """Converts each replicate, since the errors of a pixel's channels are correlated."""
        if not (space := self.space):
            return
        part = slice(run.start, run.stop)
        matrices = {name: space.matrix(name) for name in self.converted_errors}

        def converted(rows: np.ndarray) -> np.ndarray:
            layers = layers_in(self.channels.record, rows)
            layers |= self.compositor.noisy(layers, part) if self.compositor else {}
            return np.vstack([mixed(matrix, layers[name].T) for name, matrix in matrices.items()])

        _deal(sums.error_of(converted), self.converted_errors, part)


def _deal(rows: np.ndarray, layers: Layers, part: slice) -> None:
    """Writes the rows to those pixels of the layers, in turn."""
    for values in layers.values():
        values[part], rows = rows[: values.shape[1]].T, rows[values.shape[1] :]
