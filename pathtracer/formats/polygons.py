"""Polygons as triangles that cover the same area, with the same winding."""

import numpy as np

from pathtracer.analysis.vertices import dot
from pathtracer.errors import InputError
from pathtracer.formats.reading import Omissions

MAX_CONCAVE_CORNERS = 16384  # clipping ears takes time that grows with the square of this


def triangulate(
    positions: np.ndarray, vertices: np.ndarray, sizes: np.ndarray, omissions: Omissions
) -> np.ndarray:
    """(n, 3) corner numbers, polygon by polygon.

    `vertices` has the index into `positions` of every corner; polygon i has `sizes[i]` corners, at least 3.
    """
    if len(vertices) == 3 * len(sizes):
        return np.arange(len(vertices)).reshape(-1, 3)
    first_corners = np.cumsum(sizes) - sizes
    first_triangles = first_corners - 2 * np.arange(len(sizes))
    triangles = np.empty((len(vertices) - 2 * len(sizes), 3), np.int64)
    for size in np.flatnonzero(np.bincount(sizes)):
        polygons = np.flatnonzero(sizes == size)
        starts = first_corners[polygons, None]
        local = _split(positions[vertices[starts + np.arange(size)]].astype(np.float64), omissions)
        triangles[first_triangles[polygons, None] + np.arange(size - 2)] = starts[:, :, None] + local
    return triangles


def _split(outlines: np.ndarray, omissions: Omissions) -> np.ndarray:
    """(polygons, size, 3) points to (polygons, size - 2, 3) corners: a fan, unless that would fold over."""
    count, size = outlines.shape[:2]
    fan = np.arange(size - 2)[:, None] * (0, 1, 1) + (0, 1, 2)
    triangles = np.tile(fan, (count, 1, 1))
    spokes = outlines - outlines[:, :1]
    spokes /= np.abs(spokes).max(axis=(1, 2), keepdims=True).clip(1e-300)
    areas = np.cross(spokes[:, 1:-1], spokes[:, 2:])
    normals = areas.sum(axis=1, keepdims=True)
    folded = (dot(areas, normals) < -1e-9 * dot(normals, normals)).any(axis=1)
    if size == 4:  # a concave quadrilateral splits along its other diagonal
        triangles[folded] = (fan + 1) % 4
    elif folded.any():
        triangles[folded] = _clipped(spokes[folded], normals[folded, 0], omissions)
    return triangles


def _clipped(outlines: np.ndarray, normals: np.ndarray, omissions: Omissions) -> np.ndarray:
    from pathtracer.formats.ears import clip_ears

    size = outlines.shape[1]
    if size > MAX_CONCAVE_CORNERS:
        raise InputError(f"a concave face has {size} corners; the limit is {MAX_CONCAVE_CORNERS}")
    axes = np.abs(normals).argmax(axis=1)[:, None]
    planes = (
        np.where(
            np.take_along_axis(normals, axes, axis=1) > 0, axes + np.array([1, 2]), axes + np.array([2, 1])
        )
        % 3
    )
    flat = np.ascontiguousarray(np.take_along_axis(outlines, planes[:, None], axis=2))
    triangles = np.empty((len(flat), size - 2, 3), np.int64)
    ring = np.arange(size)
    simple = [clip_ears(points, ring.copy(), out) for points, out in zip(flat, triangles, strict=True)]
    if not all(simple):
        omissions.add("a face crosses itself; its triangles may overlap")
    return triangles
