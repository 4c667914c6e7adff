"""Samples an emissive triangle by the brightness of its texture.

Where that is uneven, the triangle is cut into quarters at the middles of its edges, and those again. A light sample
descends this tree by the power of each quarter, and then samples the region that it has reached as a triangle.
Quarters 0 to 2 lie at the corners of those numbers, and quarter 3 in the middle, turned by half a turn.
"""

from typing import Any, NamedTuple

import numpy as np

from pathtracer.compute.records import Heap, Table
from pathtracer.compute.types import ArrayRef, Constant, Ref, ShapeRef, f32, i32, ti, u32, vec3
from pathtracer.lights.brightness import Brightness
from pathtracer.sampling.discrete import TOTAL

# Quarter i takes the numbers from `sums[i]` up to `sums[i + 1]`, of TOTAL. One that is not cut has the child 0.
NODE = np.dtype([("sums", "i4", 5), ("children", "i4", 4)])
_CHILDREN, _NODE_WORDS = 5, NODE.itemsize // 4
# A region is cut if its root mean square is _UNEVEN times its mean, and if that root mean square, times its area, is
# the fraction _FAINTEST of the texture's power.
_UNEVEN = 1.5
_FAINTEST = 2.0**-12
_MOST_LEVELS, _MOST_IN_LEVEL = 16, 2**14
_FLOOR = 1e-3  # This fraction of the mean brightness is added to every region's.

# A point with the weights w in the region has the weights `offset + scale * w` in the whole triangle. `remainder` is
# the random number, rescaled within the region's range.
Region: Any = ti.types.struct(offset=vec3, scale=f32, probability=f32, remainder=f32)


class _Level(NamedTuple):
    moments: np.ndarray
    cut: np.ndarray  # The quarters of these regions make the next level.


def pack_emission_trees(
    heap: Heap, brightness: Brightness, uvs: np.ndarray, areas: np.ndarray, most_nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Builds the trees of the triangles with those `uvs`, whose shape is (triangles, 3, 2).

    Returns each one's `Brightness.moments`, and the address of its tree or 0. It stops at about `most_nodes`, which it
    spends on the regions that matter most.
    """
    levels = _levels(brightness, brightness.places(uvs), areas, most_nodes)
    leaves = [np.ones(len(level.moments), np.int64) for level in levels]
    for depth in reversed(range(len(levels) - 1)):
        level = levels[depth]
        level.moments[level.cut] = levels[depth + 1].moments.reshape(-1, 4, 2).mean(axis=1)
        leaves[depth][level.cut] = leaves[depth + 1].reshape(-1, 4).sum(axis=1)
    floor = _FLOOR * (levels[0].moments[:, 0] @ areas) / (areas.sum() or 1)
    roots = np.zeros(len(uvs), np.int32)
    parents, ranges = roots, np.broadcast_to([0, TOTAL], (len(uvs), 2))
    for depth, level in enumerate(levels[:-1]):
        nodes = np.zeros(len(level.cut), NODE)
        parents.flat[level.cut] = heap.add(nodes) + _NODE_WORDS * np.arange(len(nodes))
        # Each leaf gets at least one number, so that no point has a density of zero.
        least = leaves[depth + 1].reshape(-1, 4).cumsum(axis=1)
        running = (levels[depth + 1].moments[:, 0] + floor + 1e-300).reshape(-1, 4).cumsum(axis=1)
        start, end = ranges[level.cut].T[:, :, None]
        ends = np.rint(running / running[:, -1:] * (end - start - least[:, -1:])).astype(int) + least
        nodes["sums"] = np.hstack([start, start + ends])
        parents = nodes["children"]
        ranges = np.stack([nodes["sums"][:, :-1].ravel(), nodes["sums"][:, 1:].ravel()], axis=1)
    return levels[0].moments + np.array([floor, floor**2]), roots


def _levels(brightness: Brightness, corners: np.ndarray, areas: np.ndarray, most_nodes: int) -> list[_Level]:
    levels: list[_Level] = []
    settled = 0.0  # This is the power of the regions that are cut no further.
    while len(corners) or not levels:
        moments = brightness.moments(corners)
        mean, spread = moments[:, 0], np.sqrt(moments[:, 1])
        is_cut = (spread > _UNEVEN * mean) & (areas * spread > _FAINTEST * (settled + areas @ mean))
        cut = np.flatnonzero(
            is_cut & (np.ptp(corners, axis=1).max(axis=1) > 1) & (len(levels) < _MOST_LEVELS)
        )
        most = min(_MOST_IN_LEVEL, most_nodes // 2)
        cut = np.sort(cut[np.argsort(-(areas * spread)[cut], kind="stable")[:most]])
        levels.append(_Level(moments, cut))
        settled += np.delete(areas * mean, cut).sum()
        corners, areas, most_nodes = _quarters(corners[cut]), areas[cut].repeat(4) / 4, most_nodes - len(cut)
    return levels


def _quarters(corners: np.ndarray) -> np.ndarray:
    outer = (corners[:, :, None] + corners[:, None]) / 2
    middle = (corners.sum(axis=1, keepdims=True) - corners) / 2
    return np.concatenate([outer, middle[:, None]], axis=1).reshape(-1, 3, 2)


@ti.func
def quarter_at(weights: vec3) -> i32:
    """Returns the quarter of a triangle that holds that point: one for each corner, and then the middle one."""
    return ti.select(weights.x > 0.5, 0, ti.select(weights.y > 0.5, 1, ti.select(weights.z > 0.5, 2, 3)))


@ti.func
def _descend(words: ArrayRef, root: i32, target: i32, weights: vec3, by_number: Constant) -> Region:
    """Finds the region that holds the number `target` or, unless `by_number`, the point with those `weights`."""
    region = Region(vec3(0), 1.0)
    node, start, end = root, 0, TOTAL
    while node != 0:
        quarter = 0
        if ti.static(by_number):
            sums = ti.static(Table(words, NODE, 1))[node].sums
            quarter = i32(target >= sums[1]) + i32(target >= sums[2]) + i32(target >= sums[3])
        else:
            quarter = quarter_at((weights - region.offset) / region.scale)
        region.scale *= 0.5
        region.offset += ti.select(
            ti.Vector([0, 1, 2]) == quarter, region.scale, ti.select(quarter == 3, region.scale, 0.0)
        )
        region.scale = ti.select(quarter == 3, -region.scale, region.scale)
        start, end = words[node + quarter], words[node + quarter + 1]
        node = words[node + _CHILDREN + quarter]
    region.probability = (end - start) * (1 / TOTAL)
    region.remainder = ti.min((target - start + 0.5) / (end - start), 0.9999999)
    return region


@ti.func
def choose_region(words: ArrayRef, root: i32, bits: u32) -> Region:
    return _descend(words, root, i32(bits >> 2), vec3(0), True)


@ti.func
def region_at(words: ArrayRef, root: i32, weights: vec3) -> Region:
    return _descend(words, root, 0, weights, False)


@ti.func
def narrow(shape: ShapeRef, region: Ref) -> None:
    """Moves the corners of a triangle to those of its region."""
    if region.scale != 1:
        first, second = shape.b - shape.a, shape.c - shape.a
        corner = shape.a + (first * region.offset.y + second * region.offset.z)
        shape.a, shape.b, shape.c = corner, corner + region.scale * first, corner + region.scale * second
