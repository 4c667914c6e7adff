"""Packs the keys of the objects that move, after the BVH's instances."""

import numpy as np

from pathtracer.analysis.sweep import Sweep
from pathtracer.compute.records import Heap
from pathtracer.geometry.bvh import MOTION, Bvh
from pathtracer.packed.pack import Surfaces


def pack_keys(heap: Heap, transforms: np.ndarray, origin: np.ndarray) -> tuple[int, int]:
    """Returns the count of segments and the address of the keys, as `between_keys` takes them."""
    columns = transforms[:, :3].transpose(0, 2, 1).copy()
    columns[:, 3] -= origin
    return len(columns) - 1, heap.add(columns.astype(np.float32))


def pack_motions(
    surfaces: Surfaces, bvh: Bvh, sweeps: dict[int, Sweep], first_triangles: np.ndarray
) -> np.ndarray:
    """Sets each object's `motion`, and returns the words of the instances with the MOTION records after them."""
    heap = Heap(first=bvh.instances)
    rows = np.flatnonzero(np.isin(bvh.instances["owner"], surfaces.addresses[list(sweeps)]))
    instance_of = dict(zip(bvh.instances["owner"][rows].tolist(), rows.tolist(), strict=True))
    for index, sweep in sweeps.items():
        record = np.zeros((), MOTION)
        record["segments"], record["keys"] = pack_keys(heap, sweep.transforms, surfaces.origin)
        if sweep.meshes:
            mesh, shapes = sweep.meshes[0], len(sweep.meshes) - 1
            record["shapes"], record["end_leaves"] = shapes, bvh.end_leaves
            record["triangle_count"], record["vertex_count"] = len(mesh.triangles), len(mesh.positions)
            record["slots"] = heap.add(bvh.slots[first_triangles[index] :][: shapes * len(mesh.triangles)])
            if mesh.normals is not None:
                record["triangles"] = heap.add(mesh.triangles)
                record["normals"] = heap.add(np.array([each.normals for each in sweep.meshes], np.float32))
        address = surfaces.objects["motion"][index] = heap.add(record)
        bvh.instances["motion"][instance_of[surfaces.addresses[index]]] = address
    return heap.words()
