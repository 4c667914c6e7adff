"""Finds the faces that are stored twice, back to back, as SketchUp and ShapeNet have them.

Which of the two a ray meets would be left to rounding. So both have their backs culled, for every ray.

A directed edge gets a hash of its ends that changes sign with its direction. Their sum over some triangles then
depends only on the outline of those, and twins have opposite sums, however each is cut into triangles.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pathtracer.analysis.topology import MULTIPLIERS, edge_hashes
from pathtracer.analysis.vertices import OBLIQUE, components
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.transform import transform_points

MAX_IN_WORLD = 2**17  # With more triangles, only objects with the same transform are compared.
_CHUNK = 2**14
# An edge's key holds its hash and, in this many low bits, its tilt: the triangle's normal along `OBLIQUE`.
_TILT_BITS, _SAME_TILT = 14, 8
_NO_TWINS, _ANY_TWIN = -2, -1


def look_of(mesh: Mesh, material: Material) -> int:
    """Returns a number from 0 that twins share if they look alike, and so need no culling.

    It is `_ANY_TWIN` if they always need it, and `_NO_TWINS` if they must never be culled, as a solid's boundary.
    """
    if (
        isinstance(mesh, ExactSphere)
        or any(part.is_solid for part in material.parts)
        or (material.emits and material.double_sided)
    ):
        return _NO_TWINS
    has_sides = material.emits or material.black_back or material.transmits or material.opacity != 1
    return _ANY_TWIN if has_sides or material.textures or mesh.colors is not None else id(material)


def twin_flags(
    meshes: Sequence[Mesh], looks: np.ndarray, transforms: np.ndarray, repeats: dict[int, bytes] | None = None
) -> list[np.ndarray | None]:
    """Returns a mask of the triangles that are twins for each object, or None for one that has none.

    `repeats` has a digest of the `instances` of each object that stands for all its copies. Such an object is
    compared only with those that are placed and repeated alike.
    """
    repeats = repeats or {}
    flags: list[np.ndarray | None] = [None] * len(meshes)
    eligible = np.flatnonzero(looks != _NO_TWINS).tolist()
    in_world = (
        repeats.keys().isdisjoint(eligible)
        and sum(len(meshes[index].triangles) for index in eligible) <= MAX_IN_WORLD
    )
    groups = defaultdict(list)
    for index in eligible:
        groups[b"" if in_world else transforms[index].tobytes() + repeats.get(index, b"")].append(index)
    known = {}
    for members in groups.values():
        if (key := tuple((id(meshes[index]), looks[index]) for index in members)) not in known:
            matrices = transforms[members] if in_world else np.eye(4)[None].repeat(len(members), 0)
            known[key] = _among([meshes[index] for index in members], looks[members], matrices)
        for index, found in zip(members, known[key], strict=True):
            flags[index] = found
    return flags


def _among(meshes: list[Mesh], looks: np.ndarray, matrices: np.ndarray) -> list[np.ndarray | None]:
    if looks.min() == looks.max() >= 0:
        return [None] * len(meshes)
    placed = [transform_points(matrix, mesh.positions) for mesh, matrix in zip(meshes, matrices, strict=True)]
    starts = np.cumsum([0, *map(len, placed)], dtype=np.int32)
    turns = np.where(np.linalg.det(matrices) < 0, -1, 1)
    triangles = np.concatenate(
        [mesh.triangles[:, ::turn] + start for mesh, turn, start in zip(meshes, turns, starts, strict=False)]
    )
    counts = [len(mesh.triangles) for mesh in meshes]
    found = _twins(np.concatenate(placed), triangles, looks.repeat(counts))
    return [part if part.any() else None for part in np.split(found, np.cumsum(counts)[:-1])]


def _twins(points: np.ndarray, triangles: np.ndarray, looks: np.ndarray) -> np.ndarray:
    found = np.zeros(len(triangles), bool)
    grid = 2.0**-40 * 2.0 ** np.ceil(np.log2(np.abs(points).max() or 1))  # Snapping turns 1e-17 into 0.
    axes = np.ascontiguousarray((np.rint(points / grid) * grid).T + 0.0, np.float32)
    vertices = _mixed((axes.view(np.uint32) * MULTIPLIERS[:, None]).sum(axis=0))
    parts = [
        _edges(axes, vertices, triangles[start : start + _CHUNK])
        for start in range(0, len(triangles), _CHUNK)
    ]
    edges, tilts = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))

    # Twins share an edge on which they are folded flat. An ordinary neighbour has the same tilt, not the opposite one.
    keys = _keys(edges, np.where(edges < 0, -tilts, tilts))
    ordered = np.sort(keys[edges != 0])
    folded = ordered[1:][np.diff(ordered) <= _SAME_TILT]
    if not len(folded):
        return found
    is_folded = np.logical_or.reduce(_is_in(keys >> _TILT_BITS, folded >> _TILT_BITS))
    is_near = _is_in(vertices, np.sort(vertices[triangles[is_folded]], axis=None))
    rest = np.flatnonzero(is_near[triangles].all(axis=1))
    paired, found[rest] = _opposed(edges[:, rest].sum(axis=0), looks[rest], looks[rest])
    if is_folded[rest := rest[~paired]].any():
        patches = _patches(_keys(edges[:, rest], tilts[rest]))
        sums, least, most = np.zeros((3, patches.max() + 1), np.int64) + np.array([[0], [2**62], [-1]])
        np.add.at(sums, patches, edges[:, rest].sum(axis=0))
        np.minimum.at(least, patches, looks[rest])
        np.maximum.at(most, patches, looks[rest])
        found[rest] = _opposed(sums, least, most)[1][patches]
    return found


def _mixed(words: np.ndarray) -> np.ndarray:
    words = (words ^ (words >> np.uint64(31))) * MULTIPLIERS[0]
    return words ^ (words >> np.uint64(29))


def _edges(axes: np.ndarray, vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the (3, triangles) hashes of edges, which are 0 for a triangle of no area, and each triangle's tilt."""
    corners = np.ascontiguousarray(triangles.T)
    (ax, bx), (ay, by), (az, bz) = (values[1:] - values[0] for values in axes.take(corners, axis=1))
    with np.errstate(all="ignore"):
        normal = np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], np.float64)
        tilts = OBLIQUE @ normal / np.sqrt(np.einsum("ij,ij->j", normal, normal))
    has_area = np.isfinite(tilts)
    hashes = edge_hashes(vertices.take(corners).T).T
    return hashes * has_area, np.where(has_area, tilts * (2 ** (_TILT_BITS - 1) - 16), 0).astype(np.int16)


