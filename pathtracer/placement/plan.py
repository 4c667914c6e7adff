"""Describes a level surface and what stands on it, as they look from above. A point is (x, z)."""

from collections.abc import Sequence

import numpy as np

from pathtracer.analysis.things import world_corners
from pathtracer.analysis.vertices import distinct_rows, dot
from pathtracer.errors import InputError
from pathtracer.scene.scene import Object
from pathtracer.scene.transform import unit

_LEVEL = 1e-6  # Heights count as equal within this share of the surface's size.


class Polygons:
    """Holds convex polygons as (n, corners, 2) points. One may have shrunk to a line."""

    def __init__(self, corners: np.ndarray) -> None:
        self.corners = corners
        self._low, self._high = corners.min(axis=1), corners.max(axis=1)

    def near(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Returns the polygons whose boxes meet the given one."""
        return self.corners[((self._low <= high) & (self._high >= low)).all(axis=1)]

    def meet(self, outline: np.ndarray, gap: float = 0) -> bool:
        """Tells whether any comes within `gap` of a convex outline, by looking for an axis that separates them."""
        others = self.near(outline.min(axis=0) - gap, outline.max(axis=0) + gap)
        if not len(others):
            return False
        pairs = np.broadcast_to(outline, (len(others), *outline.shape)), others
        axes = np.concatenate(list(map(_edge_normals, pairs)), axis=1)
        ours, theirs = (axes @ points.swapaxes(1, 2) for points in pairs)
        apart = np.maximum(ours.min(axis=2) - theirs.max(axis=2), theirs.min(axis=2) - ours.max(axis=2))
        return bool((apart.max(axis=1) <= gap).any())

    def cover(self, point: np.ndarray) -> bool:
        others = self.near(point, point)
        sides = dot(_edge_normals(others), point - others)
        return bool(((sides >= 0).all(axis=1) | (sides <= 0).all(axis=1)).any())


def _edge_normals(corners: np.ndarray) -> np.ndarray:
    return unit((np.roll(corners, -1, axis=1) - corners)[..., ::-1] * (1, -1))


class Level:
    """The largest level surface of some objects that faces up, or the highest of several that are as large.

    It lies at `height`, within `bounds`. `obstacles` are its edges, and all of those objects that rises above it.
    """

    def __init__(self, parts: Sequence[Object]) -> None:
        corners = world_corners(parts)
        self.tolerance = _tolerance(corners)
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        is_level = (np.ptp(corners[..., 1], axis=1) <= self.tolerance) & (unit(normals)[:, 1] > 0.999)
        if not is_level.any():
            raise InputError("has no level face whose front is up; +Y is up")
        tops = corners[is_level, :, 1].max(axis=1)
        order = np.argsort(-tops)
        layers = np.cumsum(np.diff(tops[order], prepend=tops.max()) < -self.tolerance)
        areas = np.bincount(layers, normals[is_level, 1][order])
        chosen = order[layers == np.argmax(areas > 0.999 * areas.max())]
        self.height = float(tops[chosen].max())
        faces = corners[is_level][chosen][..., ::2]
        self.faces = Polygons(faces)
        self.bounds = np.array([faces.min(axis=(0, 1)), faces.max(axis=(0, 1))])
        self.obstacles = Polygons(np.concatenate([_borders(faces, self.tolerance), self.above(corners)]))

    def above(self, corners: np.ndarray) -> np.ndarray:
        """Returns those of the (n, 3, 3) triangles that rise above the surface, as they look from above."""
        tolerance = min(self.tolerance, _tolerance(corners))
        return corners[corners[..., 1].max(axis=1) > self.height + tolerance][..., ::2]


def _tolerance(corners: np.ndarray) -> float:
    return _LEVEL * float(np.ptp(corners, axis=(0, 1)).max())


def _borders(faces: np.ndarray, tolerance: float) -> np.ndarray:
    """Returns the edges that belong to only one triangle, each as a triangle without area."""
    points = faces.reshape(-1, 2)
    starts = distinct_rows(np.round(points / tolerance).T)[1].reshape(-1, 3)
    ends = np.roll(starts, -1, axis=1)
    edges = distinct_rows([np.minimum(starts, ends).ravel(), np.maximum(starts, ends).ravel()])[1]
    following = np.roll(faces, -1, axis=1).reshape(-1, 2)
    return np.stack([points, following, following], axis=1)[np.bincount(edges)[edges] == 1]
