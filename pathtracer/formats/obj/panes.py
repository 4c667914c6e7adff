"""MTL has one kind of glass. The geometry says whether it bounds a solid or is a sheet."""

import numpy as np

from pathtracer.scene.materials import Glass
from pathtracer.scene.scene import Object
from pathtracer.scene.solids import typical
from pathtracer.scene.vertices import distinct_rows, dot

# A piece of surface is closed if its holes have less than this share of its area.
_MOST_OPEN = 0.35
_FLAT = 1e-5  # of the volume of a cube with the same area


def with_panes(objects: list[Object]) -> list[Object]:
    """Sheets of glass become thin-walled. An object that has both sheets and solids is split in two."""
    clear = [item for item in objects if isinstance(item.material, Glass)]
    if not clear:
        return objects
    corners = np.concatenate([item.mesh.positions[item.mesh.triangles] for item in clear])
    ends = np.cumsum([len(item.mesh.triangles) for item in clear])
    sheets = dict(zip(map(id, clear), np.split(_are_sheets(corners), ends[:-1]), strict=True))
    return [
        part
        for item in objects
        for part in (_split(item, sheets[id(item)]) if id(item) in sheets else [item])
    ]


def _are_sheets(corners: np.ndarray) -> np.ndarray:
    """For each triangle. Pieces are joined across objects, since a solid's faces may be in several groups."""
    from scipy.sparse import coo_array, csgraph

    examples, vertices = distinct_rows(corners.reshape(-1, 3).T)
    triangles = vertices.reshape(-1, 3)
    edges = coo_array(
        (np.ones(len(vertices)), (vertices, np.roll(triangles, 1, 1).ravel())), (len(examples),) * 2
    ).tocsr()
    count, piece_of_vertex = csgraph.connected_components(edges, directed=False)
    pieces = piece_of_vertex[triangles[:, 0]]
    points = corners.reshape(-1, 3)[examples]
    centres = (
        np.transpose([np.bincount(piece_of_vertex, axis) for axis in points.T])
        / np.bincount(piece_of_vertex)[:, None]
    )
    a, b, c = (corners - centres[pieces, None]).transpose(1, 0, 2)
    area = np.bincount(pieces, np.linalg.norm(np.cross(b - a, c - a), axis=1), count) / 2
    volume = np.bincount(pieces, dot(a, np.cross(b, c)), count) / 6

    # Edges that no neighbour cancels form loops. A loop's hole is measured by a fan from its mean.
    rim = (edges - edges.T).tocoo()
    start, end = rim.row[rim.data > 0], rim.col[rim.data > 0]
    loops = csgraph.connected_components(abs(edges - edges.T) > 0, directed=False)[1][start]
    middles = (
        np.transpose([np.bincount(loops, axis)[loops] for axis in points[start].T])
        / np.bincount(loops)[loops, None]
    )
    fans = np.linalg.norm(np.cross(points[start] - middles, points[end] - middles), axis=1) / 2
    holes = np.bincount(piece_of_vertex[start], fans, count)
    return ((holes > _MOST_OPEN * area) | (np.abs(volume) <= _FLAT * (area / 6) ** 1.5))[pieces]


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
