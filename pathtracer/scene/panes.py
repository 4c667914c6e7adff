"""Finds the smooth glass that light passes without turning, so that shadow rays can pass it too."""

import numpy as np

from pathtracer.scene.material import Material
from pathtracer.scene.materials import CookTorrance, Glass
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.topology import Edges, place_hashes
from pathtracer.scene.vertices import components, dot, unit

NO_PANE, THIN, SOLID = range(3)
_LEAST_FACE = 0.3  # of a solid's area
_PARALLEL = 1e-6  # 1 - cosine


def pane_kind(mesh: Mesh, material: Material, linear: np.ndarray) -> int:
    """A solid is a pane if it, or any separate piece of it, is mostly two flat, parallel faces.

    Each ray is tested again as it leaves one, so other pieces of the same mesh do no harm.
    """
    if not (isinstance(material, Glass | CookTorrance) and material.transmits and material.has_delta):
        return NO_PANE
    if material.thin_walled:
        return THIN
    if isinstance(mesh, ExactSphere) or material.normal_map or material.bump_map or material.abbe:
        return NO_PANE
    is_flat = np.ones(len(mesh.triangles), bool)
    if mesh.normals is not None:
        own = np.cross(*np.diff(mesh.positions[mesh.triangles.T], axis=0))
        is_flat = (np.abs(dot(unit(mesh.normals[mesh.triangles.T]), unit(own))) > 1 - _PARALLEL).all(axis=0)
    if not is_flat.any():
        return NO_PANE
    a, b, c = (mesh.positions @ linear.T)[mesh.triangles.T]
    areas = np.cross(b - a, c - a)
    is_whole = _has_slab(areas, is_flat, np.zeros(len(areas), int))
    return SOLID if is_whole or _has_slab(areas, is_flat, pieces_of(mesh)) else NO_PANE


def pieces_of(mesh: Mesh) -> np.ndarray:
    """For each triangle, the number of its piece, from 0. Solids that only touch are separate pieces."""
    first, second = Edges.of(place_hashes(mesh.positions)[mesh.triangles]).used(2).T
    return np.unique(components(first, second, len(mesh.triangles)), return_inverse=True)[1]


def largest_normals(areas: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """For each triangle, the unit normal of the largest in its piece. `areas` are normals as long as the areas."""
    sizes = np.linalg.norm(areas, axis=1)
    largest, first = np.zeros(pieces.max() + 1), np.full(pieces.max() + 1, len(pieces))
    np.maximum.at(largest, pieces, sizes)
    is_largest = sizes == largest[pieces]
    np.minimum.at(first, pieces[is_largest], np.flatnonzero(is_largest))
    return unit(areas[first])[pieces]


def _has_slab(areas: np.ndarray, is_flat: np.ndarray, pieces: np.ndarray) -> bool:
    sizes = np.linalg.norm(areas, axis=1)
    cosines = dot(unit(areas), largest_normals(areas, pieces)) * is_flat
    front, back = (np.bincount(pieces, sizes * (side * cosines > 1 - _PARALLEL)) for side in (1, -1))
    return bool((np.minimum(front, back) > _LEAST_FACE * np.bincount(pieces, sizes)).any())
