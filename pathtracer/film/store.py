"""Keeps the sums of a whole image between rounds of sampling: in memory, or in temporary files if they are large."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pathtracer.errors import located
from pathtracer.film.channels import Channels
from pathtracer.film.sums import Sums
from pathtracer.options.aovs import COLOR, STATE

_MOST_IN_MEMORY = 2**28  # A table of more bytes than this goes to a file.
_ROOM = 3  # It stays in memory unless the disk has room for so many times its size.
_PIECES = 3  # So many float32 values can add up to any float64 total exactly.


class PixelTable:
    """Holds a float32 for each name and each pixel, which is zero until it is written."""

    def __init__(self, names: list[str], folder: Path | None, pixels: int) -> None:
        self.names = names
        self.is_used = False
        self._folder = str(folder or tempfile.gettempdir())
        size = 4 * len(names) * pixels
        is_cramped = size > _MOST_IN_MEMORY and shutil.disk_usage(self._folder).free < _ROOM * size
        self.file = tempfile.SpooledTemporaryFile(size if is_cramped else _MOST_IN_MEMORY, dir=self._folder)

    def read(self, first_pixel: int, pixels: int) -> np.ndarray:
        """Returns a (names, pixels) array."""
        rows = np.zeros((pixels, len(self.names)), np.float32)
        self.file.seek(first_pixel * rows.strides[0])
        self.file.readinto(rows.data.cast("B"))
        return np.ascontiguousarray(rows.T)

    def write(self, first_pixel: int, planes: np.ndarray) -> None:
        rows = np.ascontiguousarray(planes.T, np.float32)
        self.file.seek(first_pixel * 4 * len(self.names))
        with located(f"a temporary file in {self._folder}"):
            self.file.write(rows.data.cast("B"))
        self.is_used = True


class SumStore:
    """Has a table for the `closed` blocks and one for the `open` block, whose names are a checkpoint's channels.

    Releases 0.1 and 0.2 kept only the spread of the colour, so their checkpoints lack the `newer_names`.
    """

    def __init__(self, channels: Channels, replicates: int, folder: Path | None, pixels: int) -> None:
        def names(kind: str, rows: Iterable[int], parts: int = replicates) -> list[str]:
            return [f"{STATE}{kind}.{row:02}_{part:02}" for row in rows for part in range(parts)]

        rows, varying = range(len(channels.row_names)), channels.varying_rows
        self.closed = PixelTable(names("total", rows, _PIECES) + names("spread", varying), folder, pixels)
        self.open = PixelTable(names("open", rows), folder, pixels)
        self.newer_names = set(names("spread", (row for row in varying if channels.row_names[row] != COLOR)))

    def close(self) -> None:
        self.closed.file.close()
        self.open.file.close()

    def read(self, run: range, sums: Sums) -> None:
        """Fills new `sums` with what was last written for that run of pixels."""
        if self.closed.is_used:
            pieces, spread = np.split(self.closed.read(run.start, len(run)), [len(sums.total) * _PIECES])
            sums.spread = spread.reshape(sums.spread.shape)
            for index in range(_PIECES):
                sums.total += pieces[index::_PIECES]
        if self.open.is_used and sums.end % sums.block:
            sums.open = self.open.read(run.start, len(run)).reshape(len(sums.total), -1, len(run))

    def write(self, run: range, sums: Sums) -> None:
        if sums.total.any() or sums.spread.any():
            pieces = np.empty((len(sums.total), _PIECES, len(run)), np.float32)
            rest = sums.total.copy()
            for index in range(_PIECES):
                pieces[:, index] = rest
                rest -= pieces[:, index]
            planes = [pieces.reshape(-1, len(run)), sums.spread.reshape(-1, len(run))]
            self.closed.write(run.start, np.concatenate(planes))
        if sums.open is not None:
            self.open.write(run.start, sums.open.reshape(-1, len(run)))
