"""Sums samples so that the result does not depend on how they were batched, and finds the error of their mean.

With K replicates, sample i of a pixel belongs to replicate i mod K, and each replicate is an independently scrambled
sequence. A kernel adds up the samples of one block in float32, in order. The blocks are added up here, also in order.
Blocks lie at fixed sample indices, so the same additions happen whatever the batches are.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pathtracer.film.channels import Channels

UNSTATED_REPLICATES = 16  # An image whose header has no count of replicates was made with so many.
BLOCK_DEPTH = 16  # A block holds so many samples of each replicate.
_STEP = 1e-3  # A function's slope is measured over this fraction of a deviation.


class Sums:
    """Holds the sums of some pixels' samples from index `first` up to `end`. They start at zero.

    The complete blocks are in `total`, (rows, pixels), and in `spread`, (varying rows, K, pixels). The spread is each
    replicate's sum less an amount that is the same for all replicates, so that float32 loses little to rounding. It
    is NaN where it is unknown. If `end` falls within a block, that block is `open`, (rows, K, pixels).
    """

    def __init__(self, channels: Channels, replicates: int, pixels: int, first: int, end: int) -> None:
        self.first, self.end = first, end
        self.block = BLOCK_DEPTH * replicates
        self.total = np.zeros((len(channels.row_names), pixels))
        self.spread = np.zeros((len(channels.varying_rows), replicates, pixels), np.float32)
        self.open: np.ndarray | None = None
        # A slice copies nothing, and will do if the varying rows come first.
        rows = channels.varying_rows
        self._varying = slice(len(rows)) if rows[-1] < len(rows) else rows

    def imitate(self, mean: np.ndarray, stderr: np.ndarray) -> None:
        """Takes values that give this `mean_and_error`, for an image that was saved without its sums."""
        counts, taken = self._counts(), self.end - self.first
        signs = np.zeros(len(counts))
        signs[counts > 0] = (-1.0) ** np.arange(np.count_nonzero(counts))
        signs[counts > 0] -= signs[counts > 0].mean()
        signs *= np.sqrt(taken / max((signs**2 / np.maximum(taken - counts, 1)).sum(), 1e-300))
        # With a single replicate the mean alone gives the spread. With more, an unknown error stays unknown.
        stderr = np.where(np.isfinite(stderr), stderr, np.nan if signs.any() else 0)
        self.total[:] = mean.astype(float) * taken
        self.spread[:] = (counts - counts.mean())[:, None] * mean[self._varying, None] + signs[
            :, None
        ] * stderr[:, None]

    def blocks_until(self, end: int) -> np.ndarray:
        """Returns the (rows, blocks, K, pixels) array to which a kernel adds the samples up to `end`."""
        count = -(-end // self.block) - self.end // self.block
        blocks = np.zeros((len(self.total), count, *self.spread.shape[1:]), np.float32)
        if self.open is not None:
            blocks[:, 0] = self.open
        return blocks

    def add(self, blocks: np.ndarray, end: int) -> None:
        closed = end // self.block - self.end // self.block
        for index in range(closed):
            self._close(blocks[:, index], self.total, self.spread)
        self.open = blocks[:, closed] if closed < blocks.shape[1] else None
        self.end = end

    def mean_and_error(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the mean of each row, and the standard error of each varying row, which is infinite if unknown.

        Replicates may differ by one sample, and a Sobol sequence's variance is no simple function of its length.
        So each replicate estimates its own variance, as in MacKinnon and White's estimator HC2.
        """
        mean, spread = self._mean_and_spread()
        return mean, self._error(mean, spread, mean[self._varying], lambda deviation: deviation)

    def error_of(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Returns the standard error of a smooth function of the rows' means, to first order."""
        mean, spread = self._mean_and_spread()
        value, step = function(mean), _STEP / max(self.end - self.first, 1)

        def change(deviation: np.ndarray) -> np.ndarray:
            moved = mean.copy()
            moved[self._varying] += step * deviation
            return (function(moved) - value) / step

        return self._error(mean, spread, value, change)

    def _mean_and_spread(self) -> tuple[np.ndarray, np.ndarray]:
        total, spread = self.total, self.spread
        if self.open is not None:
            total, spread = total.copy(), spread.copy()
            self._close(self.open, total, spread)
        return total / max(self.end - self.first, 1), spread

    def _error(
        self,
        mean: np.ndarray,
        spread: np.ndarray,
        value: np.ndarray,
        change: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """`change` tells what the deviation of a replicate's sums does to the `value`, times the count of samples."""
        counts, taken = self._counts(), self.end - self.first
        if np.count_nonzero(counts) < 2:
            return np.full_like(value, np.inf)
        centre = _over_replicates(spread) / len(counts)
        squares = np.zeros_like(value)
        for count in set(counts.tolist()) - {0}:
            expected = centre + (count - counts.mean()) * mean[self._varying]
            parts = sum(
                np.square(change(spread[:, index] - expected)) for index in np.flatnonzero(counts == count)
            )
            squares += parts / (taken - count)
        return np.where(np.isnan(squares), np.inf, np.sqrt(squares / taken))

    def _counts(self) -> np.ndarray:
        """Returns how many of the samples belong to each replicate."""
        replicate = np.arange(count := self.spread.shape[1])
        return (self.end - 1 - replicate) // count - (self.first - 1 - replicate) // count

    def _close(self, block: np.ndarray, total: np.ndarray, spread: np.ndarray) -> None:
        added = _over_replicates(block)
        total += added
        spread += block[self._varying] - (added[self._varying, None] / block.shape[1]).astype(np.float32)


@dataclass
class Blocks:
    """Takes samples as `Sums` does, but keeps the blocks apart, for another process to add to its sums.

    `values` is laid out as `Sums.blocks_until` gives it, and starts with the block that `first` falls within.
    """

    first: int
    end: int
    values: np.ndarray

    def blocks_until(self, end: int) -> np.ndarray:
        return self._part(end).copy()

    def add(self, blocks: np.ndarray, end: int) -> None:
        self._part(end)[:], self.end = blocks, end

    def _part(self, end: int) -> np.ndarray:
        block = BLOCK_DEPTH * self.values.shape[2]
        skipped = self.first // block
        return self.values[:, self.end // block - skipped : -(-end // block) - skipped]


def _over_replicates(values: np.ndarray) -> np.ndarray:
    """Adds up the replicates in float64 and in a fixed order. The order of `np.sum` depends on the array's shape."""
    total = values[:, 0].astype(float)
    for index in range(1, values.shape[1]):
        total += values[:, index]
    return total
