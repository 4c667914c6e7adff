"""Turns a control mesh and its primvars into finer polygons whose vertices lie on the limit surface."""

from dataclasses import dataclass, field, replace

import numpy as np

from pathtracer.analysis.vertices import distinct_rows
from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.polygons import triangulate
from pathtracer.formats.subdivision.cages import INFINITE, Cage, cut_at_seams, with_boundaries
from pathtracer.formats.subdivision.limits import limit_normals, limit_values
from pathtracer.formats.subdivision.refinement import Scheme, refined
from pathtracer.formats.subdivision.topology import Topology, connected, edge_keys
from pathtracer.util.memory import check_memory

MAX_TRIANGLES = 2**25
MAX_LEVEL = 12
_BYTES_PER_TRIANGLE = 400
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
    """Face i has `sizes[i]` corners, and came from the authored face `faces[i]`. `vertices` has each corner's."""

    positions: np.ndarray
    sizes: np.ndarray
    vertices: np.ndarray
    primvars: dict[str, Primvar]
    faces: np.ndarray


@dataclass(frozen=True)
class Rules:
    """The tokens and their defaults are UsdGeomMesh's. `corners` are vertices, and `holes` are authored faces."""

    scheme: str = "catmullClark"
    boundary: str = "edgeAndCorner"
    face_varying: str = "cornersPlus1"
    triangle_rule: str = "catmullClark"
    crease_edges: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), int))
    crease_sharpness: np.ndarray = field(default_factory=lambda: np.zeros(0))
    corners: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    corner_sharpness: np.ndarray = field(default_factory=lambda: np.zeros(0))
    holes: np.ndarray = field(default_factory=lambda: np.zeros(0, int))


def triangle_count(sizes: np.ndarray, scheme: str, level: int) -> int:
    """Returns how many triangles the faces give at a level, those of holes included."""
    sizes = sizes[sizes >= 3]
    if level == 0 or scheme == "loop":
        return int((sizes - 2).sum()) * 4**level
    return 2 * int(sizes.sum()) * 4 ** (level - 1)


def check_size(sizes: np.ndarray, scheme: str, level: int) -> None:
    if not 0 <= level <= MAX_LEVEL or triangle_count(sizes, scheme, level) > MAX_TRIANGLES:
        raise InputError(f"should be 0 or more, and give at most {MAX_TRIANGLES:,} triangles; got {level}")


def subdivided(polygons: Polygons, rules: Rules, level: int) -> Polygons:
    """Splits the faces `level` times, moves the vertices to the limit surface, and leaves out the holes.

    The primvar "normals" becomes the limit surface's, for counter-clockwise faces; a bilinear surface has none. The
    polygons' indices must be in range. Some of the result's vertices may belong to no face.
    """
    _check(polygons, rules, level)
    polygons = _with_usable_faces(polygons, rules)
    if not len(polygons.sizes):
        return polygons
    scheme, authored, cage = _cages(polygons, rules)
    sizes = authored.topology.sizes
    fine, points = _refined(cage, polygons.positions, scheme, level)
    primvars = {name: _primvar(cage, each, rules, scheme, level) for name, each in polygons.primvars.items()}
    if not scheme.is_linear:
        primvars["normals"] = Primvar("faceVarying", *limit_normals(fine, points, scheme))
    origins = np.arange(len(sizes))
    if level:
        origins = np.repeat(origins, 4**level if scheme.is_loop else sizes * 4 ** (level - 1))
    topology = fine.topology
    positions = _at_limit(fine, points, scheme)
    result = Polygons(positions, topology.sizes, topology.vertices, primvars, polygons.faces[origins])
    is_hole = np.isin(polygons.faces, rules.holes)
    if rules.boundary == "none" and not scheme.is_linear:
        is_hole |= _touches_smooth_boundary(authored)
        if is_hole.all():
            omissions.add('interpolateBoundary is "none" and all faces touch the boundary; nothing is left')
    return _with_faces(result, ~is_hole[origins])


def limit_positions(polygons: Polygons, rules: Rules) -> np.ndarray:
    """Returns only the positions that `subdivided` gives at level 0, and reports no omissions."""
    _check(polygons, rules, 0)
    with omissions.collecting():
        polygons = _with_usable_faces(replace(polygons, primvars={}), rules)
        if not len(polygons.sizes):
            return polygons.positions
        scheme, _, cage = _cages(polygons, rules)
    return _at_limit(*_refined(cage, polygons.positions, scheme, 0), scheme)


def _cages(polygons: Polygons, rules: Rules) -> tuple[Scheme, Cage, Cage]:
    """Returns the scheme, the cage with its authored creases, and that cage with its boundaries sharpened too."""
    scheme = Scheme(rules.scheme == "loop", rules.scheme == "bilinear", rules.triangle_rule == "smooth")
    sizes, vertices = polygons.sizes.astype(np.int64), polygons.vertices.astype(np.int64)
    authored = _authored_cage(connected(len(polygons.positions), sizes, vertices), rules)
    return scheme, authored, with_boundaries(authored, pins_corners=rules.boundary == "edgeAndCorner")


