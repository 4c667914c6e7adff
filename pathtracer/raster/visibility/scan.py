"""Scan conversion of one snapped triangle, with exact integer edge functions and the top-left rule.

Pineda, A Parallel Algorithm for Polygon Rasterization (1988).
"""

from typing import Any

from pathtracer.compute.types import (
    CornersRef,
    DrawViewRef,
    Ref,
    TargetRef,
    ValueRef,
    VectorsRef,
    f32,
    i32,
    ti,
)
from pathtracer.raster.visibility.depth_test import test_span
from pathtracer.raster.visibility.triangle import front_of
from pathtracer.raster.visibility.viewport import SUBPIXEL_BITS, SUBPIXELS

_WIDE = 12  # In a row of more pixels than this, it pays to estimate the ends of the span first.

# A strip is the rows and the samples to scan, each from the first to the one after the last.
Strip: Any = ti.types.struct(first_row=i32, end_row=i32, first_sample=i32, end_sample=i32)
# `anchor` is a column near the triangle that does not depend on the window, so that a crop rounds alike.
Span: Any = ti.types.struct(sample=i32, row=i32, first=i32, end=i32, anchor=i32)
# `values` are the edge functions at the top left of a box. They lose `across` in a column, and gain `down` in a row.
_Longs = ti.types.vector(3, ti.i64)
Edges: Any = ti.types.struct(
    left=i32, top=i32, columns=i32, rows=i32, anchor=i32, values=_Longs, across=_Longs, down=_Longs
)


@ti.func
def _wide(value: ValueRef) -> Any:
    return ti.cast(value, ti.i64)


@ti.func
def _is_outside(edges: VectorsRef) -> i32:
    return (edges.x | edges.y | edges.z) < 0


@ti.func
def _span(edges: VectorsRef, steps: ValueRef, width: i32) -> ti.math.ivec2:
    """Gives the first column inside and the one after the last. Floats estimate them, and the integers decide."""
    first = 0
    end = width
    if width > _WIDE:
        slopes = ti.cast(steps, f32)
        crossings = ti.min(ti.max(ti.cast(edges, f32) / ti.select(slopes == 0, 1.0, slopes), -2), width + 2)
        first = i32(ti.select(slopes < 0, crossings, 0.0).max() - 0.1)
        end = ti.min(i32(ti.select(slopes > 0, crossings, width).min() + 1.1), width)
    while first < end and _is_outside(edges - steps * first):
        first += 1
    while first < end and _is_outside(edges - steps * (end - 1)):
        end -= 1
    return ti.Vector([first, end])


@ti.func
def edges_of(view: DrawViewRef, xs: ValueRef, ys: ValueRef, front: i32, strip: Ref, sample: i32) -> Edges:
    """Sets up the edge functions, which have no rows if the triangle covers nothing. `front` is as in DRAW."""
    edges = Edges()
    offset = view.offsets[sample]
    low = (ti.Vector([xs.min(), ys.min()]) - offset + (SUBPIXELS - 1)) >> SUBPIXEL_BITS
    end = ((ti.Vector([xs.max(), ys.max()]) - offset) >> SUBPIXEL_BITS) + 1
    left, top = ti.max(low.x, view.viewport.corner.x), ti.max(low.y, strip.first_row)
    columns = ti.min(end.x, view.viewport.corner.x + view.viewport.extent.x) - left
    rows = ti.min(end.y, strip.end_row) - top
    if columns > 0 and rows > 0:
        dx, dy = _wide(xs.yzx - xs), _wide(ys.yzx - ys)
        area = dx.x * dy.y - dy.x * dx.y  # y points down, so this is positive for a clockwise triangle.
        if area != 0 and area * front <= 0:
            dx, dy = ti.select(area < 0, -dx, dx), ti.select(area < 0, -dy, dy)
            # Only top and left edges own their samples.
            excluded = ti.select(dy < 0 or (dy == 0 and dx > 0), 0, 1)
            x, y = left * SUBPIXELS + offset.x, top * SUBPIXELS + offset.y
            values = dx * (y - ys) - dy * (x - xs) - excluded
            edges = Edges(left, top, columns, rows, ti.max(low.x, 0), values, dy * SUBPIXELS, dx * SUBPIXELS)
    return edges


@ti.func
def scan(
    target: TargetRef, id: i32, corners: CornersRef, xs: ValueRef, ys: ValueRef, strip: Ref, seen: Ref
) -> None:
    """Tests each covered run of one sample in one row. `xs` and `ys` are the triangle, or a part of it, snapped."""
    front = front_of(target.view, id)
    for sample in range(strip.first_sample, strip.end_sample):
        edges = edges_of(target.view, xs, ys, front, strip, sample)
        for row in range(edges.top, edges.top + edges.rows):
            first, last = edges.left + _span(edges.values, edges.across, edges.columns)
            if first < last:
                test_span(target, id, corners, Span(sample, row, first, last, edges.anchor), seen)
            edges.values += edges.down
