"""Triangles as half-planes of the image, in float64, for the techniques that run on the host row by row.

They need no clipping: Olano and Greer, Triangle Scan Conversion using 2D Homogeneous Coordinates (1997). A plane (a, b,
c) has the value a * column + b * row + c. Nearness is the measure of depth that is linear in the image: 1 / depth in
perspective, and -depth in an orthographic view.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pathtracer.compute.native.loops import inlined
from pathtracer.raster.visibility.viewport import SUBPIXELS


class Planes(NamedTuple):
    edges: np.ndarray  # Each triangle has three or more planes, which are positive inside it.
    nearness: np.ndarray
    winding: np.ndarray  # This is 1 if a triangle is clockwise, -1 if it is not, and 0 if it is seen edge-on.
    rows: np.ndarray  # These are a triangle's first row, and the one after its last.


def nearness_of(depth: Any, viewport: Any) -> Any:
    return -depth if viewport["camera"]["orthographic"] else 1 / np.maximum(depth, 1e-30)


def planes_of(corners: np.ndarray, viewport: Any, sample: int = 0) -> Planes:
    """`corners` are in clip space, with shape (triangles, 3, 3)."""
    is_parallel, depths = viewport["camera"]["orthographic"], corners[..., 2]
    w = np.ones_like(depths) if is_parallel else depths
    origin = viewport["corner"] - viewport["camera"]["centre"] + viewport["offsets"][sample] / SUBPIXELS
    points = np.dstack([corners[..., :2] - origin * w[..., None], w])
    edges = np.cross(points[:, [1, 2, 0]], points[:, [2, 0, 1]])
    volumes = (edges[:, 0] * points[:, 0]).sum(axis=1)
    weights = edges / np.where(volumes == 0, 1, volumes)[:, None, None]
    nearness = (weights * (-depths[..., None] if is_parallel else 1)).sum(axis=1)
    heights = points[..., 1] / np.where(w > 0, w, 1)
    rows = np.column_stack([heights.min(axis=1) - 1, heights.max(axis=1) + 2])
    rows = np.where(w.min(axis=1, keepdims=True) > 0, rows, (0, np.inf)).clip(0, viewport["extent"][1])
    rows[(volumes == 0) | (w <= 0).all(axis=1)] = 0
    winding = np.sign(volumes).astype(np.int64)
    return Planes(edges * winding[:, None, None], nearness, winding, rows.astype(np.int64))


@inlined
def span(edges: np.ndarray, row: int, width: int) -> tuple[int, int]:
    """Gives the first column inside and the one after the last. A point on a shared edge goes to just one triangle."""
    first, end = 0.0, float(width)
    for edge in range(len(edges)):
        a, b, c = edges[edge, 0], edges[edge, 1], edges[edge, 2]
        rest = b * row + c
        if a > 0:
            first = max(first, -rest / a)
        elif a < 0:
            end = min(end, -rest / a)
        elif rest < 0 or (rest == 0 and b < 0):
            end = 0.0
    return math.ceil(min(first, width)), math.ceil(max(end, 0.0))
