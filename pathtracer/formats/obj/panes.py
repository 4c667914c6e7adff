"""MTL has one kind of glass. The geometry says whether it bounds a solid or is a sheet."""

import numpy as np

from pathtracer.analysis.solids import typical
from pathtracer.analysis.vertices import components, distinct_rows, dot, group_sums
from pathtracer.formats.reading import Omissions
from pathtracer.scene.materials import Glass
from pathtracer.scene.scene import Object
from pathtracer.scene.transform import unit

# Holes, as a share of a piece's area: a solid may have the first, and with the second it is plainly a sheet.
_CLOSED, _OPEN = 0.02, 0.35
_SEAM = 1e-3  # of an edge's length: the widest gap that is closed
_FOLDED = 0.9999  # the cosine of half the angle below which two faces lie back to back


def with_panes(objects: list[Object], omissions: Omissions) -> list[Object]:
    """Sheets of glass become thin-walled. An object that has both sheets and solids is split in two."""
    clear = [item for item in objects if isinstance(item.material, Glass)]
    if not clear:
        return objects
    corners = np.concatenate([item.mesh.positions[item.mesh.triangles] for item in clear])
    ends = np.cumsum([len(item.mesh.triangles) for item in clear])
    sheets = {}
    for item, shares in zip(clear, np.split(_open_shares(corners), ends[:-1]), strict=True):
        sheets[id(item)] = shares > _CLOSED
        if ((shares > _CLOSED) & (shares < _OPEN)).any():
            omissions.add(
                "glass that is not closed is read as thin-walled; close it to have it refract", item.name
            )
    return [
        part
        for item in objects
        for part in (_split(item, sheets[id(item)]) if id(item) in sheets else [item])
    ]


def _open_shares(corners: np.ndarray) -> np.ndarray:
    """For each triangle, the area of its piece's holes over the piece's own, whichever way the faces are wound.

    Pieces are joined across objects, since a solid's faces may be in several groups.
    """
    from scipy.spatial import KDTree

    examples, start = distinct_rows(corners.reshape(-1, 3).T)
    points = corners.reshape(-1, 3)[examples].astype(np.float64)
    rim = _rim(points, start)
    if len(rim):
        loose, first = np.unique(rim, return_index=True)
        lengths = np.linalg.norm(points[rim[:, 0]] - points[rim[:, 1]], axis=1)[first // 2]
        gaps, nearest = KDTree(points[loose]).query(points[loose], 4)
        mine, which = np.nonzero(gaps <= _SEAM * lengths[:, None])
        places = components(loose[mine], loose[nearest[mine, which]], len(points))
        start = places[start]
        rim = _rim(points, start)
    piece_of_vertex = components(start, _following(start), len(points))
    pieces = piece_of_vertex[start[::3]]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).transpose(1, 0, 2)), axis=1)
    # The rim forms loops. A loop's hole is measured by a fan from its mean.
    loops = components(rim[:, 0], rim[:, 1], len(points))[rim[:, 0]]
    sums = group_sums(loops, points[rim].mean(axis=1))[loops]
    spokes = points[rim] - (sums / np.bincount(loops)[loops, None])[:, None]
    fans = np.linalg.norm(np.cross(spokes[:, 0], spokes[:, 1]), axis=1)
    holes = np.bincount(piece_of_vertex[rim[:, 0]], fans, len(points))
    return holes[pieces] / np.maximum(np.bincount(pieces, areas)[pieces], 1e-300)


def _following(corners: np.ndarray) -> np.ndarray:
    return np.roll(corners.reshape(-1, 3), -1, 1).ravel()


def _rim(points: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The ends of those edges whose faces all lie to one side, as one face does, or one that is stored twice."""
    end = _following(start)
    along, to_apex = unit(points[end] - points[start]), points[_following(end)] - points[start]
    inward = unit(to_apex - along * dot(to_apex, along)[:, None])
    edges = distinct_rows([np.minimum(start, end), np.maximum(start, end)])[1]
    lean = np.linalg.norm(group_sums(edges, inward), axis=1)
    is_rim = (lean > _FOLDED * np.bincount(edges))[edges] & (start != end)
    return np.column_stack([start, end])[is_rim]


def _split(item: Object, is_sheet: np.ndarray) -> list[Object]:
    """`Tf` is what passes the whole pane, and a solid's tint is its square root."""
    assert isinstance(item.material, Glass)
    if not is_sheet.any():
        return [item]
    pane = item.replace(
        material=item.material.replace(
            thin_walled=True, base_color=np.square(typical(item.material.base_color))
        )
    )
    if is_sheet.all():
        return [pane]
    return [
        part.replace(mesh=item.mesh.replace(triangles=item.mesh.triangles[chosen]))
        for part, chosen in ((item, ~is_sheet), (pane, is_sheet))
    ]
