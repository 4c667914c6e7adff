"""Measures an emissive texture's brightness over any box of its coordinates, with a summed-area table (Crow 1984)."""

import numpy as np

from pathtracer.images.atlas import Atlas
from pathtracer.scene.texture import Texture

# A side of the table has at most so many cells. A larger texture has several texels to a cell.
_MOST_CELLS = 4096
_NARROWEST = 0.01  # A box is at least this fraction of a cell wide, so that it always has an area.
_BATCH = 2**14


class Brightness:
    """The table of one texture. Its `places` are in cells, and may lie outside it, where the texture wraps."""

    def __init__(self, texture: Texture) -> None:
        self._texture = texture
        cells = _cells(texture)
        self._size = np.array(cells.shape[1::-1])
        self._sums = np.zeros((len(cells) + 1, cells.shape[1] + 1, 2))
        np.cumsum(cells, axis=1, dtype=float, out=self._sums[1:, 1:])
        # This is several times as fast as a cumulative sum down the columns.
        for row in range(1, len(cells)):
            self._sums[row + 1] += self._sums[row]
        is_exact = tuple(self._size) == texture.size
        # Bilinear filtering at a point gives the mean over a box of one texel around it.
        self._reach = 1.0 if not is_exact else _NARROWEST if texture.filter == "nearest" else 0.5

    def places(self, uvs: np.ndarray) -> np.ndarray:
        matrix = np.array(self._texture.uv_transform)
        return (uvs @ matrix[:, :2].T + matrix[:, 2]).clip(-1e6, 1e6) * self._size

    def whole(self) -> np.ndarray:
        """Returns the mean of the brightness over the whole texture, and that of its square."""
        return self._sums[-1, -1] / self._size.prod()

    def moments(self, corners: np.ndarray) -> np.ndarray:
        """Returns those two means over the box around each triangle of `places`.

        Both are above 0 if any of it emits.
        """
        parts = (self._moments(corners[first : first + _BATCH]) for first in range(0, len(corners), _BATCH))
        return np.concatenate([np.zeros((0, 2)), *parts]).clip(0)

    def _moments(self, corners: np.ndarray) -> np.ndarray:
        low, high = corners.min(axis=1) - self._reach, corners.max(axis=1) + self._reach
        (columns, across), (rows, down) = (
            _mean_along(low[:, axis], high[:, axis], self._size[axis], self._texture.wrap[axis])
            for axis in (0, 1)
        )
        sums = self._sums.reshape(-1, 2).take(
            rows[:, :, None] * (self._size[0] + 1) + columns[:, None], axis=0
        )
        return (down[:, None] @ (across[:, None, None] @ sums)[:, :, 0])[:, 0]


def _cells(texture: Texture) -> np.ndarray:
    """Returns the mean brightness in each cell and the mean of its square, as (rows, columns, 2)."""
    texels = np.abs(texture.values(gives_color=True)) @ np.full(3, 1 / 3, np.float32)
    powers = np.stack([texels, np.square(texels, dtype=float)], axis=-1).reshape(*texture.image.shape[:2], 2)
    rows = [_shrunk(band, 1) for band in (Atlas(texture.tiles).bands(powers) if texture.tiles else [powers])]
    return _shrunk(rows[0] if len(rows) == 1 else np.concatenate(rows), 0)


def _shrunk(image: np.ndarray, axis: int) -> np.ndarray:
    if (side := image.shape[axis]) <= _MOST_CELLS:
        return image
    edges = np.arange(_MOST_CELLS + 1) * side // _MOST_CELLS
    return np.add.reduceat(image, edges[:-1], axis) / np.expand_dims(np.diff(edges), (1 - axis, 2))


def _mean_along(low: np.ndarray, high: np.ndarray, size: int, wrap: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns five indices into cumulative sums along an axis, and weights that give the mean from `low` to `high`."""
    if wrap == "clamp":
        low, high = low.clip(0, size - _NARROWEST), high.clip(_NARROWEST, size)
    periods, rests = np.divmod(np.column_stack([low, high]), size)
    is_mirrored = (periods % 2 == 1) & (wrap == "mirror")
    rests = np.where(is_mirrored, size - rests, rests)
    signs = np.where(is_mirrored, -1, 1) * [-1, 1]
    cells = np.minimum(rests.astype(int), size - 1)
    indices = np.column_stack([cells, cells + 1, np.full(len(low), size)])
    weights = np.column_stack(
        [signs * (cells + 1 - rests), signs * (rests - cells), np.diff(periods + is_mirrored)]
    )
    return indices, weights / (high - low)[:, None]
