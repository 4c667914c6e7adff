"""The kernels that draw triangles.

A thread takes one triangle. One that is large, or must be clipped, is deferred: it becomes a polygon, and a
thread then takes a few rows of that. On the CPU a thread takes a band of the image instead, with all its polygons.
"""

import numpy as np

from pathtracer.compute.backend import on_cpu
from pathtracer.compute.driver_quirks import cuts_loops, group_size, loops_still_run
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Table, store, word_offset
from pathtracer.compute.types import (
    AnyArray,
    ArrayRef,
    Constant,
    DrawViewRef,
    FeaturesRef,
    Nothing,
    Ref,
    TargetRef,
    ValueRef,
    Words,
    i32,
    ti,
)
from pathtracer.raster.visibility.bands import BAND, merge_triangle
from pathtracer.raster.visibility.clip import MAX_VERTICES, clip, needs_clipping, snap
from pathtracer.raster.visibility.depth_test import DEFERRED, DEPTH_OF_LAYER, FINISHED, FOUND, IDS, Target
from pathtracer.raster.visibility.scan import Strip, edges_of, scan
from pathtracer.raster.visibility.triangle import DrawView, corners_of, draw_of, front_of
from pathtracer.raster.visibility.viewport import SUBPIXEL_BITS

_SMALL, _SMALL_ON_CPU = 32, 8  # A triangle is deferred if it spans more pixels than this.
POLYGON = np.dtype(
    [
        ("id", "i4"),
        ("count", "i4"),
        ("first_row", "i4"),
        ("end_row", "i4"),
        ("x", "i4", MAX_VERTICES),
        ("y", "i4", MAX_VERTICES),
    ]
)
_WORDS, _X, _Y = POLYGON.itemsize // 4, word_offset(POLYGON, "x"), word_offset(POLYGON, "y")
_Polygon, _Vertices = ti.types.vector(_WORDS, i32), ti.types.vector(MAX_VERTICES, i32)
TRIANGLES, CLIPPING, POLYGONS = range(3)


def _group_size(step: int) -> int:
    return group_size(256 if step == TRIANGLES else 16 if not on_cpu() else 1 if step == POLYGONS else 256)


def _rows_in_strip() -> int:
    return 1 if cuts_loops() else 4


@ti.func
def _pixel_box(viewport: Ref, xs: ValueRef, ys: ValueRef) -> ti.math.ivec4:
    """Gives the left, top, right and bottom of the pixels in the window that the vertices' box touches."""
    low = ti.max(ti.Vector([xs.min(), ys.min()]) >> SUBPIXEL_BITS, viewport.corner)
    end = ti.min((ti.Vector([xs.max(), ys.max()]) >> SUBPIXEL_BITS) + 1, viewport.corner + viewport.extent)
    return ti.math.ivec4(low, end)


@ti.func
def _draw_or_defer(target: TargetRef, id: i32, seen: Ref, deferred: ArrayRef) -> None:
    view = ti.static(target.view)
    viewport = view.viewport
    draw = draw_of(view, id)
    if id - draw.first_id < draw.count:
        camera = viewport.camera
        corners = corners_of(view, id)
        defers = corners.z.max() > camera.near
        if not needs_clipping(camera, corners):
            xs, ys = snap(corners.x, corners.w, camera.centre.x), snap(corners.y, corners.w, camera.centre.y)
            box = _pixel_box(viewport, xs, ys)
            size = box.zw - box.xy
            defers = size.min() > 0 and size.max() > ti.static(_SMALL_ON_CPU if on_cpu() else _SMALL)
            if size.min() > 0 and not defers:
                strip = Strip(box.y, box.w, 0, viewport.samples)
                scan(target, id, corners, xs, ys, strip, seen)
        if defers and target.rules.writes != IDS:
            index = ti.atomic_add(target.status[DEFERRED], 1)
            if index < deferred.shape[0]:
                deferred[index] = id


@ti.func
def _make_polygon(
    view: DrawViewRef, index: i32, deferred: ArrayRef, polygon_tasks: ArrayRef, polygons: ArrayRef
) -> None:
    id = deferred[index]
    viewport = view.viewport
    camera = viewport.camera
    corners = corners_of(view, id)
    count, xs, ys, box = 3, _Vertices(0), _Vertices(0), ti.math.ivec4(0)
    if needs_clipping(camera, corners):
        polygon = clip(camera, corners)
        count, w = polygon.count, ti.select(camera.orthographic, 1.0, polygon.z)
        used = ti.Vector(ti.static(list(range(MAX_VERTICES)))) < count
        xs, ys = snap(polygon.x, w, camera.centre.x), snap(polygon.y, w, camera.centre.y)
        box = _pixel_box(viewport, ti.select(used, xs, xs[0]), ti.select(used, ys, ys[0]))
    else:
        x, y = snap(corners.x, corners.w, camera.centre.x), snap(corners.y, corners.w, camera.centre.y)
        xs[:3], ys[:3], box = x, y, _pixel_box(viewport, x, y)
    rows = ti.select(count >= 3 and box.z > box.x, ti.max(box.w - box.y, 0), 0)
    step = ti.static(_rows_in_strip())
    if ti.static(on_cpu()):
        first, last = (ti.Vector([box.y, box.w - 1]) - viewport.corner.y) // BAND
        polygon_tasks[index] = ti.select(rows > 0, first | (last + 1) << 16, 0)
    else:
        polygon_tasks[index] = (rows + step - 1) // step * viewport.samples
    store(polygons, index, _Polygon(id, count, box.y, box.w, xs, ys))


