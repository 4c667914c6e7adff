"""Cuts the view into slices, each with its own map: Zhang et al., Parallel-Split Shadow Maps (2006)."""

import itertools
from typing import Any

import numpy as np

from pathtracer.raster.visibility.draws import Models

# The depth of a split is a mix of the logarithmic scheme, with this weight, and the even one.
_LOGARITHMIC_WEIGHT = 0.8
_DEEPEST = 1000  # The splits span at most this ratio of depths.


def frustum_slices(camera: Any, size: tuple[int, int], models: Models, count: int) -> list[np.ndarray]:
    """Gives the eight corners of each slice of a CAMERA record's view. Together they hold all that it sees."""
    low, high = models.reach(camera["axes"][2:].astype(float))
    eye = camera["position"] @ camera["axes"][2]
    far = min(float(camera["far"]), high.max(initial=-np.inf) - eye)
    if far <= 0:
        return []
    first = max(float(camera["near"]), low.min() - eye)
    near = min(max(first, far / _DEEPEST), far)
    steps = np.linspace(0, 1, count + 1)
    weight = 0 if camera["orthographic"] else _LOGARITHMIC_WEIGHT
    depths = weight * near * (far / near) ** steps + (1 - weight) * (near + (far - near) * steps)
    depths[0] = first
    pixels = np.array(list(itertools.product((-1, size[0] + 1), (-1, size[1] + 1))))
    film = (pixels - camera["centre"]) * camera["pixel_size"] * (camera["pixel_aspect"], -1)

    def corners(depth: float) -> np.ndarray:
        local = np.column_stack([film * (1 if camera["orthographic"] else depth), np.full(4, depth)])
        return camera["position"] + local @ camera["axes"]

    return [np.vstack([corners(start), corners(end)]) for start, end in itertools.pairwise(depths)]
