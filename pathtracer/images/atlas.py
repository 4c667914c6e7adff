"""Presents UDIM tiles as the one image that they would make side by side, without the memory for it.

Tile 1001 + u + 10 v covers that unit square of the texture coordinates. The atlas has a cell for each square up to the
last tile, all at the size of the largest tile. A smaller tile has its texels repeated, and a gap is black.

The texels are stored in one row: a black one that stands for every gap, and then those of each tile.
"""

from collections.abc import Iterator, Sequence

import numpy as np

MAX_SIDE = 2**15  # Kernels multiply two sides of a tile in 32 bits.
Tile = tuple[int, int, int]  # A tile is given by its number, width and height.
_BAND_ROWS = 64


class Atlas:
    """`cells` is (rows, columns, 3), from the top. It holds each cell's first texel, width and height."""

    def __init__(self, tiles: Sequence[Tile]) -> None:
        numbers, widths, heights = np.array(tiles).T
        ups, columns = np.divmod(numbers - 1001, 10)
        ends = 1 + np.cumsum(widths * heights)
        self.stored_texels = int(ends[-1])
        self.grid = int(columns.max()) + 1, int(ups.max()) + 1
        self.cell_size = int(widths.max()), int(heights.max())
        self.size = self.grid[0] * self.cell_size[0], self.grid[1] * self.cell_size[1]
        self.cells = np.full((*self.grid[::-1], 3), (0, 1, 1))
        self.cells[-1 - ups, columns] = np.column_stack([ends - widths * heights, widths, heights])

    def tile(self, stored: np.ndarray, row: int, column: int) -> np.ndarray:
        """Returns a view of one cell's own texels, as an image."""
        start, width, height = self.cells[row, column]
        return stored[0, start : start + width * height].reshape(height, width, -1)

    def indices(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Returns where these texels of the atlas are stored."""
        (column, x), (row, y) = np.divmod(columns, self.cell_size[0]), np.divmod(rows, self.cell_size[1])
        start, width, height = np.moveaxis(self.cells[row, column], -1, 0)
        return start + _nearest(y, height, self.cell_size[1]) * width + _nearest(x, width, self.cell_size[0])

    def bands(self, stored: np.ndarray) -> Iterator[np.ndarray]:
        """Yields the whole atlas from the top, a few rows at a time."""
        width, height = self.cell_size
        for row in range(self.grid[1]):
            for top in range(0, height, _BAND_ROWS):
                lines = np.arange(top, min(top + _BAND_ROWS, height))
                band = np.zeros((len(lines), self.grid[0], width, stored.shape[2]), stored.dtype)
                for column in np.flatnonzero(self.cells[row, :, 0]).tolist():
                    tile = self.tile(stored, row, column)
                    part = tile[_nearest(lines, len(tile), height)]
                    if part.shape[1] != width:
                        part = part[:, _nearest(np.arange(width), part.shape[1], width)]
                    band[:, column] = part
                yield band.reshape(len(lines), self.size[0], -1)


def _nearest(texels: np.ndarray, own_side: np.ndarray | int, cell_side: int) -> np.ndarray:
    return (2 * texels + 1) * own_side // (2 * cell_side)
