"""Cuts the view into slices, each with its own map: Zhang et al., Parallel-Split Shadow Maps (2006)."""

import itertools
from typing import Any

import numpy as np

from pathtracer.raster.visibility.draws import Models

_LOGARITHMIC_SHARE = 0.8  # the rest of a split's depth is that of even slices
_DEEPEST = 1000  # times the first depth


def frustum_slices(camera: Any, size: tuple[int, int], models: Models, count: int) -> list[np.ndarray]:
    """The eight corners of each, from a CAMERA record. Together they hold all that it sees."""
    low, high = models.reach(camera["axes"][2:].astype(float))
    eye = camera["position"] @ camera["axes"][2]
    far = min(float(camera["far"]), high.max(initial=-np.inf) - eye)
    if far <= 0:
        return []
    first = max(float(camera["near"]), low.min() - eye)
    near = min(max(first, far / _DEEPEST), far)
    steps = np.linspace(0, 1, count + 1)
    share = 0 if camera["orthographic"] else _LOGARITHMIC_SHARE
    depths = share * near * (far / near) ** steps + (1 - share) * (near + (far - near) * steps)
    depths[0] = first
    pixels = np.array(list(itertools.product((-1, size[0] + 1), (-1, size[1] + 1))))
    film = (pixels - camera["centre"]) * camera["pixel_size"] * (camera["pixel_aspect"], -1)

    def corners(depth: float) -> np.ndarray:
        local = np.column_stack([film * (1 if camera["orthographic"] else depth), np.full(4, depth)])
        return camera["position"] + local @ camera["axes"]

    return [np.vstack([corners(start), corners(end)]) for start, end in itertools.pairwise(depths)]
