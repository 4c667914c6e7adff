"""Finds pairs of triangles that overlap within one plane."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pathtracer.geometry.rounding import Rounding
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import transform_points

FLUSH = 2.0**-19  # relative to the size of an object and of the coordinates across its face
# A mesh of more than a few faces is first thinned out, by a few rough tests of its vertices.
_FEW_FACES, _FEW_TESTS, _ROUGHLY = 1024, 24, 1e-3
_ANY_DIRECTION = np.array([0.4663, 0.7071, 0.5316])
_ROUNDING = 2.0**-22


@dataclass(frozen=True)
class Faces:
    """Triangles in world space. Those with nearly parallel planes have a `key` within `slack` of each other.

    `play` is how far the rounding of a file's numbers may have parted a face from another that lay in its plane,
    and `tilt` how far it may have turned it.
    """

    owner: np.ndarray
    number: np.ndarray
    corners: np.ndarray
    normal: np.ndarray
    area: np.ndarray
    key: np.ndarray
    slack: np.ndarray
    play: np.ndarray
    tilt: np.ndarray

    @classmethod
    def of(
        cls,
        owner: int,
        points: np.ndarray,
        triangles: np.ndarray,
        numbers: np.ndarray,
        linear: np.ndarray,
        rounding: Rounding,
    ) -> Self:
        corners = points[triangles[numbers]]
        edges = corners[:, 1:] - corners[:, :1]
        normal = np.cross(edges[:, 0], edges[:, 1]) * np.sign(np.linalg.det(linear))
        area = np.maximum(np.linalg.norm(normal, axis=1), 1e-300)
        normal /= area[:, None]
        lengths = np.abs(edges).sum(axis=(1, 2))
        noise = _ROUNDING * np.abs(points).max()
        slack = FLUSH + noise * lengths / area
        play = rounding.across(normal, linear)
        play *= play > 4 * noise  # less is within `FLUSH`
        tilt = play / 2 * lengths / area
        key = np.abs(normal @ _ANY_DIRECTION)
        faces = cls(np.full(len(area), owner), numbers, corners, normal, area, key, slack, play, tilt)
        return faces.taken(slack < 0.1)  # the rest have no plane to speak of

    def taken(self, which: np.ndarray) -> Self:
        return type(self)(*(values[which] for values in vars(self).values()))


def faces_of(
    owner: int,
    mesh: Mesh,
    transform: np.ndarray,
    rounding: Rounding,
    boxes: np.ndarray,
    planes: np.ndarray | None = None,
) -> Faces:
    """Leaves out some that reach into none of the (2, n, 3) boxes, or lie in none of the planes."""
    points = transform_points(transform, mesh.positions).astype(np.float64)
    numbers = np.arange(len(mesh.triangles))
    if len(numbers) > _FEW_FACES:
        if planes is not None:
            tolerance = _ROUGHLY * np.abs(points).max() + rounding.most(transform)
            near = sum(
                (np.abs(points @ plane[:3] - plane[3]) < tolerance) << bit for bit, plane in enumerate(planes)
            )
            numbers = numbers[_shared_bits(near, mesh.triangles) != 0]
        numbers = numbers[_reach_into(points, mesh.triangles[numbers], boxes)]
    return Faces.of(owner, points, mesh.triangles, numbers, transform[:3, :3], rounding)


def few_planes(faces: Faces) -> np.ndarray | None:
    """Rows of a normal and an offset, if the faces lie in only a few planes."""
    if not 0 < len(faces.key) <= _FEW_FACES or (faces.slack + faces.tilt).max() > _ROUGHLY / 8:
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
    """(2, faces, 4). Along the last axis, those with nearly parallel planes touch."""
    reach, turn = margin + faces.play[:, None], 2 * faces.slack + np.minimum(2 * faces.tilt, most_tilt)
    low = np.column_stack([faces.corners.min(axis=1) - reach, faces.key - turn])
    return np.array([low, np.column_stack([faces.corners.max(axis=1) + reach, faces.key + turn])])


def reach_across(faces: Faces) -> np.ndarray:
    """How large the coordinates are along the normal: nothing, for any floor at y = 0."""
    return (np.abs(faces.normal) * np.abs(faces.corners).max(axis=1)).sum(axis=1)


def overlap(first: Faces, second: Faces, tolerance: np.ndarray) -> np.ndarray:
    """Whether each pair lies in one plane, where no edge of either has the other wholly outside it."""
    small, large, normal = _by_area(first, second)
    is_level = np.abs(_heights(small, large, normal)).max(axis=1) <= tolerance
    return is_level & _share_area(small, large, normal, tolerance, np.inf)


def sunk(first: Faces, second: Faces, fronts: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """Whether each pair overlaps in one plane but for its `play`, which leaves some of the first behind the second.

    `fronts` is 1 where the first should stand out on the side of its normal, and -1 where on the other.
    """
    small, large, normal = _by_area(first, second)
    heights, play = _heights(small, large, normal), np.maximum(first.play, second.play)
    # Beyond the larger triangle, the error of its plane grows with the sum of the barycentric coordinates' sizes.
    spokes = large[:, None] - small[:, :, None]
    weights = np.abs(np.einsum("nkej,nj->nke", np.cross(spokes, np.roll(spokes, 1, axis=2)), normal))
    growth = weights.sum(axis=2) / np.maximum(first.area, second.area)[:, None]
    is_level = (np.abs(heights) <= tolerance[:, None] + play[:, None] * (1 + growth) / 2).all(axis=1)
    sides = fronts * np.sign((first.normal * normal).sum(axis=1)) * np.where(first.area > second.area, -1, 1)
    is_behind = (heights * sides[:, None]).min(axis=1) <= tolerance
    return is_level & is_behind & _share_area(small, large, normal, tolerance + play, 0.25)


def sines(first: Faces, second: Faces) -> np.ndarray:
    """The sine of the angle between the planes of each pair."""
    return np.linalg.norm(np.cross(first.normal, second.normal), axis=1)


def _by_area(first: Faces, second: Faces) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The corners of the smaller face of each pair, and the corners and the normal of the larger."""
    swap = first.area > second.area
    small, large = (
        np.where(swap[:, None, None], a.corners, b.corners) for a, b in ((second, first), (first, second))
    )
    return small, large, np.where(swap[:, None], first.normal, second.normal)


def _heights(small: np.ndarray, large: np.ndarray, normal: np.ndarray) -> np.ndarray:
    return np.einsum("nkj,nj->nk", small - large[:, :1], normal)


def _share_area(
    small: np.ndarray, large: np.ndarray, normal: np.ndarray, least: np.ndarray, enough: float
) -> np.ndarray:
    """Whether, across every edge, the two overlap by a length of `least`, or by `enough` of the narrower one."""
    axes = np.cross(np.hstack([small - small[:, [1, 2, 0]], large - large[:, [1, 2, 0]]]), normal[:, None])
    a, b = (np.einsum("nej,nkj->nek", axes, corners) for corners in (small, large))
    (a_low, a_high), (b_low, b_high) = ((each.min(axis=2), each.max(axis=2)) for each in (a, b))
    depth = np.minimum(a_high, b_high) - np.maximum(a_low, b_low)
    is_enough = depth / enough > np.minimum(a_high - a_low, b_high - b_low)
    return (is_enough | (depth > least[:, None] * np.linalg.norm(axes, axis=2))).all(axis=1)
