"""Turns a control mesh and its primvars into finer polygons whose vertices lie on the limit surface."""

from dataclasses import replace

import numpy as np

from pathtracer.analysis.vertices import distinct_rows
from pathtracer.errors import InputError, located
from pathtracer.formats.subdivision.cages import INFINITE, Cage, cut_at_seams, with_boundaries
from pathtracer.formats.subdivision.controls import Control, Polygons, Primvar, Rules, with_faces
from pathtracer.formats.subdivision.limits import limit_normals, limit_values
from pathtracer.formats.subdivision.refinement import Scheme, refined
from pathtracer.formats.subdivision.topology import Topology, connected, edge_keys
from pathtracer.util.memory import check_memory

MAX_TRIANGLES = 2**25
MAX_LEVEL = 12
_BYTES_PER_TRIANGLE = 400


def triangle_count(sizes: np.ndarray, scheme: str, level: int) -> int:
    """Returns how many triangles the faces give at a level, those of holes included."""
    sizes = sizes[sizes >= 3]
    if level == 0 or scheme == "loop":
        return int((sizes - 2).sum()) * 4**level
    return 2 * int(sizes.sum()) * 4 ** (level - 1)


def check_size(sizes: np.ndarray, scheme: str, level: int) -> None:
    if not 0 <= level <= MAX_LEVEL or triangle_count(sizes, scheme, level) > MAX_TRIANGLES:
        raise InputError(f"should be 0 or more, and give at most {MAX_TRIANGLES:,} triangles; got {level}")


def check_level(control: Control, level: int) -> None:
    sizes, scheme = control.polygons.sizes, control.rules.scheme
    with located("the level of subdivision"):
        check_size(sizes, scheme, level)
    check_memory(_BYTES_PER_TRIANGLE * triangle_count(sizes, scheme, level), "subdivision")


def subdivided(control: Control, level: int) -> Polygons:
    """Splits the faces `level` times, and moves the vertices to the limit surface.

    The primvar "normals" becomes the limit surface's, for counter-clockwise faces; a bilinear surface has none. Some
    of the result's vertices may belong to no face.
    """
    polygons, rules = control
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
    result = Polygons(positions, topology.sizes, topology.vertices, primvars, polygons.labels[origins])
    if rules.boundary == "none" and not scheme.is_linear:
        return with_faces(result, ~_touches_smooth_boundary(authored)[origins])
    return result


def limit_positions(control: Control) -> np.ndarray:
    """Returns only the positions that `subdivided` gives at level 0. The mesh must have faces."""
    scheme, _, cage = _cages(*control)
    return _at_limit(*_refined(cage, control.polygons.positions, scheme, 0), scheme)


def _cages(polygons: Polygons, rules: Rules) -> tuple[Scheme, Cage, Cage]:
    """Returns the scheme, the cage with its authored creases, and that cage with its boundaries sharpened too."""
    scheme = Scheme(rules.scheme == "loop", rules.scheme == "bilinear", rules.triangle_rule == "smooth")
    sizes, vertices = polygons.sizes.astype(np.int64), polygons.vertices.astype(np.int64)
    authored = _authored_cage(connected(len(polygons.positions), sizes, vertices), rules)
    return scheme, authored, with_boundaries(authored, pins_corners=rules.boundary == "edgeAndCorner")


def _authored_cage(topology: Topology, rules: Rules) -> Cage:
    count, ends = topology.vertex_count, rules.crease_edges
    keys = edge_keys(topology.ends[0], topology.ends[1], count)
    edges = np.searchsorted(keys, edge_keys(ends[:, 0], ends[:, 1], count))
    of_edges, of_vertices = np.zeros(len(keys), np.float32), np.zeros(count, np.float32)
    of_edges[edges] = np.fmin(np.fmax(rules.crease_sharpness, 0), INFINITE)
    of_vertices[rules.corners] = np.fmin(np.fmax(rules.corner_sharpness, 0), INFINITE)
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
