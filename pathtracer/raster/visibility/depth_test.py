"""The depth test and the alpha test of one sample.

Threads draw in any order, yet the least depth and then the lowest id always wins. On the CPU one 64-bit atomic
keeps the two together. Not every GPU has that, so there the triangles that had the least depth for a time are
drawn again, for their ids. Depths are stored as the bits of their floats, which order as integers do.
"""

from typing import Any

import numpy as np

from pathtracer.compute.backend import current_device
from pathtracer.compute.records import Table, View
from pathtracer.compute.types import CornersRef, Ref, SpanRef, TargetRef, ValueRef, f32, i32, ti, vec2
from pathtracer.packed.material import by_name, coverage, resolve
from pathtracer.raster.visibility.triangle import (
    DrawView,
    coords_of,
    depth_along_row,
    footprint_at,
    place_in_image,
    weights_at,
)

# A layer has two words for each sample: the id of its triangle, and its depth. A shadow map has only the depth.
EMPTY = 0x7F7FFFFF  # As an id this means no triangle, and as a depth it is the largest float.
# A launch writes a shadow map, a layer's depths, its ids, or both at once.
DEPTH_ONLY, DEPTH_OF_LAYER, IDS, BOTH = range(4)
# This `threshold` stands for an ordered pattern, which a shadow map's filter turns back into the opacity.
DITHER = 0.0
RULES = np.dtype(
    [
        ("writes", "i4"),
        (
            "peels",
            "i4",
        ),  # If set, only what lies behind the last layer and not behind the solid one is drawn.
        ("threshold", "f4"),  # Less coverage than this is not drawn.
        ("start", "i4"),  # The viewport starts at this sample of the buffers.
    ]
)
# A launch reports how many triangles it has deferred, whether any sample passed, and how many tasks have ended.
DEFERRED, FOUND, FINISHED = range(3)


class Target(View):
    def __init__(
        self, view: DrawView, rules: Any, status: Any, words: Any, longs: Any, last: Any, solid: Any
    ) -> None:
        self.view = view
        self.rules = Table(rules, RULES)[0]
        self.status = status
        self.words, self.longs, self.last, self.solid = words, longs, last, solid
        self.has_longs = current_device().name == "cpu"


@ti.func
def _dither(pixel: ValueRef) -> f32:
    """Gives the pixel's threshold in Bayer's matrix of 4 by 4."""
    mixed = pixel.x ^ pixel.y
    return ((mixed & 1) * 8 + (pixel.y & 1) * 4 + (mixed & 2) + ((pixel.y >> 1) & 1) + 0.5) / 16


@ti.func
def _passes_alpha(target: TargetRef, id: i32, corners: CornersRef, pixel: ValueRef, place: vec2) -> i32:
    view = ti.static(target.view)
    scene = ti.static(view.scene)
    passes = True
    if ti.static(scene.features.surface.alpha_tested):
        coords = coords_of(view, id, weights_at(corners, place))
        item = scene.objects[coords.object]
        if not item.opaque:
            footprint = footprint_at(view, corners, place, coords)
            values = resolve(scene, coords, scene.materials[item.material].opacity_textures, footprint)
            threshold = ti.select(target.rules.threshold == DITHER, _dither(pixel), target.rules.threshold)
            passes = coverage(scene, coords, by_name(scene, values).opacity) >= threshold
    return passes


@ti.func
def _lies_between(target: TargetRef, index: i32, depth: i32, id: i32) -> i32:
    last = target.last[2 * index + 1]
    behind = depth > last or (depth == last and id > target.last[2 * index])
    return behind and depth <= target.solid[2 * index + 1]


@ti.func
def _write(target: TargetRef, writes: i32, index: i32, depth_word: i32, depth: i32, id: i32) -> None:
    if writes == BOTH:
        if ti.static(target.has_longs):
            ti.atomic_min(target.longs[index], (ti.cast(depth, ti.i64) << 32) | id)
    elif writes == IDS:
        ti.atomic_min(target.words[2 * index], id)
    else:
        ti.atomic_min(target.words[depth_word], depth)


@ti.func
def depth_at(line: ValueRef, step: f32, least: i32, most: i32) -> i32:
    depth = (line[0] + line[1] * step) / (line[2] + line[3] * step)
    return ti.max(ti.min(ti.bit_cast(depth, i32), most), least, 0)


@ti.func
def depth_limits(viewport: Ref, corners: CornersRef) -> ti.math.ivec3:
    """Gives the bits of the triangle's least and greatest depth, and of the far plane's.

    Depths are clamped to the first two, since snapping can cover a sample at which an edge-on triangle's own plane is
    far away. For the painter's algorithm both are the depth of the centre.
    """
    least, most = ti.bit_cast(ti.max(corners.z.min(), 0), i32), ti.bit_cast(corners.z.max(), i32)
    far = ti.bit_cast(viewport.camera.far, i32)
    if viewport.paints:
        least = ti.min(ti.bit_cast(ti.max(corners.z.sum() / 3, 0), i32), far)
        most = least
    return ti.Vector([least, most, far])


@ti.func
def test_span(target: TargetRef, id: i32, corners: CornersRef, span: SpanRef, seen: Ref) -> None:
    """Sets `seen[0]` if a sample passes."""
    viewport = target.view.viewport
    rules = target.rules
    samples = viewport.samples
    writes = rules.writes
    peels = rules.peels
    start = rules.start + ((span.row - viewport.corner.y) * viewport.extent.x - viewport.corner.x) * samples
    anchor = place_in_image(target.view, ti.Vector([span.anchor, span.row]), target.view.offsets[span.sample])
    line = depth_along_row(corners, anchor)
    least, most, far = depth_limits(viewport, corners)
    for column in range(span.first, span.end):
        step = f32(column - span.anchor)
        index = start + column * samples + span.sample
        depth = depth_at(line, step, least, most)
        depth_word = ti.select(writes == DEPTH_ONLY, index, 2 * index + 1)
        may_show = depth <= target.words[depth_word] and depth <= far
        if may_show and peels:
            may_show = _lies_between(target, index, depth, id)
        if may_show:
            if _passes_alpha(target, id, corners, ti.Vector([column, span.row]), anchor + vec2(step, 0)):
                seen[0] = True
                _write(target, writes, index, depth_word, depth, id)
