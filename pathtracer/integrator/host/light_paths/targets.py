"""The surfaces that light paths are aimed at, cut up so that more paths can go where they are needed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pathtracer.analysis.flush.pairs import morton_order
from pathtracer.compute.records import Heap
from pathtracer.errors import InputError
from pathtracer.integrator.core.light_vertices import TARGET
from pathtracer.integrator.host.light_paths.survey import tree_of
from pathtracer.lights.area import normals_and_areas
from pathtracer.lights.pack import PackedLights
from pathtracer.packed.layout import SHADOWLESS
from pathtracer.packed.pack import Surfaces
from pathtracer.packed.pack_bvh import Traceable
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import placed_points, transform_points

MAX_TARGETS = 2**23
# Every smooth object is a target. Of the others, those with the largest triangles are, up to these counts.
_MOST_ROUGH_TRIANGLES, _MOST_ROUGH_OBJECTS = 2**15, 256
_MOST_FRACTION, _MOST_CUTS = 2.0**-12, 16
# An object may grow as it moves, so its area is taken to be at least this fraction of the square of its sweep's size.
_LEAST_OF_SWEEP = 1e-4
# The host cuts up both the corners, as they are when the shutter opens, and their weights in the whole triangle.
_PIECE = np.dtype(
    [*TARGET.descr, ("weights", "f4", (3, 3)), ("moves", "?"), ("is_smooth", "?"), ("node", "i4")]
)
# These index a triangle's corners, and then the middles of its edges. `scores.density_of_targets` has the same order.
_QUARTERS = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]])
# These two halves of the unit square make up a sphere.
_HALVES = np.array([[(0, 0, 0), (1, 0, 0), (0, 1, 0)], [(1, 1, 0), (0, 1, 0), (1, 0, 0)]], float)
_BY_AREA = 0.05


class Stage(NamedTuple):
    """What the choice of targets needs of a scene. Places count from the surfaces' origin."""

    packed: Traceable
    bounds: np.ndarray  # These are the low and the high corners of the objects.
    lights: PackedLights
    open_media: list[int]  # These objects hold a medium in a mesh that is not closed.
    has_open_solids: bool  # Some solid that absorbs has such a mesh.


def _triangle_counts(surfaces: Surfaces) -> np.ndarray:
    counts = surfaces.triangle_counts
    return np.where(surfaces.radii != 0, 2, counts) * (surfaces.objects["flags"] & SHADOWLESS == 0)


def count_targets(surfaces: Surfaces) -> int:
    return int(_triangle_counts(surfaces)[surfaces.objects["is_smooth"] != 0].sum())


def _chosen_objects(stage: Stage) -> np.ndarray:
    """What an open mesh holds is only guessed, so in such a scene only smooth objects are targets."""
    surfaces = stage.packed.surfaces
    counts, is_smooth = _triangle_counts(surfaces), surfaces.objects["is_smooth"] != 0
    rough = np.flatnonzero(~is_smooth & (counts > 0) & (counts <= _MOST_ROUGH_TRIANGLES))
    if stage.open_media or stage.has_open_solids:
        rough = rough[:0]
    sizes = np.square(stage.bounds[1] - stage.bounds[0]).sum(axis=1)[rough]
    rough = rough[np.argsort(-sizes / counts[rough], kind="stable")[:_MOST_ROUGH_OBJECTS]]
    return np.append(
        np.flatnonzero(is_smooth & (counts > 0)), rough[np.cumsum(counts[rough]) <= _MOST_ROUGH_TRIANGLES]
    )


