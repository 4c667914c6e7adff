"""Learns for each cell the directions from which a diffuse surface gets its indirect light.

It follows Müller, Gross and Novák, Practical Path Guiding (2017), but the cosine is learned with the light, and a
bin's probability follows the square root of its second moment (Rath et al., Variance-Aware Path Guiding, 2020). A
table is used only as far as it did better than the BSDF on paths that it was not made from.
"""

from typing import NamedTuple

import numpy as np

from pathtracer.compute.records import Heap
from pathtracer.pilot.cells import pooled, sum_by
from pathtracer.pilot.patches import fit_patches, sharpest
from pathtracer.pilot.records import Vertices
from pathtracer.sampling import directions
from pathtracer.sampling.directions import BINS, SIDE
from pathtracer.sampling.patches import PATCH, PATCHES

_UNIFORM = directions.solid_angles()
_UNIFORM /= _UNIFORM.sum()
_FRACTIONS = np.array([0, 0.3, 0.55, 0.8])  # A table replaces one of these fractions of the diffuse lobe.
_OVERHEADS = np.array([1, 1.03, 1.03, 1.03])  # A table stratifies the directions less well than the BSDF.
# The tables must remove this fraction of the image's variance, since all paths pay for them if any cell has one.
_LEAST_GAIN = 0.05
_PRIOR_SAMPLES, _PATCH_PRIOR_SAMPLES = 100, 300
_LEAST_PATCH_FRACTION = 0.3  # The rays toward patches must carry this fraction of the second moment.
_MOST_PATCH_PROBABILITY = 0.9


class BrightRays(NamedTuple):
    vertices: np.ndarray  # This is the index of the vertex at which each ray starts.
    added: np.ndarray  # This is what the direct light at the ray's end added to its pixel.
    origins: np.ndarray
    ends: np.ndarray  # Each row is a position and a normal.


class Scatter:
    def __init__(self, cells: int) -> None:
        self._bins, self._fractions = np.zeros((cells, BINS)), np.zeros(cells)
        self._sums, self._squares = np.zeros((2, cells))
        self._bright: list[tuple[np.ndarray, ...]] = []

    def add(
        self, vertices: Vertices, cells: np.ndarray, onward: np.ndarray, variance: float, bright: BrightRays
    ) -> None:
        """Adds a round. `onward` is what each direction added to its pixel, and `variance` the sum over all paths."""
        rays = bright.vertices
        ray_bins = vertices["bin"][rays].astype(int) - 1
        self._bright.append((cells[rays], ray_bins, vertices["density"][rays], onward[rays], *bright[1:]))
        found = np.flatnonzero(onward * vertices["bin"])
        count = len(self._bins)
        bins, density, lifts, ratio = (vertices[name][found] for name in ("bin", "density", "lift", "ratio"))
        cells = cells[found]
        onward = onward[found]
        squares = onward * onward
        self._bins += sum_by(cells, bins.astype(int) - 1, squares * density, self._bins.shape)
        self._sums += np.bincount(cells, onward, count)
        self._squares += np.bincount(cells, squares, count)

        squares *= ratio
        moments = np.transpose(
            [np.bincount(cells, squares / (1 + fraction * lifts), count) for fraction in _FRACTIONS]
        )
        trials = np.bincount(cells, minlength=count)[:, None]
        best = (pooled(moments, moments[:, :1], trials, 1, 256) * _OVERHEADS).argmin(axis=1)
        gain = (moments[:, 0] - moments[np.arange(count), best]).sum()
        self._fractions = _FRACTIONS[best] * (gain > _LEAST_GAIN * variance)

    def pack(self, heap: Heap, cells: np.ndarray, guide: np.ndarray, final: bool) -> None:
        """Fills in the cells' `scatter`, `guide_probability` and `patch_sums`, and the guide's patches.

        The pilot's paths try out even the tables that they do not follow. The `final` guide has no use for those.
        """
        pmf = _UNIFORM[None]
        addresses = np.zeros(len(cells), int)
        if self._bins.any() and (self._fractions.any() or not final):
            patches, bins = self._find_patches(cells)
            guide["patches"] = heap.add(patches)
            guide["patch_count"] = len(patches)
            grid = (bins / _UNIFORM).reshape(-1, SIDE, SIDE)
            blurred = _blurred(_blurred(grid).transpose(0, 2, 1)).transpose(0, 2, 1).reshape(-1, BINS)
            roots = np.sqrt(blurred) * _UNIFORM
            totals = roots.sum(axis=1, keepdims=True)
            pmf = pooled(roots, totals, self._effective_samples(), _UNIFORM, _PRIOR_SAMPLES)
            addresses = np.arange(len(cells)) * directions.TABLE_WORDS
        cells["scatter"] = heap.add(directions.tables(pmf + 0.02 * _UNIFORM)) + addresses
        cells["guide_probability"] = self._fractions

    def _effective_samples(self) -> np.ndarray:
        """Returns Kish's effective sample size for each cell, as a column."""
        return (self._sums**2 / np.maximum(self._squares, 1e-300))[:, None]

    def _find_patches(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sets the cells' `patch_sums`. Returns the patches, and the second moments that they leave to the tables."""
        cells, bins, density, onward, added, origins, ends = map(
            np.concatenate, zip(*self._bright, strict=True)
        )
        least = _LEAST_PATCH_FRACTION * self._squares.sum()
        none = (np.zeros(0, PATCH), self._bins)
        if (onward**2).sum() < least:
            return none
        patches = fit_patches(ends, added)
        chosen = sharpest(patches, origins, ends[:, :3])
        onward = onward * (chosen < PATCHES)
        if (onward**2).sum() < least:
            return none
        sums = sum_by(cells, chosen, onward, (len(records), PATCHES + 1))[:, :PATCHES]
        pmf = pooled(sums, self._sums[:, None], self._effective_samples(), 0, _PATCH_PRIOR_SAMPLES)
        records["patch_sums"][:, 1:] = _MOST_PATCH_PROBABILITY * np.cumsum(pmf, axis=1)
        return patches, np.maximum(self._bins - sum_by(cells, bins, onward**2 * density, self._bins.shape), 0)


def _blurred(grid: np.ndarray) -> np.ndarray:
    """Blurs across the rows of the octahedral map. Beyond each edge lies that same edge, reversed."""
    padded = np.concatenate([grid[:, :1, ::-1], grid, grid[:, -1:, ::-1]], axis=1)
    return padded[:, :-2] + padded[:, 2:] + 10 * grid
