"""The kernel that splits many ranges of boxes in two by the binned surface area heuristic.

It follows Wald, On fast Construction of SAH-based Bounding Volume Hierarchies (2007). A range is cut into chunks,
and a thread takes one chunk. Nothing is atomic and the partition is stable, so every run gives the same tree.

A box is eight floats, (low, 0, -high, 0), so that the union of two is one vector minimum.
"""

from functools import partial
from typing import Any

import numpy as np

from pathtracer.compute.driver_quirks import group_size
from pathtracer.compute.launching import begin_compiling, kernel
from pathtracer.compute.records import Table, View, store, words_of
from pathtracer.compute.types import ArrayRef, Constant, Floats, Nothing, Ref, Words, f32, i32, ti
from pathtracer.compute.vectors import FAR

BINS = 16
RANGE = np.dtype(
    [
        ("count", "i4"),
        ("first_chunk", "i4"),
        ("end_chunk", "i4"),
        ("target", "i4"),  # The partitioned boxes are written from this index on.
        ("bins", "i4"),
        ("bin_origin", "f4", 4),  # Centroids are doubled throughout, as low + high.
        ("bin_scale", "f4", 4),
    ]
)
CHUNK = np.dtype([("range", "i4"), ("start", "i4"), ("end", "i4")])
# Each chunk has a copy of its range's split. `axis` is -1 if no plane separates the centroids, and then the first
# half of the range goes left. The chunk's boxes are written from the indices `left` and `right` on.
SPLIT = np.dtype([("axis", "i4"), ("plane", "i4"), ("left_count", "i4"), ("left", "i4"), ("right", "i4")])

_Box: Any = ti.types.vector(8, f32)
_Bins: Any = ti.types.vector(3 * BINS * 8, f32)
_Counts: Any = ti.types.vector(3 * BINS, i32)
_BOUNDS = (0, 1, 2, 4, 5, 6)


class _Workspace(View):
    def __init__(self, ranges: Any, chunks: Any, splits: Any, boxes: Any, bin_boxes: Any) -> None:
        self.ranges, self.chunks = Table(ranges, RANGE), Table(chunks, CHUNK)
        self.splits = Table(splits, SPLIT)
        self.boxes, self.bin_boxes = Table(boxes, ("f4", 8)), Table(bin_boxes, ("f4", 8))


@ti.func
def _union(a: _Box, b: _Box) -> _Box:
    return ti.select(a < b, a, b)


@ti.func
def _fill_bins(work: Ref, index: i32, bin_boxes: ArrayRef, bin_counts: ArrayRef) -> None:
    """Fills local bins first: LLVM vectorises stores to those, but not to an array argument."""
    chunk = work.chunks[index]
    span = work.ranges[chunk.range]
    origin, scale, bins = span.bin_origin, span.bin_scale, span.bins
    boxes = _Bins(FAR)
    counts = _Counts(0)
    for item in range(chunk.start, chunk.end):
        box = work.boxes[item]
        cell = ti.min(ti.cast((box[:4] - box[4:] - origin) * scale, i32), bins - 1)
        for axis in range(3):
            slot = cell[axis] * 3 + axis
            for lane in ti.static(range(8)):
                old = boxes[slot * 8 + lane]
                boxes[slot * 8 + lane] = ti.select(box[lane] < old, box[lane], old)
            counts[slot] = counts[slot] + 1
    for slot in range(3 * bins):
        bin_counts[index * 3 * BINS + slot] = counts[slot]
        for lane in ti.static(_BOUNDS):
            bin_boxes[(index * 3 * BINS + slot) * 8 + lane] = boxes[slot * 8 + lane]


