"""Crow, Shadow Algorithms for Computer Graphics (1977), counted in a stencil buffer where the depth test fails.

Counting those failures works for a camera in shadow too: Everitt and Kilgard, Practical and Robust Stenciled Shadow
Volumes (2002).
"""

from typing import Any

import numpy as np

from pathtracer.compute.native.loops import loop
from pathtracer.raster.visibility.draws import view_matrix
from pathtracer.raster.visibility.spans import nearness_of, planes_of, span

# A volume reaches from _BIAS to _LENGTH behind its caster. The unit is the distance from the light or, for a distant
# light, the size of all casters.
_LENGTH, _BIAS = 1e4, 1e-4


class Casters:
    """The triangles that cast shadows, from `corners` of shape (triangles, 3, 3). Meshes need not be closed."""

    def __init__(self, corners: np.ndarray) -> None:
        self._points, numbers = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
        self._triangles = numbers.reshape(-1, 3)

    def stencil(self, light: Any, viewport: Any, depths: np.ndarray) -> np.ndarray:
        """Counts, with a sign, the volumes that each pixel's point lies in. `light` is a PUNCTUAL record."""
        stencil = np.zeros(depths.shape, np.int32)
        if len(self._triangles):
            corners, counts = self._volume(light)
            camera = viewport["camera"]
            edges, nearness, winding, rows = planes_of(
                (corners - camera["position"]) @ view_matrix(camera).T, viewport
            )
            seen = nearness_of(depths.astype(float), viewport)
            _count(*map(np.ascontiguousarray, (edges, nearness, winding * counts, rows, seen)), stencil)
        return stencil

    def _volume(self, light: Any) -> tuple[np.ndarray, np.ndarray]:
        """Gives the volumes' triangles, and how often each counts. The sides between neighbours cancel."""
        points, count = self._points, len(self._points)
        from_light = points - light["position"]
        if light["distant"]:
            from_light = np.broadcast_to(light["direction"] * np.ptp(points, axis=0).max(), points.shape)
        a, b, c = points[self._triangles.T]
        faces_away = (np.cross(b - a, c - a) * from_light[self._triangles[:, 0]]).sum(axis=1) > 0
        caps = np.where(faces_away[:, None], self._triangles[:, ::-1], self._triangles)
        starts, ends = caps.ravel(), np.roll(caps, -1, axis=1).ravel()
        keys, edges = np.unique(
            np.minimum(starts, ends) * count + np.maximum(starts, ends), return_inverse=True
        )
        turns = np.bincount(edges, np.sign(ends - starts)).astype(np.int64)
        (low, high), turns = np.divmod(keys[turns != 0], count), turns[turns != 0]
        sides = np.column_stack([high, low, low + count]), np.column_stack([high, low + count, high + count])
        moved = np.vstack([points + _BIAS * from_light, points + _LENGTH * from_light])
        counts = np.concatenate([np.ones(2 * len(caps), np.int64), turns, turns])
        return moved[np.vstack([caps, caps[:, ::-1] + count, *sides])], counts


@loop
def _count(
    edges: np.ndarray,
    nearness: np.ndarray,
    steps: np.ndarray,
    rows: np.ndarray,
    seen: np.ndarray,
    stencil: np.ndarray,
) -> bool:
    """Adds each triangle's step to the stencil, in the pixels where it lies behind the nearness that is `seen`."""
    for index in range(len(edges)):
        a, b, c = nearness[index, 0], nearness[index, 1], nearness[index, 2]
        for row in range(rows[index, 0], rows[index, 1]):
            first, end = span(edges[index], row, stencil.shape[1])
            for column in range(first, end):
                if a * column + b * row + c < seen[row, column]:
                    stencil[row, column] += steps[index]
    return True
