"""Adds a BVH to packed surfaces: which objects are copied to world space, and which are instances."""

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
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import may_be_squashed, placed_points
from pathtracer.util.distinct import Shared
from pathtracer.util.memory import check_memory

# Copies of meshes are made in world space up to this many triangles in all: one tree is faster than two levels.
COPY_BUDGET = 2**16
_WORST_CONDITION = 1e4  # An instance that is squashed more than this loses too much in its inverse.
_LEAST_STACK = 16  # This is enough for nearly all scenes, which can therefore share their kernels.
# A wave of the CPU has so many lanes. It has fewer as the stack grows, so that its memory stays the same.
_WAVE_WIDTH = 128
_BYTES_TO_BUILD = 200  # Each triangle takes at least this much.
_UNMOVED = np.eye(4)[None]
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
    meshes = _traced_meshes(surfaces, list(sweeps))
    baked = _choose_baked(meshes, surfaces) | (radii != 0)
    baked[list(sweeps)] = False
    objects["baked"], objects["radius"] = baked, radii
    # What deforms or emits has trees of its own, with the meshes at its keys.
    keys = {
        index: sweep.meshes or (meshes[index],)
        for index, sweep in sweeps.items()
        if sweep.meshes or surfaces.materials[index].emits
    }
    inputs = [
        *as_inputs(meshes.values),
        meshes.indices,
        baked,
        transforms[baked],
        radii,
        *chain(keys, *keys.values()),
    ]
    bvh, corners, first_triangles, groups = cache.made(
        "bvh", inputs, lambda: _build_groups(surfaces, meshes, baked, keys)
    )
    if not baked.all():  # The baked triangles, if any, are one more instance, which has no owner.
        worlds = int(baked.any())
        matrices = transforms.take(np.append(np.zeros(worlds, int), np.flatnonzero(~baked)), axis=0)
        matrices[:worlds] = np.eye(4)
        owners = np.append(np.zeros(worlds, np.int32), surfaces.addresses[~baked])
        rows = np.cumsum(~baked) - 1 + worlds
        matrices[rows[list(sweeps)]] = np.eye(4)
        swept = {rows[index]: sweep.bounds - surfaces.origin for index, sweep in sweeps.items()}
        bvh = with_instances(bvh, Instances(groups, matrices, owners, swept))
    words = pack_motions(surfaces, bvh, sweeps, first_triangles) if sweeps else words_of(bvh.instances)
    return Traceable(surfaces, bvh, corners, first_triangles, sweeps, words, cache.kernels.for_next)


def _traced_meshes(surfaces: Surfaces, moving: list[int]) -> Shared[Mesh]:
    """Puts one point in place of each exact sphere, and of each copy in an array that is scaled to nothing."""
    meshes, like = surfaces.meshes.values, surfaces.meshes.indices
    is_hidden = (like != np.arange(len(like))) & ~surfaces.transforms[:, :3, :3].any(axis=(1, 2))
    is_hidden[moving] = False
    return Shared([*meshes, _CENTRE], np.where(is_hidden | (surfaces.radii != 0), len(meshes), like))


def _build_groups(
    surfaces: Surfaces, meshes: Shared[Mesh], baked: np.ndarray, keys: dict[int, tuple[Mesh, ...]]
) -> tuple[Bvh, np.ndarray, np.ndarray, np.ndarray]:
    """Builds one tree for all that is baked, one for each other mesh, and those of the `keys`.

    Returns the BVH, a `Traceable`'s `corners` and `first_triangles`, and the index of each instance's tree.
    """
    in_world, is_shared = np.flatnonzero(baked), ~baked
    is_shared[list(keys)] = False
    # A part is a mesh in one place. Those that are baked come first, and the shared meshes in their order of use.
    _, firsts, uses = np.unique(meshes.map(id, np.uint64)[is_shared], return_index=True, return_inverse=True)
    unmoved = [meshes[row] for row in np.flatnonzero(is_shared)[np.sort(firsts)]]
    first_parts = np.zeros(len(meshes), np.int32)
    first_parts[in_world] = np.arange(len(in_world))
    first_parts[is_shared] = len(in_world) + firsts.argsort().argsort()[uses]
    unmoved_owners = [0] * len(unmoved)
    for index in sorted(keys, key=lambda index: len(keys[index]) > 1):
        first_parts[index] = len(in_world) + len(unmoved)
        unmoved += keys[index][:-1] or keys[index]
        unmoved_owners += [surfaces.addresses[index]] * (len(unmoved) - len(unmoved_owners))
    counts = np.append(
        meshes.map(_triangle_count, np.int32)[in_world],
        np.array(list(map(_triangle_count, unmoved)), np.int32),
    )
    check_array_size(int(counts.sum()) * LEAF_WORDS // LEAF_SIZE)
    check_memory(int(counts.sum()) * _BYTES_TO_BUILD, f"the BVH of {counts.sum():,} triangles")
    starts = np.cumsum(counts, dtype=np.int32) - counts
    corners, start = np.empty((counts.sum(), 3, 3), np.float32), 0
    placed = ((mesh, surfaces.transforms[rows]) for mesh, rows in meshes.runs(in_world))
    for mesh, matrices in chain(placed, ((mesh, _UNMOVED) for mesh in unmoved)):
        is_unmoved = len(matrices) == 1 and (matrices == _UNMOVED).all()
        positions = mesh.positions[None] if is_unmoved else placed_points(matrices, mesh.positions)
        own = corners[start : (start := start + len(matrices) * len(mesh.triangles))]
        positions.astype(np.float32, copy=False).take(
            mesh.triangles, 1, own.reshape(len(matrices), -1, 3, 3), "clip"
        )
    ends = [mesh.positions[mesh.triangles] for each in keys.values() for mesh in each[1:]]
    labels = np.arange(len(corners), dtype=np.int32) - np.repeat(starts, counts)
    owners = np.append(surfaces.addresses[in_world], np.array(unmoved_owners, np.int32)).repeat(counts)
    world_group = [counts[: len(in_world)].sum()] if len(in_world) else []
    first_triangles, radii = starts[first_parts], np.abs(surfaces.radii)
    spheres = dict(zip(first_triangles[radii != 0].tolist(), radii[radii != 0].tolist(), strict=True))
    sizes = np.array([*world_group, *counts[len(in_world) :]])
    triangles = Triangles(
        corners, labels, owners, sizes, spheres, np.concatenate(ends, dtype="f4") if ends else None
    )
    groups = first_parts[~baked] - len(in_world) + len(world_group)
    bvh = build_bvh(triangles, width=16 if backend.on_cpu() else 4)
    return bvh, corners, first_triangles, np.append(np.zeros(len(world_group), np.int32), groups)


def _triangle_count(mesh: Mesh) -> int:
    return len(mesh.triangles)


def _choose_baked(meshes: Shared[Mesh], surfaces: Surfaces) -> np.ndarray:
    """Chooses the objects to copy to world space. Emitters always are, since each triangle is a light of its own."""
    _, firsts, kinds, uses = np.unique(meshes.map(id, np.uint64), True, True, True)
    copies = (uses - 1) @ meshes.map(_triangle_count, int)[firsts]
    baked = ~surfaces.movable & ((copies <= COPY_BUDGET) | (uses[kinds] == 1))
    if baked.all():
        return baked
    linear = surfaces.transforms[:, :3, :3]
    doubtful = may_be_squashed(linear, 1 / _WORST_CONDITION)
    stretches = np.linalg.svd(linear[doubtful], compute_uv=False)
    baked[doubtful] |= stretches[:, 2] * _WORST_CONDITION <= stretches[:, 0]
    return baked | surfaces.emits
