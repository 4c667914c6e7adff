"""Adds a BVH to packed surfaces: which objects are copied to world space, and which are instances."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from pathtracer.analysis.sweep import Sweep
from pathtracer.compute import backend
from pathtracer.compute.arrays import check_array_size, upload
from pathtracer.compute.records import words_of
from pathtracer.geometry.bvh import (
    LEAF_SIZE,
    LEAF_WORDS,
    Bvh,
    BvhFeatures,
    Instances,
    Triangles,
    build_bvh,
    with_instances,
)
from pathtracer.packed.build_cache import BuildCache, as_inputs
from pathtracer.packed.features import Features, LightFeatures
from pathtracer.packed.kernel_reuse import Expected, widened
from pathtracer.packed.layout import PackedScene
from pathtracer.packed.pack import Surfaces
from pathtracer.packed.pack_motions import pack_motions
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import transform_points
from pathtracer.util.memory import check_memory

# Copies of meshes are made in world space up to this many triangles in all: one tree is faster than two levels.
COPY_BUDGET = 2**16
_WORST_CONDITION = 1e4  # An instance that is squashed more than this loses too much in its inverse.
_LEAST_STACK = 16  # This is enough for nearly all scenes, which can therefore share their kernels.
# A wave of the CPU has so many lanes. It has fewer as the stack grows, so that its memory stays the same.
_WAVE_WIDTH = 128
_BYTES_TO_BUILD = 200  # Each triangle takes at least this much.
_UNMOVED = np.eye(4)
_CENTRE = Mesh([(0, 0, 0)], [(0, 0, 0)])


@dataclass(frozen=True)
class Traceable:
    surfaces: Surfaces
    bvh: Bvh
    corners: np.ndarray  # These are of all the triangles that the BVH was built from.
    # This has the index of each object's first triangle among those. A sphere has one, at its centre.
    first_triangles: np.ndarray
    sweeps: dict[int, Sweep]
    instance_words: np.ndarray
    expected: Expected  # Its kernel has these features too, for the scenes that follow.

    @property
    def features(self) -> BvhFeatures:
        doublings = ((self.bvh.depth - 1) // _LEAST_STACK).bit_length()
        return BvhFeatures(
            instanced=len(self.bvh.instances) > 0,
            spheres=bool(self.surfaces.objects["radius"].any()),
            moving=bool(self.sweeps),
            deforming=self.bvh.end_leaves > 0,
            node_width=self.bvh.nodes["children"].shape[1],
            stack_size=_LEAST_STACK << doublings,
            wave_width=max(_WAVE_WIDTH >> doublings, 1) if backend.on_cpu() else 1,
        )

    def upload(self, lights: LightFeatures, voxels: np.ndarray) -> PackedScene:
        features = Features(self.surfaces.bsdf_features, self.surfaces.features, lights, self.features)
        features = widened(features, self.expected)
        trees = map(words_of, (self.bvh.nodes, self.bvh.leaves, self.instance_words))
        nodes, leaves, instances = map(upload, trees)
        return PackedScene(features, nodes, leaves, instances, *self.surfaces.upload(), upload(voxels))


def with_bvh(
    surfaces: Surfaces, cache: BuildCache | None = None, sweeps: dict[int, Sweep] | None = None
) -> Traceable:
    """Builds the BVH, or takes it from the cache. `sweeps` are those of the objects that move, by their indices."""
    objects, radii, transforms, sweeps = surfaces.objects, surfaces.radii, surfaces.transforms, sweeps or {}
    cache = cache or BuildCache()
    meshes = [_CENTRE if radius else mesh for mesh, radius in zip(surfaces.meshes, radii, strict=True)]
    baked = _choose_baked(meshes, surfaces.materials, transforms, surfaces.movable) | (radii != 0)
    baked[list(sweeps)] = False
    objects["baked"], objects["radius"] = baked, radii
    # What deforms or emits has trees of its own, with the meshes at its keys.
    keys = {
        index: sweep.meshes or (meshes[index],)
        for index, sweep in sweeps.items()
        if sweep.meshes or surfaces.materials[index].emits
    }
    inputs = [*as_inputs(meshes), baked, transforms[baked], radii, *chain(keys, *keys.values())]
    bvh, corners, first_triangles, groups = cache.made(
        "bvh", inputs, lambda: _build_groups(surfaces, meshes, baked, keys)
    )
    if not baked.all():  # The baked triangles, if any, are one more instance, which has no owner.
        worlds = int(baked.any())
        matrices = np.concatenate([np.eye(4)[None][:worlds], transforms[~baked]])
        owners = np.append(np.zeros(worlds, np.int32), surfaces.addresses[~baked])
        rows = np.cumsum(~baked) - 1 + worlds
        matrices[rows[list(sweeps)]] = np.eye(4)
        swept = {rows[index]: sweep.bounds - surfaces.origin for index, sweep in sweeps.items()}
        bvh = with_instances(bvh, Instances(groups, matrices, owners, swept))
    words = pack_motions(surfaces, bvh, sweeps, first_triangles) if sweeps else words_of(bvh.instances)
    return Traceable(surfaces, bvh, corners, first_triangles, sweeps, words, cache.kernels.for_next)


def _build_groups(
    surfaces: Surfaces, meshes: list[Mesh], baked: np.ndarray, keys: dict[int, tuple[Mesh, ...]]
) -> tuple[Bvh, np.ndarray, np.ndarray, np.ndarray]:
    """Builds one tree for all that is baked, one for each other mesh, and those of the `keys`.

    Returns the BVH, a `Traceable`'s `corners` and `first_triangles`, and the index of each instance's tree.
    """
    in_world, instanced = np.flatnonzero(baked).tolist(), np.flatnonzero(~baked).tolist()
    shared = {id(meshes[index]): meshes[index] for index in instanced if index not in keys}
    parts = [(meshes[index], surfaces.transforms[index]) for index in in_world]
    parts += [(mesh, _UNMOVED) for mesh in shared.values()]
    part_owners = [*surfaces.addresses[in_world].tolist(), *[0] * len(shared)]
    first_parts = dict(zip(in_world, range(len(in_world)), strict=True))
    part_of = {key: part for part, key in enumerate(shared, len(in_world))}
    first_parts |= {index: part_of[id(meshes[index])] for index in instanced if index not in keys}
    for index in sorted(keys, key=lambda index: len(keys[index]) > 1):
        first_parts[index] = len(parts)
        parts += [(mesh, _UNMOVED) for mesh in keys[index][:-1] or keys[index]]
        part_owners += [surfaces.addresses[index]] * (len(parts) - first_parts[index])
    counts = np.array([len(mesh.triangles) for mesh, _ in parts], np.int32)
    check_array_size(int(counts.sum()) * LEAF_WORDS // LEAF_SIZE)
    check_memory(int(counts.sum()) * _BYTES_TO_BUILD, f"the BVH of {counts.sum():,} triangles")
    starts = np.cumsum(counts, dtype=np.int32) - counts
    corners = np.empty((counts.sum(), 3, 3), np.float32)
    for (mesh, matrix), start, count in zip(parts, starts, counts, strict=True):
        positions = mesh.positions if (matrix == _UNMOVED).all() else transform_points(matrix, mesh.positions)
        positions.astype(np.float32, copy=False).take(
            mesh.triangles, 0, corners[start : start + count], "clip"
        )
    ends = [mesh.positions[mesh.triangles] for each in keys.values() for mesh in each[1:]]
    labels = np.arange(len(corners), dtype=np.int32) - np.repeat(starts, counts)
    owners = np.repeat(np.array(part_owners, np.int32), counts)
    world_group = [counts[: len(in_world)].sum()] if len(in_world) else []
    first_triangles = np.zeros(len(meshes), np.int32)
    radii = np.abs(surfaces.radii)
    first_triangles[list(first_parts)] = starts[list(first_parts.values())]
    spheres = dict(zip(first_triangles[radii != 0].tolist(), radii[radii != 0].tolist(), strict=True))
    sizes = np.array([*world_group, *counts[len(in_world) :]])
    triangles = Triangles(
        corners, labels, owners, sizes, spheres, np.concatenate(ends, dtype="f4") if ends else None
    )
    groups = [first_parts[index] - len(in_world) + len(world_group) for index in instanced]
    bvh = build_bvh(triangles, width=16 if backend.on_cpu() else 4)
    return bvh, corners, first_triangles, np.array([0] * len(world_group) + groups)


def _choose_baked(
    meshes: Sequence[Mesh], materials: Sequence[Material], transforms: np.ndarray, movable: np.ndarray
) -> np.ndarray:
    """Chooses the objects to copy to world space. Emitters always are, since each triangle is a light of its own."""
    uses = Counter(map(id, meshes))
    sizes = {id(mesh): len(mesh.triangles) for mesh in meshes}
    copies = sum((uses[key] - 1) * size for key, size in sizes.items())
    baked = ~movable & np.array([copies <= COPY_BUDGET or uses[id(mesh)] == 1 for mesh in meshes], bool)
    if baked.all():
        return baked
    stretches = np.linalg.svd(transforms[:, :3, :3], compute_uv=False)
    squashed = stretches[:, 2] * _WORST_CONDITION <= stretches[:, 0]
    return baked | squashed | [material.emits for material in materials]
