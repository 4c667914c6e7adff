"""The surfaces that photons are aimed at, cut up so that more photons can go where they are needed."""

from collections.abc import Callable

import numpy as np

from pathtracer.analysis.flush.pairs import morton_order
from pathtracer.errors import InputError
from pathtracer.integrator.core.photon_records import TARGET
from pathtracer.packed.pack import Surfaces
from pathtracer.scene.transform import transform_points

MAX_TARGETS = 2**23
_MOST_FRACTION, _MOST_CUTS = 2.0**-13, 16
_OFFSET = 24 * 2.0**-24  # This is a fraction of a target's size plus its distance from the origin.
# These index a triangle's corners, and then the middles of its edges.
_QUARTERS = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]])


def count_targets(surfaces: Surfaces) -> int:
    smooth = np.flatnonzero(surfaces.objects["has_delta"]).tolist()
    return sum(1 if surfaces.radii[index] else len(surfaces.meshes[index].triangles) for index in smooth)


def find_targets(
    surfaces: Surfaces, nearness: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns TARGET records, with neighbours together, and a first guess at their probabilities.

    `nearness` is how much a place matters, given its centre and its size.
    """
    if (count := count_targets(surfaces)) > MAX_TARGETS:
        raise InputError(
            f"the mirrors and the glass have {count:,} triangles; for photons the limit is {MAX_TARGETS:,}"
        )
    targets = np.concatenate(
        [_of_object(surfaces, index) for index in np.flatnonzero(surfaces.objects["has_delta"]).tolist()]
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
    return targets[order], weights[order] / weights.sum()


def _weights(targets: np.ndarray, nearness: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    return targets["area"] * nearness(targets["corners"].mean(axis=1), np.sqrt(targets["area"]))


def _of_object(surfaces: Surfaces, index: int) -> np.ndarray:
    mesh, matrix, radius = surfaces.meshes[index], surfaces.transforms[index], abs(surfaces.radii[index])
    corners = (
        matrix[None, [0, 1, 2], 3][:, None].repeat(3, 1)
        if radius
        else transform_points(matrix, mesh.positions)[mesh.triangles]
    )
    edges = corners[:, 1:] - corners[:, :1]
    targets = np.zeros(len(corners), TARGET)
    targets["corners"], targets["radius"] = corners, radius
    targets["area"] = 4 * np.pi * radius**2 + np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
    targets["offset"] = _OFFSET * (
        np.abs(corners).max(axis=(1, 2)) + np.abs(edges).max(axis=(1, 2)) + 2 * radius
    )
    targets["object"], targets["triangle"] = surfaces.addresses[index], np.arange(len(corners))
    return targets


def _quartered(targets: np.ndarray) -> np.ndarray:
    corners = targets["corners"]
    quarters = targets.repeat(4)
    quarters["corners"] = np.hstack([corners, (corners + np.roll(corners, -1, axis=1)) / 2])[
        :, _QUARTERS
    ].reshape(-1, 3, 3)
    quarters["area"] /= 4
    return quarters
