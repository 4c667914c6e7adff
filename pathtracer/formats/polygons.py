"""Cuts polygons into triangles that cover the same area, with the same winding."""

from collections.abc import Callable
from contextvars import ContextVar

import mapbox_earcut
import numpy as np

from pathtracer.analysis.vertices import dot
from pathtracer.errors import InputError
from pathtracer.formats import omissions

MAX_CONCAVE_CORNERS = 16384  # At worst, the time to clip ears grows with the square of the corners.
_AREA_TOLERANCE = 1e-6  # This is relative to the square of a polygon's size.
_CACHED_QUADS = 2**12  # So many are tested at a time, so that they stay in the cache.
_QUAD_FAN = np.array([0, 1, 2, 0, 2, 3], np.int32)
# A cutter takes (n, 2) counter-clockwise points, and returns three indices for each of up to n - 2 triangles.
Cutter = Callable[[np.ndarray], np.ndarray]


def _earcut(points: np.ndarray) -> np.ndarray:
    return mapbox_earcut.triangulate_float64(points, np.array([len(points)], np.uint32))


concave_cutter: ContextVar[Cutter] = ContextVar("concave_cutter", default=_earcut)


def triangulate(positions: np.ndarray, vertices: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns (n, 3) indices of corners. Polygon i has `sizes[i]` corners, and gets two triangles fewer, in its turn.

    `vertices` has the index into `positions` of every corner.
    """
    if len(vertices) == 3 * len(sizes):
        return np.arange(len(vertices)).reshape(-1, 3)
    if len(vertices) == 4 * len(sizes) and (sizes == 4).all():
        return _split_quads(positions, vertices.reshape(-1, 4))
    first_corners = np.cumsum(sizes) - sizes
    first_triangles = first_corners - 2 * np.arange(len(sizes))
    triangles = np.empty((len(vertices) - 2 * len(sizes), 3), np.int64)
    for size in np.flatnonzero(np.bincount(sizes)):
        polygons = np.flatnonzero(sizes == size)
        starts = first_corners[polygons, None]
        outlines = vertices[starts + np.arange(size)]
        if size == 4:
            local = _split_quads(positions, outlines).reshape(-1, 2, 3) & 3
        else:
            local = _split(positions[outlines].astype(np.float64))
        triangles[first_triangles[polygons, None] + np.arange(size - 2)] = starts[:, :, None] + local
    return triangles


def _split_quads(positions: np.ndarray, quads: np.ndarray) -> np.ndarray:
    """Cuts as `_split` does, which it asks only about the quadrilaterals whose two halves do not plainly face alike."""
    corners = np.arange(0, quads.size, 4, dtype=np.int32)[:, None] + _QUAD_FAN
    for start in range(0, len(quads), _CACHED_QUADS):
        part = quads[start : start + _CACHED_QUADS]
        points = np.ascontiguousarray(positions.take(part.T, axis=0).swapaxes(1, 2))
        with np.errstate(over="ignore", invalid="ignore"):
            spokes = points[1:] - points[0]
            (aa, ad, ab), (_, dd, db), (_, _, bb) = np.einsum("iam,jam->ijm", spokes, spokes)
            # This is the dot product of the halves' normals, by Lagrange's identity.
            is_plain = ad * db - ab * dd > dd * (aa + bb) * 1e-5 + 1e-30
        if not is_plain.all():
            rows = np.flatnonzero(~is_plain)
            local = _split(positions[part[rows]].astype(np.float64)).reshape(-1, 6)
            corners[start + rows] = 4 * (start + rows[:, None]) + local
    return corners.reshape(-1, 3)


def _split(outlines: np.ndarray) -> np.ndarray:
    """Maps (polygons, size, 3) points to (polygons, size - 2, 3) corners. Each is a fan, unless that would fold."""
    count, size = outlines.shape[:2]
    fan = np.arange(size - 2)[:, None] * (0, 1, 1) + (0, 1, 2)
    triangles = np.tile(fan, (count, 1, 1))
    spokes = outlines - outlines[:, :1]
    spokes /= np.abs(spokes).max(axis=(1, 2), keepdims=True).clip(1e-300)
    areas = np.cross(spokes[:, 1:-1], spokes[:, 2:])
    normals = areas.sum(axis=1, keepdims=True)
    folded = (dot(areas, normals) < -1e-9 * dot(normals, normals)).any(axis=1)
    if size == 4:  # A concave quadrilateral splits along its other diagonal.
        triangles[folded] = (fan + 1) % 4
    elif folded.any():
        triangles[folded] = _split_concave(spokes[folded], normals[folded, 0])
    return triangles


def _split_concave(outlines: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Cuts each outline as it is seen along the axis that is nearest to its normal."""
    count, size = outlines.shape[:2]
    if size > MAX_CONCAVE_CORNERS:
        raise InputError(f"a concave face has {size} corners; the limit is {MAX_CONCAVE_CORNERS}")
    axes = np.abs(normals).argmax(axis=1)[:, None]
    areas = np.take_along_axis(normals, axes, axis=1)
    planes = (axes + np.where(areas > 0, [1, 2], [2, 1])) % 3
    flat = np.ascontiguousarray(np.take_along_axis(outlines, planes[:, None], axis=2))
    # A repeated point gets no triangle from earcut. The rows that are left over stay triangles of no area.
    corners, cut = np.zeros((count, 3 * (size - 2)), np.int64), concave_cutter.get()
    for points, row in zip(flat, corners, strict=True):
        found = cut(points)
        row[: len(found)] = found
    a, b, c = np.take_along_axis(flat.view(complex)[..., 0], corners, axis=1).reshape(count, -1, 3).T
    covered = np.abs(((b - a).conj() * (c - a)).imag).sum(axis=0)
    if not np.allclose(covered, np.abs(areas[:, 0]), rtol=0, atol=_AREA_TOLERANCE):
        omissions.add("a face crosses itself; its triangles may overlap or leave gaps")
    return corners.reshape(count, -1, 3)
