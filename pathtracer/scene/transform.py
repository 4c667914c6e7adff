"""Builds and applies affine 4x4 matrices, which act on column vectors."""

import functools
import itertools
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from pathtracer.errors import InputError
from pathtracer.scene.base import Description, Vector, finite_array, grey_or_three

# It has a row for each corner of a box.
_IS_HIGH = np.array(list(itertools.product([False, True], repeat=3)))
_LAST_ROW = np.array([0.0, 0.0, 0.0, 1.0])


class _Steps(Description):
    translate: Vector
    rotate: Vector
    scale: Annotated[Vector, BeforeValidator(grey_or_three)]


def transform(*, translate: Any = (0, 0, 0), rotate: Any = (0, 0, 0), scale: Any = 1) -> np.ndarray:
    """Returns the matrix that scales, then rotates about X, Y and Z in turn (in degrees), then translates."""
    steps = _Steps(translate=translate, rotate=rotate, scale=scale)
    matrix = np.diag([*steps.scale, 1.0])
    for axis, degrees in enumerate(steps.rotate):
        matrix = _rotation(axis, degrees) @ matrix
    matrix[:3, 3] = steps.translate
    return matrix


class _Aim(Description):
    position: Vector
    target: Vector
    up: Vector


def look_at(position: Any, target: Any = (0, 0, 0), up: Any = (0, 1, 0)) -> np.ndarray:
    """Returns the transform that puts an object at `position`, with its +Z toward `target` and its +Y toward `up`.

    +Z is the front of a glTF model, and of `shapes.quad`. If `up` lies along it, -Z or +Y stands in.
    """
    aim = _Aim(position=position, target=target, up=up)
    front = np.subtract(aim.target, aim.position)
    if not front.any():
        raise InputError(f"the position and the target are the same point, {aim.position}")
    front /= np.linalg.norm(front)
    sides = (np.cross(upward, front) for upward in (aim.up, (0, 0, -1), (0, 1, 0)))
    side = next(side / length for side in sides if (length := np.linalg.norm(side)) > 1e-9)
    return np.vstack([np.column_stack([side, np.cross(front, side), front, aim.position]), (0, 0, 0, 1)])


@functools.lru_cache
def _rotation(axis: int, degrees: float) -> np.ndarray:
    cos = np.cos(np.radians(degrees))
    sin = np.sin(np.radians(degrees))
    if degrees % 90 == 0:  # A wall that is turned by a right angle stays exactly axis-aligned.
        cos, sin = round(cos), round(sin)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(4)
    matrix[first, first] = matrix[second, second] = cos
    matrix[first, second], matrix[second, first] = -sin, sin
    return matrix


def affine_matrix(value: Any) -> np.ndarray:
    matrix = finite_array(value, (4,), "row").astype(np.float64, copy=False)
    if matrix.shape != (4, 4) or max(map(abs, (matrix[3] - _LAST_ROW).tolist())) > 1e-6:
        raise ValueError("should be a 4x4 matrix whose last row is 0, 0, 0, 1 (translation is a column)")
    matrix.flags.writeable = False
    return matrix


def affine_matrices(value: Any) -> np.ndarray:
    """Returns a read-only (n, 4, 4) array, as float64 if given so and else float32. The last rows may be left out."""
    try:
        given = np.asarray(value)
        given = given if given.dtype == np.float64 else given.astype(np.float32, copy=False)
    except (TypeError, ValueError):
        raise ValueError("should be a rectangular array of numbers") from None
    if given.shape[1:] not in ((4, 4), (3, 4)) or not len(given):
        raise ValueError(f"should have shape (n, 4, 4) or (n, 3, 4) with n from 1, got {given.shape}")
    if not np.isfinite(given).all():
        raise ValueError(f"matrix {np.isfinite(given).all(axis=(1, 2)).argmin()} is not finite")
    if (is_wrong := np.abs(given[:, 3:] - _LAST_ROW.astype(given.dtype)) > 1e-6).any():
        raise ValueError(
            f"the last row of matrix {is_wrong.argmax() // 4} should be 0, 0, 0, 1 (translation is a column)"
        )
    if given.shape[1] == 4 and given.flags.owndata and not given.flags.writeable:
        return given  # `replace` keeps the array, and so its digest.
    matrices = np.empty((len(given), 4, 4), given.dtype)
    matrices[:, :3], matrices[:, 3] = given[:, :3], _LAST_ROW
    matrices.flags.writeable = False
    return matrices


def is_similarity(matrix: np.ndarray) -> bool:
    """Tells whether the matrix, or each of many, keeps a sphere a sphere, to within the rounding of a text file."""
    linear = matrix[..., :3, :3].reshape(-1, 3, 3)
    if len(linear) > 1:  # Columns that are plainly perpendicular and alike in length need no decomposition.
        products = linear.mT @ linear
        squares = products[:, :1, :1]
        linear = linear[~(np.abs(products - squares * np.eye(3)) < 1e-5 * squares).all(axis=(1, 2))]
    most, _, least = np.linalg.svd(linear, compute_uv=False).T
    return bool((most - least < 1e-4 * most).all())


def may_be_squashed(linear: np.ndarray, least: float) -> np.ndarray:
    """Marks all 3x3 matrices whose smallest stretch is at most `least` times their largest, and a few others.

    The determinant is the product of the stretches, so it spares most matrices a decomposition.
    """
    return ~(np.abs(np.linalg.det(linear)) > least * np.einsum("...ij,...ij->...", linear, linear) ** 1.5)


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def placed_points(matrices: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Returns the points under each of the matrices, as (matrices, points, 3)."""
    return points @ matrices[:, :3, :3].mT + matrices[:, None, :3, 3]


def box_corners(points: np.ndarray) -> np.ndarray:
    """Returns the eight corners of the box around the points."""
    axes = np.ascontiguousarray(points.T)
    return np.where(_IS_HIGH, axes.max(axis=1), axes.min(axis=1)).astype(np.float64)


def pseudo_inverse(matrix: np.ndarray) -> np.ndarray:
    """Inverts an affine matrix, or an array of them. One that flattens space gets its pseudo-inverse."""
    linear = np.linalg.pinv(matrix[..., :3, :3])
    inverse = np.zeros(matrix.shape)
    inverse[..., :3, :3], inverse[..., :3, 3:], inverse[..., 3, 3] = linear, -linear @ matrix[..., :3, 3:], 1
    return inverse


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scales each vector to a length of 1. A zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    """Returns the orthogonal factor of the polar decomposition of a matrix's 3x3 part. It mirrors if that does."""
    left, _, right = np.linalg.svd(matrix[..., :3, :3])
    return left @ right


def without_stretch(matrix: np.ndarray) -> np.ndarray:
    """Returns the 4x4 matrix with its translation and its `nearest_rotation`, as cameras and lights take it."""
    return np.block([[nearest_rotation(matrix), matrix[:3, 3:]], [matrix[3:]]])