@ti.func
def _choose_plane(work: Ref, span: Ref, bin_counts: ArrayRef, splits: ArrayRef, leaf_shift: i32) -> None:
    """Finds the cheapest plane. A side costs its area times its number of leaves, since a leaf is tested at once."""
    bins, first_chunk, end_chunk = span.bins, span.first_chunk, span.end_chunk
    best_cost = FAR
    best_axis = -1
    best_plane = 0
    left_count = span.count >> 1
    right_costs = ti.Vector([0.0] * BINS)
    for sweep in range(6):
        axis, from_left = sweep >> 1, sweep & 1
        box = _Box(FAR)
        count = 0
        for step in range(1, bins):
            plane = ti.select(from_left, step, bins - step)
            for chunk in range(first_chunk, end_chunk):
                slot = (chunk * BINS + plane - from_left) * 3 + axis
                box = _union(box, work.bin_boxes[slot])
                count += bin_counts[slot]
            size = box[:4] + box[4:]
            cost = (size.x * (size.y + size.z) + size.y * size.z) * (((count - 1) >> leaf_shift) + 1)
            cost = ti.select(count == 0, FAR, cost)
            if from_left:
                cost += right_costs[plane]
                if cost < best_cost:
                    best_cost, best_axis, best_plane, left_count = cost, axis, plane, count
            else:
                right_costs[plane] = cost
    left = span.target
    right = span.target + left_count
    for chunk in range(first_chunk, end_chunk):
        store(splits, chunk, ti.Vector([best_axis, best_plane, left_count, left, right]))
        items = work.chunks[chunk].end - work.chunks[chunk].start
        going_left = ti.select(best_axis < 0, ti.min(items, span.target + left_count - left), 0)
        for cell in range(best_plane):
            going_left += bin_counts[(chunk * BINS + cell) * 3 + best_axis]
        left += going_left
        right += items - going_left


@ti.func
def _partition(work: Ref, index: i32, boxes: ArrayRef, ids: ArrayRef, bounds: Ref) -> None:
    chunk, split = work.chunks[index], work.splits[index]
    span = work.ranges[chunk.range]
    axis, plane, left, right = split.axis, split.plane, split.left, split.right
    lane = ti.max(axis, 0)
    middle = span.target + split.left_count
    origin, scale = span.bin_origin[lane], span.bin_scale[lane]
    left_box, right_box, left_centroids, right_centroids = _Box(FAR), _Box(FAR), _Box(FAR), _Box(FAR)
    for item in range(chunk.start, chunk.end):
        box = work.boxes[item]
        cell = ti.cast((boxes[item * 8 + lane] - boxes[item * 8 + lane + 4] - origin) * scale, i32)
        goes_left = ti.select(axis < 0, left < middle, cell < plane)
        target = ti.select(goes_left, left, right)
        ids[target] = ids[item]
        for bound in ti.static(_BOUNDS):
            boxes[target * 8 + bound] = box[bound]
        left += goes_left
        right += 1 - goes_left
        # Adding FAR keeps the box out of the other side's bounds without a branch that would be mispredicted.
        not_left = ti.cast(1 - goes_left, f32) * FAR
        not_right = FAR - not_left
        centroid = box - ti.Vector([box[4], box[5], box[6], box[7], box[0], box[1], box[2], box[3]])
        left_box = _union(left_box, box + not_left)
        left_centroids = _union(left_centroids, centroid + not_left)
        right_box = _union(right_box, box + not_right)
        right_centroids = _union(right_centroids, centroid + not_right)
    sides = ti.Matrix.rows([left_box, left_centroids, right_box, right_centroids])
    for word in range(32):
        bounds[index * 32 + word] = sides[word >> 3, word & 7]


@kernel
def _split_boxes(
    stage: Constant,
    count: i32,
    leaf_shift: i32,
    ranges: Words,
    chunks: Words,
    boxes: Floats,
    ids: Words,
    bin_boxes: Floats,
    bin_counts: Words,
    splits: Words,
    bounds: Floats,
) -> Nothing:
    ti.loop_config(block_dim=ti.static(group_size(32)))
    for index in range(count):
        work = ti.static(_Workspace(ranges, chunks, splits, boxes, bin_boxes))
        if ti.static(stage == 0):
            _fill_bins(work, index, bin_boxes, bin_counts)
        elif ti.static(stage == 1):
            _choose_plane(work, work.ranges[index], bin_counts, splits, leaf_shift)
        else:
            _partition(work, index, boxes, ids, bounds)


def split_ranges(
    ranges: np.ndarray, chunks: np.ndarray, leaf_size: int, buffers: tuple[Any, Any, Any, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Partitions the boxes and ids of `buffers`, whose other two arrays hold the bins' boxes and counts.

    Returns each chunk's SPLIT and, for both of its sides, the box around its boxes and the box around their
    centroids.
    """
    splits, bounds = np.empty(len(chunks), SPLIT), np.empty((len(chunks), 32), np.float32)
    arrays = (words_of(ranges), words_of(chunks), *buffers, words_of(splits), bounds.reshape(-1))
    counts = len(chunks), len(ranges), len(chunks)
    stages = [partial(_split_boxes, *each, leaf_size.bit_length() - 1, *arrays) for each in enumerate(counts)]
    for stage in stages[1:]:
        begin_compiling(stage)
    for stage in stages:
        stage()
    return splits, bounds
