"""The surfaces that photons are aimed at, cut up so that more photons can go where they are needed."""

from collections.abc import Callable

import numpy as np

from pathtracer.analysis.flush.pairs import morton_order
from pathtracer.errors import InputError
from pathtracer.integrator.core.photon_records import TARGET
from pathtracer.integrator.host.photons.receivers import tree_of
from pathtracer.packed.pack import Surfaces
from pathtracer.packed.pack_bvh import Traceable
from pathtracer.scene.transform import transform_points

MAX_TARGETS = 2**23
_MOST_FRACTION, _MOST_CUTS = 2.0**-13, 16
# An object may grow as it moves, so its area is taken to be at least this fraction of the square of its sweep's size.
_LEAST_OF_SWEEP = 1e-4
# The host cuts up both the corners, as they are when the shutter opens, and their weights in the whole triangle.
_PIECE = np.dtype([*TARGET.descr, ("weights", "f4", (3, 3)), ("moves", "?")])
# These index a triangle's corners, and then the middles of its edges.
_QUARTERS = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]])


def count_targets(surfaces: Surfaces) -> int:
    smooth = np.flatnonzero(surfaces.objects["has_delta"]).tolist()
    return sum(1 if surfaces.radii[index] else len(surfaces.meshes[index].triangles) for index in smooth)


def find_targets(
    packed: Traceable, open_media: list[int], nearness: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns TARGET records, with neighbours together, and a first guess at their probabilities.

    `nearness` is how much a place matters, given its centre and its size. `open_media` are the objects that hold a
    medium in a mesh that is not closed.
    """
    surfaces = packed.surfaces
    if (count := count_targets(surfaces)) > MAX_TARGETS:
        raise InputError(
            f"the mirrors and the glass have {count:,} triangles; for photons the limit is {MAX_TARGETS:,}"
        )
    targets = np.concatenate(
        [_of_object(packed, index) for index in np.flatnonzero(surfaces.objects["has_delta"]).tolist()]
    )
    targets = targets[targets["area"] > 0]
    weights = _weights(targets, nearness)
    for _ in range(_MOST_CUTS):
        if not (is_large := (weights > _MOST_FRACTION * weights.sum()) & (targets["radius"] == 0)).any():
            break
        quarters = _quartered(targets[is_large])
        targets = np.concatenate([targets[~is_large], quarters])
        weights = np.concatenate([weights[~is_large], _weights(quarters, nearness)])
    order = morton_order(targets["corners"].mean(axis=1)) if len(targets) else np.zeros(0, int)
    if open_media and len(targets):
        targets["open_interior"] = _open_interiors(surfaces, open_media, targets)
    targets["corners"][targets["moves"]] = targets["weights"][targets["moves"]]
    return targets[order][list(TARGET.names or ())].astype(TARGET), weights[order] / weights.sum()


def _open_interiors(surfaces: Surfaces, open_media: list[int], targets: np.ndarray) -> np.ndarray:
    """No probe can count an open mesh. Its medium is taken to lie behind whichever of its triangles is nearest."""
    parts = [
        transform_points(surfaces.transforms[index], surfaces.meshes[index].positions)[
            surfaces.meshes[index].triangles
        ]
        for index in open_media
    ]
    corners, centres = np.concatenate(parts), targets["corners"].mean(axis=1)
    nearest = tree_of(corners.mean(axis=1)).query(centres)[1]
    owners = surfaces.objects[np.repeat(open_media, list(map(len, parts)))[nearest]]
    a, b, c = corners[nearest].swapaxes(0, 1)
    is_behind = np.einsum("ni,ni->n", np.cross(b - a, c - a), centres - a) * owners["handedness"] < 0
    interiors = owners["interior"] * is_behind
    for index in open_media:
        interiors[targets["object"] == surfaces.addresses[index]] = surfaces.objects["interior"][index]
    return interiors


def _weights(targets: np.ndarray, nearness: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    return targets["area"] * nearness(targets["corners"].mean(axis=1), np.sqrt(targets["area"]))


def _of_object(packed: Traceable, index: int) -> np.ndarray:
    surfaces = packed.surfaces
    mesh, matrix, radius = surfaces.meshes[index], surfaces.transforms[index], abs(surfaces.radii[index])
    corners = (
        matrix[None, [0, 1, 2], 3][:, None].repeat(3, 1)
        if radius
        else transform_points(matrix, mesh.positions)[mesh.triangles]
    )
    edges = corners[:, 1:] - corners[:, :1]
    targets = np.zeros(len(corners), _PIECE)
    targets["corners"], targets["radius"] = corners, radius
    targets["area"] = 4 * np.pi * radius**2 + np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
    if sweep := packed.sweeps.get(index):
        targets["moves"], targets["weights"] = True, np.eye(3)
        targets["slot"] = packed.bvh.slots[packed.first_triangles[index] :][: len(corners)]
        least = _LEAST_OF_SWEEP * np.square(np.ptp(sweep.bounds, axis=0)).sum() / len(corners)
        targets["area"] = np.maximum(targets["area"], least)
    targets["object"], targets["triangle"] = surfaces.addresses[index], np.arange(len(corners))
    return targets


def _quartered(targets: np.ndarray) -> np.ndarray:
    quarters = targets.repeat(4)
    for name in "corners", "weights":
        points = np.hstack([targets[name], (targets[name] + np.roll(targets[name], -1, axis=1)) / 2])
        quarters[name] = points[:, _QUARTERS].reshape(-1, 3, 3)
    quarters["area"] /= 4
    return quarters
