"""Converts between cube maps, as OpenGL lays them out, and latitude-longitude images."""

import functools
import itertools

import numpy as np

# The faces are +X, -X, +Y, -Y, +Z and -Z. Each has the direction of growing columns, of growing rows, and its normal.
FACES = np.array(
    [
        [(0, 0, -1), (0, -1, 0), (1, 0, 0)],
        [(0, 0, 1), (0, -1, 0), (-1, 0, 0)],
        [(1, 0, 0), (0, 0, 1), (0, 1, 0)],
        [(1, 0, 0), (0, 0, -1), (0, -1, 0)],
        [(1, 0, 0), (0, -1, 0), (0, 0, 1)],
        [(-1, 0, 0), (0, -1, 0), (0, 0, -1)],
    ],
    float,
)


def latlong_directions(height: int) -> np.ndarray:
    """Returns the (height, 2 * height, 3) directions of the texels' centres."""
    polar = (np.arange(height)[:, None] + 0.5) * np.pi / height
    around = (np.arange(2 * height) + 0.5 - height) * np.pi / height
    return np.dstack(
        np.broadcast_arrays(np.sin(polar) * np.cos(around), np.cos(polar), np.sin(polar) * np.sin(around))
    )


@functools.lru_cache(16)
def cube_directions(side: int, offset: tuple[float, float] = (0.5, 0.5)) -> np.ndarray:
    """Returns the (6, side, side, 3) directions of the texels, at that `offset` from their corners. They are shared."""
    across, down = (np.add.outer(offset, np.arange(side)) * 2 / side - 1).astype(np.float32)
    local = np.dstack(np.broadcast_arrays(across, down[:, None], np.float32(1)))
    return (local / np.linalg.norm(local, axis=2, keepdims=True)) @ FACES[:, None].astype(np.float32)


def solid_angles(side: int) -> np.ndarray:
    """Returns those of a face's texels, by the midpoint rule."""
    return (2 / side) ** 2 * cube_directions(side)[4, :, :, 2] ** 3


def halved(faces: np.ndarray) -> np.ndarray:
    """Takes the means of 2x2 texels, in images whose first axis counts them."""
    rows = faces[:, ::2] + faces[:, 1::2]
    return (rows[:, :, ::2] + rows[:, :, 1::2]) / 4


def bordered(faces: np.ndarray) -> np.ndarray:
    """Gives each face a border of its neighbours' texels, with which bilinear lookups are those of a GPU."""
    side = faces.shape[1]
    result = np.pad(faces, [(0, 0), (1, 1), (1, 1), (0, 0)])
    rows, columns = np.nonzero(np.pad(np.zeros((side, side)), 1, constant_values=1))
    directions = (
        np.column_stack([2 * columns - 1 - side, 2 * rows - 1 - side, np.full_like(rows, side)]) @ FACES
    )
    others = (directions @ FACES[:, 2].T).argmax(axis=2)
    across, down, out = np.einsum("fnij,fnj->ifn", FACES[others], directions)
    x, y = (((each / out + 1) * side / 2).astype(int).clip(0, side - 1) for each in (across, down))
    result[:, rows, columns] = faces[others, y, x]
    for row, column in itertools.product(
        (0, -1), repeat=2
    ):  # A corner is the mean of the three texels that meet.
        inner_row, inner_column = 3 * row + 1, 3 * column + 1
        meeting = result[:, [row, inner_row, inner_row], [inner_column, column, inner_column]]
        result[:, row, column] = meeting.mean(axis=1)
    return result


def from_cube(faces: np.ndarray) -> np.ndarray:
    """Resamples (6, side, side, 3) faces. No texel of the result is larger than one at the middle of a face."""
    side = faces.shape[1]
    directions = latlong_directions(2 * side)
    nearest = (directions @ FACES[:, 2].T).argmax(axis=2)
    image = np.empty(directions.shape, np.float32)
    for index, axes in enumerate(FACES):
        across, down, out = axes @ directions[nearest == index].T
        image[nearest == index] = sampled(faces[index], (np.array([down, across]) / out + 1) * side / 2 - 0.5)
    return image


def to_cube(image: np.ndarray, axes: np.ndarray, side: int) -> np.ndarray:
    """Returns (6, side + 2, side + 2, 3) box-filtered faces, with a border that makes bilinear lookups seamless."""
    wrapped = _wrapped(image)
    steps = int(np.clip(len(image) / side, 1, 16))
    faces = np.zeros((6, side + 2, side + 2, 3), np.float32)
    places = np.indices((side + 2, side + 2)) - 1.0
    for index, *step in np.ndindex(6, steps, steps):
        down, across = (places + (np.reshape(step, (2, 1, 1)) + 0.5) / steps) * 2 / side - 1
        directions = np.dstack([across, down, np.ones_like(down)]) @ FACES[index] @ axes.T
        faces[index] += _toward(wrapped, directions) / steps**2
    return faces


def latlong_values(image: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Looks up a latitude-longitude image bilinearly, in (..., 3) directions."""
    return _toward(_wrapped(image), directions)


def _wrapped(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[:, -1:], image, image[:, :1]], axis=1)


def _toward(wrapped: np.ndarray, directions: np.ndarray) -> np.ndarray:
    x, y, z = np.moveaxis(directions, -1, 0)
    rows = np.arctan2(np.hypot(x, z), y) / np.pi
    columns = np.arctan2(z, x) / (2 * np.pi) + 0.5
    return sampled(wrapped, np.array([rows * len(wrapped) - 0.5, columns * (wrapped.shape[1] - 2) + 0.5]))


def sampled(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Looks up an RGB image bilinearly. `places` has rows and columns, with texels' centres at whole numbers."""
    from scipy import ndimage

    planes = [
        ndimage.map_coordinates(image[..., channel], places, order=1, mode="nearest") for channel in range(3)
    ]
    return np.stack(planes, axis=-1)
