"""Cuts the places that paths visit into cells, each of nearby points that face nearly the same way."""

from typing import Any

import numpy as np

from pathtracer.pilot.records import AXIS_MASK

_MOST_POINTS = 2**14
_LEAST_VISITS, _MOST_DEPTH = 1024, 12
# Up to so many cells, a quarter of those visits will do: larger ones would blur a small bright patch.
_FEW_CELLS = 128
_NORMAL_WEIGHT = 2  # of the variance of a normal's component, against that of all three coordinates


def split_space(keys: np.ndarray, visits: int) -> np.ndarray:
    """A split for each cell, of as many as `visits` can teach. The children of node n are 2n and 2n + 1."""
    cells = max(visits // _LEAST_VISITS, min(4 * visits // _LEAST_VISITS, _FEW_CELLS), 1)
    return split_points(keys[:: len(keys) // _MOST_POINTS + 1], min(cells.bit_length() - 1, _MOST_DEPTH))[0]


def split_points(keys: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """The splits of a tree of that depth, and the cell of each key."""
    splits = np.zeros(2**depth, np.int32)
    nodes = np.zeros(len(keys), int)
    points = np.arange(len(keys))
    keys = np.ascontiguousarray(keys.T, float)
    for count in 2 ** np.arange(depth):
        sizes = np.maximum(np.bincount(nodes, minlength=count), 1)
        means = np.array([np.bincount(nodes, key, count) for key in keys]) / sizes
        spreads = np.array([np.bincount(nodes, key, count) for key in (keys - means[:, nodes]) ** 2]) / sizes
        spreads[3:] *= _NORMAL_WEIGHT * spreads[:3].sum(axis=0)
        axes = spreads.argmax(axis=0)
        level = splits[count : 2 * count]
        level[:] = means[axes, np.arange(count)].astype(np.float32).view(np.int32) & ~AXIS_MASK | axes
        nodes += nodes + (keys[axes[nodes], points] > level.view(np.float32)[nodes])
    return splits, nodes


def pooled(sums: np.ndarray, totals: np.ndarray, counts: np.ndarray, prior: Any, doubt: float) -> np.ndarray:
    """`sums / totals` for each cell, drawn toward that of the nodes above it as far as its evidence is thin.

    A node's `counts` of samples stand against `doubt` samples' worth of its parent, or at the root of `prior`.
    """
    if len(sums) > 1:
        above = [part[::2] + part[1::2] for part in (sums, totals, counts)]
        prior = pooled(above[0], above[1], above[2], prior, doubt).repeat(2, axis=0)
    trust = np.where(totals > 0, counts / (counts + doubt), 0)
    return sums / np.where(totals > 0, totals, 1) * trust + prior * (1 - trust)


def sum_by(cells: np.ndarray, bins: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.bincount(cells * shape[1] + bins, weights, shape[0] * shape[1]).reshape(shape)
