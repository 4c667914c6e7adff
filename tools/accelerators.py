"""What the SAH BVH gains over an octree and a uniform grid: `python -m tools.accelerators`.

All three are walked by plain scalar code with one triangle test, so that only the structures differ.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

import pathtracer as pt
from pathtracer.geometry.binary_tree import boxes_around, build_forest
from tools.benchmark.measures import timed
from tools.benchmark.meshes import knot, terrain

_LEAF_SIZE, _OCTREE_LEAF, _OCTREE_DEPTH = 4, 16, 12
_CELLS_A_TRIANGLE = 2
_RAYS = 100_000
_OCTANTS = np.array(list(np.ndindex(2, 2, 2)))


class Tree(NamedTuple):
    """Node i has the triangles `items[starts[i] : starts[i + 1]]`, or else `width` children from `left[i]` on."""

    boxes: np.ndarray  # (nodes, 2, 3)
    left: np.ndarray
    width: int
    starts: np.ndarray
    items: np.ndarray


class Grid(NamedTuple):
    box: np.ndarray
    shape: np.ndarray
    starts: np.ndarray
    items: np.ndarray


def _lists(owners: np.ndarray, items: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(owners, kind="stable")
    return np.searchsorted(owners[order], np.arange(count + 1)), items[order].astype(np.int64)


def _bounds(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each triangle, a little wider, and then of all."""
    pad = 1e-6 * np.abs(corners).max()
    low, high = corners.min(axis=1) - pad, corners.max(axis=1) + pad
    return low, high, np.array([low.min(axis=0), high.max(axis=0)])


def sah_bvh(corners: np.ndarray) -> Tree:
    """The renderer's binary tree."""
    forest = build_forest(boxes_around(*_bounds(corners)[:2]), np.array([len(corners)]), _LEAF_SIZE)
    boxes = np.stack([forest.boxes[:, :3], -forest.boxes[:, 4:7]], axis=1).astype(float)
    leaf, lane = np.nonzero(forest.items >= 0)
    lists = _lists(forest.leaves[leaf], forest.items[leaf, lane], len(boxes))
    return Tree(boxes, forest.left.astype(np.int64), 2, *lists)


def octree(corners: np.ndarray) -> Tree:
    """Glassner, Space Subdivision for Fast Ray Tracing (1984). A triangle is in each leaf that its box touches."""
    low, high, box = _bounds(corners)
    level, boxes, left, done = box[None], [], [], []
    nodes, items, first = np.zeros(len(corners), int), np.arange(len(corners)), 0
    while len(level):
        is_split = (np.bincount(nodes, minlength=len(level)) > _OCTREE_LEAF) & (len(boxes) < _OCTREE_DEPTH)
        ranks = np.cumsum(is_split) - 1
        boxes.append(level)
        done.append(np.array([first + nodes, items])[:, ~is_split[nodes]])
        first += len(level)
        left.append(np.where(is_split, first + 8 * ranks, -1))
        starts, sides = level[is_split, None, :1], np.diff(level[is_split], axis=1)[:, None] / 2
        level = (starts + sides * (_OCTANTS[:, None] + [[0], [1]])).reshape(-1, 2, 3)
        nodes, items = (
            (8 * ranks[nodes[is_split[nodes]], None] + range(8)).ravel(),
            items[is_split[nodes]].repeat(8),
        )
        touches = ((low[items] <= level[nodes, 1]) & (high[items] >= level[nodes, 0])).all(axis=1)
        nodes, items = nodes[touches], items[touches]
    owners, items = np.hstack(done)
    return Tree(np.concatenate(boxes), np.concatenate(left), 8, *_lists(owners, items, first))