def _keys(edges: np.ndarray, tilts: np.ndarray) -> np.ndarray:
    return (np.abs(edges) & -(2**_TILT_BITS)) + (tilts + 2 ** (_TILT_BITS - 1))


def _is_in(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Is a faster `np.isin` for sorted values: a table of their low bits spares most lookups the search."""
    table = np.zeros(2**20, bool)
    table[ordered % len(table)] = True
    result = table[values % len(table)]
    asked = values[result]
    result[result] = ordered.take(np.searchsorted(ordered, asked), mode="clip") == asked
    return result


def _opposed(
    sums: np.ndarray, least_looks: np.ndarray, most_looks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Marks the sums whose opposite is among the others, and then those of them that need culling."""
    distinct, group = np.unique(np.abs(sums), return_inverse=True)
    paired = (np.bincount(group, sums > 0) > 0) & (np.bincount(group, sums < 0) > 0)
    least, most = np.full(len(distinct), 2**62), np.full(len(distinct), -1)
    np.minimum.at(least, group, least_looks)
    np.maximum.at(most, group, most_looks)
    return paired[group], (paired & ((least != most) | (least < 0)))[group]


def _patches(keys: np.ndarray) -> np.ndarray:
    """Gives each triangle the number of the flat, connected patch that it is in."""
    order = np.argsort(keys, axis=None)
    ordered, owners = keys.ravel()[order], order % keys.shape[1]
    is_joined = np.diff(ordered) <= _SAME_TILT
    return components(owners[:-1][is_joined], owners[1:][is_joined], keys.shape[1])
