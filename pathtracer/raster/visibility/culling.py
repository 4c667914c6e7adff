"""Finds the objects that may lie within some planes, through a BVH of their boxes."""

import numpy as np

from pathtracer.geometry.binary_tree import boxes_around, build_forest

_LEAF_SIZE = 32
# The boxes grow by this fraction, which is more than their rounding and than the slack of the test of each object.
_SLACK = 1e-4


class ObjectTree:
    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        forest = build_forest(boxes_around(low, high), np.array([len(low)]), _LEAF_SIZE)
        boxes = forest.boxes.astype(float)
        self._centres, self._halves = (boxes[:, :3] - boxes[:, 4:7]) / 2, -(boxes[:, :3] + boxes[:, 4:7]) / 2
        self._halves += _SLACK * (np.abs(self._centres) + self._halves)
        self._left, self._items = forest.left, forest.items
        self._rows = np.zeros(len(boxes), int)
        self._rows[forest.leaves] = np.arange(len(forest.leaves))

    def within(self, normals: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """Gives the sorted indices of all objects that reach the height along each normal, and of some others."""
        nodes, found = np.zeros(1, int), []
        while len(nodes):
            reach = self._centres[nodes] @ normals.T + self._halves[nodes] @ np.abs(normals.T)
            nodes = nodes[(reach >= heights).all(axis=1)]
            left = self._left[nodes]
            found.append(self._items[self._rows[nodes[left < 0]]].ravel())
            nodes = (left[left >= 0, None] + (0, 1)).ravel()
        items = np.concatenate(found)
        return np.sort(items[items >= 0])
