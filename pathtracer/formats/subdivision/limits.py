"""Finds the points of the limit surface that vertices tend to, and its normals there.

The masks of smooth vertices are from Halstead, Kass and DeRose (1993) and from Loop (1987). Those across a crease are
the left eigenvectors of the rules in `refinement`, for the eigenvalue whose mode rises and falls once in the sector.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pathtracer.analysis.vertices import cross, rows_by_label
from pathtracer.formats.subdivision.cages import INFINITE, Cage, is_semi_sharp
from pathtracer.formats.subdivision.refinement import Scheme, loop_weight, refined, sums, with_sharp_vertices
from pathtracer.formats.subdivision.topology import Topology
from pathtracer.scene.transform import unit

# No mask is exact where a crease ends. The smooth one's error shrinks with each further level.
_DART_LEVELS = 4
_SMOOTH, _CREASE, _CORNER = range(3)


class Sectors(NamedTuple):
    """A sector is the faces about a vertex that share a normal there, between infinitely sharp edges if it has any."""

    of_corners: np.ndarray
    starts: np.ndarray  # The first corner of each, counter-clockwise.
    sizes: np.ndarray
    kinds: np.ndarray


def limit_values(cage: Cage, values: np.ndarray, scheme: Scheme) -> np.ndarray:
    """Only the vertices that need further levels are worked out again."""
    corners, result = cage.topology.any_corners(), _limit_points(cage, values, scheme)
    for rows, near, near_values, near_corners in _settled(cage, values, corners, scheme):
        if near is not cage:
            limits = _limit_points(near, near_values, scheme).take(
                near.topology.vertices[near_corners], axis=1
            )
            _put(result, cage.topology.vertices[corners[rows]], limits)
    return result


def limit_normals(cage: Cage, positions: np.ndarray, scheme: Scheme) -> tuple[np.ndarray, np.ndarray]:
    """Returns (n, 3) unit normals, and the index of each corner's. One is zero only where the faces have no area."""
    sectors = _sectors(cage.worn(INFINITE))
    normals = np.empty((len(sectors.starts), 3))
    for rows, near, points, starts in _settled(cage, positions, sectors.starts, scheme):
        for label, alike in rows_by_label(3 * sectors.sizes[rows] + sectors.kinds[rows]).items():
            size, kind = divmod(label, 3)
            _put(normals.T, rows[alike], _normals(near.topology, points, starts[alike], size, kind, scheme))
    return unit(normals), sectors.of_corners


def _put(values: np.ndarray, columns: np.ndarray, new: np.ndarray) -> None:
    """NumPy assigns to one row at a time several times as fast as to all at once."""
    for row, new_row in zip(values, new, strict=True):
        row[columns] = new_row


def _settled(
    cage: Cage, values: np.ndarray, corners: np.ndarray, scheme: Scheme
) -> Iterator[tuple[np.ndarray, Cage, np.ndarray, np.ndarray]]:
    """Subdivides the faces about each corner's vertex further, until the limit masks hold there.

    They hold among quadrilaterals, or Loop's triangles, once finite sharpness has worn off. Each round yields the
    indices into `corners` that are ready, a cage with its values, and the corners that they have become in it.
    """
    rows, depth = np.arange(len(corners)), 0
    while len(rows):
        topology = cage.topology
        is_early = is_semi_sharp(cage.vertex_sharpness)
        is_early[topology.ends[:, is_semi_sharp(cage.edge_sharpness)]] = True
        if depth < _DART_LEVELS:
            is_early |= (cage.sharp_edge_counts == 1) & ~cage.is_corner
        if not scheme.is_loop and (topology.sizes != 4).any():
            is_early[topology.vertices[(topology.sizes != 4)[topology.faces]]] = True
        waits = is_early[topology.vertices[corners]]
        if not waits.all():
            yield rows[~waits], cage, values, corners[~waits]
        rows, corners, depth = rows[waits], corners[waits], depth + 1
        if len(rows):
            is_wanted = np.zeros(topology.vertex_count, bool)
            is_wanted[topology.vertices[corners]] = True
            is_near = np.logical_or.reduceat(is_wanted[topology.vertices], topology.first_corners)
            cage, kept_corners, kept_vertices = cage.part(is_near)
            cage, values = refined(cage, values[:, kept_vertices], scheme)
            corners = 4 * np.searchsorted(kept_corners, corners)


def _limit_points(cage: Cage, values: np.ndarray, scheme: Scheme) -> np.ndarray:
    topology = cage.topology
    valence, ahead = np.maximum(topology.faces_at_vertex, 1), topology.vertices[topology.following]
    if scheme.is_loop:
        neighbours = (row[ahead] for row in values)
        weight = loop_weight(valence)
        weight /= weight + 3 / 8
    else:
        across = ahead[topology.following]
        neighbours = ((4 / 5 * row)[ahead] + (row / 5)[across] for row in values)
        weight = 5 / (valence + 5)
    means = sums(topology.vertices, neighbours, topology.vertex_count) / valence
    return with_sharp_vertices(cage, values, values + weight * (means - values), 1 / 6)


