"""Learns where the sky's light gets into a room, as a distribution over the sides of a box around the paths.

Each round is a step of expectation-maximisation. The portals learn only the light that the environment's own table
samples badly, so a sun is left to that table.
"""

import numpy as np

from pathtracer.compute.records import Heap
from pathtracer.lights.portals import BINS, BINS_ACROSS, PANELS, PANELS_ACROSS, PORTALS
from pathtracer.pilot.cells import pooled, sum_by
from pathtracer.pilot.records import Vertices
from pathtracer.sampling.discrete import cumulative

_OUTLIERS = 0.02  # This fraction of the vertices may lie beyond each side of the box.
_FEW_SAMPLES = 20_000  # With fewer samples of the sky than this, the bins are blurred more.
_MOST_FRACTION = 0.9
_OPEN = 0.3  # A cell in which this fraction of the rays reaches the sky does not use the portals.


class Portals:
    def __init__(self, positions: np.ndarray, cells: int) -> None:
        low, high = np.quantile(positions.astype(float), [_OUTLIERS, 1 - _OUTLIERS], axis=0)
        margin = 0.01 * (high - low).max() + 1e-5 * np.abs([low, high]).max() + 1e-10
        self._low = low - margin
        self._size = high - low + 2 * margin
        self._bins, self._panels = np.zeros(PANELS * BINS), np.zeros((cells, PANELS))
        self._samples, self._by_portal, self._direct, self._rays, self._escapes = np.zeros((5, cells))

    def add(self, vertices: Vertices, cells: np.ndarray, direct: np.ndarray, escaped: np.ndarray) -> None:
        """Adds a round. `direct` is what each light sample added, and `escaped` what the next ray found in the sky."""
        count = len(self._panels)
        self._rays += np.bincount(cells, vertices["weight"] > 0, count)
        self._escapes += np.bincount(cells, vertices["escape_bin"] > 0, count)
        self._direct[:] = np.bincount(cells, direct + escaped, count)
        weights = np.append(direct * vertices["sky_part"], escaped * vertices["escape_part"])
        found = np.flatnonzero(weights)
        bins = np.append(vertices["sky_bin"], vertices["escape_bin"])[found].astype(int) - 1
        cells = cells[found % len(cells)]
        weights = weights[found]
        self._by_portal[:] = np.bincount(cells, weights, count)
        self._samples += np.bincount(cells, minlength=count)
        self._bins += np.bincount(bins, weights, PANELS * BINS)
        self._panels += sum_by(cells, bins // BINS, weights, self._panels.shape)

    def pack(self, heap: Heap, cells: np.ndarray) -> np.ndarray:
        """Fills in the cells' `panels` and `portal_probability`, and returns the PORTALS record."""
        bins = _blurred(self._bins, 3 if self._samples.sum() < _FEW_SAMPLES else 1)
        bins += 0.03 * bins.mean() or 1
        overall = bins.sum(axis=1) / bins.sum()
        panels = pooled(
            self._panels, self._panels.sum(axis=1, keepdims=True), self._samples[:, None], overall, 64
        )
        cells["panels"] = heap.add(cumulative(panels + 0.1 * overall)) + np.arange(len(cells)) * (PANELS + 1)
        fractions = np.minimum(pooled(self._by_portal, self._direct, self._samples, 0.5, 16), _MOST_FRACTION)
        openness = pooled(self._escapes, self._rays, self._rays, 0, 16)
        cells["portal_probability"] = fractions * np.clip(2 - 2 * openness / _OPEN, 0, 1)
        return np.array((self._low, self._size, heap.add(cumulative(bins))), PORTALS)


def _blurred(bins: np.ndarray, times: int) -> np.ndarray:
    """Blurs the bins within each side of the box, and returns a row for each panel."""
    sides = bins.reshape(6, PANELS_ACROSS, PANELS_ACROSS, BINS_ACROSS, BINS_ACROSS).swapaxes(2, 3)
    grid = sides.reshape(6, PANELS_ACROSS * BINS_ACROSS, -1)
    for _ in range(2 * times):
        padded = np.pad(grid, ((0, 0), (1, 1), (0, 0)), "edge")
        grid = (padded[:, :-2] + padded[:, 2:] + 2 * grid).swapaxes(1, 2)
    return grid.reshape(sides.shape).swapaxes(2, 3).reshape(PANELS, BINS)
