"""Which triangles of a mesh meet at which edges, however its vertices are split."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_ODD = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)


def place_hashes(points: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each point, by its float64 coordinates."""
    words = np.zeros(len(points), np.uint64)
    for axis, odd in zip(points.T, _ODD, strict=True):
        bits = (axis.astype(np.float64) + 0.0).view(np.uint64)  # adding zero turns -0 into 0
        words = (words ^ bits ^ (bits >> np.uint64(32))) * odd
        words ^= words >> np.uint64(29)
    return words


def edge_hashes(corners: np.ndarray) -> np.ndarray:
    """From (n, 3) hashes of corners, a hash of the edge that leaves each. It changes sign with the edge's direction."""
    turned = corners ^ (corners >> np.uint64(32))
    return (corners * turned[:, [1, 2, 0]] - turned * corners[:, [1, 2, 0]]).view(np.int64)


@dataclass(frozen=True)
class Edges:
    """The edges of some triangles, sorted so that the uses of each lie together."""

    triangles: np.ndarray
    is_forward: np.ndarray
    starts: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, corners: np.ndarray) -> Self:
        """`corners` are the (n, 3) hashes of the triangles' corners."""
        hashes = edge_hashes(corners).ravel()
        order = np.argsort(np.abs(hashes))
        hashes = hashes[order]
        starts = np.flatnonzero(np.diff(np.abs(hashes), prepend=-1))
        return cls(order // 3, hashes > 0, starts, np.diff(starts, append=len(order)))

    def used(self, times: int) -> np.ndarray:
        """A row of triangles for each edge that so many use, half of them in each direction.

        The first half of a row runs one way along the edge, and the second half the other.
        """
        uses = self.starts[self.counts == times, None] + np.arange(times)
        uses = uses[self.is_forward[uses].sum(axis=1) == times // 2]
        return self.triangles[np.take_along_axis(uses, np.argsort(self.is_forward[uses], axis=1), axis=1)]
