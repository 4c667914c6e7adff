"""Visibility with no depth buffer: Watkins, A Real Time Visible Surface Algorithm (1970).

A row is swept from the left. The nearest triangle keeps a run of it until one begins, it ends, or another cuts through.
"""

import math
from typing import Any

import numpy as np

from pathtracer.compute.arrays import download, filled, upload
from pathtracer.compute.backend import group_size
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import store, words_of
from pathtracer.compute.types import FeaturesRef, Floats, Nothing, Words, i32, ti
from pathtracer.raster.compiled import compiled
from pathtracer.raster.visibility.depth_test import EMPTY
from pathtracer.raster.visibility.draws import DrawList
from pathtracer.raster.visibility.spans import nearness_of, planes_of, span
from pathtracer.raster.visibility.triangle import Stage, corners_of, draw_of, front_of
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
    """Each triangle's x, y and z in clip space, and its `front`."""
    ti.loop_config(block_dim=ti.static(group_size(128)))
    for id in range(ids):
        stage = ti.static(Stage(features, heap, texels, chunks, draws, viewport))
        draw = draw_of(stage, id)
        if id - draw.first_id < draw.count:
            corners = corners_of(stage, id)
            store(out, id, _Triangle(corners.x, corners.y, corners.z, front_of(stage, id)))


@compiled
def _sweep(edges: np.ndarray, nearness: np.ndarray, rows: np.ndarray, nearest: np.ndarray) -> None:
    height, width = nearest.shape
    order = np.argsort(rows[:, 0])
    arrivals = np.searchsorted(rows[:, 0][order], np.arange(height + 1))
    active = order[:0]
    for row in range(height):
        active = np.concatenate((active, order[arrivals[row] : arrivals[row + 1]]))
        active = active[rows[active, 1] > row]
        spans = [(*span(edges[each], row, width), each) for each in active]
        spans.sort()
        entered, column, open_spans = 0, 0, spans[:0]
        while column < width:
            while entered < len(spans) and spans[entered][0] <= column:
                open_spans.append(spans[entered])
                entered += 1
            open_spans = [each for each in open_spans if each[1] > column]
            best, most, end = -1, -np.inf, width
            for _, last, each in open_spans:
                value = nearness[each, 0] * column + nearness[each, 1] * row + nearness[each, 2]
                if value > most or (value == most and each < best):
                    best, most, end = each, value, last
            if entered < len(spans):
                end = min(end, spans[entered][0])
            for _, _, each in open_spans:
                gain = nearness[each, 0] - nearness[best, 0]
                if gain > 0:
                    gap = most - (nearness[each, 0] * column + nearness[each, 1] * row + nearness[each, 2])
                    end = min(end, column + 1 + math.floor(min(gap / gain, width)))
            nearest[row, column:end] = best
            column = end


def scan_line(scene: tuple[Any, ...], draws: DrawList, viewport: Any) -> Any:
    """A layer. `scene` are the arguments of `SurfacesView`."""
    check_memory(600 * draws.ids, f"scan-line visibility of {draws.ids:,} triangles")
    (width, height), camera = viewport["extent"], viewport["camera"]
    layer = np.full((height, width, viewport["samples"], 2), EMPTY, np.int32)
    out = filled(_TRIANGLE_WORDS * max(draws.ids, 1), 0.0)
    _transform(draws.ids, *scene, *draws.arrays, words_of(viewport), out)
    triangles = download(out).reshape(-1, _TRIANGLE_WORDS).astype(float)
    near, far = (np.array([0, 0, nearness_of(float(camera[name]), viewport)]) for name in ("near", "far"))
    for sample in range(viewport["samples"]):
        edges, nearness, winding, rows = planes_of(triangles[:, :9].reshape(-1, 3, 3).mT, viewport, sample)
        rows[winding * triangles[:, 9] > 0] = 0
        edges = np.hstack([edges, (near - nearness)[:, None], (nearness - far)[:, None]])
        nearest = np.empty((height, width), np.int64)
        _sweep(edges, nearness, rows, nearest)
        y, x = np.nonzero(nearest >= 0)
        a, b, c = nearness[nearest[y, x]].T
        depths = nearness_of(a * x + b * y + c, viewport).astype(np.float32)  # it is its own inverse
        layer[y, x, sample] = np.column_stack([nearest[y, x], depths.view(np.int32)])
    return upload(layer.ravel())