class Targets:
    """Has TARGET `records`, with neighbours together, and a first `guess` at their probabilities.

    `nearness` is how much a place matters, given its centre and its size.
    """

    def __init__(self, stage: Stage, nearness: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        surfaces = stage.packed.surfaces
        if (count := count_targets(surfaces)) > MAX_TARGETS:
            raise InputError(
                f"the mirrors and the glass have {count:,} triangles; for light paths the limit is {MAX_TARGETS:,}"
            )
        chosen = _chosen_objects(stage)
        parts = [_of_objects(stage.packed, *run) for run in surfaces.meshes.runs(chosen)]
        self._firsts = np.full(len(surfaces.objects), -1)
        self._firsts[chosen] = np.cumsum(counts := _triangle_counts(surfaces)[chosen]) - counts
        self._nearness = nearness
        pieces, guess = self._cut_up(np.concatenate([np.zeros(0, _PIECE), *parts]))
        order = morton_order(_centres(pieces)) if len(pieces) else np.zeros(0, int)
        order = order[np.argsort(pieces["is_smooth"][order], kind="stable")]
        pieces, self.guess = pieces[order], guess[order]
        if stage.open_media and len(pieces):
            pieces["open_interior"] = _open_interiors(stage, pieces)
        pieces["corners"][pieces["moves"]] = pieces["weights"][pieces["moves"]]
        self.records = pieces[list(TARGET.names or ())].astype(TARGET)
        self._leaves = pieces["node"].copy()

    def _cut_up(self, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also makes the trees of the cuts, in which each node has the index of its first quarter, or 0."""
        pieces["node"], self._children = np.arange(len(pieces)), np.zeros(len(pieces), int)
        pieces = pieces[pieces["area"] > 0]
        weights = self._weights(pieces)
        for _ in range(_MOST_CUTS):
            if not (is_large := (_shares(weights, pieces) > _MOST_FRACTION)).any():
                break
            quarters = _quartered(pieces[is_large])
            quarters["node"] = len(self._children) + np.arange(len(quarters))
            self._children[pieces["node"][is_large]] = quarters["node"][::4]
            self._children = np.append(self._children, np.zeros(len(quarters), int))
            pieces = np.concatenate([pieces[~is_large], quarters])
            weights = np.concatenate([weights[~is_large], self._weights(quarters)])
        by_area = pieces["area"] / pieces["area"].sum(dtype=float)
        return pieces, (1 - _BY_AREA) * _shares(weights, pieces) + _BY_AREA * by_area

    def _weights(self, pieces: np.ndarray) -> np.ndarray:
        return pieces["area"] * self._nearness(_centres(pieces), np.sqrt(pieces["area"]))

    def add_densities(self, heap: Heap, pmf: np.ndarray) -> int:
        """Packs the table that `scores.density_of_targets` reads, and returns its address."""
        nodes = np.zeros(len(self._children), np.int32)
        address = heap.add(nodes)
        nodes[:] = np.where(self._children > 0, -(address + self._children), 0)
        nodes[self._leaves] = (pmf / self.records["area"]).astype(np.float32).view(np.int32)
        return heap.add(np.where(self._firsts >= 0, address + self._firsts, 0).astype(np.int32))


def _centres(pieces: np.ndarray) -> np.ndarray:
    centres = pieces["corners"].mean(axis=1)
    if (rows := np.flatnonzero(pieces["radius"])).size:
        heights, angles = 1 - 2 * centres[rows, 0], 2 * np.pi * centres[rows, 1]
        widths = np.sqrt(1 - heights**2)
        outward = np.column_stack([widths * np.cos(angles), widths * np.sin(angles), heights])
        centres[rows] = pieces["centre"][rows] + pieces["radius"][rows, None] * outward
    return centres


def _shares(weights: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """Smooth objects get the same total as rough ones."""
    kinds = pieces["is_smooth"].astype(int)
    shares = weights / np.bincount(kinds, weights)[kinds]
    return shares / np.sum(shares)


def behind_open_meshes(stage: Stage, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """No probe can count an open mesh. Its medium is taken to lie behind whichever of its triangles is nearest.

    Returns the address of each point's INTERIOR or 0, and whether that is in doubt, as the point lies beside the mesh.
    """
    surfaces = stage.packed.surfaces
    parts = [
        transform_points(surfaces.transforms[index], surfaces.meshes[index].positions)[
            surfaces.meshes[index].triangles
        ]
        for index in stage.open_media
    ]
    corners = np.concatenate(parts)
    nearest = tree_of(corners.mean(axis=1)).query(points)[1]
    indices = np.repeat(stage.open_media, list(map(len, parts)))[nearest]
    owners = surfaces.objects[indices]
    normals = normals_and_areas(corners[nearest], owners["handedness"][:, None])[0]
    heights = np.einsum("ni,ni->n", normals, points - corners[nearest, 0])
    low, high = stage.bounds[:, indices]
    feet, margins = (
        points - heights[:, None] * normals,
        1e-3 * np.linalg.norm(high - low, axis=1, keepdims=True),
    )
    is_beside = ((feet < low - margins) | (feet > high + margins)).any(axis=1)
    return owners["interior"] * (heights < 0), is_beside & (heights < 0)


def _open_interiors(stage: Stage, targets: np.ndarray) -> np.ndarray:
    surfaces, (interiors, _) = (
        stage.packed.surfaces,
        behind_open_meshes(stage, _centres(targets)),
    )
    for index in stage.open_media:
        interiors[targets["object"] == surfaces.addresses[index]] = surfaces.objects["interior"][index]
    return interiors


def _of_objects(packed: Traceable, mesh: Mesh, rows: np.ndarray) -> np.ndarray:
    """Returns the targets of some rows that share a mesh, each row's together."""
    surfaces = packed.surfaces
    matrices, radii = surfaces.transforms[rows], np.abs(surfaces.radii[rows, None])
    corners = _HALVES[None] if radii.any() else placed_points(matrices, mesh.positions)[:, mesh.triangles]
    count = corners.shape[1]
    targets = np.zeros((len(rows), count), _PIECE)
    targets["corners"] = corners
    targets["area"] = normals_and_areas(corners.reshape(-1, 3, 3), 1)[1].reshape(-1, count)
    if radii.any():
        targets["centre"], targets["radius"] = matrices[:, None, :3, 3], radii
        targets["area"] *= 4 * np.pi * radii**2
    for rank, row in enumerate(rows.tolist() if packed.sweeps else ()):
        if sweep := packed.sweeps.get(row):
            own = targets[rank]
            own["moves"], own["weights"] = True, np.eye(3)
            own["slot"] = packed.bvh.slots[packed.first_triangles[row] :][:count]
            least = _LEAST_OF_SWEEP * np.square(np.ptp(sweep.bounds, axis=0)).sum() / count
            own["area"] = np.maximum(own["area"], least)
    targets["object"], targets["triangle"] = surfaces.addresses[rows, None], np.arange(count)
    targets["is_smooth"] = surfaces.objects["is_smooth"][rows, None]
    return targets.ravel()


def _quartered(targets: np.ndarray) -> np.ndarray:
    quarters = targets.repeat(4)
    for name in "corners", "weights":
        points = np.hstack([targets[name], (targets[name] + np.roll(targets[name], -1, axis=1)) / 2])
        quarters[name] = points[:, _QUARTERS].reshape(-1, 3, 3)
    quarters["area"] /= 4
    return quarters
