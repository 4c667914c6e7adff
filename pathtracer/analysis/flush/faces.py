"""Finds pairs of triangles that overlap within one plane."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pathtracer.analysis.flush.rounding import Rounding
from pathtracer.analysis.vertices import OBLIQUE, cross
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import transform_points

# Faces are flush within this fraction of an object's size plus the `magnitude_along_normal`.
FLUSH = 2.0**-19
# Rounding to float32 moves a vertex by up to this fraction of its object's largest coordinate.
NOISE = 2.0**-22
SLIVER_SLACK = 0.1  # A face whose normal is as uncertain as this has no plane to speak of.
# A mesh of more than a few faces is first thinned out, by a few rough tests of its vertices.
FEW_FACES, _FEW_TESTS, _ROUGHLY = 1024, 24, 1e-3
_BATCH = 2**17


class FaceSubset(NamedTuple):
    """Holds some faces of one object, with their corners in world space. `reach` is its largest coordinate."""

    owner: int
    numbers: np.ndarray
    corners: np.ndarray
    reach: float


@dataclass(frozen=True)
class Faces:
    """Holds triangles in world space. Those with nearly parallel planes have a `key` within `slack` of each other.

    `gap` is how far the rounding of a file's numbers may have parted a face from another that lay in its plane, and
    `tilt` how far it may have turned it.
    """

    owner: np.ndarray
    number: np.ndarray
    corners: np.ndarray
    normal: np.ndarray
    area: np.ndarray
    key: np.ndarray
    slack: np.ndarray
    gap: np.ndarray
    tilt: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[FaceSubset], transforms: np.ndarray, rounding: Rounding) -> Self:
        """Joins the parts and leaves out slivers. `transforms` and `rounding` are those of all objects."""
        owners, numbers, corners, reaches = zip(*parts, strict=True)
        counts = list(map(len, numbers))
        owner, joint = np.repeat(owners, counts), np.concatenate(corners)
        linear = transforms[list(owners), :3, :3]
        a, b, c = _by_corner(joint)
        normal = cross(b - a, c - a) * np.sign(np.linalg.det(linear)).repeat(counts)
        area = np.maximum(np.sqrt((normal * normal).sum(axis=0)), 1e-300)
        normal = np.ascontiguousarray((normal / area).T)
        lengths = (np.abs(b - a) + np.abs(c - a)).sum(axis=0)
        noise = NOISE * np.repeat(reaches, counts)
        slack = FLUSH + noise * lengths / area
        gap = rounding[owner].across(normal, linear.repeat(counts, axis=0))
        gap *= gap > 4 * noise  # `FLUSH` already covers a smaller gap.
        tilt = gap / 2 * lengths / area
        key = np.abs(normal @ OBLIQUE)
        faces = cls(owner, np.concatenate(numbers), joint, normal, area, key, slack, gap, tilt)
        return faces.taken(slack < SLIVER_SLACK)

    def taken(self, which: np.ndarray) -> Self:
        """Returns the faces that a mask or a list of indices selects."""
        rows = np.flatnonzero(which) if which.dtype == bool else which
        return type(self)(*(values.take(rows, axis=0) for values in vars(self).values()))


def chosen_faces(
    owner: int,
    mesh: Mesh,
    transform: np.ndarray,
    numbers: np.ndarray,
    boxes: np.ndarray | None = None,
    planes: np.ndarray | None = None,
    gap: float = 0,
) -> FaceSubset:
    """Returns the faces with these `numbers`, less some that cannot be flush with anything.

    A face may be left out if it reaches into none of the (2, n, 3) `boxes`, or is farther than about `gap` from all of
    the `planes`.
    """
    points = transform_points(transform, mesh.positions).astype(np.float64, copy=False)
    reach = np.abs(points).max()
    if len(numbers) > FEW_FACES and boxes is not None:
        if planes is not None:
            tolerance = _ROUGHLY * reach + gap
            near = sum(
                (np.abs(points @ plane[:3] - plane[3]) < tolerance) << bit for bit, plane in enumerate(planes)
            )
            numbers = numbers[_shared_bits(near, mesh.triangles.take(numbers, axis=0)) != 0]
        numbers = numbers[_reach_into(points, mesh.triangles.take(numbers, axis=0), boxes)]
    return FaceSubset(owner, numbers, points.take(mesh.triangles.take(numbers, axis=0), axis=0), reach)


def in_batches(parts: Iterable[FaceSubset], transforms: np.ndarray, rounding: Rounding) -> Iterator[Faces]:
    """Joins the faces of small objects, so that each NumPy call serves many of them."""
    batch, count = [], 0
    for part in parts:
        batch.append(part)
        if (count := count + len(part.numbers)) > _BATCH:
            yield Faces.of(batch, transforms, rounding)
            batch, count = [], 0
    if batch:
        yield Faces.of(batch, transforms, rounding)


def few_planes(faces: Faces) -> np.ndarray | None:
    """Returns a row of a normal and an offset for each plane that the faces lie in, or None if there are many."""
    if not 0 < len(faces.key) <= FEW_FACES or (faces.slack + faces.tilt).max() > _ROUGHLY / 8:
        return None
    planes = np.column_stack([faces.normal, (faces.normal * faces.corners[:, 0]).sum(axis=1)])
    grid = _ROUGHLY / 8 * np.array([1, 1, 1, np.abs(faces.corners).max()])
    distinct = np.unique(np.round(planes / grid), axis=0, return_index=True)[1]
    return planes[distinct] if len(distinct) <= _FEW_TESTS else None


def _shared_bits(of_vertices: Any, triangles: np.ndarray) -> np.ndarray:
    return of_vertices[triangles[:, 0]] & of_vertices[triangles[:, 1]] & of_vertices[triangles[:, 2]]


def _reach_into(points: np.ndarray, triangles: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    if boxes.shape[1] > _FEW_TESTS:
        boxes = np.array([[boxes[0].min(axis=0)], [boxes[1].max(axis=0)]])
    reaching = np.zeros(len(triangles), bool)
    axes = np.ascontiguousarray(points.T)
    for low, high in zip(*boxes, strict=True):
        beyond = [*(axes < low[:, None]), *(axes > high[:, None])]
        reaching |= (
            _shared_bits(sum(side.view(np.uint8) << bit for bit, side in enumerate(beyond)), triangles) == 0
        )
    return reaching


def joined(parts: Sequence[Faces]) -> Faces:
    return Faces(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def boxes_of(faces: Faces, margin: float, most_tilt: np.ndarray | float) -> np.ndarray:
    """Returns (2, faces, 4) boxes. The fourth axis holds the key, so that only nearly parallel faces touch."""
    reach, turn = margin + faces.gap[:, None], 2 * faces.slack + np.minimum(2 * faces.tilt, most_tilt)
    a, b, c = faces.corners.transpose(1, 0, 2)
    low = np.column_stack([np.minimum(np.minimum(a, b), c) - reach, faces.key - turn])
    return np.array([low, np.column_stack([np.maximum(np.maximum(a, b), c) + reach, faces.key + turn])])


def magnitude_along_normal(faces: Faces) -> np.ndarray:
    """Measures each face's coordinates along its normal, which scales their rounding. It is 0 for a floor at y = 0."""
    return (np.abs(faces.normal.T) * np.abs(_by_corner(faces.corners)).max(axis=0)).sum(axis=0)


