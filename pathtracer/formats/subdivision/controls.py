"""Describes a control mesh with its primvars and its rules, and makes it fit to be subdivided."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.polygons import triangulate
from pathtracer.formats.subdivision.topology import edge_keys, following_corners

_TOKENS = {
    "scheme": ("subdivisionScheme", "catmullClark", "loop", "bilinear"),
    "boundary": ("interpolateBoundary", "none", "edgeOnly", "edgeAndCorner"),
    "face_varying": (
        "faceVaryingLinearInterpolation",
        *("none", "cornersOnly", "cornersPlus1", "cornersPlus2", "boundaries", "all"),
    ),
    "triangle_rule": ("triangleSubdivisionRule", "catmullClark", "smooth"),
}


@dataclass(frozen=True)
class Primvar:
    """`interpolation` is "vertex", "varying" or "faceVarying", and `values` is (m, k).

    `indices` gives the row of each corner, or of each vertex if it is not face-varying. The seams of a face-varying
    primvar are where the indices differ, or the values if it has no indices.
    """

    interpolation: str
    values: np.ndarray
    indices: np.ndarray | None = None

    def flattened(self) -> np.ndarray:
        return self.values if self.indices is None else self.values[self.indices]


@dataclass(frozen=True)
class Polygons:
    """Face i has `sizes[i]` corners, and `vertices` has each corner's. A face hands its label on to its parts."""

    positions: np.ndarray
    sizes: np.ndarray
    vertices: np.ndarray
    primvars: dict[str, Primvar]
    labels: np.ndarray


@dataclass(frozen=True)
class Rules:
    """The tokens and their defaults are UsdGeomMesh's. `corners` are vertices."""

    scheme: str = "catmullClark"
    boundary: str = "edgeAndCorner"
    face_varying: str = "cornersPlus1"
    triangle_rule: str = "catmullClark"
    crease_edges: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), int))
    crease_sharpness: np.ndarray = field(default_factory=lambda: np.zeros(0))
    corners: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    corner_sharpness: np.ndarray = field(default_factory=lambda: np.zeros(0))


class Control(NamedTuple):
    """A mesh that can be subdivided, as `checked` gives it."""

    polygons: Polygons
    rules: Rules


def checked(polygons: Polygons, rules: Rules) -> Control:
    """Leaves out the normals, and the faces and creases that cannot be used. The polygons' indices must be in range."""
    for name, (attribute, *tokens) in _TOKENS.items():
        if (token := getattr(rules, name)) not in tokens:
            raise InputError(f"{attribute}: should be one of {', '.join(tokens)}; got {token!r}")
    primvars = {name: primvar for name, primvar in polygons.primvars.items() if name != "normals"}
    polygons = with_usable_faces(replace(polygons, primvars=primvars))
    if rules.scheme == "loop":
        polygons = _as_triangles(polygons)
    return Control(polygons, _with_real_creases(polygons, rules))


def _with_real_creases(polygons: Polygons, rules: Rules) -> Rules:
    if not (len(rules.crease_edges) or len(rules.corners)):
        return rules
    count, vertices = len(polygons.positions), polygons.vertices.astype(np.int64)
    ends = rules.crease_edges.astype(np.int64)
    keys = edge_keys(vertices, vertices[following_corners(polygons.sizes)], count)
    is_edge = np.isin(edge_keys(ends[:, 0], ends[:, 1], count), keys) & ((ends >= 0) & (ends < count)).all(
        axis=1
    )
    is_vertex = (rules.corners >= 0) & (rules.corners < count)
    omissions.repaired((~is_edge).sum(), "creases that are not edges of the mesh are ignored")
    omissions.repaired((~is_vertex).sum(), "sharp corners that are not vertices of the mesh are ignored")
    return replace(
        rules,
        crease_edges=ends[is_edge],
        crease_sharpness=rules.crease_sharpness[is_edge],
        corners=rules.corners[is_vertex],
        corner_sharpness=rules.corner_sharpness[is_vertex],
    )


def _as_triangles(polygons: Polygons) -> Polygons:
    if (polygons.sizes != 3).any():
        omissions.add("Loop subdivision needs triangles; the other faces are cut into triangles first")
        corners = triangulate(polygons.positions, polygons.vertices, polygons.sizes)
        labels = np.repeat(polygons.labels, polygons.sizes - 2)
        polygons = with_corners(polygons, corners.ravel(), np.full(len(corners), 3), labels)
    triangles = polygons.vertices.reshape(-1, 3)
    repeats = (triangles == np.roll(triangles, 1, axis=1)).any(axis=1)
    omissions.repaired(repeats.sum(), "triangles that have a vertex twice are left out")
    return with_faces(polygons, ~repeats)


def with_usable_faces(polygons: Polygons, is_wanted: np.ndarray | bool = True) -> Polygons:
    """Keeps the wanted faces that make a triangle, and reports those that do not."""
    is_face = polygons.sizes >= 3
    omissions.repaired(
        np.count_nonzero(is_wanted & ~is_face), "faces with fewer than three corners are left out"
    )
    return with_faces(polygons, is_wanted & is_face)


def with_faces(polygons: Polygons, is_kept: np.ndarray) -> Polygons:
    if is_kept.all():
        return polygons
    corners = np.flatnonzero(np.repeat(is_kept, polygons.sizes))
    return with_corners(polygons, corners, polygons.sizes[is_kept], polygons.labels[is_kept])


def with_corners(polygons: Polygons, corners: np.ndarray, sizes: np.ndarray, labels: np.ndarray) -> Polygons:
    def picked(primvar: Primvar) -> Primvar:
        if primvar.interpolation != "faceVarying":
            return primvar
        if primvar.indices is None:
            return replace(primvar, values=primvar.values[corners])
        return replace(primvar, indices=primvar.indices[corners])

    primvars = {name: picked(primvar) for name, primvar in polygons.primvars.items()}
    return Polygons(polygons.positions, sizes, polygons.vertices[corners], primvars, labels)
