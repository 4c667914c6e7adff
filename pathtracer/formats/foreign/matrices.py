"""Builds the transforms that Mitsuba and pbrt have in common."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.scene.transform import unit

MIRROR = np.diag([-1.0, 1, 1, 1])


def translation(offset: Any) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def scaling(factors: Any) -> np.ndarray:
    return np.diag([*np.broadcast_to(factors, 3), 1.0])


def rotation(axis: np.ndarray, degrees: float) -> np.ndarray:
    """Uses Rodrigues's formula. The result is rounded, so that right angles are exact."""
    if not axis.any():
        raise InputError("the axis of a rotation should not be zero")
    crossing = np.cross(np.eye(3), unit(axis))
    angle = np.radians(degrees)
    matrix = np.eye(4)
    matrix[:3, :3] += np.sin(angle) * crossing + (1 - np.cos(angle)) * crossing @ crossing
    return matrix.round(15)


def looking_at(origin: np.ndarray, target: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Points Z at the target and Y upward."""
    forward = unit(target - origin)
    side = unit(np.cross(up, forward))
    if not side.any():
        raise InputError("the target is at the origin, or straight along the up vector")
    matrix = translation(origin)
    matrix[:3, :3] = np.transpose([side, np.cross(forward, side), forward])
    return matrix


def inverse(matrix: np.ndarray) -> np.ndarray:
    if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise InputError("the transform flattens space, so it has no inverse")
    return np.linalg.inv(matrix)


def affine(matrix: np.ndarray) -> np.ndarray:
    if np.abs(matrix[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise InputError("the matrix is not affine; are its rows and columns swapped?")
    return matrix


def mirrors(matrix: np.ndarray) -> bool:
    return bool(np.linalg.det(matrix[:3, :3]) < 0)