@ti.func
def _draw_strip(target: TargetRef, task: i32, seen: Ref, first_tasks: ArrayRef, polygons: ArrayRef) -> None:
    view = ti.static(target.view)
    index = 0
    span = first_tasks.shape[0]
    while span > 1:
        half = span >> 1
        index += ti.select(first_tasks[index + half] <= task, half, 0)
        span -= half
    polygon = ti.static(Table(polygons, POLYGON))[index]
    rank = task - first_tasks[index]
    samples = view.viewport.samples
    step = ti.static(_rows_in_strip())
    row = polygon.first_row + rank // samples * step
    sample = rank % samples
    _draw_polygon(
        target, index, Strip(row, ti.min(row + step, polygon.end_row), sample, sample + 1), seen, polygons
    )


@ti.func
def _draw_band(target: TargetRef, band: i32, seen: Ref, bands: ArrayRef, polygons: ArrayRef) -> None:
    viewport = target.view.viewport
    row = viewport.corner.y + band * BAND
    strip = Strip(row, ti.min(row + BAND, viewport.corner.y + viewport.extent.y), 0, viewport.samples)
    for index in range(bands.shape[0]):
        if (bands[index] & 0xFFFF) <= band < bands[index] >> 16:
            _draw_polygon(target, index, strip, seen, polygons)


@ti.func
def _draw_polygon(target: TargetRef, index: i32, strip: Ref, seen: Ref, polygons: ArrayRef) -> None:
    view = ti.static(target.view)
    polygon = ti.static(Table(polygons, POLYGON))[index]
    id = polygon.id
    corners = corners_of(view, id)
    for vertex in range(2, polygon.count):
        fan = index * _WORDS + ti.Vector([0, vertex - 1, vertex])
        xs, ys = [ti.Vector([polygons[fan[i] + row] for i in range(3)]) for row in (_X, _Y)]
        merges = False
        if ti.static(on_cpu() and not view.scene.features.surface.alpha_tested):
            merges = view.viewport.samples == 1 and not target.rules.peels
            if merges:
                merge_triangle(target, id, corners, edges_of(view, xs, ys, front_of(view, id), strip, 0))
        if not merges:
            scan(target, id, corners, xs, ys, strip, seen)


@kernel
def draw(
    step: Constant,
    first_task: i32,
    tasks: i32,
    seen_tasks: Words,
    features: FeaturesRef,
    heap: Words,
    texels: Words,
    chunks: Words,
    draws: Words,
    viewport: Words,
    rules: Words,
    status: Words,
    words: Words,
    longs: AnyArray,
    last: Words,
    solid: Words,
    deferred: Words,
    polygon_tasks: Words,
    polygons: Words,
) -> Nothing:
    """Runs one of the three steps. `seen_tasks` gets a bit for each task that has lowered a layer's depth.

    On a GPU, CLIPPING writes each polygon's count of tasks to `polygon_tasks`, and POLYGONS reads its first task there.
    On the CPU that array has the polygon's first band, and in the upper 16 bits the band after its last.
    """
    ti.loop_config(block_dim=ti.static(_group_size(step)))
    for index in range(tasks):
        task = first_task + index
        view = ti.static(DrawView(features, heap, texels, chunks, draws, viewport))
        target = ti.static(Target(view, rules, status, words, longs, last, solid))
        if ti.static(step == CLIPPING):
            _make_polygon(view, task, deferred, polygon_tasks, polygons)
        elif target.rules.writes != IDS or (seen_tasks[task >> 5] >> (task & 31)) & 1:
            seen = ti.Vector([0])
            if ti.static(step == TRIANGLES):
                _draw_or_defer(target, task, seen, deferred)
            elif ti.static(on_cpu()):
                _draw_band(target, task, seen, polygon_tasks, polygons)
            else:
                _draw_strip(target, task, seen, polygon_tasks, polygons)
            if seen[0]:
                if target.rules.writes == DEPTH_OF_LAYER:
                    seen_tasks[task >> 5] |= 1 << (task & 31)
                if not status[FOUND]:
                    status[FOUND] = 1
        if ti.static(not on_cpu()):
            status[FINISHED] += loops_still_run(view.viewport.samples)
