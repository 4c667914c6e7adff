"""Learns for each cell a pmf over the lights and the light tree's top branches, from the light that they really give.

That accounts for shadows and the BSDF, which their power cannot. The variance is least when the pmf follows the
square root of the second moment (Vévoda, Kondapaneni and Křivánek, Bayesian Online Regression for Adaptive Direct
Illumination Sampling, 2018).
"""

import numpy as np

from pathtracer.compute.records import Heap
from pathtracer.lights.choice import pack_pmfs
from pathtracer.lights.pack import PackedLights
from pathtracer.lights.tree import PREFERENCE, WIDTH
from pathtracer.pilot.cells import pooled, sum_by
from pathtracer.pilot.records import LEAST_CHOICE, Vertices

_MOST_ITEMS = 16
_PRIOR_SAMPLES = 16
_LEAST_GAIN = 1.2  # A cell gets a pmf of its own only if that lowers the second moment by this factor.


class LightChoices:
    def __init__(self, lights: PackedLights, cells: int) -> None:
        self._lights = lights
        self._counts, self._squares = np.zeros((2, cells, len(lights.pmf) + WIDTH))

    @staticmethod
    def can_learn(lights: PackedLights) -> bool:
        return len(lights.pmf) <= _MOST_ITEMS and int(np.count_nonzero(lights.pmf)) + lights.has_tree > 1

    def add(self, vertices: Vertices, cells: np.ndarray, direct: np.ndarray) -> None:
        """Adds light samples that were chosen by the scene's default pmf. `direct` is what each added to its pixel."""
        found = np.flatnonzero(vertices["light"])
        groups = self._lights.groups.take(vertices["light"][found].astype(int) - 1, mode="clip")
        self._counts += sum_by(cells[found], groups, np.ones(len(found)), self._counts.shape)
        self._squares += sum_by(cells[found], groups, direct[found] ** 2, self._counts.shape)

    def pack(self, heap: Heap, cells: np.ndarray) -> None:
        """Adds a learned pmf to the heap for each cell that gains by it, and points the cell's record at it."""
        plain, has_tree = self._lights.pmf, self._lights.has_tree
        squares = pooled(self._squares, self._counts, self._counts, 0, _PRIOR_SAMPLES)
        visits = self._counts.sum(axis=1, keepdims=True)
        fractions = pooled(self._counts, visits, visits, 0, _PRIOR_SAMPLES)
        items, branches = np.split(np.sqrt(squares) * fractions, [len(plain)], axis=1)
        # Where the tree makes a second choice after the first, each keeps the square root of the floor.
        floor = LEAST_CHOICE ** (0.5 if has_tree and np.count_nonzero(plain) > 1 else 1)
        preferences = np.zeros(len(cells), PREFERENCE)
        if has_tree:
            items[:, -1] = branches.sum(axis=1)
            preferences["probability"] = 1 - floor
            preferences["factors"] = _normalised(np.sqrt(squares[:, len(plain) :])) + 1e-6
        weights = floor * plain + (1 - floor) * _normalised(items) * (plain > 0)
        optimal = (np.sqrt(squares) * fractions).sum(axis=1) ** 2
        pays = (squares * fractions).sum(axis=1) > _LEAST_GAIN * optimal
        rows = pack_pmfs(weights[pays], preferences[pays])
        cells["light_pmf"][pays] = heap.add(rows) + np.arange(len(rows)) * rows.shape[1]


def _normalised(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(rows.sum(axis=1, keepdims=True), 1e-300)
