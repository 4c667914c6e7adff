"""Follows Loop, Smooth Subdivision Surfaces Based on Triangles (1987), with Warren's weights, as pbrt does.

Its weights and its limit on a boundary are not OpenSubdiv's, so it shares only the topology of `formats.subdivision`.
"""

import numpy as np

from pathtracer.analysis.vertices import group_sums
from pathtracer.errors import located
from pathtracer.formats.subdivision.surface import check_size
from pathtracer.formats.subdivision.topology import Topology, connected, split
from pathtracer.scene.mesh import Mesh


def loop_subdivided(mesh: Mesh, levels: int) -> Mesh:
    """Subdivides the mesh `levels` times, and then moves its vertices to the limit surface."""
    points, sizes = mesh.positions.astype(np.float64), np.full(len(mesh.triangles), 3)
    with located("levels"):
        check_size(sizes, "loop", levels)
    topology = connected(len(points), sizes, mesh.triangles.astype(np.int64).ravel())
    for _ in range(levels):
        middles = points[topology.ends].mean(axis=0)
        opposite = group_sums(topology.edges, points[topology.vertices[topology.preceding]], len(middles))
        odd = np.where((topology.faces_at_edge != 2)[:, None], middles, 3 / 4 * middles + opposite / 8)
        points = np.vstack([_smoothed(points, topology, at_limit=False), odd])
        # The edges are numbered anew, since the order of the vertices is in a scene's hash.
        finer = split(topology, into_triangles=True)
        topology = connected(len(points), finer.sizes, finer.vertices)
    return Mesh(_smoothed(points, topology, at_limit=True), topology.vertices.reshape(-1, 3))


def _smoothed(points: np.ndarray, topology: Topology, at_limit: bool) -> np.ndarray:
    """Moves each vertex toward its neighbours. One on the boundary counts only its neighbours there."""
    ends, is_boundary = topology.ends.T, topology.faces_at_edge != 2
    on_boundary = topology.count_at_vertices(is_boundary) > 0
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
