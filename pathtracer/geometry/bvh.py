"""The two-level BVH as kernels read it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pathtracer.compute.lazy_taichi import builds_code, element
from pathtracer.compute.records import Table, View, aligned_zeros, word_offset
from pathtracer.compute.vectors import EPSILON
from pathtracer.geometry.binary_tree import boxes_around, build_forest
from pathtracer.geometry.wide_tree import collapse, node_layout

LEAF_SIZE = 8
_NOWHERE = 3e38
_XYZ = [(axis, "f4", LEAF_SIZE) for axis in "xyz"]
# A leaf stores its triangles' exact vertices by component. An unused lane holds a point, which no ray hits.
# `size` is the sum of the sides of the triangle's box; `triangle` and `owner` are the caller's labels.
LEAF = np.dtype(
    [
        ("a", _XYZ),
        ("b", _XYZ),
        ("c", _XYZ),
        ("size", "f4", LEAF_SIZE),
        ("triangle", "i4", LEAF_SIZE),
        ("owner", "i4", LEAF_SIZE),
    ]
)
LEAF_WORDS = LEAF.itemsize // 4
# These two layouts view a LEAF from one of its lanes. The lane's word address is called the triangle's slot.
_SLOT = np.dtype(
    {
        "names": ["size", "triangle", "owner"],
        "formats": ["f4", "i4", "i4"],
        "offsets": [LEAF["a"].itemsize * 3 + 4 * LEAF_SIZE * row for row in range(3)],
    }
)
_CORNER = np.dtype(
    {"names": list("xyz"), "formats": ["f4"] * 3, "offsets": [0, 4 * LEAF_SIZE, 8 * LEAF_SIZE]}
)
# `to_object` holds columns, and is applied after `origin` is subtracted.
INSTANCE = np.dtype(
    [("to_object", "f4", (3, 3)), ("origin", "f4", 3), ("root", "i4"), ("owner", "i4"), ("motion", "i4")]
)
# MOTION records follow the instances in one array, and their addresses count its words. A mesh that deforms has a
# tree for each of its segments, whose roots are consecutive from the instance's `root`.
MOTION = np.dtype(
    [
        ("segments", "i4"),
        ("keys", "i4"),  # This is the address of the transforms, as four columns for each key.
        ("shapes", "i4"),  # This counts the segments of a mesh that deforms, and is 0 for a rigid one.
        ("end_leaves", "i4"),  # Adding this to a leaf's index gives that leaf at the end of its segment.
        ("triangle_count", "i4"),
        ("slots", "i4"),  # This is the address of each triangle's slot in each segment's tree.
        ("triangles", "i4"),
        ("vertex_count", "i4"),
        ("normals", "i4"),  # This is the address of each vertex's normal at each key, or 0.
    ]
)


@dataclass(frozen=True)
class Triangles:
    """Triangles in consecutive groups, each of which gets a tree. A sphere is a row with its centre as each corner."""

    corners: np.ndarray  # Its shape is (n, 3, 3), in float32.
    labels: np.ndarray
    owners: np.ndarray
    group_sizes: np.ndarray
    spheres: dict[int, float] = field(default_factory=dict)  # This maps a sphere's row to its radius.
    ends: np.ndarray | None = None  # The corners of the last `len(ends)` triangles move to these.


@dataclass(frozen=True)
class Instances:
    groups: np.ndarray
    transforms: np.ndarray  # Its shape is (n, 4, 4).
    owners: np.ndarray
    swept: dict[int, np.ndarray] = field(default_factory=dict)  # This bounds each instance that moves.


@dataclass(frozen=True)
class Bvh:
    nodes: np.ndarray  # Traversal starts at node 0.
    leaves: np.ndarray
    instances: np.ndarray  # They are in the order of the top tree's leaves. With one level there are none.
    slots: np.ndarray  # This has the slot of each triangle that was given.
    depth: int  # This is the most nodes on the way from the root to a leaf.
    group_boxes: np.ndarray
    end_leaves: int = 0  # See MOTION.


@dataclass(frozen=True)
class BvhFeatures:
    """The properties of a BVH for which kernels are compiled."""

    instanced: bool = False
    spheres: bool = False
    moving: bool = False  # This and the next imply `instanced`.
    deforming: bool = False
    node_width: int = 0
    stack_size: int = 0  # This counts levels of the tree.
    wave_width: int = 1


class BvhView(View):
    def __init__(self, features: BvhFeatures, nodes: Any, leaves: Any, instances: Any) -> None:
        self.moving, self.deforming = features.moving, features.deforming
        self.stack_size = features.stack_size
        self.motions, self.vectors = Table(instances, MOTION, 1), Table(instances, ("f4", 3), 1)
        self.integers = Table(instances, "i4")
        self.width, self.instanced, self.spheres = features.node_width, features.instanced, features.spheres
        self.nodes = Table(nodes, node_layout(self.width))
        self._node_words = nodes
        self.leaves, self.corners = Table(leaves, LEAF), Table(leaves, _CORNER, stride=1)
        self.slots = Table(leaves, _SLOT, stride=1)
        self.instances = Table(instances, INSTANCE)

    @builds_code
    def child(self, node: Any, number: Any) -> Any:
        layout = node_layout(self.width)
        return element(
            self._node_words, node * (layout.itemsize // 4) + word_offset(layout, "children") + number
        )


def build_bvh(triangles: Triangles, width: int) -> Bvh:
    """Builds a tree for each group. With several groups, `with_instances` must add the level above them."""
    if not len(triangles.corners):
        nodes = _fill_unused(np.zeros(1, node_layout(width)))
        return Bvh(
            nodes, np.zeros(1, LEAF), np.zeros(0, INSTANCE), np.zeros(0, np.int32), 1, np.zeros((0, 8))
        )

    a, b, c = triangles.corners.transpose(1, 0, 2)
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    if (ends := triangles.ends) is not None:
        low[-len(ends) :] = np.minimum(low[-len(ends) :], ends.min(axis=1))
        high[-len(ends) :] = np.maximum(high[-len(ends) :], ends.max(axis=1))
    sides = high - low
    sizes = sides[:, 0] + sides[:, 1] + sides[:, 2]
    rows = list(triangles.spheres)
    radii = np.array(list(triangles.spheres.values()), np.float32)
    low[rows] = low[rows] - radii[:, None]
    high[rows] = high[rows] + radii[:, None]
    sizes[rows] = -radii
    forest = build_forest(boxes_around(low, high), triangles.group_sizes, LEAF_SIZE)
    _pad(forest.boxes)
    leaves, slots = _pack_leaves(triangles, sizes, forest.items)
    end_leaves = 0
    if ends is not None:
        first = int(slots[-len(ends) :].min()) // LEAF_WORDS
        moved = replace(triangles, corners=np.concatenate([triangles.corners[: -len(ends)], ends]))
        end_leaves = len(leaves) - first
        leaves = _aligned([leaves, _pack_leaves(moved, sizes, forest.items[first:])[0]])
    groups = len(triangles.group_sizes)
    nodes, depth = collapse(forest, groups, width)
    boxes = forest.boxes[:groups].copy()
    return Bvh(
        _aligned([_fill_unused(nodes)]),
        leaves,
        np.zeros(0, INSTANCE),
        slots,
        depth,
        boxes,
        end_leaves,
    )


def with_instances(groups: Bvh, instances: Instances) -> Bvh:
    top_tree = build_forest(
        _instance_boxes(groups.group_boxes, instances), np.array([len(instances.groups)]), 1
    )
    top, depth = collapse(top_tree, 1, groups.nodes["children"].shape[1])
    records = np.zeros(len(instances.groups), INSTANCE)
    records["to_object"] = np.linalg.inv(instances.transforms[:, :3, :3]).transpose(0, 2, 1)
    records["origin"] = instances.transforms[:, :3, 3]
    records["root"] = len(top) + instances.groups
    records["owner"] = instances.owners
    nodes = _aligned([_fill_unused(top), groups.nodes])
    children = nodes["children"][len(top) :]
    children[children > 0] += len(top)
    return replace(groups, nodes=nodes, instances=records[top_tree.items[:, 0]], depth=depth + groups.depth)


def _fill_unused(nodes: np.ndarray) -> np.ndarray:
    """Makes each unused child a point that no ray reaches. For safety, such a child refers to the first leaf."""
    node, child = np.nonzero(nodes["children"] == 0)
    nodes["bounds"][node, :, child] = _NOWHERE
    nodes["children"][node, child] = ~0
    return nodes


def _pad(boxes: np.ndarray, roundings: int = 8) -> None:
    """Grows boxes in place by the rounding error of the edge test, so that none is flat either."""
    size = -(boxes[:, :3] + boxes[:, 4:7]) @ np.ones(3, np.float32)
    boxes -= (np.abs(boxes) + size[:, None]) * np.float32(roundings * EPSILON) + np.float32(1e-30)


def _instance_boxes(group_boxes: np.ndarray, instances: Instances) -> np.ndarray:
    box = group_boxes[instances.groups].astype(np.float64)
    centre = (box[:, :3] - box[:, 4:7]) / 2
    half = -(box[:, :3] + box[:, 4:7]) / 2
    linear = instances.transforms[:, :3, :3]
    centre = np.einsum("nij,nj->ni", linear, centre) + instances.transforms[:, :3, 3]
    half = np.einsum("nij,nj->ni", np.abs(linear), half)
    boxes = boxes_around(centre - half, centre + half)
    for index, corners in instances.swept.items():
        boxes[index] = boxes_around(*corners[:, None])[0]
    _pad(boxes, roundings=32)
    return boxes


def _pack_leaves(triangles: Triangles, sizes: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    leaves = aligned_zeros(len(items), LEAF)
    rows = leaves.view(np.float32).reshape(len(items), -1, LEAF_SIZE)
    rows[:, :9] = triangles.corners.reshape(-1, 9).take(items, axis=0).transpose(0, 2, 1)
    leaves["size"], leaves["triangle"] = sizes.take(items), triangles.labels.take(items)
    leaves["owner"] = triangles.owners.take(items)
    leaf, lane = np.nonzero(items < 0)
    rows[leaf, :10, lane] = 0
    slots = np.empty(len(sizes) + 1, np.int32)
    lanes = np.arange(LEAF_SIZE, dtype=np.int32)
    slots[items] = np.arange(len(items), dtype=np.int32)[:, None] * LEAF_WORDS + lanes
    return leaves, slots[:-1]


def _aligned(parts: list[np.ndarray]) -> np.ndarray:
    joined = aligned_zeros(sum(map(len, parts)), parts[0].dtype)
    np.concatenate([part.view(np.int32) for part in parts], out=joined.view(np.int32))
    return joined
