"""Sums of samples that do not depend on how the samples were batched, and the error of their mean.

Of K replicates, sample i of a pixel belongs to number i mod K, and each is an independently scrambled
sequence. A kernel adds the samples of one block in float32, in order; the blocks are added here, in order.
Blocks lie at fixed sample indices, so the same additions happen whatever the batches are.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

UNSTATED_REPLICATES = 16  # of an image whose header does not give them
BLOCK_DEPTH = 16  # the samples of each replicate in a block


@dataclass
class Sums:
    """Of some pixels, over the samples from `first` up to `end`. The channels start with R, G, B and A.

    The blocks that are complete are in `total`, (channels, pixels) of float64, and in `spread`, (3, K, pixels)
    of float32: each replicate's sum, less an amount that is the same for all, so that little is lost to rounding.
    `open`, (channels, K, pixels), is the block that `end` falls within, if any.
    """

    first: int
    end: int
    total: np.ndarray
    spread: np.ndarray
    open: np.ndarray | None = None

    @classmethod
    def empty(cls, channels: int, replicates: int, pixels: int, first: int) -> Self:
        return cls(first, first, np.zeros((channels, pixels)), np.zeros((3, replicates, pixels), np.float32))

    @classmethod
    def guessed(cls, mean: np.ndarray, stderr: np.ndarray, replicates: int, first: int, end: int) -> Self:
        """Sums with that mean and error, both (channels, pixels), for an image that has no exact state."""
        counts = _counts(replicates, first, end)
        taken = end - first
        signs = np.zeros(replicates)
        signs[counts > 0] = (-1.0) ** np.arange(np.count_nonzero(counts))
        signs[counts > 0] -= signs[counts > 0].mean()
        signs *= np.sqrt(taken / max((signs**2 / np.maximum(taken - counts, 1)).sum(), 1e-300))
        spread = (counts - counts.mean())[:, None] * mean[:3, None]
        spread += signs[:, None] * np.where(np.isfinite(stderr), stderr, 0)[:, None]
        return cls(first, end, mean.astype(float) * taken, spread.astype(np.float32))

    @property
    def block(self) -> int:
        """The samples of a pixel in one block."""
        return BLOCK_DEPTH * self.spread.shape[1]

    def blocks_until(self, end: int) -> np.ndarray:
        """(channels, blocks, K, pixels): what a kernel adds the samples up to `end` to."""
        count = -(-end // self.block) - self.end // self.block
        blocks = np.zeros((len(self.total), count, *self.spread.shape[1:]), np.float32)
        if self.open is not None:
            blocks[:, 0] = self.open
        return blocks

    def add(self, blocks: np.ndarray, end: int) -> None:
        closed = end // self.block - self.end // self.block
        for index in range(closed):
            _close(blocks[:, index], self.total, self.spread)
        self.open = blocks[:, closed] if closed < blocks.shape[1] else None
        self.end = end

    def mean_and_error(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each channel, and the standard error of R, G and B, which is infinite without two replicates.

        Replicates may differ by one sample, and a Sobol sequence's variance is no simple function of its length.
        So each stands for its own variance, as in MacKinnon and White's estimator HC2.
        """
        total = self.total
        spread = self.spread
        taken = self.end - self.first
        if self.open is not None:
            total, spread = total.copy(), spread.copy()
            _close(self.open, total, spread)
        mean = total / max(taken, 1)
        counts = _counts(spread.shape[1], self.first, self.end)
        if np.count_nonzero(counts) < 2:
            return mean, np.full_like(mean[:3], np.inf)
        centre = _over_replicates(spread) / len(counts)
        squares = np.zeros_like(mean[:3])
        for count in set(counts.tolist()) - {0}:
            expected = centre + (count - counts.mean()) * mean[:3]
            parts = sum(np.square(spread[:, index] - expected) for index in np.flatnonzero(counts == count))
            squares += parts / (taken - count)
        return mean, np.sqrt(squares / taken)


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


def _counts(replicates: int, first: int, end: int) -> np.ndarray:
    replicate = np.arange(replicates)
    return (end - 1 - replicate) // replicates - (first - 1 - replicate) // replicates


def _over_replicates(values: np.ndarray) -> np.ndarray:
    """In one order: that of `np.sum` depends on the shape."""
    total = values[:, 0].astype(float)
    for index in range(1, values.shape[1]):
        total += values[:, index]
    return total


def _close(block: np.ndarray, total: np.ndarray, spread: np.ndarray) -> None:
    added = _over_replicates(block)
    total += added
    spread += block[:3] - (added[:3, None] / block.shape[1]).astype(np.float32)
