"""Holds the array operations on vertices and triangles that the readers and the analyses share."""

from collections.abc import Iterable

import numpy as np

from pathtracer.scene.mesh import Mesh, vertex_attributes
from pathtracer.scene.transform import unit

# One number, the component along this arbitrary direction, tells most normals apart.
OBLIQUE = np.array([0.4663, 0.7071, 0.5316])


def with_vertices(mesh: Mesh, picked: np.ndarray, triangles: np.ndarray, **changes: np.ndarray) -> Mesh:
    """Returns a mesh of the `picked` vertices, which `triangles` number anew. `changes` replace attributes."""
    attributes = {name: rows[picked] for name, rows in vertex_attributes(mesh).items()}
    return Mesh(triangles=triangles.reshape(-1, 3), **attributes | changes)


def unwelded(mesh: Mesh) -> Mesh:
    """Returns the mesh with a vertex for every corner of every triangle."""
    return with_vertices(mesh, mesh.triangles.ravel(), np.arange(mesh.triangles.size))


def rows_by_label(labels: np.ndarray) -> dict[int, np.ndarray]:
    """Maps each distinct label, in rising order, to the indices at which it occurs."""
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return {int(labels[rows[0]]): rows for rows in groups if len(rows)}


def distinct_rows(table: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the index of one example of each distinct row of a table, and the number of each row's example.

    The table is given as columns. The first, usually a vertex index, settles most rows, so only the rest are sorted.
    That makes it faster than `np.unique`.
    """
    first, *others = table
    representatives = _representatives(_codes(first))
    differs = np.zeros(len(first), bool)
    for column in others:
        differs |= column != column[representatives]
    if len(rest := np.flatnonzero(differs)):
        representatives[rest] = rest[
            _representatives(_joint_ranks([column[rest] for column in (first, *others)]))
        ]
    examples = np.flatnonzero(representatives == np.arange(len(representatives)))
    numbers = np.empty(len(representatives), np.int32)
    numbers[examples] = np.arange(len(examples))
    return examples, numbers[representatives]


def _representatives(codes: np.ndarray) -> np.ndarray:
    """Returns, for each row, the index of one row that stands for all with its code."""
    rows = np.empty(codes.max() + 1, np.int64)
    rows[codes] = np.arange(len(codes))
    return rows[codes]


def _joint_ranks(columns: list[np.ndarray]) -> np.ndarray:
    key = np.zeros(1, np.int64)
    for codes in map(_codes, columns):
        span = int(codes.max()) + 1
        if (int(key.max()) + 1) * span >= 2**63:
            key = _ranks(key)
        key = key * span + codes
    return _ranks(key)


def _codes(column: np.ndarray) -> np.ndarray:
    """Returns small whole numbers from 0 that are equal exactly where the values are."""
    return _ranks(column) if column.dtype.kind == "f" else np.subtract(column, column.min(), dtype=np.int64)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", first, second)


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Takes vectors whose components lie along the first axis, where NumPy is fastest."""
    return np.array(
        [first[axis - 2] * second[axis - 1] - first[axis - 1] * second[axis - 2] for axis in range(3)]
    )


def face_normals(corners: np.ndarray) -> np.ndarray:
    """Returns the unit normals of triangles that are given as (n, 3, 3) positions."""
    return unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))


def corner_edges(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the edges from each corner of (n, 3, 3) positions to the next corner and to the previous one."""
    return np.roll(corners, -1, axis=1) - corners, np.roll(corners, 1, axis=1) - corners


def angles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.arccos(dot(unit(first), unit(second)).clip(-1, 1))


def smooth_normals(corners: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Row g is the mean normal of the triangles at the corners of group g, weighted by their angles there."""
    return unit(normal_sums(corners, groups))


def normal_sums(corners: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Returns `smooth_normals` before they are normalised. On a flat surface their length is 2 pi."""
    return group_sums(groups, face_normals(corners)[:, None] * angles(*corner_edges(corners))[..., None])


def group_sums(groups: np.ndarray, vectors: np.ndarray, count: int = 0) -> np.ndarray:
    """Row g is the sum of the vectors whose group is g. There are at least `count` rows."""
    return np.stack([np.bincount(groups, component, count) for component in vectors.reshape(-1, 3).T], axis=1)


def components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """Returns, for each of `count` nodes, the lowest node that the links from `first` to `second` connect it to.

    The method is hooking and shortcutting, after Shiloach and Vishkin (1982). SciPy's would add its import to the start
    of a render.
    """
    labels = np.arange(count)
    while (is_open := first != second).any():
        first, second = first[is_open], second[is_open]
        np.minimum.at(labels, np.maximum(first, second), np.minimum(first, second))
        while (labels != (shorter := labels[labels])).any():
            labels = shorter
        first, second = labels[first], labels[second]
    return labels
