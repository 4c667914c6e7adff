"""Finds solids with every face stored twice and wound both ways, as exporters write a two-sided material.

The front of a solid is its outside, so one of each pair must go. The two may be cut into different triangles.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pathtracer.analysis.digest import content_hash
from pathtracer.analysis.solids import winding_number
from pathtracer.analysis.topology import Edges, edge_hashes, position_hashes
from pathtracer.analysis.vertices import components, dot, group_sums
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.scene import Object, Scene, materials_of
from pathtracer.scene.transform import unit

_FOLDED = -0.9  # Two faces lie back to back if the cosine between their normals is below this.
_NO_VOLUME = 1e-5  # A volume counts as zero up to this fraction of the cube of the mesh's size.
_OPEN = 0.4  # A sheet encloses nothing if its boundary spans more than this fraction of its area.


class Sides(NamedTuple):
    """Gives each triangle the number of its doubled piece, or -1, and tells which of the two copies it is in.

    A copy faces out of the piece or into it. Neither holds for a wall between two solids that touch.
    """

    piece: np.ndarray
    is_outer: np.ndarray
    is_inner: np.ndarray


def single_faced(scene: Scene) -> Scene:
    """Shrinks the redundant faces of doubled solids to points, so that the other triangles keep their indices."""
    changed: dict[int, Object] = {}
    known: dict[tuple[int, ...], list[Mesh]] = {}
    for members in _solids(scene):
        meshes = [scene.objects[index].mesh for index in members]
        if (key := tuple(map(id, meshes))) not in known:
            known[key] = _single_faced(meshes)
        for index, before, after in zip(members, meshes, known[key], strict=True):
            if after is not before:
                changed[index] = scene.objects[index].replace(mesh=after)
    if not changed:
        return scene
    return scene.replace(objects=[changed.get(index, item) for index, item in enumerate(scene.objects)])


def _solids(scene: Scene) -> list[list[int]]:
    """Groups the objects that bound a volume by their material, medium and transform."""
    parts = {id(material): material.parts for material in materials_of(scene.objects)}
    bounding = {
        key for key, own in parts.items() if any(part.is_solid or part.has_subsurface for part in own)
    }
    contents: dict[tuple[int, int], str] = {}
    groups = defaultdict(list)
    for index, item in enumerate(scene.objects):
        if (id(item.material) in bounding or item.medium) and not isinstance(item.mesh, ExactSphere):
            if (key := (id(item.material), id(item.medium))) not in contents:
                contents[key] = content_hash([item.material, item.medium])
            groups[contents[key], item.transform.tobytes()].append(index)
    return list(groups.values())


def _single_faced(meshes: list[Mesh]) -> list[Mesh]:
    starts = np.cumsum([0, *(len(mesh.positions) for mesh in meshes)])
    points = np.concatenate([mesh.positions for mesh in meshes])
    triangles = np.concatenate([mesh.triangles + start for mesh, start in zip(meshes, starts, strict=False)])
    if not _may_be_doubled(points, triangles) or (sides := sides_of(points, triangles)) is None:
        return meshes
    redundant = np.split(
        _redundant(points[triangles], sides), np.cumsum([len(mesh.triangles) for mesh in meshes])[:-1]
    )
    return [
        mesh.replace(triangles=np.where(own[:, None], mesh.triangles[:, :1], mesh.triangles))
        if own.any()
        else mesh
        for mesh, own in zip(meshes, redundant, strict=True)
    ]


def _redundant(corners: np.ndarray, sides: Sides) -> np.ndarray:
    """Marks the triangles to remove. A piece within one other is a cavity, and keeps the copy that faces in.

    A piece within a solid that is not doubled keeps both: it is a cavity, and a second solid that fills it.
    """
    order = np.argsort(sides.piece, kind="stable")
    numbers, firsts = np.unique(sides.piece[order], return_index=True)
    pieces = np.split(order, firsts[1:])
    lows = np.minimum.reduceat(corners.min(axis=1)[order], firsts)
    highs = np.maximum.reduceat(corners.max(axis=1)[order], firsts)
    redundant = np.zeros(len(corners), bool)
    for row in np.flatnonzero(numbers >= 0):
        own, depth = pieces[row], 0
        # Two solids may overlap, so several points must all be inside.
        points = corners[own[:: -(-len(own) // 8)]].mean(axis=1)
        for other in np.flatnonzero(((lows < lows[row]) & (highs > highs[row])).all(axis=1)):
            around = pieces[other] if numbers[other] < 0 else pieces[other][sides.is_outer[pieces[other]]]
            if all(winding_number(corners[around] - point) > 0.5 for point in points):
                if numbers[other] < 0:
                    break
                depth += 1
        else:
            redundant[own] = ~(sides.is_inner if depth % 2 else sides.is_outer)[own]
    return redundant


def sides_of(points: np.ndarray, triangles: np.ndarray) -> Sides | None:
    """Sorts the triangles into copies. Returns None if no connected piece has all its faces twice."""
    hashes = position_hashes(points)[triangles]
    a, b, c = points.astype(np.float64)[triangles.T]
    areas = np.cross(b - a, c - a)
    kept = np.flatnonzero((hashes != hashes[:, [1, 2, 0]]).all(axis=1))
    if not len(kept):
        return None
    hashes, areas, centres = hashes[kept], areas[kept], (a + b + c)[kept] / 3
    edges, vertices = Edges.of(hashes), np.unique(hashes, return_inverse=True)[1].reshape(-1, 3)

    # Where two copies are cut differently, only one has a given diagonal. Joining across those restores the polygons.
    first, second = edges.used(2).T
    is_inside = dot(unit(areas[first]), unit(areas[second])) > _FOLDED
    polygon = components(first[is_inside], second[is_inside], len(kept))
    group, copies = _copies(polygon, vertices, hashes)
    piece = components(vertices.ravel(), vertices[:, [1, 2, 0]].ravel(), vertices.max() + 1)[vertices[:, 0]]
    is_doubled = (np.bincount(piece, copies == 0) == 0)[piece] & (np.bincount(piece, copies == 2) > 0)[piece]
    if not is_doubled.any():
        return None

    # At an edge of four faces, each continues in the one that runs the other way and is not its own copy.
    fours = edges.used(4)
    first, second = fours[:, [0, 0, 1, 1]].ravel(), fours[:, [2, 3, 2, 3]].ravel()
    goes_on = (group[first] != group[second]) & (copies[first] == 2) & (copies[second] == 2)
    sheet = components(polygon[first[goes_on]], polygon[second[goes_on]], len(kept))[polygon]
    is_outer, is_wall = _faces_out(sheet, group, areas, centres), copies > 2
    sides = Sides(np.full(len(triangles), -1), *np.zeros((2, len(triangles)), bool))
    sides.piece[kept] = np.where(is_doubled, piece, -1)
    sides.is_outer[kept] = is_doubled & ~is_wall & is_outer
    sides.is_inner[kept] = is_doubled & ~is_wall & ~is_outer
    return sides


def _may_be_doubled(points: np.ndarray, triangles: np.ndarray) -> bool:
    """Tests quickly for two faces that run the same way along an edge, or for a mesh of no volume."""
    edges = np.sort(edge_hashes(position_hashes(points)[triangles]), axis=None)
    if ((edges[1:] == edges[:-1]) & (edges[1:] != 0)).any():
        return True
    axes = np.ascontiguousarray((points - points[0]).T)
    (ax, bx, cx), (ay, by, cy), (az, bz, cz) = axes.take(triangles.T, axis=1)
    volume = (ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx)).sum() / 6
    return bool(abs(volume) <= _NO_VOLUME * np.abs(axes).max() ** 3)


def _copies(polygon: np.ndarray, vertices: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives each triangle a number that all polygons with the same corners share, and the count of those polygons.

    The count is 0 unless their outlines cancel, as they do if half are wound each way.
    """
    corners = np.unique(polygon[:, None] * (vertices.max() + 1) + vertices, return_index=True)[1]
    keys = np.zeros(len(polygon), np.uint64)
    np.add.at(keys, polygon[corners // 3], hashes.ravel()[corners])
    group = np.unique(keys[polygon], return_inverse=True)[1]
    outlines = np.zeros(group.max() + 1, np.int64)
    np.add.at(outlines, group, edge_hashes(hashes).sum(axis=1))
    counts = np.bincount(group[np.unique(polygon)])
    return group, np.where((outlines == 0) & (counts % 2 == 0), counts, 0)[group]


def _faces_out(sheet: np.ndarray, group: np.ndarray, areas: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Marks the triangles whose sheet encloses a positive volume. Of two open sheets, the first counts as outer."""
    sizes = np.linalg.norm(areas, axis=1)
    totals = np.maximum(np.bincount(sheet, sizes), 1e-300)
    middles = group_sums(sheet, centres * sizes[:, None]) / totals[:, None]
    volumes = np.bincount(sheet, dot(centres - middles[sheet], areas))
    is_open = np.linalg.norm(group_sums(sheet, areas), axis=1) > _OPEN * totals
    scores = np.where(is_open, -np.arange(len(totals)), volumes)[sheet]
    best = np.full(group.max() + 1, -np.inf)
    np.maximum.at(best, group, scores)
    return scores == best[group]
