"""Learns for each cell the directions from which a diffuse surface gets its indirect light.

After Müller, Gross and Novák, Practical Path Guiding (2017), but the cosine is learned with the light, and a bin's
chance follows the root of its second moment (Rath et al., Variance-Aware Path Guiding, 2020). A table is used only
as far as it did better than the BSDF on paths that it was not made from.
"""

import numpy as np

from pathtracer.pilot.cells import pooled, sum_by
from pathtracer.pilot.records import Notes
from pathtracer.records import Heap
from pathtracer.sampling import directions
from pathtracer.sampling.directions import BINS, SIDE

_EVEN = directions.solid_angles()
_EVEN /= _EVEN.sum()
_SHARES = np.array([0, 0.3, 0.55, 0.8])
_OVERHEADS = np.array([1, 1.03, 1.03, 1.03])  # a table spreads the directions less evenly
_LEAST_GAIN = 0.05  # of the image's variance: all paths pay for the tables if any cell has one
_DOUBT = 100  # samples


class Scatter:
    def __init__(self, cells: int) -> None:
        self._bins, self._shares = np.zeros((cells, BINS)), np.zeros(cells)
        self._sums, self._squares = np.zeros((2, cells))

    def add(self, notes: Notes, cells: np.ndarray, onward: np.ndarray, variance: float) -> None:
        """`onward` is what each noted direction added to its pixel, and `variance` is summed over all the paths."""
        found, count = np.flatnonzero(onward * notes["bin"]), len(self._bins)
        bins, density, lifts, ratio = (notes[name][found] for name in ("bin", "density", "lift", "ratio"))
        cells, onward = cells[found], onward[found]
        squares = onward * onward
        self._bins += sum_by(cells, bins.astype(int) - 1, squares * density, self._bins.shape)
        self._sums += np.bincount(cells, onward, count)
        self._squares += np.bincount(cells, squares, count)

        squares *= ratio
        moments = np.transpose(
            [np.bincount(cells, squares / (1 + share * lifts), count) for share in _SHARES]
        )
        trials = np.bincount(cells, minlength=count)[:, None]
        best = (pooled(moments, moments[:, :1], trials, 1, 256) * _OVERHEADS).argmin(axis=1)
        gain = (moments[:, 0] - moments[np.arange(count), best]).sum()
        self._shares = _SHARES[best] * (gain > _LEAST_GAIN * variance)

    def pack(self, heap: Heap, cells: np.ndarray) -> None:
        """Fills in the cells' `scatter` and `scatter_share`."""
        chances, addresses = _EVEN[None], np.zeros(len(cells), int)
        if self._bins.any():
            grid = (self._bins / _EVEN).reshape(-1, SIDE, SIDE)
            blurred = _blurred(_blurred(grid).transpose(0, 2, 1)).transpose(0, 2, 1).reshape(-1, BINS)
            roots = np.sqrt(blurred) * _EVEN
            samples = self._sums**2 / np.maximum(self._squares, 1e-300)  # Kish's effective number
            chances = pooled(roots, roots.sum(axis=1, keepdims=True), samples[:, None], _EVEN, _DOUBT)
            addresses = np.arange(len(cells)) * directions.TABLE_WORDS
        cells["scatter"] = heap.add(directions.tables(chances + 0.02 * _EVEN)) + addresses
        cells["scatter_share"] = self._shares


def _blurred(grid: np.ndarray) -> np.ndarray:
    """From row to row. Each side of the opened octahedron meets itself, reversed."""
    padded = np.concatenate([grid[:, :1, ::-1], grid, grid[:, -1:, ::-1]], axis=1)
    return padded[:, :-2] + padded[:, 2:] + 10 * grid