class FacePairs:
    """Compares faces in pairs. Its vectors are (3, pairs), since NumPy is slow along a short last axis."""

    def __init__(self, first: Faces, second: Faces) -> None:
        self._first, self._second = first, second
        self._normals = np.ascontiguousarray(first.normal.T), np.ascontiguousarray(second.normal.T)
        self._is_first_larger = swap = first.area > second.area
        ours, theirs = _by_corner(first.corners), _by_corner(second.corners)
        self._small, self._large = np.where(swap, theirs, ours), np.where(swap, ours, theirs)
        self._normal = np.where(swap, *self._normals)  # It is the larger face's normal.
        self._heights = np.einsum("kjn,jn->kn", self._small - self._large[0], self._normal)

    def cosines(self) -> np.ndarray:
        return (self._normals[0] * self._normals[1]).sum(axis=0)

    def sines(self) -> np.ndarray:
        return np.linalg.norm(cross(*self._normals), axis=0)

    def overlap(self, tolerance: np.ndarray) -> np.ndarray:
        """Marks the pairs that lie in one plane and overlap there, by the separating axis test."""
        return self._share_area(np.abs(self._heights).max(axis=0) <= tolerance, tolerance, np.inf)

    def sunk(self, among: np.ndarray, fronts: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
        """Marks the pairs that are flush but for their `gap`, and in which part of the first lies behind the second.

        Only those `among` are tested. `fronts` is 1 where the first should stand out on the side of its normal, and -1
        where on the other.
        """
        gap = np.maximum(self._first.gap, self._second.gap)
        sides = fronts * np.where(self._is_first_larger, -1, np.sign(self.cosines()))
        is_behind = (self._heights * sides).min(axis=0) <= tolerance
        found = self._share_area(among & is_behind, tolerance + gap, 0.25)
        rows = np.flatnonzero(found)
        small, large, normal = self._corners_and_normal(rows)
        # Beyond the larger triangle, the error of its plane grows with the sum of the barycentric coordinates' sizes.
        spokes = (large[:, None] - small).transpose(0, 2, 1, 3)
        weights = sum(
            np.abs(np.einsum("jkn,jn->kn", cross(spokes[i], spokes[i - 1]), normal)) for i in range(3)
        )
        growth = weights / np.maximum(self._first.area, self._second.area)[rows]
        found[rows] = (np.abs(self._heights[:, rows]) <= tolerance[rows] + gap[rows] * (1 + growth) / 2).all(
            axis=0
        )
        return found

    def _corners_and_normal(self, rows: np.ndarray) -> list[np.ndarray]:
        return [each.take(rows, axis=-1) for each in (self._small, self._large, self._normal)]

    def _share_area(self, among: np.ndarray, least: np.ndarray, enough: float) -> np.ndarray:
        """Marks the pairs that overlap across every edge by the length `least`, or by `enough` of the narrower one."""
        rows = np.flatnonzero(among)
        for face in range(2):
            *corners, normal = self._corners_and_normal(rows)
            overlaps = np.ones(len(rows), bool)
            for edge in corners[face] - corners[face][[1, 2, 0]]:
                axis = cross(edge, normal)
                a, b = (np.einsum("jn,kjn->kn", axis, each) for each in corners)
                (a_low, a_high), (b_low, b_high) = ((each.min(axis=0), each.max(axis=0)) for each in (a, b))
                depth = np.minimum(a_high, b_high) - np.maximum(a_low, b_low)
                is_enough = depth / enough > np.minimum(a_high - a_low, b_high - b_low)
                overlaps &= is_enough | (depth > least[rows] * np.linalg.norm(axis, axis=0))
            rows = rows[overlaps]
        found = np.zeros(len(among), bool)
        found[rows] = True
        return found


def _by_corner(corners: np.ndarray) -> np.ndarray:
    """Turns (faces, 3 corners, 3 axes) into (3 corners, 3 axes, faces)."""
    return np.ascontiguousarray(corners.transpose(1, 2, 0))
