"""Finds which triangles of a mesh meet at which edges, however its vertices are split."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MULTIPLIERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)
_CHUNK = 2**12  # This many triangles fit in the processor's cache.


def position_hashes(points: np.ndarray) -> np.ndarray:
    """Returns a 64-bit hash of each point's float64 coordinates."""
    words = np.zeros(len(points), np.uint64)
    for axis, odd in zip(points.T, MULTIPLIERS, strict=True):
        bits = (axis.astype(np.float64) + 0.0).view(np.uint64)  # Adding zero turns -0 into 0.
        words = (words ^ bits ^ (bits >> np.uint64(32))) * odd
        words ^= words >> np.uint64(29)
    return words


def edge_hashes(corners: np.ndarray) -> np.ndarray:
    """Hashes the edge that leaves each corner, from (n, 3) hashes of corners. Reversing an edge negates its hash."""
    hashes = np.empty_like(corners)
    for start in range(0, len(corners), _CHUNK):
        part = np.ascontiguousarray(corners[start : start + _CHUNK].T)
        turned = part ^ (part >> np.uint64(32))
        hashes[start : start + _CHUNK] = (part * turned[[1, 2, 0]] - turned * part[[1, 2, 0]]).T
    return hashes.view(np.int64)


@dataclass(frozen=True)
class Edges:
    """Holds the edges of some triangles, sorted so that the uses of each edge lie together."""

    triangles: np.ndarray
    is_forward: np.ndarray
    starts: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, corners: np.ndarray) -> Self:
        """Takes the (n, 3) hashes of the triangles' corners."""
        hashes = edge_hashes(corners).ravel()
        order = np.argsort(np.abs(hashes))
        hashes = hashes[order]
        is_forward = hashes > 0
        np.abs(hashes, out=hashes)
        ends = np.flatnonzero(np.concatenate([[True], hashes[1:] != hashes[:-1], [True]]))
        order //= 3
        return cls(order, is_forward, ends[:-1], ends[1:] - ends[:-1])

    def used(self, times: int) -> np.ndarray:
        """Returns a row of triangles for each edge that is used `times` times, half of them in each direction.

        The first half of a row runs one way along the edge, and the second half the other.
        """
        starts = self.starts[self.counts == times]
        forward = sum(self.is_forward[starts + use].view(np.uint8) for use in range(times))
        uses = starts[forward == times // 2] + np.arange(times)[:, None]
        if times == 2:  # This is the usual case, and needs no sorting.
            swapped = self.is_forward[uses[0]]
            uses[0] += swapped
            uses[1] -= swapped
        else:
            uses = np.take_along_axis(uses, np.argsort(self.is_forward[uses], axis=0), axis=0)
        return self.triangles[uses].T
