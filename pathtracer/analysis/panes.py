"""Finds the smooth glass that light passes without turning, so that shadow rays can pass it too."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pathtracer.analysis.topology import Edges, position_hashes
from pathtracer.analysis.vertices import components, cross, dot
from pathtracer.scene.material import Material
from pathtracer.scene.materials import CookTorrance, Glass, OpenPBR
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.transform import unit
from pathtracer.util.distinct import map_distinct

NO_PANE, THIN, SOLID = range(3)
_MIN_FACE = 0.3  # Each of a pane's two faces has more than this fraction of its area.
_PARALLEL = 1e-6  # Normals are parallel if their cosine is within this of 1.
_CHUNK = 2**13


def pane_kinds(meshes: Sequence[Mesh], materials: Sequence[Material], linears: np.ndarray) -> list[int]:
    """Returns each object's kind. A solid is a pane if it, or a separate piece, is mostly two flat, parallel faces.

    Each ray is tested again as it leaves one, so other pieces of the same mesh do no harm.
    """
    kinds = map_distinct(_allowed_kind, materials)
    # Instances that are only turned or scaled evenly share the answer. Adding zero turns -0 into 0.
    stretches = linears.mT @ linears
    largest = stretches.max(axis=(1, 2), keepdims=True)
    stretches = (stretches / np.where(largest > 0, largest, 1)).round(2) + 0.0
    shapes: dict[int, _Shape] = {}
    known: dict[tuple[int, bytes], bool] = {}
    for index, mesh in enumerate(meshes):
        if kinds[index] == SOLID:
            if (key := (id(mesh), stretches[index].tobytes())) not in known:
                known[key] = shapes.setdefault(id(mesh), _Shape(mesh)).has_slab(linears[index])
            kinds[index] = SOLID if known[key] else NO_PANE
    return kinds


def _allowed_kind(material: Material) -> int:
    """Returns the kind of pane that an object of this material is, if its shape allows."""
    if not (
        isinstance(material, Glass | CookTorrance | OpenPBR) and material.transmits and material.has_delta
    ):
        return NO_PANE
    if material.thin_walled:
        return THIN
    turns_light = material.normal_map or material.bump_map or material.abbe or material.interior_medium
    return NO_PANE if turns_light else SOLID


class _Shape:
    """Keeps what the instances of a mesh have in common, however each is stretched."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh

    def has_slab(self, linear: np.ndarray) -> bool:
        if isinstance(self._mesh, ExactSphere) or not self._is_flat.any():
            return False
        areas = _areas((self._mesh.positions @ linear.T).T, self._mesh.triangles).T
        if _has_slab(areas, self._is_flat, np.zeros(len(areas), int)):
            return True
        return bool(self._pieces.any()) and _has_slab(areas, self._is_flat, self._pieces)

    @cached_property
    def _is_flat(self) -> np.ndarray:
        """Marks the triangles that are shaded with their geometric normal."""
        mesh = self._mesh
        is_flat = np.ones(len(mesh.triangles), bool)
        if mesh.normals is not None:
            own, normals = unit(_areas(mesh.positions.T, mesh.triangles).T), unit(mesh.normals)
            for corner in mesh.triangles.T:
                is_flat &= np.abs(dot(normals.take(corner, axis=0), own)) > 1 - _PARALLEL
        return is_flat

    @cached_property
    def _pieces(self) -> np.ndarray:
        return pieces_of(self._mesh)


def _areas(axes: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Turns (3, vertices) coordinates into (3, triangles) normals, each twice as long as its triangle's area."""
    axes, areas = np.ascontiguousarray(axes), np.empty((3, len(triangles)), axes.dtype)
    for start in range(0, len(triangles), _CHUNK):
        a, b, c = (axes.take(corner, axis=1) for corner in triangles[start : start + _CHUNK].T)
        areas[:, start : start + _CHUNK] = cross(b - a, c - a)
    return areas


def pieces_of(mesh: Mesh) -> np.ndarray:
    """Numbers each triangle's connected piece, from 0. Solids that only touch are separate pieces."""
    first, second = Edges.of(position_hashes(mesh.positions)[mesh.triangles]).used(2).T
    lowest = components(first, second, len(mesh.triangles))
    return (np.cumsum(lowest == np.arange(len(lowest))) - 1)[lowest]


def largest_normals(areas: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """Gives each triangle the unit normal of the largest in its piece. `areas` are normals scaled by area."""
    sizes = np.linalg.norm(areas, axis=1)
    largest, first = np.zeros(pieces.max() + 1), np.full(pieces.max() + 1, len(pieces))
    np.maximum.at(largest, pieces, sizes)
    is_largest = sizes == largest[pieces]
    np.minimum.at(first, pieces[is_largest], np.flatnonzero(is_largest))
    return unit(areas[first]).take(pieces, axis=0)


def _has_slab(areas: np.ndarray, is_flat: np.ndarray, pieces: np.ndarray) -> bool:
    sizes = np.sqrt(dot(areas, areas))
    along = dot(areas, largest_normals(areas, pieces))
    parallel = np.flatnonzero(is_flat & (np.abs(along) > (1 - _PARALLEL) * sizes))
    totals = np.bincount(pieces, sizes)
    front, back = (
        np.bincount(pieces[parallel], sizes[parallel] * (side * along[parallel] > 0), len(totals))
        for side in (1, -1)
    )
    return bool((np.minimum(front, back) > _MIN_FACE * totals).any())
