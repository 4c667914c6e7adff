"""Gives the edges and vertices of a control mesh their sharpness: as authored, at boundaries, and at seams."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pathtracer.formats.subdivision.topology import Topology, connected, split

INFINITE = 10.0  # A sharpness of this or more never wears off.


@dataclass(frozen=True)
class Cage:
    """A control mesh without its values. An edge that is not manifold, or has one face, is infinitely sharp."""

    topology: Topology
    edge_sharpness: np.ndarray
    vertex_sharpness: np.ndarray

    @cached_property
    def sharp_edges(self) -> np.ndarray:
        return np.flatnonzero(self.edge_sharpness > 0)

    @cached_property
    def sharp_edge_counts(self) -> np.ndarray:
        return self.topology.count_at_vertices(self.edge_sharpness > 0)

    @cached_property
    def is_corner(self) -> np.ndarray:
        return (self.vertex_sharpness > 0) | (self.sharp_edge_counts > 2)

    @cached_property
    def is_crease(self) -> np.ndarray:
        return ~self.is_corner & (self.sharp_edge_counts == 2)

    def worn(self, levels: float = 1) -> "Cage":
        """Returns the same mesh with the sharpness that is left after so many levels."""
        edges, vertices = (
            np.where(sharpness >= INFINITE, sharpness, np.maximum(sharpness - levels, 0))
            for sharpness in (self.edge_sharpness, self.vertex_sharpness)
        )
        return Cage(self.topology, edges, vertices)

    def split(self, into_triangles: bool) -> "Cage":
        child, worn = split(self.topology, into_triangles), self.worn()
        edges, vertices = np.zeros(child.ends.shape[1], np.float32), np.zeros(child.vertex_count, np.float32)
        edges[: 2 * len(self.edge_sharpness)] = np.repeat(worn.edge_sharpness, 2)
        vertices[: len(self.vertex_sharpness)] = worn.vertex_sharpness
        return Cage(child, edges, vertices)

    def part(self, is_kept: np.ndarray) -> tuple["Cage", np.ndarray, np.ndarray]:
        """Returns the cage of some faces, and which corners and vertices it has. Its new rim is not sharpened."""
        whole = self.topology
        corners = np.flatnonzero(is_kept[whole.faces])
        old_vertices, vertices = np.unique(whole.vertices[corners], return_inverse=True)
        old_edges, edges = np.unique(whole.edges[corners], return_inverse=True)
        ends = np.searchsorted(old_vertices, whole.ends[:, old_edges])
        topology = Topology(len(old_vertices), whole.sizes[is_kept], vertices, edges, ends)
        cage = Cage(topology, self.edge_sharpness[old_edges], self.vertex_sharpness[old_vertices])
        return cage, corners, old_vertices


def is_semi_sharp(sharpness: np.ndarray) -> np.ndarray:
    return (sharpness > 0) & (sharpness < INFINITE)


def with_boundaries(authored: Cage, pins_corners: bool) -> Cage:
    """Sharpens the boundary, and whatever is not manifold. `pins_corners` also does the vertices with one face."""
    topology = authored.topology
    is_boundary, is_tangled = topology.faces_at_edge == 1, topology.is_non_manifold_edge
    tangled_counts = topology.count_at_vertices(is_tangled)
    # Where three or more sheets meet along a line, that line is a crease.
    is_on_line = (tangled_counts == 2) & (topology.count_at_vertices(is_boundary) == 0)
    is_on_line &= topology.faces_at_vertex > np.bincount(
        topology.ends.ravel(), minlength=topology.vertex_count
    )
    is_pinned = topology.is_non_manifold_vertex & ~is_on_line
    is_pinned |= pins_corners & (topology.faces_at_vertex == 1)
    return Cage(
        topology,
        np.where(is_boundary | is_tangled, INFINITE, authored.edge_sharpness),
        np.where(is_pinned, INFINITE, authored.vertex_sharpness),
    )


def cut_at_seams(cage: Cage, examples: np.ndarray, numbers: np.ndarray, rule: str) -> Cage:
    """Returns the cage of a face-varying primvar, whose seams are boundaries.

    It has a vertex for each value that a vertex of `cage` has. `numbers` gives each corner's, and `examples` a
    corner of each. `rule` is a token of faceVaryingLinearInterpolation.
    """
    whole, cut = cage.topology, connected(len(examples), cage.topology.sizes, numbers)
    owners, edge_owners = whole.vertices[examples], np.empty(cut.ends.shape[1], np.int64)
    edge_owners[cut.edges] = whole.edges
    is_seam = cut.faces_at_edge != whole.faces_at_edge[edge_owners]
    edge_sharpness = np.where(is_seam, INFINITE, cage.edge_sharpness[edge_owners])
    vertex_sharpness = cage.vertex_sharpness[owners]

    def sum_at_owner(counts: np.ndarray) -> np.ndarray:
        return np.bincount(owners, counts)[owners]

    siblings = sum_at_owner(np.ones(len(owners)))
    is_on_seam = (siblings > 1) | (cut.count_at_vertices(is_seam) > 0)
    is_on_rim = cut.count_at_vertices(cut.faces_at_edge == 1) > 0
    is_tip = cut.faces_at_vertex == 1
    is_pinned = is_on_seam & whole.is_non_manifold_vertex[owners]
    if rule != "none":
        is_pinned |= is_tip
    if rule in ("cornersPlus1", "cornersPlus2"):
        # Both sides of a seam follow the same curve: where one has a corner, the other has one too.
        is_junction = cut.count_at_vertices(edge_sharpness >= INFINITE) > 2
        is_pinned |= (siblings > 2) | (sum_at_owner(is_junction) > 0) & (siblings == 2)
        semi_sharp, own = np.flatnonzero(is_semi_sharp(edge_sharpness)), np.zeros(len(owners))
        np.maximum.at(own, cut.ends[:, semi_sharp].ravel(), np.tile(edge_sharpness[semi_sharp], 2))
        vertex_sharpness = np.maximum(vertex_sharpness, np.where(own == 0, sum_at_owner(own), 0))
    if rule == "cornersPlus2":
        is_pinned |= is_on_seam & ((siblings == 1) | (sum_at_owner(is_tip) > 0))
    if rule == "boundaries":
        is_pinned |= is_on_seam | is_on_rim
    return Cage(cut, edge_sharpness, np.where(is_pinned, INFINITE, vertex_sharpness))