def uniform_grid(corners: np.ndarray) -> Grid:
    low, high, box = _bounds(corners)
    sides = box[1] - box[0]
    shape = (
        np.ceil(sides * np.cbrt(_CELLS_A_TRIANGLE * len(corners) / sides.prod()))
        .clip(1, 512)
        .astype(np.int64)
    )
    first, last = (((ends - box[0]) / sides * shape).astype(int).clip(0, shape - 1) for ends in (low, high))
    counts = (spans := last - first + 1).prod(axis=1)
    items = np.arange(len(corners)).repeat(counts)
    rank, (_, y, z) = np.arange(len(items)) - (np.cumsum(counts) - counts)[items], spans[items].T
    cells = first[items].T + np.array([rank // (y * z), rank // z % y, rank % z])
    return Grid(box, shape, *_lists(np.ravel_multi_index(tuple(cells), tuple(shape)), items, shape.prod()))


@numba.njit
def _vector(row: np.ndarray) -> Any:
    return row[0], row[1], row[2]


@numba.njit
def _minus(a: Any, b: Any) -> Any:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@numba.njit
def _triple(a: Any, b: Any, c: Any) -> float:
    return (
        a[0] * (b[1] * c[2] - b[2] * c[1])
        + a[1] * (b[2] * c[0] - b[0] * c[2])
        + a[2] * (b[0] * c[1] - b[1] * c[0])
    )


@numba.njit(error_model="numpy")
def _nearest(corners: np.ndarray, items: np.ndarray, origin: Any, way: Any, best: float) -> float:
    for item in items:
        a = _vector(corners[item, 0])
        b, c, start = _minus(corners[item, 1], a), _minus(corners[item, 2], a), _minus(origin, a)
        scale = 1 / _triple(b, way, c)
        u, v = scale * _triple(start, way, c), scale * _triple(way, start, b)
        distance = scale * _triple(c, start, b)
        if u >= 0 and v >= 0 and u + v <= 1 and 0 < distance < best:
            best = distance
    return best


@numba.njit
def _entry(box: np.ndarray, origin: Any, inverse: Any) -> float:
    near, far = 0.0, np.inf
    for axis in range(3):
        one, other = (
            (box[0, axis] - origin[axis]) * inverse[axis],
            (box[1, axis] - origin[axis]) * inverse[axis],
        )
        near, far = max(near, min(one, other)), min(far, max(one, other))
    return near if near <= far else np.inf


@numba.njit
def _walk_tree(tree: Tree, corners: np.ndarray, origins: np.ndarray, ways: np.ndarray) -> np.ndarray:
    results, nodes, entries = np.zeros((len(ways), 3)), np.zeros(1024, np.int64), np.zeros(1024)
    for ray in range(len(ways)):
        origin, way = _vector(origins[ray]), _vector(ways[ray])
        inverse = 1 / way[0], 1 / way[1], 1 / way[2]
        best, size, nodes[0], entries[0] = np.inf, 1, 0, 0
        while size:
            size -= 1
            node, bottom = nodes[size], size
            if entries[size] >= best:
                continue
            items = tree.items[tree.starts[node] : tree.starts[node + 1]]
            best = _nearest(corners, items, origin, way, best)
            results[ray, 2] += len(items)
            for child in range(tree.left[node], tree.left[node] + tree.width * (tree.left[node] >= 0)):
                results[ray, 1] += 1
                entry = _entry(tree.boxes[child], origin, inverse)
                if entry < best:
                    place, size = size, size + 1
                    while place > bottom and entries[place - 1] < entry:  # the nearest goes on top
                        nodes[place], entries[place] = nodes[place - 1], entries[place - 1]
                        place -= 1
                    nodes[place], entries[place] = child, entry
        results[ray, 0] = best
    return results


@numba.njit
def _walk_grid(grid: Grid, corners: np.ndarray, origins: np.ndarray, ways: np.ndarray) -> np.ndarray:
    """Amanatides and Woo, A Fast Voxel Traversal Algorithm for Ray Tracing (1987)."""
    results, cell, exits = np.zeros((len(ways), 3)), np.zeros(3, np.int64), np.zeros(3)
    sides = (grid.box[1] - grid.box[0]) / grid.shape
    for ray in range(len(ways)):
        origin, way = _vector(origins[ray]), _vector(ways[ray])
        best, entry = np.inf, _entry(grid.box, origin, (1 / way[0], 1 / way[1], 1 / way[2]))
        for axis in range(3 * (entry < best)):
            place = (origin[axis] + entry * way[axis] - grid.box[0, axis]) / sides[axis]
            cell[axis] = min(max(int(place), 0), grid.shape[axis] - 1)
            exits[axis] = entry + (cell[axis] + (way[axis] > 0) - place) * sides[axis] / way[axis]
        while entry < best:
            index = (cell[0] * grid.shape[1] + cell[1]) * grid.shape[2] + cell[2]
            items = grid.items[grid.starts[index] : grid.starts[index + 1]]
            best = _nearest(corners, items, origin, way, best)
            results[ray, 1] += 1
            results[ray, 2] += len(items)
            axis = int(exits.argmin())
            cell[axis] += 1 if way[axis] > 0 else -1
            entry = exits[axis] if 0 <= cell[axis] < grid.shape[axis] else np.inf
            exits[axis] += sides[axis] / abs(way[axis])
        results[ray, 0] = best
    return results


def trace(structure: Tree | Grid, corners: np.ndarray, origins: np.ndarray, ways: np.ndarray) -> np.ndarray:
    """For each ray: the distance, the boxes or cells met, and the triangles tested. No way may have a zero."""
    return (_walk_tree if isinstance(structure, Tree) else _walk_grid)(structure, corners, origins, ways)


BUILDERS: dict[str, Callable[[np.ndarray], Tree | Grid]] = {
    "SAH BVH": sah_bvh,
    "Octree": octree,
    "Uniform grid": uniform_grid,
}


def rays_toward(corners: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """From a sphere of radius 3 to points near the triangles."""
    random = np.random.default_rng(0)
    origins = random.normal(size=(count, 3))
    origins *= 3 / np.linalg.norm(origins, axis=1, keepdims=True)
    return origins, random.choice(corners[:, 0], count) + random.normal(0, 0.2, (count, 3)) - origins


def main() -> None:
    even, thin, small = (
        mesh.positions[mesh.triangles].astype(float)
        for mesh in (terrain(100_000), knot(100_000), terrain(200))
    )
    scenes = {
        "Terrain": even,
        "A knot": thin,
        "The knot on ground 30 times as wide": np.vstack([thin, 30 * small - (0, 0, 5)]),
    }
    print("| Scene | Structure | Boxes or cells | Triangles | Time, over the BVH's |\n|---|---|---|---|---|")
    with pt.Renderer("steps", device="cpu"):
        for name, corners in scenes.items():
            rays, times = rays_toward(corners, _RAYS), []
            for kind, build in BUILDERS.items():
                structure = build(corners)
                runs = [timed(lambda s=structure, c=corners, r=rays: trace(s, c, *r)) for _ in range(3)]
                times.append(min(seconds for seconds, _ in runs))
                _, boxes, triangles = runs[0][1].mean(axis=0)
                print(f"| {name} | {kind} | {boxes:.0f} | {triangles:.0f} | {times[-1] / times[0]:.1f} |")


if __name__ == "__main__":
    main()
