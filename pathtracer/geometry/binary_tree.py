"""Builds binary SAH trees by feeding ranges of boxes to the split kernel until all fit in a leaf."""

from dataclasses import dataclass

import numpy as np

from pathtracer.compute.arrays import download, upload
from pathtracer.errors import DeviceError
from pathtracer.geometry.split import BINS, CHUNK, RANGE, split_ranges

_CHUNK_ITEMS = 1024
_MAX_CHUNKS_IN_RANGE = 256  # One thread has to join the bins of all chunks of a range.
_BATCH_RANGES = 4096  # This bounds the memory for bins.


@dataclass(frozen=True)
class BinaryForest:
    """Several binary trees in shared arrays. Node i is the root of the tree of group i."""

    boxes: np.ndarray  # Each node has eight floats, laid out as in `split`.
    left: np.ndarray  # This is each node's left child, or -1 for a leaf. The right child follows it.
    batches: list[np.ndarray]  # These are the inner nodes, each in a later batch than its parent.
    leaves: np.ndarray  # These are the nodes that are leaves, in the order of their items.
    items: np.ndarray  # Each leaf has a row of indices of the given boxes, padded with -1.


def boxes_around(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    boxes = np.zeros((len(low), 8), np.float32)
    boxes[:, :3] = low
    boxes[:, 4:7] = -high
    return boxes


def build_forest(boxes: np.ndarray, group_sizes: np.ndarray, leaf_size: int) -> BinaryForest:
    """Builds a tree for each consecutive group of boxes. `leaf_size` is a power of two."""
    return _Builder(boxes, np.asarray(group_sizes), leaf_size).run()


def compile_builder() -> None:
    """Builds the smallest tree, so that compiling can be timed apart from building."""
    build_forest(np.zeros((2, 8), np.float32), np.array([2]), 1)


class _Builder:
    """Boxes move between the two halves of one buffer at each split. `start` is where a node's boxes begin in it."""

    def __init__(self, boxes: np.ndarray, group_sizes: np.ndarray, leaf_size: int) -> None:
        self.total = len(boxes)
        self.leaf_size = leaf_size
        self.node_count = len(group_sizes)
        buffer = np.zeros((2, self.total, 8), np.float32)
        buffer[0] = boxes
        self.items = upload(buffer)
        self.ids = upload(np.arange(2 * self.total, dtype=np.int32))
        chunks = min(self.total, _BATCH_RANGES + self.total // _CHUNK_ITEMS)
        self.bin_boxes = upload(np.zeros(chunks * 3 * BINS * 8, np.float32))
        self.bin_counts = upload(np.empty(chunks * 3 * BINS, np.int32))

        self.boxes = np.empty((2 * self.total, 8), np.float32)
        self.start, self.count, self.left = np.empty((3, 2 * self.total), np.int32)
        roots = np.arange(self.node_count)
        starts = np.cumsum(group_sizes) - group_sizes
        self.start[roots] = starts
        self.count[roots] = group_sizes
        self.left[roots] = -1
        self.boxes[roots] = np.minimum.reduceat(boxes, starts)
        self.pending: list[tuple[np.ndarray, np.ndarray]] = []
        centroids = boxes[:, :4] - boxes[:, 4:]
        low, high = np.minimum.reduceat(centroids, starts), np.maximum.reduceat(centroids, starts)
        self._queue(roots, np.concatenate([low, -high], axis=1))

    def run(self) -> BinaryForest:
        batches = []
        while self.pending:
            nodes, centroids = self.pending.pop()
            self._split(nodes, centroids)
            batches.append(nodes)
        left = self.left[: self.node_count]
        leaves = np.flatnonzero(left < 0)
        leaves = leaves[np.argsort(self.start[leaves] % self.total)]
        lanes = np.arange(self.leaf_size, dtype=np.int32)
        used = lanes < self.count[leaves, None]
        items = np.where(used, download(self.ids)[self.start[leaves, None] + lanes * used], -1)
        if not np.array_equal(np.bincount(items[used], minlength=self.total), np.ones(self.total)):
            raise DeviceError("the device lost triangles while it built the BVH")
        return BinaryForest(self.boxes[: self.node_count], left, batches, leaves, items)

    def _queue(self, nodes: np.ndarray, centroids: np.ndarray) -> None:
        too_big = self.count[nodes] > self.leaf_size
        nodes = nodes[too_big]
        centroids = centroids[too_big]
        for first in range(0, len(nodes), _BATCH_RANGES):
            self.pending.append(
                (nodes[first : first + _BATCH_RANGES], centroids[first : first + _BATCH_RANGES])
            )

    def _split(self, nodes: np.ndarray, centroids: np.ndarray) -> None:
        ranges, chunks = self._tasks(nodes, centroids)
        buffers = (self.items, self.ids, self.bin_boxes, self.bin_counts)
        splits, bounds = split_ranges(ranges, chunks, self.leaf_size, buffers)
        if len(chunks) > len(ranges):
            splits = splits[ranges["first_chunk"]]
            bounds = np.minimum.reduceat(bounds, ranges["first_chunk"])
        children = slice(self.node_count, self.node_count + 2 * len(nodes))
        self.node_count = children.stop
        self.left[nodes] = np.arange(children.start, children.stop, 2)
        self.left[children] = -1
        left_count = splits["left_count"]
        target = ranges["target"]
        self.start[children] = np.stack([target, target + left_count], axis=1).ravel()
        self.count[children] = np.stack([left_count, ranges["count"] - left_count], axis=1).ravel()
        self.boxes[children], child_centroids = bounds.reshape(-1, 2, 8).transpose(1, 0, 2)
        self._queue(np.arange(children.start, children.stop), child_centroids)

    def _tasks(self, nodes: np.ndarray, centroids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start, count = self.start[nodes], self.count[nodes]
        chunk_counts = np.minimum(-(-count // _CHUNK_ITEMS), _MAX_CHUNKS_IN_RANGE)
        ranges = np.empty(len(nodes), RANGE)
        ranges["count"] = count
        ranges["end_chunk"] = np.cumsum(chunk_counts)
        ranges["first_chunk"] = ranges["end_chunk"] - chunk_counts
        ranges["target"] = (start + self.total) % (2 * self.total)
        ranges["bins"] = bins = np.minimum(BINS, 2 + count // 2)
        extent = -centroids[:, 4:] - centroids[:, :4]
        ranges["bin_origin"] = centroids[:, :4]
        ranges["bin_scale"] = bins.astype(np.float32)[:, None] / np.maximum(extent, np.float32(1e-30))

        chunks = np.empty(int(ranges["end_chunk"][-1]), CHUNK)
        chunks["range"] = owner = np.repeat(np.arange(len(nodes)), chunk_counts)
        rank = np.arange(len(chunks)) - ranges["first_chunk"][owner]
        start = start[owner]
        count = count[owner]
        chunk_counts = chunk_counts[owner]
        chunks["start"] = start + rank * count // chunk_counts
        chunks["end"] = start + (rank + 1) * count // chunk_counts
        return ranges, chunks
