"""Decides from the geometry whether glass bounds a solid or is a sheet, since MTL has only one kind."""

import numpy as np

from pathtracer.analysis.solids import typical
from pathtracer.analysis.vertices import components, distinct_rows, dot, group_sums
from pathtracer.formats import omissions
from pathtracer.scene.materials import Glass
from pathtracer.scene.scene import Object
from pathtracer.scene.transform import unit

# A solid may have holes up to the first fraction of its area. From the second on, it is plainly a sheet.
_CLOSED, _OPEN = 0.02, 0.35
_SEAM = 1e-3  # A gap of up to this fraction of an edge's length counts as closed.
_FOLDED = 0.9999  # Two faces lie back to back if the cosine of half the angle between them is above this.


def with_panes(objects: list[Object]) -> list[Object]:
    """Makes sheets of glass thin-walled. An object that has both sheets and solids is split in two."""
    clear = [item for item in objects if isinstance(item.material, Glass)]
    if not clear:
        return objects
    corners = np.concatenate([item.mesh.positions[item.mesh.triangles] for item in clear])
    ends = np.cumsum([len(item.mesh.triangles) for item in clear])
    sheets = {}
    for item, fractions in zip(clear, np.split(_open_fractions(corners), ends[:-1]), strict=True):
        sheets[id(item)] = fractions > _CLOSED
        if ((fractions > _CLOSED) & (fractions < _OPEN)).any():
            omissions.add(
                "glass that is not closed is read as thin-walled; close it to have it refract", item.name
            )
    return [
        part
        for item in objects
        for part in (_split(item, sheets[id(item)]) if id(item) in sheets else [item])
    ]


def _open_fractions(corners: np.ndarray) -> np.ndarray:
    """Returns, for each triangle, the area of its piece's holes over the piece's own, however the faces are wound.

    Pieces are joined across objects, since a solid's faces may be in several groups.
    """
    from scipy.spatial import KDTree

    examples, start = distinct_rows(corners.reshape(-1, 3).T)
    points = corners.reshape(-1, 3)[examples].astype(np.float64)
    boundary = _boundary_edges(points, start)
    if len(boundary):
        loose, first = np.unique(boundary, return_index=True)
        lengths = np.linalg.norm(points[boundary[:, 0]] - points[boundary[:, 1]], axis=1)[first // 2]
        gaps, nearest = KDTree(points[loose]).query(points[loose], 4)
        mine, which = np.nonzero(gaps <= _SEAM * lengths[:, None])
        welded = components(loose[mine], loose[nearest[mine, which]], len(points))
        start = welded[start]
        boundary = _boundary_edges(points, start)
    piece_of_vertex = components(start, _following(start), len(points))
    pieces = piece_of_vertex[start[::3]]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).transpose(1, 0, 2)), axis=1)
    # The boundary edges form loops. A loop's hole is measured by a fan from its mean.
    loops = components(boundary[:, 0], boundary[:, 1], len(points))[boundary[:, 0]]
    sums = group_sums(loops, points[boundary].mean(axis=1))[loops]
    spokes = points[boundary] - (sums / np.bincount(loops)[loops, None])[:, None]
    fans = np.linalg.norm(np.cross(spokes[:, 0], spokes[:, 1]), axis=1)
    holes = np.bincount(piece_of_vertex[boundary[:, 0]], fans, len(points))
    return holes[pieces] / np.maximum(np.bincount(pieces, areas)[pieces], 1e-300)


def _following(corners: np.ndarray) -> np.ndarray:
    return np.roll(corners.reshape(-1, 3), -1, 1).ravel()


def _boundary_edges(points: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Returns the ends of the edges whose faces all lie to one side, as one face does, or one that is stored twice."""
    end = _following(start)
    along, to_apex = unit(points[end] - points[start]), points[_following(end)] - points[start]
    inward = unit(to_apex - along * dot(to_apex, along)[:, None])
    edges = distinct_rows([np.minimum(start, end), np.maximum(start, end)])[1]
    lean = np.linalg.norm(group_sums(edges, inward), axis=1)
    is_boundary = (lean > _FOLDED * np.bincount(edges))[edges] & (start != end)
    return np.column_stack([start, end])[is_boundary]


def _split(item: Object, is_sheet: np.ndarray) -> list[Object]:
    """Splits an object into its solid and its sheets. A sheet has one boundary, so it takes the tint squared."""
    assert isinstance(item.material, Glass)
    if not is_sheet.any():
        return [item]
    tint = np.square(typical(item.material.base_color))
    pane = item.replace(material=item.material.replace(thin_walled=True, base_color=tint))
    if is_sheet.all():
        return [pane]
    return [
        part.replace(mesh=item.mesh.replace(triangles=item.mesh.triangles[chosen]))
        for part, chosen in ((item, ~is_sheet), (pane, is_sheet))
    ]
