"""Follows Loop, Smooth Subdivision Surfaces Based on Triangles (1987), with Warren's weights, as pbrt does."""

import numpy as np

from pathtracer.analysis.vertices import group_sums
from pathtracer.errors import InputError
from pathtracer.scene.mesh import Mesh

MAX_TRIANGLES = 2**25


def loop_subdivided(mesh: Mesh, levels: int) -> Mesh:
    """Subdivides the mesh `levels` times, and then moves its vertices to the limit surface."""
    if not 0 <= levels <= 12 or len(mesh.triangles) * 4**levels > MAX_TRIANGLES:
        raise InputError(
            f"levels: should be 0 or more, and give at most {MAX_TRIANGLES:,} triangles; got {levels}"
        )
    points, triangles = mesh.positions.astype(np.float64), mesh.triangles.astype(np.int64)
    for _ in range(levels):
        ends, edge_of_corner, is_boundary = _edges(triangles, len(points))
        middles = points[ends].mean(axis=1)
        opposite = group_sums(
            edge_of_corner.ravel(), points[np.roll(triangles, 1, axis=1).ravel()], len(ends)
        )
        odd = np.where(is_boundary[:, None], middles, 3 / 4 * middles + opposite / 8)
        a, b, c = triangles.T
        ab, bc, ca = len(points) + edge_of_corner.T
        points = np.vstack([_smoothed(points, ends, is_boundary, at_limit=False), odd])
        triangles = np.stack([a, ab, ca, ab, b, bc, ca, bc, c, ab, bc, ca], axis=1).reshape(-1, 3)
    ends, _, is_boundary = _edges(triangles, len(points))
    return Mesh(_smoothed(points, ends, is_boundary, at_limit=True), triangles)


def _edges(triangles: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each edge's two ends, the edge from each corner to the next, and which edges do not have two faces."""
    following = np.roll(triangles, -1, axis=1)
    keys = np.minimum(triangles, following) * count + np.maximum(triangles, following)
    distinct, edge_of_corner, faces = np.unique(keys, return_inverse=True, return_counts=True)
    return np.column_stack(np.divmod(distinct, count)), edge_of_corner.reshape(-1, 3), faces != 2


def _smoothed(points: np.ndarray, ends: np.ndarray, is_boundary: np.ndarray, at_limit: bool) -> np.ndarray:
    """Moves each vertex toward its neighbours. One on the boundary counts only its neighbours there."""
    on_boundary = np.bincount(ends[is_boundary].ravel(), minlength=len(points)) > 0
    own, other = np.vstack([ends, ends[:, ::-1]]).T
    counts = np.tile(is_boundary, 2) | ~on_boundary[own]
    own, other = own[counts], other[counts]
    valence = np.bincount(own, minlength=len(points))
    weight = np.where(valence == 3, 9 / 16, 3 / 8)  # It is the weight of all neighbours together.
    if at_limit:
        weight /= weight + 3 / 8
    weight[on_boundary] = 2 / 5 if at_limit else 1 / 4
    pull = group_sums(own, points[other] - points[own], len(points)) / np.maximum(valence, 1)[:, None]
    return points + weight[:, None] * pull
