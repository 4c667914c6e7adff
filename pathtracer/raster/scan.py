"""Scan conversion of one snapped triangle, with exact integer edge functions and the top-left rule.

Pineda, A Parallel Algorithm for Polygon Rasterization (1988).
"""

from typing import Any

from pathtracer.backend import f32, i32, ti
from pathtracer.raster.triangle import sample_offset
from pathtracer.raster.viewport import SUBPIXEL_BITS, SUBPIXELS
from pathtracer.refs import Constant, Ref, StageRef, ValueRef, VectorsRef

_WIDE = 12  # pixels; in a wider row it pays to find the ends of the span first

# The rows and the samples to scan, each from the first to the one after the last.
Share: Any = ti.types.struct(first_row=i32, end_row=i32, first_sample=i32, end_sample=i32)
# `anchor` is a column near the triangle that does not depend on the window, so that a crop rounds alike.
Span: Any = ti.types.struct(sample=i32, row=i32, first=i32, end=i32, anchor=i32)


@ti.func
def _wide(value: ValueRef) -> Any:
    return ti.cast(value, ti.i64)


@ti.func
def _is_outside(edges: VectorsRef) -> i32:
    return (edges.x | edges.y | edges.z) < 0


@ti.func
def _span(edges: VectorsRef, steps: ValueRef, width: i32) -> ti.math.ivec2:
    """The first column inside, and the one after the last. Floats come close, and the integers decide."""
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
def scan(
    stage: StageRef, xs: ValueRef, ys: ValueRef, front: i32, share: Ref, visit: Constant, context: Ref
) -> None:
    """Calls `visit(context, span)` for each covered run of one sample in one row. `front` is as in DRAW."""
    left = stage.viewport.corner.x
    right = stage.viewport.corner.x + stage.viewport.extent.x
    for sample in range(share.first_sample, share.end_sample):
        offset = sample_offset(stage, sample)
        low = (ti.Vector([xs.min(), ys.min()]) - offset + (SUBPIXELS - 1)) >> SUBPIXEL_BITS
        end = ((ti.Vector([xs.max(), ys.max()]) - offset) >> SUBPIXEL_BITS) + 1
        first_column, first_row = ti.max(low.x, left), ti.max(low.y, share.first_row)
        columns = ti.min(end.x, right) - first_column
        end_row = ti.min(end.y, share.end_row)
        if columns > 0 and end_row > first_row:
            dx, dy = _wide(xs.yzx - xs), _wide(ys.yzx - ys)
            area = dx.x * dy.y - dy.x * dx.y  # y points down, so this is positive for a clockwise triangle
            if area != 0 and area * front <= 0:
                dx, dy = ti.select(area < 0, -dx, dx), ti.select(area < 0, -dy, dy)
                excluded = ti.select(dy < 0 or (dy == 0 and dx > 0), 0, 1)  # all but top and left edges
                x, y = first_column * SUBPIXELS + offset.x, first_row * SUBPIXELS + offset.y
                edges = dx * (y - ys) - dy * (x - xs) - excluded
                for row in range(first_row, end_row):
                    first, last = first_column + _span(edges, dy * SUBPIXELS, columns)
                    if first < last:
                        visit(context, Span(sample, row, first, last, ti.max(low.x, 0)))
                    edges += dx * SUBPIXELS