def _sectors(cage: Cage) -> Sectors:
    """The cage has no finite sharpness."""
    topology, is_cut = cage.topology, cage.edge_sharpness > 0
    kinds = _CREASE * cage.is_crease + _CORNER * cage.is_corner
    starts, any_corners = np.zeros(topology.vertex_count, np.int64), topology.any_corners()
    starts[topology.vertices[any_corners]] = any_corners
    starts = starts[topology.vertices]
    sharp = np.flatnonzero(kinds.astype(bool)[topology.vertices])
    fans, fan_starts = topology.fans(sharp, is_cut), sharp.copy()
    begins_fan = is_cut[topology.edges[sharp]]
    fan_starts[fans[begins_fan]] = sharp[begins_fan]
    starts[sharp] = fan_starts[fans]
    is_start = starts == np.arange(len(starts))
    of_corners = (np.cumsum(is_start) - 1)[starts]
    return Sectors(
        of_corners, np.flatnonzero(is_start), np.bincount(of_corners), kinds[topology.vertices[is_start]]
    )


def _normals(
    topology: Topology, points: np.ndarray, starts: np.ndarray, size: int, kind: int, scheme: Scheme
) -> np.ndarray:
    """Returns the (3, n) normals, of any length, of sectors that have `size` faces each and are of one kind."""
    corners = [starts]
    for _ in range(size - 1):
        corners.append(topology.around[corners[-1]])
    ahead = topology.following[np.array(corners)]
    # The ring is the far ends of the sector's edges, and then the diagonal of each of its faces.
    ring = np.vstack([ahead, topology.preceding[corners[-1]], topology.following[ahead]])
    spokes = points.take(topology.vertices[ring], axis=1)
    spokes -= points.take(topology.vertices[starts], axis=1)[:, None]
    normals, is_lacking = np.empty((3, len(starts))), np.ones(len(starts), bool)
    if (kind == _CREASE and size > 1) or (kind == _SMOOTH and size > 2):
        masks = _crease_masks(size, scheme) if kind == _CREASE else _smooth_masks(size, scheme)
        first, second = np.einsum("tr,arn->tan", masks, spokes)
        normals = cross(first, second)
        is_lacking = (normals**2).sum(axis=0) <= 1e-20 * (first**2 + second**2).sum(axis=0) ** 2
    # Where the surface has no one tangent plane, the normal is that of the faces about the vertex.
    edges, diagonals = np.split(spokes.compress(is_lacking, axis=2), [size + 1], axis=1)
    if size == 1:
        normals[:] = cross(edges[:, 0], edges[:, 1])
        is_lacking = (normals**2).sum(axis=0) <= 1e-12 * (edges**2).sum(axis=(0, 1)) ** 2
        edges, diagonals = edges[:, :, is_lacking], diagonals[:, :, is_lacking]
    normals[:, is_lacking] = cross(diagonals, edges[:, 1:] - edges[:, :-1]).sum(axis=1)
    return normals


def _smooth_masks(size: int, scheme: Scheme) -> np.ndarray:
    """Returns the weights of a closed ring in two tangents."""
    step = 2 * np.pi / size
    waves = np.array([np.cos(step * np.arange(size + 1)), np.sin(step * np.arange(size + 1))])
    edges, diagonals = waves * (np.arange(size + 1) < size), waves[:, :-1] + waves[:, 1:]
    if scheme.is_loop:
        return np.hstack([edges, 0 * diagonals])
    return np.hstack([_edge_over_diagonal(step) * edges, diagonals])


def _crease_masks(size: int, scheme: Scheme) -> np.ndarray:
    """Returns the weights of an open ring in the tangents along the crease and across it."""
    step = np.pi / size
    wave = np.sin(step * np.arange(size + 1))
    # `gain` is what a neighbour on the crease adds to the weighted inner points of the next level's ring.
    if scheme.is_loop:
        edges, diagonals = wave, np.zeros(size)
        eigenvalue, gain = 3 / 8 + np.cos(step) / 4, wave[1] / 8
    else:
        ratio = _edge_over_diagonal(step)
        edges, diagonals = ratio * wave, wave[:-1] + wave[1:]
        eigenvalue, gain = (ratio + 4) / 16, edges[1] / 16 + diagonals[0] / 4
    # The vertex moves 1/8 of the way to each of the two, which shortens every spoke by as much.
    edges[[0, -1]] = (gain - (edges.sum() + diagonals.sum()) / 8) / (eigenvalue - 1 / 4)
    along = np.zeros(2 * size + 1)
    along[[0, size]] = 1, -1
    return np.array([along, np.hstack([edges, diagonals])])


def _edge_over_diagonal(step: float) -> float:
    """Returns Halstead's A for a mode whose phase advances by `step` from one edge to the next."""
    return 1 + np.cos(step) + np.cos(step / 2) * np.sqrt(2 * (9 + np.cos(step)))
