"""Takes the values on a control mesh through one level of subdivision.

The rules are those of Catmull and Clark (1978) and of Loop (1987), with the semi-sharp creases of DeRose, Kass and
Truong (1998). Values have a row for each component and a column for each vertex.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pathtracer.formats.subdivision.cages import Cage, is_semi_sharp
from pathtracer.formats.subdivision.topology import Topology

# With the rule "smooth", a triangle weighs this in an edge's point, and not 1/4.
_SMOOTH_TRIANGLE_WEIGHT = 0.47


@dataclass(frozen=True)
class Scheme:
    is_loop: bool
    is_linear: bool
    smooths_triangles: bool


def refined(cage: Cage, values: np.ndarray, scheme: Scheme) -> tuple[Cage, np.ndarray]:
    topology = cage.topology
    middles = (values.take(topology.ends[0], axis=1) + values.take(topology.ends[1], axis=1)) / 2
    at_corners = values.take(topology.vertices, axis=1)
    centres = np.add.reduceat(at_corners, topology.first_corners, axis=1) / topology.sizes
    if scheme.is_linear:
        of_vertices, of_edges = values, middles
    else:
        if scheme.is_loop:
            of_vertices, of_edges = _loop(topology, values, at_corners, middles)
        else:
            of_vertices, of_edges = _catmull_clark(topology, values, at_corners, middles, centres, scheme)
        sharp = cage.sharp_edges
        of_edges[:, sharp] += np.minimum(cage.edge_sharpness[sharp], 1) * (
            middles[:, sharp] - of_edges[:, sharp]
        )
        of_vertices = _sharpened(cage, values, of_vertices)
    return cage.split(scheme.is_loop), np.hstack([of_vertices, of_edges] + [centres] * (not scheme.is_loop))


def sums(groups: np.ndarray, values: Iterable[np.ndarray], count: int) -> np.ndarray:
    return np.array([np.bincount(groups, row, count) for row in values])


def loop_weight(valence: np.ndarray) -> np.ndarray:
    """Returns the weight of all of a vertex's neighbours together."""
    return 5 / 8 - (3 / 8 + np.cos(2 * np.pi / valence) / 4) ** 2


def with_sharp_vertices(cage: Cage, values: np.ndarray, smooth: np.ndarray, weight: float) -> np.ndarray:
    """Returns `smooth`, except that corners stay, and a crease's vertex gives `weight` to each neighbour on it."""
    result = np.where(cage.is_corner | cage.is_crease, values, smooth)
    ends = cage.topology.ends.take(cage.sharp_edges, axis=1)
    own, other = ends.ravel(), ends[::-1].ravel()
    own, other = own[cage.is_crease[own]], other[cage.is_crease[own]]
    for row, before in zip(result, values, strict=True):
        np.add.at(row, own, weight * (before[other] - before[own]))
    return result


def _catmull_clark(
    topology: Topology,
    values: np.ndarray,
    at_corners: np.ndarray,
    middles: np.ndarray,
    centres: np.ndarray,
    scheme: Scheme,
) -> tuple[np.ndarray, np.ndarray]:
    beside, valence = centres.take(topology.faces, axis=1), np.maximum(topology.faces_at_vertex, 1)
    pulls = at_corners.take(topology.following, axis=1) + beside - 2 * at_corners
    weight: np.ndarray | float = 1 / 4
    if scheme.smooths_triangles:
        of_faces = np.where(topology.sizes == 3, _SMOOTH_TRIANGLE_WEIGHT, 1 / 4)
        weight = np.bincount(topology.edges, of_faces[topology.faces]) / 2
    return (
        values + sums(topology.vertices, pulls, topology.vertex_count) / valence**2,
        middles + weight * (sums(topology.edges, beside, middles.shape[1]) - 2 * middles),
    )


def _loop(
    topology: Topology, values: np.ndarray, at_corners: np.ndarray, middles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    valence = np.maximum(topology.faces_at_vertex, 1)
    pulls = at_corners.take(topology.following, axis=1) - at_corners
    opposite = sums(topology.edges, at_corners.take(topology.preceding, axis=1), middles.shape[1])
    return (
        values + sums(topology.vertices, pulls, topology.vertex_count) * (loop_weight(valence) / valence),
        3 / 4 * middles + opposite / 8,
    )


def _sharpened(cage: Cage, values: np.ndarray, smooth: np.ndarray) -> np.ndarray:
    """Where sharpness runs out at this level, the rules before and after are blended by the mean of what was left."""
    before = with_sharp_vertices(cage, values, smooth, 1 / 8)
    if not (is_semi_sharp(cage.edge_sharpness).any() or is_semi_sharp(cage.vertex_sharpness).any()):
        return before
    worn, topology = cage.worn(), cage.topology
    edges = (cage.edge_sharpness > 0) & (worn.edge_sharpness == 0)
    own = np.where(worn.vertex_sharpness == 0, cage.vertex_sharpness, 0)
    left = own + np.bincount(
        topology.ends[:, edges].ravel(), np.tile(cage.edge_sharpness[edges], 2), len(own)
    )
    after = with_sharp_vertices(worn, values, smooth, 1 / 8)
    return after + left / np.maximum(topology.count_at_vertices(edges) + (own > 0), 1) * (before - after)
