"""Converts to OpenGL's camera: x is right, y up and -z forward, and pixels count from the bottom left corner."""

import numpy as np

FROM_OPENCV = np.diag([1.0, -1.0, -1.0, 1.0])


def intrinsics_of(opencv: np.ndarray, height: int) -> np.ndarray:
    return np.array([[1, 0, 0.5], [0, -1, height - 0.5], [0, 0, 1]]) @ opencv @ FROM_OPENCV[:3, :3]


def projection_of(
    centre: np.ndarray,
    pixel: np.ndarray,
    size: tuple[int, int],
    near: float,
    far: float | None,
    is_orthographic: bool,
) -> np.ndarray:
    """Returns the matrix to clip space. `centre` and `pixel` are what `image_plane` returns."""
    matrix = np.diag([*(2 / (pixel * size)), 0, 0])
    shift = (2 * centre / size - 1) * (1, -1)
    if is_orthographic:
        far = far or near + 1000
        matrix[:2, 3] = shift
        matrix[2:, 2:] = [[-2 / (far - near), -(far + near) / (far - near)], [0, 1]]
    else:
        near = near or min(0.01, (far or 1) / 2)
        gain = 1 / (1 - near / (far or np.inf))
        matrix[:2, 2] = -shift
        matrix[2:, 2:] = [[1 - 2 * gain, -2 * near * gain], [-1, 0]]
    return matrix
