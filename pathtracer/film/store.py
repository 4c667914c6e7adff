"""Keeps the sums of a whole image between rounds of sampling: in memory, or in temporary files if they are large."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from pathtracer.errors import located
from pathtracer.film.sums import Sums
from pathtracer.options.aovs import STATE

_MOST_IN_MEMORY = 2**28  # bytes of each sheet
_ROOM = 3  # times its size, that a sheet wants free on a disk; else it stays in memory
_PIECES = 3  # float32 values that add up to a float64 exactly


class Sheet:
    """A float32 for each name and each pixel, which is zero until it is written."""

    def __init__(self, names: list[str], folder: Path | None, pixels: int) -> None:
        self.names = names
        self.is_used = False
        self._folder = str(folder or tempfile.gettempdir())
        size = 4 * len(names) * pixels
        is_cramped = size > _MOST_IN_MEMORY and shutil.disk_usage(self._folder).free < _ROOM * size
        self.file = tempfile.SpooledTemporaryFile(size if is_cramped else _MOST_IN_MEMORY, dir=self._folder)

    def read(self, first_pixel: int, pixels: int) -> np.ndarray:
        """(names, pixels)."""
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
    """The sheets' names are those of a checkpoint's channels. Most renders use only one of the two."""

    def __init__(self, channels: int, replicates: int, folder: Path | None = None, pixels: int = 0) -> None:
        def names(kind: str, *shape: int) -> list[str]:
            return [f"{STATE}{kind}.{channel:02}_{part:02}" for channel, part in np.ndindex(shape)]

        self._channels, self._replicates = channels, replicates
        self._closed = Sheet(
            names("total", channels, _PIECES) + names("spread", 3, replicates), folder, pixels
        )
        self._open = Sheet(names("open", channels, replicates), folder, pixels)
        self.sheets = self._closed, self._open

    def close(self) -> None:
        for sheet in self.sheets:
            sheet.file.close()

    def read(self, first_pixel: int, pixels: int, first: int, end: int) -> Sums:
        sums = Sums.empty(self._channels, self._replicates, pixels, first)
        sums.end = end
        if self._closed.is_used:
            pieces, spread = np.split(self._closed.read(first_pixel, pixels), [self._channels * _PIECES])
            sums.spread = spread.reshape(sums.spread.shape)
            for index in range(_PIECES):
                sums.total += pieces[index::_PIECES]
        if self._open.is_used and end % sums.block:
            sums.open = self._open.read(first_pixel, pixels).reshape(-1, self._replicates, pixels)
        return sums

    def write(self, first_pixel: int, sums: Sums) -> None:
        pixels = sums.total.shape[1]
        if sums.total.any() or sums.spread.any():
            pieces = np.empty((self._channels, _PIECES, pixels), np.float32)
            rest = sums.total.copy()
            for index in range(_PIECES):
                pieces[:, index] = rest
                rest -= pieces[:, index]
            planes = [pieces.reshape(-1, pixels), sums.spread.reshape(-1, pixels)]
            self._closed.write(first_pixel, np.concatenate(planes))
        if sums.open is not None:
            self._open.write(first_pixel, sums.open.reshape(-1, pixels))
