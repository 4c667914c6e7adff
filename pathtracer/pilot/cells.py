"""Cuts the vertices of paths into cells by a k-d tree. A vertex's key is its position followed by its normal."""

from typing import Any

import numpy as np

from pathtracer.pilot.records import AXIS_MASK

_MOST_POINTS = 2**14
_LEAST_VISITS, _MOST_DEPTH = 1024, 12
# Up to this many cells, a quarter of _LEAST_VISITS is enough, since larger cells would blur a small bright patch.
_FEW_CELLS = 128
# To compete for a split, the variance of a normal's component is scaled by this times the variance of the positions.
_NORMAL_WEIGHT = 2


def split_space(keys: np.ndarray, visits: int) -> np.ndarray:
    """Returns the splits of a tree with as many cells as `visits` vertices can train."""
    cells = max(visits // _LEAST_VISITS, min(4 * visits // _LEAST_VISITS, _FEW_CELLS), 1)
    return split_points(keys[:: len(keys) // _MOST_POINTS + 1], min(cells.bit_length() - 1, _MOST_DEPTH))[0]


def split_points(keys: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Builds a complete tree of `depth` levels, and returns its splits and the cell of each key.

    Each node is cut at its mean along the axis of greatest variance. The children of node n are 2n and 2n + 1.
    """
    splits = np.zeros(2**depth, np.int32)
    nodes = np.zeros(len(keys), int)
    points = np.arange(len(keys))
    keys = np.ascontiguousarray(keys.T, float)
    for count in 2 ** np.arange(depth):
        sizes = np.maximum(np.bincount(nodes, minlength=count), 1)
        means = np.array([np.bincount(nodes, key, count) for key in keys]) / sizes
        squares = (keys - means[:, nodes]) ** 2
        variances = np.array([np.bincount(nodes, square, count) for square in squares]) / sizes
        variances[3:] *= _NORMAL_WEIGHT * variances[:3].sum(axis=0)
        axes = variances.argmax(axis=0)
        level = splits[count : 2 * count]
        level[:] = means[axes, np.arange(count)].astype(np.float32).view(np.int32) & ~AXIS_MASK | axes
        nodes += nodes + (keys[axes[nodes], points] > level.view(np.float32)[nodes])
    return splits, nodes


def pooled(
    sums: np.ndarray, totals: np.ndarray, counts: np.ndarray, prior: Any, prior_samples: float
) -> np.ndarray:
    """Estimates `sums / totals` for each cell, shrunk toward the estimate of its parent where it has few samples.

    The parent's estimate weighs as much as `prior_samples` of the node's `counts`. The root is shrunk toward `prior`.
    """
    if len(sums) > 1:
        above = [part[::2] + part[1::2] for part in (sums, totals, counts)]
        prior = pooled(above[0], above[1], above[2], prior, prior_samples).repeat(2, axis=0)
    confidence = np.where(totals > 0, counts / (counts + prior_samples), 0)
    return sums / np.where(totals > 0, totals, 1) * confidence + prior * (1 - confidence)


def sum_by(cells: np.ndarray, bins: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Sums the weights into a histogram with a row for each cell and a column for each bin."""
    return np.bincount(cells * shape[1] + bins, weights, shape[0] * shape[1]).reshape(shape)
