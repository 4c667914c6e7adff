"""Turns polygons and their primvars into our meshes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pathtracer.analysis.vertices import distinct_rows
from pathtracer.formats.polygons import triangulate
from pathtracer.formats.repairs import repaired_mesh
from pathtracer.formats.subdivision.controls import Polygons, Primvar, with_corners, with_usable_faces
from pathtracer.formats.usd.meshes import NORMALS, Wanted, surface_attributes
from pathtracer.scene.mesh import Mesh, split_mesh

_CACHED_CORNERS = 2**14  # So many are compared at a time, so that they stay in the cache.


class Manner(NamedTuple):
    """If a mesh `deforms`, its vertices do not depend on the values of its normals."""

    is_left_handed: bool
    deforms: bool
    has_subsets: bool


def triangle_meshes(polygons: Polygons, wanted: Wanted, manner: Manner) -> dict[int, Mesh]:
    """Makes a mesh of the faces with each label that is not negative. Only subsets may have points in common."""
    primvars = {
        name: polygons.primvars[name] for name in (NORMALS, *wanted.widths) if name in polygons.primvars
    }
    polygons = _by_label(replace(polygons, primvars=primvars))
    sizes, vertices, labels = polygons.sizes, polygons.vertices, polygons.labels
    if not len(labels):
        return {}
    by_corner = {
        name: each for name, each in polygons.primvars.items() if each.interpolation == "faceVarying"
    }
    if manner.deforms and NORMALS in by_corner:
        examples = numbers = np.arange(len(vertices))
    else:
        points = distinct_rows([vertices, labels.repeat(sizes)])[1] if manner.has_subsets else vertices
        examples, numbers = _shared_corners(points, int(points.max()) + 1, list(by_corner.values()))
    firsts = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    corner_starts = vertex_starts = firsts
    if len(firsts):
        corner_starts = np.cumsum(sizes)[firsts - 1]
        examples, numbers, vertex_starts = _by_mesh(examples, numbers, corner_starts)
    used = vertices.take(examples)
    rows = {
        name: _rows(each, examples if name in by_corner else used) for name, each in polygons.primvars.items()
    }
    triangles = numbers.take(triangulate(polygons.positions, vertices, sizes))
    whole = repaired_mesh(
        polygons.positions.take(used, axis=0),
        triangles[:, ::-1] if manner.is_left_handed else triangles,
        normals=rows.get(NORMALS),
        **surface_attributes(rows, wanted, len(used)),
    )
    meshes = split_mesh(whole, vertex_starts.tolist(), (corner_starts - 2 * firsts).tolist())
    return dict(zip(labels[[0, *firsts]].tolist(), meshes, strict=True))


def _by_label(polygons: Polygons) -> Polygons:
    """Puts the faces in the order of their labels, and leaves out those that make no triangle."""
    polygons = with_usable_faces(polygons, polygons.labels >= 0)
    labels = polygons.labels
    if (labels[1:] >= labels[:-1]).all():
        return polygons
    faces = np.argsort(labels, kind="stable")
    sizes = polygons.sizes[faces]
    shifts = np.cumsum(polygons.sizes)[faces] - np.cumsum(sizes)
    return with_corners(
        polygons, np.arange(len(polygons.vertices)) + shifts.repeat(sizes), sizes, labels[faces]
    )


def _by_mesh(
    examples: np.ndarray, numbers: np.ndarray, corner_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Renumbers vertices so that each mesh has a run, and also returns where the runs after the first begin.

    A mesh's vertices keep their order, so it is numbered alike whether it was joined to others or not.
    """
    count = len(corner_starts) + 1
    lengths = np.diff(corner_starts, prepend=0, append=len(numbers))
    owners = np.arange(count, dtype=np.min_scalar_type(count)).repeat(lengths)[examples]
    order = np.argsort(owners, kind="stable")
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    return examples[order], ranks.take(numbers), np.cumsum(np.bincount(owners))[:-1]


def _rows(primvar: Primvar, elements: np.ndarray) -> np.ndarray:
    picked = elements if primvar.indices is None else primvar.indices.take(elements)
    return primvar.values.take(picked, axis=0).astype(np.float32, copy=False)


def _shared_corners(
    vertices: np.ndarray, point_count: int, primvars: list[Primvar]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a corner for each vertex of the new mesh, and each corner's vertex.

    One corner at each point stands for all there that equal it. The others get a vertex each, which spares a sort.
    """
    examples = np.full(point_count, -1)
    parts = [slice(start, start + _CACHED_CORNERS) for start in range(0, len(vertices), _CACHED_CORNERS)]
    for part in parts:
        examples[vertices[part]] = np.arange(*part.indices(len(vertices)))
    differs = np.zeros(len(vertices), bool)
    for part in parts if primvars else ():
        stand_ins = examples.take(vertices[part])
        for primvar in primvars:
            keys = primvar.values if primvar.indices is None else primvar.indices[:, None]
            differs[part][np.flatnonzero(keys[part] != keys.take(stand_ins, axis=0)) // keys.shape[1]] = True
    numbers = vertices
    if not (is_used := examples >= 0).all():
        examples, numbers = examples[is_used], (np.cumsum(is_used, dtype=np.int32) - 1)[vertices]
    if len(apart := np.flatnonzero(differs)):
        numbers = numbers.astype(np.int32)
        numbers[apart] = np.arange(len(examples), len(examples) + len(apart))
        examples = np.append(examples, apart)
    return examples, numbers
