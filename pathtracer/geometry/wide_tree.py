"""Collapses binary trees into wide nodes, whose children a ray tests all at once.

Dynamic programming finds the wide nodes with the least total area (Ylitie, Karras and Laine, Efficient
Incoherent Ray Traversal on GPUs Through Compressed Wide BVHs, 2017).
"""

import numpy as np

from pathtracer.compute.vectors import FAR
from pathtracer.geometry.binary_tree import BinaryForest


def node_layout(width: int) -> np.dtype:
    """The rows of `bounds` are low x, y, z and high x, y, z. A child is a node's index, or a leaf's complement."""
    return np.dtype([("bounds", "f4", (6, width)), ("children", "i4", width)])


def collapse(forest: BinaryForest, groups: int, width: int) -> tuple[np.ndarray, int]:
    """Collapses the forest into nodes of `width` children. Node i is still the root of group i.

    Returns the nodes, and the most nodes on the way from a root to a leaf.
    """
    left_lanes, stays_whole = _best_cuts(forest, width)
    # Each binary node is given `lanes` lanes of the wide node `parent`, from `lane` on.
    parent, lane, lanes, depth = np.zeros((4, len(forest.left)), np.int32)
    parent[:groups] = np.arange(groups)
    lanes[:groups] = width
    stays_whole[:, :groups] = False
    wide = []
    count = groups
    for batch in forest.batches:
        whole = stays_whole[lanes[batch], batch]
        wide.append(batch[whole])
        owner = np.where(whole, count + np.cumsum(whole) - 1, parent[batch])
        first, total = np.where(whole, 0, lane[batch]), np.where(whole, width, lanes[batch])
        left = forest.left[batch]
        to_left = left_lanes[total, batch]
        parent[left], lane[left], lanes[left] = owner, first, to_left
        parent[left + 1] = owner
        lane[left + 1] = first + to_left
        lanes[left + 1] = total - to_left
        depth[left] = depth[left + 1] = depth[batch] + whole
        count += len(wide[-1])

    children = np.concatenate([*wide, forest.leaves])
    boxes = np.full((count, width, 8), FAR, np.float32)
    nodes = np.zeros(count, node_layout(width))
    boxes[parent[children], lane[children]] = forest.boxes[children]
    references = np.append(np.arange(groups, count), ~np.arange(len(forest.leaves)))
    nodes["children"][parent[children], lane[children]] = references
    rows = boxes.transpose(0, 2, 1)
    nodes["bounds"][:, :3] = rows[:, :3]
    nodes["bounds"][:, 3:] = -rows[:, 4:7]
    return nodes, int(depth.max()) + 1


def _best_cuts(forest: BinaryForest, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns two tables, indexed by the number of lanes that a binary node is offered and by that node.

    The first gives the lanes that its left child gets. The second says whether it becomes a wide node itself instead.
    """
    size = -forest.boxes[:, 4:7] - forest.boxes[:, :3]
    area = size[:, 0] * (size[:, 1] + size[:, 2]) + size[:, 1] * size[:, 2]
    cost = np.zeros((len(area), width + 1), np.float32)
    left_lanes = np.zeros((width + 1, len(area)), np.int8)
    stays_whole = np.ones((width + 1, len(area)), bool)
    for batch in reversed(forest.batches):
        left, right = (np.ascontiguousarray(cost[forest.left[batch] + side].T) for side in (0, 1))
        opened = np.full((width + 1, len(batch)), np.inf, np.float32)
        best_to_left = np.ones(opened.shape, np.int8)
        for to_left in range(1, width):
            options = left[to_left] + right[1 : width + 1 - to_left]
            best_to_left[to_left + 1 :][options < opened[to_left + 1 :]] = to_left
            np.minimum(opened[to_left + 1 :], options, out=opened[to_left + 1 :])
        whole = area[batch] + opened[width]
        cost[batch] = np.minimum(opened, whole).T
        left_lanes[:, batch] = best_to_left
        stays_whole[:, batch] = whole <= opened
    return left_lanes, stays_whole
