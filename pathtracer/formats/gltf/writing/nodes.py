"""Writes transforms as nodes, which hold only a translation, a rotation and a scale."""

import functools

import numpy as np
from scipy.spatial.transform import Rotation

from pathtracer.formats.gltf.writing.document import Document, Json

_MIN_SHEAR = 1e-7  # float32 would lose a smaller cosine between two axes.


def add_node(document: Document, matrix: np.ndarray, content: Json) -> None:
    """A sheared transform takes two nodes: it is a rotation, then a scale and another rotation."""
    linear = np.ascontiguousarray(matrix[:3, :3], np.float64)
    *inner, outer = _split(linear.tobytes())
    for steps in inner:
        content = {"children": [document.append("nodes", content | steps)]}
    placed = {"translation": (matrix[:3, 3] + 0.0).tolist()} if matrix[:3, 3].any() else {}
    document.roots.append(document.append("nodes", content | placed | outer))


@functools.lru_cache(256)  # Instances and lights are often turned alike.
def _split(linear_bytes: bytes) -> list[Json]:
    """Returns the rotation and the scale of each node that a 3x3 matrix needs, the innermost first."""
    linear = np.frombuffer(linear_bytes).reshape(3, 3)
    scale = np.linalg.norm(linear, axis=0)
    axes = linear / np.where(scale > 0, scale, 1)
    if np.abs(axes.T @ axes - np.eye(3)).max() <= _MIN_SHEAR:
        return [_steps(axes, scale)]
    axes, scale, first = np.linalg.svd(linear)
    return [_steps(first, np.ones(3)), _steps(axes, scale)]


def facing(
    position: np.ndarray | tuple, forward: np.ndarray | tuple, up: np.ndarray | None = None
) -> np.ndarray:
    """Returns the transform that points a camera's or a light's -Z along `forward`."""
    backward = -np.divide(forward, np.linalg.norm(forward))
    if up is None:
        up = np.eye(3)[1 if abs(backward[1]) < 0.9 else 2]
    right = np.cross(up, backward)
    right /= np.linalg.norm(right)
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([right, np.cross(backward, right), backward, position])
    return matrix


def _steps(axes: np.ndarray, scale: np.ndarray) -> Json:
    signs = np.ones(3)
    if np.linalg.det(axes) < 0:
        signs[np.diag(axes).argmin()] = -1
    steps = {
        "rotation": (Rotation.from_matrix(axes * signs).as_quat(canonical=True), (0, 0, 0, 1)),
        "scale": (scale * signs, 1),
    }
    return {
        name: tuple((value + 0.0).tolist())
        for name, (value, usual) in steps.items()
        if (value != usual).any()
    }
