"""Narrows down which faces of overlapping objects can be flush, without placing every face in the world.

Each mesh gets an octree of patches, which its instances share. A patch has a box around its faces and a cone around
their normals. Where two surfaces only cross, their cones soon differ, and the search goes no deeper.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from pathtracer.analysis.flush.faces import NOISE, SLIVER_SLACK
from pathtracer.analysis.flush.pairs import morton_codes
from pathtracer.analysis.vertices import cross, rows_by_label
from pathtracer.scene.mesh import Mesh

_LEVELS = 13
_MIN_BRANCHES = 3  # A level of the octree is left out if its patches would average fewer children than this.
_SPARE_ANGLE = 0.02  # Every cone is widened by this many radians.
# The search stops when a round would test more pairs than this for each face that is left, or in all.
_MAX_PAIRS_PER_FACE, _MAX_PAIRS = 4, 2**25
_CHUNK = 2**15


class Tolerances(NamedTuple):
    """Says for each object how far its faces may be from others that they are flush with.

    `distance` widens their boxes. `gap` is as in `Faces`, and `most_tilt` is the sine of the largest angle between
    flush faces. `reach` bounds the object's coordinates.
    """

    distance: np.ndarray
    gap: np.ndarray
    most_tilt: np.ndarray
    reach: np.ndarray


class _Patches(NamedTuple):
    """Holds patches in the spaces of their meshes, along the last axis of each array.

    `angle` is the cone's half angle, and `thinness` is 1 over the least height of a triangle. A patch's faces are
    consecutive, and so are its children. A single face has no children.
    """

    low: np.ndarray
    high: np.ndarray
    axis: np.ndarray
    angle: np.ndarray
    thinness: np.ndarray
    first_face: np.ndarray
    faces: np.ndarray
    first_child: np.ndarray
    children: np.ndarray

    @classmethod
    def of_faces(cls, corners: np.ndarray) -> Self:
        """Makes a patch of each face. `corners` is (3 corners, 3 axes, faces)."""
        edges = corners - corners[[1, 2, 0]]
        normals = cross(edges[0], edges[1])
        areas = np.maximum(_lengths(normals), 1e-300)
        longest = np.sqrt(np.einsum("eaf,eaf->ef", edges, edges).max(axis=0))
        numbers = np.arange(len(areas))
        return cls(
            corners.min(axis=0),
            corners.max(axis=0),
            normals / areas,
            np.zeros(len(areas)),
            longest / areas * (areas > 1e-300),
            numbers,
            np.ones_like(numbers),
            *np.zeros((2, len(areas)), int),
        )

    def grouped(self, starts: np.ndarray, offset: int) -> Self:
        """Makes a parent for each run of patches that begins at one of `starts`. The children count from `offset`."""
        children = np.diff(starts, append=len(self.angle))
        axis = np.add.reduceat(self.axis * self.faces, starts, axis=1)
        axis /= np.maximum(_lengths(axis), 1e-300)
        cosines = np.einsum("af,af->f", axis.repeat(children, axis=1), self.axis)
        # A face of no area has no normal, and so does not widen the cone.
        angles = np.arccos(cosines.clip(-1, 1)) * ((self.children > 0) | self.axis.any(axis=0)) + self.angle
        return type(self)(
            np.minimum.reduceat(self.low, starts, axis=1),
            np.maximum.reduceat(self.high, starts, axis=1),
            axis,
            np.maximum.reduceat(angles, starts),
            np.maximum.reduceat(self.thinness, starts),
            self.first_face[starts],
            np.add.reduceat(self.faces, starts),
            starts + offset,
            children,
        )


def _octrees(meshes: Sequence[Mesh]) -> tuple[_Patches, np.ndarray]:
    """Returns the patches of all the meshes, with the roots last, and each face's index in its mesh."""
    counts = np.array([len(mesh.triangles) for mesh in meshes])
    starts = np.cumsum(counts) - counts
    offsets = np.cumsum([0, *(len(mesh.positions) for mesh in meshes[:-1])])
    points = np.ascontiguousarray(np.concatenate([mesh.positions for mesh in meshes]).T, np.float64)
    triangles = np.concatenate([mesh.triangles for mesh in meshes]).T + offsets.repeat(counts)
    centres = sum(points.take(corner, axis=1) for corner in triangles)
    centres -= np.minimum.reduceat(centres, starts, axis=1).repeat(counts, axis=1)
    sizes = np.maximum(np.maximum.reduceat(centres, starts, axis=1).max(axis=0), 1e-300)
    keys = morton_codes((centres / sizes.repeat(counts) * (2**_LEVELS - 1)).astype(np.int64))
    keys |= np.arange(len(meshes)).repeat(counts) << 3 * _LEVELS
    order = np.argsort(keys)
    keys = keys[order]
    levels = [_Patches.of_faces(np.array([points.take(corner[order], axis=1) for corner in triangles]))]
    offset = 0
    for level in range(_LEVELS + 1):
        runs = np.flatnonzero(np.diff(keys >> 3 * level, prepend=-1))
        if _MIN_BRANCHES * len(runs) <= len(keys) or level == _LEVELS:
            levels.append(levels[-1].grouped(runs, offset))
            keys, offset = keys[runs], offset + len(keys)
    patches = _Patches(*(np.concatenate(parts, axis=-1) for parts in zip(*levels, strict=True)))
    return patches, order - starts.repeat(counts)


