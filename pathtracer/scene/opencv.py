"""Converts OpenCV's pinhole camera: x is right, y down and z forward, and pixel centres are whole numbers."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from pathtracer.scene.base import Description, finite_array
from pathtracer.scene.lens import fov_of
from pathtracer.scene.settings import Size

_FLIP_Y = np.array([[1], [-1], [1]])
_ROUNDING = 2e-3  # A rotation that was written with three decimals is off by up to this.


def _intrinsics(value: Any) -> np.ndarray:
    matrix = finite_array(value, (3,), "row").astype(float)
    if len(matrix) != 3 or matrix[1, 0] or matrix[2].tolist() != [0, 0, 1] or matrix.diagonal().min() <= 0:
        raise ValueError("should be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy above 0")
    if abs(matrix[0, 1]) > 1e-9 * matrix[0, 0]:
        raise ValueError(f"has a skew of {matrix[0, 1]:g}, which a camera here cannot have")
    return matrix


def _pose(value: Any) -> np.ndarray:
    matrix = finite_array(value, (4,), "row").astype(float)
    if len(matrix) < 3 or matrix[3:].tolist() not in ([], [[0, 0, 0, 1]]):
        raise ValueError("should be [R | t]: 3x4, or 4x4 with a last row of 0, 0, 0, 1")
    left, stretches, right = np.linalg.svd(matrix[:3, :3])
    if np.abs(stretches - 1).max() > _ROUNDING or np.linalg.det(matrix[:3, :3]) < 0:
        raise ValueError("R should be a rotation, which neither scales nor mirrors")
    return np.column_stack([left @ right, matrix[:3, 3]])


class _Calibration(Description):
    intrinsics: Annotated[np.ndarray, BeforeValidator(_intrinsics)]
    pose: Annotated[np.ndarray, BeforeValidator(_pose)]
    size: Size


def camera_fields(intrinsics: Any, pose: Any, size: Any, is_fisheye: bool) -> dict[str, Any]:
    given = _Calibration(intrinsics=intrinsics, pose=pose, size=size)
    ((fx, _, cx), (_, fy, cy), _), (width, height) = given.intrinsics.tolist(), given.size
    _, down, forward = rotation = given.pose[:, :3]
    position = -given.pose[:, 3] @ rotation
    return {
        "position": position,
        "target": position + forward,
        "up": -down,
        "fov": fov_of(height / fy, is_fisheye),
        "aspect": width / height,
        "shift": ((cx + 0.5 - width / 2) / height, (cy + 0.5 - height / 2) / height),
        "pixel_aspect": fy / fx,
    }


def intrinsics_of(centre: np.ndarray, pixel: np.ndarray) -> np.ndarray:
    matrix = np.diag([*(1 / pixel), 1])
    matrix[:2, 2] = centre - 0.5
    return matrix


def pose_of(axes: np.ndarray, position: Any) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3] = rotation = axes * _FLIP_Y
    matrix[:3, 3] = -rotation @ position
    return matrix
