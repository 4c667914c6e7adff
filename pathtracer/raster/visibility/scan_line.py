"""Visibility with no depth buffer: Watkins, A Real Time Visible Surface Algorithm (1970).

A row is swept from the left. The nearest triangle keeps a run of pixels until it ends, or until another begins or cuts
through it.
"""

import math
from typing import Any

import numpy as np

from pathtracer.compute.arrays import download, filled, upload
from pathtracer.compute.driver_quirks import group_size
from pathtracer.compute.launching import kernel
from pathtracer.compute.native.loops import inlined, loop
from pathtracer.compute.records import store
from pathtracer.compute.types import FeaturesRef, Floats, Nothing, Words, i32, ti
from pathtracer.raster.visibility.depth_test import EMPTY
from pathtracer.raster.visibility.draws import DrawList, PackedSurfaces
from pathtracer.raster.visibility.spans import nearness_of, planes_of, span
from pathtracer.raster.visibility.triangle import DrawView, corners_of, draw_of, front_of
from pathtracer.util.memory import check_memory

_TRIANGLE_WORDS = 10
_Triangle: Any = ti.types.vector(_TRIANGLE_WORDS, ti.f32)


@kernel
def _transform(
    ids: i32,
    features: FeaturesRef,
    heap: Words,
    texels: Words,
    chunks: Words,
    draws: Words,
    viewport: Words,
    out: Floats,
) -> Nothing:
    """Writes each triangle's x, y and z in clip space, and its `front`."""
    ti.loop_config(block_dim=ti.static(group_size(128)))
    for id in range(ids):
        view = ti.static(DrawView(features, heap, texels, chunks, draws, viewport))
        draw = draw_of(view, id)
        if id - draw.first_id < draw.count:
            corners = corners_of(view, id)
            store(out, id, _Triangle(corners.x, corners.y, corners.z, front_of(view, id)))


@loop
def _sweep(
    edges: np.ndarray,
    nearness: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    room: np.ndarray,
    nearest: np.ndarray,
) -> bool:
    """Writes the index of each pixel's nearest triangle, or -1. `order` has the triangles by their first rows.

    `room` has four rows of integers to work in, each longer than the image's width and the count of triangles.
    """
    height, width = nearest.shape
    # The spans that begin at a column are a linked list, which starts in `beginning` and goes on in `following`.
    beginning, following, ends, open_spans = room[0], room[1], room[2], room[3]
    retired = arrived = 0
    for row in range(height):
        while arrived < len(order) and rows[order[arrived], 0] <= row:
            arrived += 1
        beginning[: width + 1] = -1
        for index in range(retired, arrived):
            each = order[index]
            if row < rows[each, 1]:
                first, ends[each] = span(edges[each], row, width)
                following[each], beginning[first] = beginning[first], each
            else:
                order[index] = order[retired]
                retired += 1
        best = count = end = 0
        for column in range(width):
            each = beginning[column]
            if each >= 0 or column == end:
                while each >= 0:
                    open_spans[count], each = each, following[each]
                    count += 1
                count, best, end = _next_run(nearness, ends, open_spans[:count], row, column, width)
            nearest[row, column] = best
    return True


@inlined
def _next_run(
    nearness: np.ndarray, ends: np.ndarray, open_spans: np.ndarray, row: int, column: int, width: int
) -> tuple[int, int, int]:
    """Drops the spans that have ended. Returns how many are left, the nearest, and the column at which its run ends."""
    count, best, most, end = 0, -1, -np.inf, width
    for each in open_spans:
        if ends[each] > column:
            open_spans[count] = each
            count += 1
            value = nearness[each, 0] * column + nearness[each, 1] * row + nearness[each, 2]
            if value > most or (value == most and each < best):
                best, most, end = each, value, ends[each]
    for each in open_spans[:count]:
        gain = nearness[each, 0] - nearness[best, 0]
        if gain > 0:
            gap = most - (nearness[each, 0] * column + nearness[each, 1] * row + nearness[each, 2])
            end = min(end, column + 1 + math.floor(min(gap / gain, width)))
    return count, best, end


def scan_line(surfaces: PackedSurfaces, draws: DrawList) -> Any:
    """Gives the layer that `Visibility.nearest` would, but with no alpha test."""
    check_memory(600 * draws.ids, f"scan-line visibility of {draws.ids:,} triangles")
    viewport = draws.viewport
    (width, height), camera = viewport["extent"], viewport["camera"]
    layer = np.full((height, width, viewport["samples"], 2), EMPTY, np.int32)
    out = filled(_TRIANGLE_WORDS * max(draws.ids, 1), 0.0)
    _transform(draws.ids, *surfaces, *draws.arrays, out)
    triangles = download(out).reshape(-1, _TRIANGLE_WORDS).astype(float)
    near, far = (np.array([0, 0, nearness_of(float(camera[name]), viewport)]) for name in ("near", "far"))
    for sample in range(viewport["samples"]):
        edges, nearness, winding, rows = planes_of(triangles[:, :9].reshape(-1, 3, 3).mT, viewport, sample)
        rows[winding * triangles[:, 9] > 0] = 0
        edges = np.hstack([edges, (near - nearness)[:, None], (nearness - far)[:, None]])
        nearest = np.empty((height, width), np.int64)
        room = np.empty((4, max(len(rows), width) + 1), np.int64)
        _sweep(*map(np.ascontiguousarray, (edges, nearness, rows)), np.argsort(rows[:, 0]), room, nearest)
        y, x = np.nonzero(nearest >= 0)
        a, b, c = nearness[nearest[y, x]].T
        # `nearness_of` is its own inverse.
        depths = nearness_of(a * x + b * y + c, viewport).astype(np.float32)
        layer[y, x, sample] = np.column_stack([nearest[y, x], depths.view(np.int32)])
    return upload(layer.ravel())