class _Search:
    """Holds the patches that have been placed in the world so far, each as one column of its arrays."""

    def __init__(
        self, patches: _Patches, roots: np.ndarray, transforms: np.ndarray, tolerances: Tolerances
    ) -> None:
        self._patches, self._tolerances = patches, tolerances
        columns = transforms[:, :3, :3].transpose(2, 1, 0)
        cofactors = np.array([cross(columns[axis - 2], columns[axis - 1]) for axis in range(3)])
        self._matrices = np.concatenate([columns, cofactors, transforms[:, :3, 3].T[None]])
        stretches = np.maximum(np.linalg.svd(transforms[:, :3, :3], compute_uv=False), 1e-100)
        self._least_stretch, self._condition = stretches[:, 2], stretches[:, 0] / stretches[:, 2]
        self.owner, self.patch = np.arange(len(roots)), roots
        self._bounds = self._placed(self.owner, self.patch)
        self._first_child = np.full(len(roots), -1)

    def _placed(self, owner: np.ndarray, patch: np.ndarray) -> np.ndarray:
        """Returns ten rows in world space: the box's centre and half sizes, and the cone's axis and angle."""
        patches, tolerances = self._patches, Tolerances(*(each[owner] for each in self._tolerances))
        low, high, axis = (each.take(patch, axis=1) for each in patches[:3])
        linear, cofactors, (translation,) = np.split(self._matrices.take(owner, axis=2), [3, 6])
        centre = np.einsum("jip,jp->ip", linear, (low + high) / 2) + translation
        half = np.einsum("jip,jp->ip", np.abs(linear), (high - low) / 2) + tolerances.distance
        half += 4 * NOISE * tolerances.reach  # This allows for the rounding to float32.
        axis = np.einsum("jip,jp->ip", cofactors, axis)
        axis /= np.maximum(_lengths(axis), 1e-300)
        # Wielandt's inequality bounds how much an uneven stretch can widen a cone.
        angle = 2 * np.arctan(self._condition[owner] * np.tan(np.minimum(patches.angle[patch], 3) / 2))
        thinness = 2 * np.sqrt(3) * patches.thinness[patch] / self._least_stretch[owner]
        angle += 2 * np.minimum(NOISE * tolerances.reach * thinness, SLIVER_SLACK)
        angle += np.minimum(tolerances.gap * thinness, tolerances.most_tilt / 2) + _SPARE_ANGLE
        return np.concatenate([centre, half, axis, angle[None]], dtype=np.float32)

    def faces(self, placed: np.ndarray) -> np.ndarray:
        return self._patches.faces[self.patch[placed]]

    def distinct(self, *lists: np.ndarray) -> np.ndarray:
        is_listed = np.zeros(len(self.patch), bool)
        for placed in lists:
            is_listed[placed] = True
        return np.flatnonzero(is_listed)

    def descend(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """From pairs of placed patches, finds the smallest ones within them that may still be flush with another."""
        found = []
        while len(first):
            children = self._patches.children[self.patch]
            sizes = np.where(children > 0, self._bounds[3:6].sum(axis=0), -1)
            swap = sizes[first] < sizes[second]
            large, small = np.where(swap, second, first), np.where(swap, first, second)
            counts = children[large]
            faces_left = self.faces(self.distinct(large, small)).sum()
            if counts.sum() > min(_MAX_PAIRS_PER_FACE * faces_left, _MAX_PAIRS):
                break
            found.append(self.distinct(large[counts == 0], small[counts == 0]))
            self._split(self.distinct(large))
            kept = []
            for start in range(0, len(large), _CHUNK):
                part = slice(start, start + _CHUNK)
                parts = _runs(self._first_child[large[part]], counts[part])
                kept.append(self._near_and_parallel(parts, small[part].repeat(counts[part])))
            first, second = (np.concatenate(each) for each in zip(*kept, strict=True))
        return self.distinct(first, second, *found)

    def _split(self, placed: np.ndarray) -> None:
        placed = placed[self._first_child[placed] < 0]
        counts = self._patches.children[self.patch[placed]]
        self._first_child[placed] = len(self.patch) + np.cumsum(counts) - counts
        owner = self.owner[placed].repeat(counts)
        patch = _runs(self._patches.first_child[self.patch[placed]], counts)
        parts = [
            self._placed(owner[i : i + _CHUNK], patch[i : i + _CHUNK]) for i in range(0, len(patch), _CHUNK)
        ]
        self._bounds = np.concatenate([self._bounds, *parts], axis=1)
        self.owner, self.patch = np.append(self.owner, owner), np.append(self.patch, patch)
        self._first_child = np.append(self._first_child, np.full(len(patch), -1))

    def _near_and_parallel(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for centre, half in zip(self._bounds[:3], self._bounds[3:6], strict=True):
            near = np.flatnonzero(np.abs(centre[first] - centre[second]) <= half[first] + half[second])
            first, second = first[near], second[near]
        cosines = np.abs(sum(axis[first] * axis[second] for axis in self._bounds[6:9]))
        angles = self._bounds[9, first] + self._bounds[9, second]
        parallel = np.flatnonzero(cosines >= np.cos(np.minimum(angles, 2)))
        return first[parallel], second[parallel]


def faces_near_others(
    meshes: Sequence[Mesh], transforms: np.ndarray, tolerances: Tolerances, pairs: np.ndarray
) -> list[np.ndarray]:
    """Returns, for each object, the faces that may be flush with an object that it is paired with.

    `pairs` is (2, n) and holds indices of objects. The faces' indices are sorted, and some may not be flush.
    """
    objects, pairs = np.unique(pairs, return_inverse=True)
    distinct = {id(meshes[index]): meshes[index] for index in objects.tolist()}
    patches, numbers = _octrees(list(distinct.values()))
    root_of = {key: root for root, key in enumerate(distinct, len(patches.angle) - len(distinct))}
    roots = np.array([root_of[id(meshes[index])] for index in objects.tolist()])
    search = _Search(patches, roots, transforms[objects], Tolerances(*(each[objects] for each in tolerances)))
    placed = search.descend(*pairs.reshape(2, -1))
    result = [np.zeros(0, np.int32)] * len(meshes)
    for owner, rows in rows_by_label(objects[search.owner[placed]]).items():
        own = placed[rows]
        is_kept = np.zeros(len(meshes[owner].triangles), bool)
        is_kept[numbers[_runs(patches.first_face[search.patch[own]], search.faces(own))]] = True
        result[owner] = np.flatnonzero(is_kept).astype(np.int32)
    return result


def _runs(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Concatenates `range(start, start + count)` for each start and count."""
    return (starts - np.cumsum(counts) + counts).repeat(counts) + np.arange(counts.sum())


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("af,af->f", vectors, vectors))
