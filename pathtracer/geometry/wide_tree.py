"""Collapses binary trees into wide nodes, whose children a ray tests all at once.

Dynamic programming finds the wide nodes with the least total area (Ylitie, Karras and Laine, Efficient
Incoherent Ray Traversal on GPUs Through Compressed Wide BVHs, 2017).
"""

from dataclasses import dataclass

import numpy as np

from pathtracer.compute.vectors import FAR
from pathtracer.geometry.binary_tree import BinaryForest


def node_layout(width: int) -> np.dtype:
    """Rows of `bounds`: low x, y, z, high x, y, z. A child is a node, or the complement of a leaf."""
    return np.dtype([("bounds", "f4", (6, width)), ("children", "i4", width)])


@dataclass(frozen=True)
class WideForest:
    nodes: np.ndarray
    depth: int  # the most nodes on the way from a root to a leaf


def collapse(forest: BinaryForest, groups: int, width: int) -> WideForest:
    """Node i is the root of group i."""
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
        share = left_lanes[total, batch]
        parent[left], lane[left], lanes[left] = owner, first, share
        parent[left + 1] = owner
        lane[left + 1] = first + share
        lanes[left + 1] = total - share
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
    return WideForest(nodes, int(depth.max()) + 1)


def _best_cuts(forest: BinaryForest, width: int) -> tuple[np.ndarray, np.ndarray]:
    """By the lanes on offer and the node: how many its left child gets, and whether it is a wide node instead."""
    size = -forest.boxes[:, 4:7] - forest.boxes[:, :3]
    area = size[:, 0] * (size[:, 1] + size[:, 2]) + size[:, 1] * size[:, 2]
    cost = np.zeros((len(area), width + 1), np.float32)
    left_lanes = np.zeros((width + 1, len(area)), np.int8)
    stays_whole = np.ones((width + 1, len(area)), bool)
    for batch in reversed(forest.batches):
        left, right = (np.ascontiguousarray(cost[forest.left[batch] + side].T) for side in (0, 1))
        opened = np.full((width + 1, len(batch)), np.inf, np.float32)
        shares = np.ones(opened.shape, np.int8)
        for share in range(1, width):
            options = left[share] + right[1 : width + 1 - share]
            shares[share + 1 :][options < opened[share + 1 :]] = share
            np.minimum(opened[share + 1 :], options, out=opened[share + 1 :])
        whole = area[batch] + opened[width]
        cost[batch] = np.minimum(opened, whole).T
        left_lanes[:, batch] = shares
        stays_whole[:, batch] = whole <= opened
    return left_lanes, stays_whole
