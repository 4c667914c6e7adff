"""Draws an opaque triangle into rows that one CPU thread has to itself, with vector instructions and no atomics.

The result is the same, bit for bit, as that of `depth_test.test_span`.
"""

from typing import Any

from pathtracer.compute.lanes import Lanes
from pathtracer.compute.types import (
    Constant,
    CornersRef,
    Ref,
    SpanRef,
    TargetRef,
    ValueRef,
    f32,
    i32,
    ti,
    vec4,
)
from pathtracer.raster.visibility.depth_test import BOTH, EMPTY, depth_at, depth_limits
from pathtracer.raster.visibility.scan import Span
from pathtracer.raster.visibility.triangle import depth_along_row
from pathtracer.raster.visibility.viewport import SUBPIXELS

BAND = 32  # A band has this many rows.
# A span of fewer than _SHORT samples is not worth vectorising. A longer one is taken in runs of _RUN.
_SHORT, _RUN = 24, 64
# Rounding may make a depth within a run less than those at its ends, by this many units in the last place.
_ROUNDINGS = 1024
_Row: Any = ti.types.struct(first=i32, end=i32, line=vec4)


@ti.func
def _keep_nearer(target: TargetRef, index: i32, depth: i32, id: i32) -> None:
    target.longs[index] = ti.min(target.longs[index], ti.cast(depth, ti.i64) << 32 | id)


@ti.func
def _depth(span: SpanRef, line: ValueRef, limits: ValueRef, column: i32) -> i32:
    depth = depth_at(line, f32(column - span.anchor), limits[0], limits[1])
    return ti.select(depth <= limits[2], depth, EMPTY + 1)


@ti.func
def _merge_span(
    target: TargetRef, has_ids: Constant, start: i32, span: SpanRef, line: ValueRef, limits: ValueRef, id: i32
) -> None:
    """Finds a run's depths before it stores any, since a store to the buffer would keep LLVM from vectorising."""
    depths = Lanes(i32, _RUN)
    first = span.first
    while first < span.end:
        count = ti.min(span.end - first, _RUN)
        index = start + first
        if ti.static(has_ids):
            farthest = 0
            for lane in range(count):
                farthest = ti.max(farthest, i32(target.longs[index + lane] >> 32))
            ends = _depth(span, line, limits, first), _depth(span, line, limits, first + count - 1)
            count *= i32(ti.min(*ends) - _ROUNDINGS <= farthest)  # A run that is wholly hidden is skipped.
        for lane in range(count):
            depths[lane] = _depth(span, line, limits, first + lane)
        for lane in range(count):
            if ti.static(has_ids):
                _keep_nearer(target, index + lane, depths[lane], id)
            else:
                target.words[index + lane] = ti.min(target.words[index + lane], depths[lane])
        first += _RUN


@ti.func
def _find_spans(edges: Ref, rows: Ref) -> None:
    """Finds each row's span in doubles, which hold the edge functions exactly.

    A half is added to those, so that no crossing is close enough to a column for rounding to matter.
    """
    values, down = ti.cast(edges.values, ti.f64) + 0.5, ti.cast(edges.down, ti.f64)
    inverse = 1 / ti.select(edges.across == 0, 1e-30, ti.cast(edges.across, ti.f64))
    columns = ti.cast(edges.columns, ti.f64)
    for lane in range((edges.rows + 3) & ~3):
        first, end = columns * 0, columns
        for edge in ti.static(range(3)):
            after = (values[edge] + down[edge] * lane) * inverse[edge] + 1
            first = ti.select(inverse[edge] < 0 and after > first, after, first)
            end = ti.select(inverse[edge] > 0 and after < end, after, end)
        rows.first[lane] = i32(ti.select(first < columns, first, columns))
        rows.end[lane] = i32(ti.select(end > 0, end, 0))


@ti.func
def merge_triangle(target: TargetRef, id: i32, corners: CornersRef, edges: Ref) -> None:
    """The edges must have at most BAND rows, and the viewport one sample in each pixel."""
    viewport = target.view.viewport
    rows = Lanes(_Row, BAND)
    _find_spans(edges, rows)
    centre, offset = viewport.camera.centre, target.view.offsets[0] * (1 / SUBPIXELS)
    for lane in range((edges.rows + 3) & ~3):
        rows.line[lane] = depth_along_row(
            corners, ti.Vector([edges.anchor, edges.top + lane]) - centre + offset
        )
    limits, has_ids, width = depth_limits(viewport, corners), target.rules.writes == BOTH, viewport.extent.x
    start = target.rules.start + (edges.top - viewport.corner.y) * width - viewport.corner.x
    for lane in range(edges.rows):
        span = Span(0, 0, edges.left + rows.first[lane], edges.left + rows.end[lane], edges.anchor)
        line = vec4(rows.line[lane])
        if not has_ids:
            _merge_span(target, False, start, span, line, limits, id)
        elif span.end - span.first < _SHORT:
            for column in range(span.first, span.end):
                _keep_nearer(target, start + column, _depth(span, line, limits, column), id)
        else:
            _merge_span(target, True, start, span, line, limits, id)
        start += width
