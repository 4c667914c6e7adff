"""Adds a BVH to packed surfaces: which objects are copied to world space, and which are instances."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pathtracer import backend
from pathtracer.device.pack import Surfaces
from pathtracer.geometry.bvh import Bvh, Instances, Triangles, build_bvh
from pathtracer.records import words_of
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import transform_points

# Copies of meshes are made in world space up to this many triangles in all: one tree is faster than two levels.
COPY_BUDGET = 2**16
_WORST_CONDITION = 1e4  # an instance that is squashed more than this loses too much in its inverse
_LEAST_STACK = 96  # enough for nearly all scenes, which can therefore share their kernels
_CENTRE = Mesh([(0, 0, 0)], [(0, 0, 0)])


@dataclass(frozen=True)
class Traceable:
    surfaces: Surfaces
    bvh: Bvh
    corners: np.ndarray  # of the BVH's triangles
    first_triangles: np.ndarray  # of each baked object, among those; a sphere has one, at its centre

    def upload(self) -> tuple[Any, ...]:
        """The arguments of `SceneView`."""
        bvh, (features, heap, texels) = self.bvh, self.surfaces.upload()
        trees = [backend.upload(words_of(array)) for array in (bvh.nodes, bvh.leaves, bvh.instances)]
        width, doublings = bvh.nodes["children"].shape[1], ((bvh.stack_size - 1) // _LEAST_STACK).bit_length()
        features = replace(
            features,
            instanced=len(bvh.instances) > 0,
            spheres=bool(self.surfaces.objects["radius"].any()),
            node_width=width,
            stack_size=_LEAST_STACK << doublings,
        )
        return (features, *trees, heap, texels)


def with_bvh(surfaces: Surfaces) -> Traceable:
    objects, radii = surfaces.objects, surfaces.radii
    meshes = [_CENTRE if radius else mesh for mesh, radius in zip(surfaces.meshes, radii, strict=True)]
    baked = _choose_baked(meshes, surfaces.materials, surfaces.transforms) | (radii != 0)
    objects["baked"], objects["radius"] = baked, radii
    triangles, instances, first_triangles = _gather(surfaces, meshes, baked)
    spheres = dict(zip(first_triangles[radii != 0].tolist(), np.abs(radii[radii != 0]).tolist(), strict=True))
    triangles = replace(triangles, spheres=spheres)
    bvh = build_bvh(triangles, instances, width=8 if backend.on_cpu() else 4)
    return Traceable(surfaces, bvh, triangles.corners, first_triangles)


def _gather(
    surfaces: Surfaces, meshes: list[Mesh], baked: np.ndarray
) -> tuple[Triangles, Instances | None, np.ndarray]:
    transforms, addresses = surfaces.transforms, surfaces.addresses
    in_world, instanced = np.flatnonzero(baked).tolist(), np.flatnonzero(~baked).tolist()
    shared = {id(meshes[index]): meshes[index] for index in instanced}
    parts = [(meshes[index], transforms[index]) for index in in_world] + [
        (m, np.eye(4)) for m in shared.values()
    ]
    counts = np.array([len(mesh.triangles) for mesh, _ in parts], np.int32)
    starts = np.cumsum(counts, dtype=np.int32) - counts
    corners = np.empty((counts.sum(), 3, 3), np.float32)
    for (mesh, matrix), start, count in zip(parts, starts, counts, strict=True):
        positions = (
            mesh.positions if np.array_equal(matrix, np.eye(4)) else transform_points(matrix, mesh.positions)
        )
        positions.astype(np.float32, copy=False).take(
            mesh.triangles, 0, corners[start : start + count], "clip"
        )
    labels = np.arange(len(corners), dtype=np.int32) - np.repeat(starts, counts)
    owners = np.repeat(np.append(addresses[in_world], np.zeros(len(shared), np.int32)), counts)
    world_group = [counts[: len(in_world)].sum()] if len(in_world) else []
    triangles = Triangles(corners, labels, owners, np.array([*world_group, *counts[len(in_world) :]]))

    instances = None
    if shared:  # the baked triangles, if any, are one more instance, which has no owner
        group_of = {key: group for group, key in enumerate(shared, len(world_group))}
        instances = Instances(
            np.array([0] * len(world_group) + [group_of[id(meshes[index])] for index in instanced]),
            np.concatenate([np.eye(4)[None][: len(world_group)], transforms[instanced]]),
            np.append(np.zeros(len(world_group), np.int32), addresses[instanced]),
        )
    first_triangles = np.zeros(len(meshes), np.int32)
    first_triangles[in_world] = starts[: len(in_world)]
    return triangles, instances, first_triangles


def _choose_baked(
    meshes: Sequence[Mesh], materials: Sequence[Material], transforms: np.ndarray
) -> np.ndarray:
    """Emitters are always baked, since each of their triangles is a light of its own."""
    uses = Counter(map(id, meshes))
    sizes = {id(mesh): len(mesh.triangles) for mesh in meshes}
    if sum((uses[key] - 1) * size for key, size in sizes.items()) <= COPY_BUDGET:
        return np.ones(len(meshes), bool)
    stretches = np.linalg.svd(transforms[:, :3, :3], compute_uv=False)
    squashed = stretches[:, 2] * _WORST_CONDITION <= stretches[:, 0]
    return squashed | [
        uses[id(mesh)] == 1 or material.emits for mesh, material in zip(meshes, materials, strict=True)
    ]
