"""Packs objects: their attributes and their transforms."""

from collections.abc import Sequence

import numpy as np

from pathtracer.compute.records import Heap
from pathtracer.packed.layout import OBJECT
from pathtracer.scene.mesh import Mesh

_RECORDS_AT_ONCE = 2**12  # They fit in the processor's cache.


def add_objects(heap: Heap, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns empty OBJECT records, which can still be filled in, and their addresses."""
    records = np.zeros(count, OBJECT)
    return records, heap.add(records) + OBJECT.itemsize // 4 * np.arange(count, dtype=np.int32)


def pack_meshes(heap: Heap, meshes: Sequence[Mesh]) -> np.ndarray:
    """Packs the meshes' attributes. Returns an OBJECT record for each mesh, which is not in the heap."""
    records = np.zeros(len(meshes), OBJECT)
    records["uv_sets"] = [mesh.uv_sets for mesh in meshes]
    distinct = {id(mesh): mesh for mesh in meshes}
    for name in ("triangles", "normals", "uvs", "tangents", "colors"):
        packed = {key: _add_attribute(heap, mesh, name) for key, mesh in distinct.items()}
        records[name] = [packed[id(mesh)] for mesh in meshes]
    return records


def place_objects(
    records: np.ndarray, patterns: np.ndarray, like: np.ndarray, transforms: np.ndarray
) -> None:
    """Makes each record a copy of the pattern that it is `like`, with an id and a transform of its own."""
    for start in range(0, len(records), _RECORDS_AT_ONCE):
        rows = np.s_[start : start + _RECORDS_AT_ONCE]
        patterns.take(like[rows], out=records[rows], mode="clip")
        _fill_transforms(records[rows], transforms[rows])
    records["id"] = np.arange(1, len(records) + 1)


def _fill_transforms(records: np.ndarray, transforms: np.ndarray) -> None:
    columns = transforms[:, :3, :3].transpose(0, 2, 1)
    cofactors = np.cross(columns[:, [1, 2, 0]], columns[:, [2, 0, 1]])
    handedness = np.where(np.linalg.det(columns) < 0, -1, 1)
    scale = handedness / np.maximum(np.abs(cofactors).max(axis=(1, 2)), 1e-300)
    records["linear"] = columns
    records["translation"] = transforms[:, :3, 3]
    records["handedness"] = handedness
    records["normal_matrix"] = cofactors * scale[:, None, None]


def _add_attribute(heap: Heap, mesh: Mesh, name: str) -> int:
    rows = getattr(mesh, name)
    if rows is None:
        return 0
    if name == "colors" and rows.shape[1] == 3:
        rows = np.insert(rows, 3, 1, axis=1)
    return heap.add(rows if name == "triangles" else rows.astype(np.float32, copy=False))
