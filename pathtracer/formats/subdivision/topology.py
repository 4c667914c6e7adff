"""Holds how the faces, edges and vertices of a control mesh meet, and splits its faces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pathtracer.analysis.vertices import components


@dataclass(frozen=True)
class Topology:
    """Corners are listed face by face. A corner's edge is the one that leads from it to the following corner."""

    vertex_count: int
    sizes: np.ndarray
    vertices: np.ndarray  # (corners,)
    edges: np.ndarray  # (corners,)
    ends: np.ndarray  # (2, edges)

    @cached_property
    def first_corners(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def faces(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def following(self) -> np.ndarray:
        return following_corners(self.sizes)

    @cached_property
    def preceding(self) -> np.ndarray:
        corners = np.arange(-1, len(self.vertices) - 1)
        corners[self.first_corners] += self.sizes
        return corners

    @cached_property
    def faces_at_vertex(self) -> np.ndarray:
        return np.bincount(self.vertices, minlength=self.vertex_count)

    @cached_property
    def faces_at_edge(self) -> np.ndarray:
        return np.bincount(self.edges, minlength=self.ends.shape[1])

    @cached_property
    def around(self) -> np.ndarray:
        """The next corner counter-clockwise about each corner's vertex. It holds only across a manifold edge."""
        pair_sums = np.bincount(self.edges, np.arange(len(self.edges))).astype(np.int64)
        return pair_sums[self.edges[self.preceding]] - self.preceding

    @cached_property
    def is_non_manifold_edge(self) -> np.ndarray:
        """A manifold edge joins two different vertices, and is run along at most once in each direction."""
        forward = np.bincount(self.edges, self.vertices == self.ends[0][self.edges], self.ends.shape[1])
        return (forward > 1) | (self.faces_at_edge - forward > 1) | (self.ends[0] == self.ends[1])

    @cached_property
    def is_non_manifold_vertex(self) -> np.ndarray:
        corners, is_tangled = np.arange(len(self.vertices)), self.is_non_manifold_edge
        labels = self.fans(corners, is_tangled | (self.faces_at_edge == 1))
        fan_counts = np.bincount(self.vertices[labels == corners], minlength=self.vertex_count)
        return (fan_counts > 1) | (self.count_at_vertices(is_tangled) > 0)

    def count_at_vertices(self, is_counted: np.ndarray) -> np.ndarray:
        """Returns how many of the edges that are counted end at each vertex."""
        return np.bincount(self.ends.compress(is_counted, axis=1).ravel(), minlength=self.vertex_count)

    def any_corners(self) -> np.ndarray:
        """Returns one corner of each vertex that has any."""
        corners = np.full(self.vertex_count, -1)
        corners[self.vertices] = np.arange(len(self.vertices))
        return corners[corners >= 0]

    def fans(self, corners: np.ndarray, is_cut: np.ndarray) -> np.ndarray:
        """Labels `corners`, which rise and are all those of some vertices, by the fan of faces that each is in.

        Fans end at the edges that are cut, which must include all but the manifold edges with two faces.
        """
        linked = np.flatnonzero(~is_cut[self.edges[self.preceding[corners]]])
        numbers = np.empty(len(self.vertices), np.int64)
        numbers[corners] = np.arange(len(corners))
        return components(linked, numbers[self.around[corners[linked]]], len(corners))


def following_corners(sizes: np.ndarray) -> np.ndarray:
    corners = np.arange(1, sizes.sum() + 1)
    corners[np.cumsum(sizes) - 1] -= sizes
    return corners


def edge_keys(first: np.ndarray, second: np.ndarray, vertex_count: int) -> np.ndarray:
    return np.minimum(first, second) * vertex_count + np.maximum(first, second)


def connected(vertex_count: int, sizes: np.ndarray, vertices: np.ndarray) -> Topology:
    """Finds the edges of polygons, and numbers them in the order of their keys."""
    keys = edge_keys(vertices, vertices[following_corners(sizes)], vertex_count)
    # Asking for the index makes NumPy use its merge sort, which gains from the order that faces usually have.
    distinct, _, edges = np.unique(keys, return_index=True, return_inverse=True)
    return Topology(vertex_count, sizes, vertices, edges, np.array(np.divmod(distinct, vertex_count)))


def split(parent: Topology, into_triangles: bool) -> Topology:
    """Splits each triangle into four, or each polygon into a quadrilateral for each corner.

    The parent's vertices keep their numbers, and those of its edges and then of its faces follow. Edge e becomes
    2e and 2e + 1, and corner c becomes 4c.
    """
    edge_count, corners, before = parent.ends.shape[1], np.arange(len(parent.vertices)), parent.preceding
    middles = parent.vertex_count + np.arange(edge_count)
    halves = np.array([parent.ends.T.ravel(), np.repeat(middles, 2)])
    own, ahead = parent.vertices, middles[parent.edges]
    leaving = 2 * parent.edges + (own != parent.ends[0, parent.edges])
    arriving, inner = leaving[before] ^ 1, 2 * edge_count + corners
    count = parent.vertex_count + edge_count
    if into_triangles:
        (a, b, c), (ab, bc, ca) = own.reshape(-1, 3).T, ahead.reshape(-1, 3).T
        vertices = [a, ab, ca, ab, b, bc, ca, bc, c, ab, bc, ca]
        out, across, back = (edges.reshape(-1, 3).T for edges in (leaving, inner, arriving))
        edges = [out[0], across[0], back[0], back[1], out[1], across[1], across[2], back[2], out[2]]
        edges += [across[1], across[2], across[0]]
        sizes, inner_ends = np.full(4 * len(parent.sizes), 3), ahead[before]
    else:
        inner_ends = count + parent.faces
        vertices, edges = [own, ahead, inner_ends, ahead[before]], [leaving, inner, inner[before], arriving]
        sizes, count = np.full(len(corners), 4), count + len(parent.sizes)
    ends = np.hstack([halves, [ahead, inner_ends]])
    return Topology(count, sizes, np.stack(vertices, axis=1).ravel(), np.stack(edges, axis=1).ravel(), ends)