def _check(polygons: Polygons, rules: Rules, level: int) -> None:
    for name, (attribute, *tokens) in _TOKENS.items():
        if (token := getattr(rules, name)) not in tokens:
            raise InputError(f"{attribute}: should be one of {', '.join(tokens)}; got {token!r}")
    with located("the level of subdivision"):
        check_size(polygons.sizes, rules.scheme, level)
    check_memory(_BYTES_PER_TRIANGLE * triangle_count(polygons.sizes, rules.scheme, level), "subdivision")


def _with_usable_faces(polygons: Polygons, rules: Rules) -> Polygons:
    primvars = {name: primvar for name, primvar in polygons.primvars.items() if name != "normals"}
    omissions.repaired((polygons.sizes < 3).sum(), "faces with fewer than three corners are left out")
    polygons = _with_faces(replace(polygons, primvars=primvars), polygons.sizes >= 3)
    return _as_triangles(polygons) if rules.scheme == "loop" else polygons


def _as_triangles(polygons: Polygons) -> Polygons:
    if (polygons.sizes != 3).any():
        omissions.add("Loop subdivision needs triangles; the other faces are cut into triangles first")
        corners = triangulate(polygons.positions, polygons.vertices, polygons.sizes)
        faces = np.repeat(polygons.faces, polygons.sizes - 2)
        polygons = _with_corners(polygons, corners.ravel(), np.full(len(corners), 3), faces)
    triangles = polygons.vertices.reshape(-1, 3)
    repeats = (triangles == np.roll(triangles, 1, axis=1)).any(axis=1)
    omissions.repaired(repeats.sum(), "triangles that have a vertex twice are left out")
    return _with_faces(polygons, ~repeats)


def _with_faces(polygons: Polygons, is_kept: np.ndarray) -> Polygons:
    if is_kept.all():
        return polygons
    corners = np.flatnonzero(np.repeat(is_kept, polygons.sizes))
    return _with_corners(polygons, corners, polygons.sizes[is_kept], polygons.faces[is_kept])


def _with_corners(polygons: Polygons, corners: np.ndarray, sizes: np.ndarray, faces: np.ndarray) -> Polygons:
    def picked(primvar: Primvar) -> Primvar:
        if primvar.interpolation != "faceVarying":
            return primvar
        if primvar.indices is None:
            return replace(primvar, values=primvar.values[corners])
        return replace(primvar, indices=primvar.indices[corners])

    primvars = {name: picked(primvar) for name, primvar in polygons.primvars.items()}
    return Polygons(polygons.positions, sizes, polygons.vertices[corners], primvars, faces)


def _authored_cage(topology: Topology, rules: Rules) -> Cage:
    count = topology.vertex_count
    keys = edge_keys(topology.ends[0], topology.ends[1], count)
    ends, corners = (
        np.asarray(rules.crease_edges, np.int64).reshape(-1, 2),
        np.asarray(rules.corners, np.int64),
    )
    wanted = edge_keys(ends[:, 0], ends[:, 1], count)
    edges = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    is_edge = (keys[edges] == wanted) & ((ends >= 0) & (ends < count)).all(axis=1)
    is_vertex = (corners >= 0) & (corners < count)
    omissions.repaired((~is_edge).sum(), "creases that are not edges of the mesh are ignored")
    omissions.repaired((~is_vertex).sum(), "sharp corners that are not vertices of the mesh are ignored")
    of_edges, of_vertices = np.zeros(len(keys), np.float32), np.zeros(count, np.float32)
    of_edges[edges[is_edge]] = np.fmin(np.fmax(rules.crease_sharpness, 0), INFINITE)[is_edge]
    of_vertices[corners[is_vertex]] = np.fmin(np.fmax(rules.corner_sharpness, 0), INFINITE)[is_vertex]
    return Cage(topology, of_edges, of_vertices)


def _touches_smooth_boundary(authored: Cage) -> np.ndarray:
    topology = authored.topology
    is_on = (
        topology.count_at_vertices((topology.faces_at_edge == 1) & (authored.edge_sharpness < INFINITE)) > 0
    )
    return np.logical_or.reduceat(is_on[topology.vertices], topology.first_corners)


def _primvar(cage: Cage, primvar: Primvar, rules: Rules, scheme: Scheme, level: int) -> Primvar:
    values, is_linear = primvar.flattened(), primvar.interpolation == "varying"
    if is_face_varying := primvar.interpolation == "faceVarying":
        columns = list(values.T) if primvar.indices is None else [primvar.indices]
        examples, numbers = distinct_rows([cage.topology.vertices, *columns])
        cage = cut_at_seams(cage, examples, numbers.astype(np.int64), rules.face_varying)
        values, is_linear = values[examples], rules.face_varying == "all"
    scheme = replace(scheme, is_linear=scheme.is_linear or is_linear)
    fine, values = _refined(cage, values, scheme, level)
    indices = fine.topology.vertices if is_face_varying else None
    return Primvar(primvar.interpolation, _at_limit(fine, values, scheme), indices)


def _refined(cage: Cage, rows: np.ndarray, scheme: Scheme, level: int) -> tuple[Cage, np.ndarray]:
    values = np.ascontiguousarray(rows.T, np.float64)
    for _ in range(level):
        cage, values = refined(cage, values, scheme)
    return cage, values


def _at_limit(cage: Cage, values: np.ndarray, scheme: Scheme) -> np.ndarray:
    return np.ascontiguousarray((values if scheme.is_linear else limit_values(cage, values, scheme)).T)
