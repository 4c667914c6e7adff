"""Finds the poses in which a rigid model rests on level ground, and how likely each is.

A model that is dropped slowly lands on a face of its convex hull with a probability in proportion to that face's solid
angle, as seen from the centre of mass. It then topples from face to face until the centre lies over one. That is the
quasi-static model of Goldberg, Mirtich, Zhuang, Craig, Carlisle and Canny (1999).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pathtracer.analysis.things import world_corners
from pathtracer.analysis.vertices import dot
from pathtracer.errors import InputError
from pathtracer.scene.mesh import ExactSphere
from pathtracer.scene.scene import Object
from pathtracer.scene.transform import unit

_LEAST_THICKNESS = 1e-4  # A flat model has a hull only if it is given this share of its size as thickness.
_ROUNDING = 1e-6


class Body:
    """Has a model's `centre` of mass, its `size` along its longest side, and the `chances` of its stable poses.

    `downs` has the direction of the model that points down in each of those poses.
    """

    def __init__(self, parts: Sequence[Object]) -> None:
        from scipy.spatial import ConvexHull

        corners = world_corners(parts)
        self.size = float(np.ptp(corners, axis=(0, 1)).max())
        self.centre = _centre_of_mass(corners, self.size)
        core = np.vstack([np.eye(3), -np.eye(3)]) * _LEAST_THICKNESS
        hull = ConvexHull(np.vstack([(corners.reshape(-1, 3) - self.centre) / self.size, core]))
        self.downs, self.chances = _stable_faces(hull)
        # The model lies within these balls. All have a radius of 0, but for exact spheres.
        spheres = [item.transform for item in parts if isinstance(item.mesh, ExactSphere)]
        self._points = np.vstack(
            [hull.points[hull.vertices] * self.size, *(matrix[:3, 3] - self.centre for matrix in spheres)]
        )
        self._radii = np.zeros((len(self._points), 1))
        self._radii[len(hull.vertices) :, 0] = [np.linalg.norm(matrix[:3, 0]) for matrix in spheres]

    def reach(self, directions: np.ndarray) -> np.ndarray:
        """Returns how far the model extends from its centre of mass along each of these unit vectors."""
        return (self._points @ directions.T + self._radii).max(axis=0)


def _centre_of_mass(corners: np.ndarray, size: float) -> np.ndarray:
    """Takes a closed surface for a solid of even density, and any other for a shell of even thickness."""
    origin = corners.mean(axis=(0, 1))
    corners = corners - origin
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas, volumes = np.linalg.norm(normals, axis=1), dot(normals, corners[:, 0])
    if not areas.any():
        raise InputError("has no area, so it cannot rest on anything")
    middles = corners.mean(axis=1)
    # By the divergence theorem, this matrix is a multiple of the identity if the surface is closed.
    flux, volume = normals.T @ middles, volumes.sum() / 3
    is_closed = np.abs(flux - volume * np.eye(3)).max() < 1e-3 * abs(volume)
    is_closed &= np.abs(normals.sum(axis=0)).max() < 1e-3 * areas.sum()
    if is_closed and abs(volume) > _ROUNDING * size**3:
        return origin + 0.75 * volumes @ middles / volumes.sum()
    return origin + areas @ middles / areas.sum()


def _stable_faces(hull: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns the normal and the probability of each stable face of a hull around the origin."""
    corners, normals = hull.points[hull.simplices], hull.equations[:, :3]
    # Edge k lies opposite corner k, and so does the neighbour k.
    starts, ends = np.roll(corners, -1, axis=1), np.roll(corners, 1, axis=1)
    outward = unit(np.cross(ends - starts, normals[:, None]))
    outward *= np.sign(dot(outward, starts - corners))[..., None]
    overhangs = -dot(outward, starts)
    faces = np.arange(len(corners))
    is_stable = (overhangs.max(axis=1) < _ROUNDING) & (dot(outward, outward).min(axis=1) > 0)
    last = np.where(is_stable, faces, hull.neighbors[faces, overhangs.argmax(axis=1)])
    for _ in range(len(faces).bit_length()):
        last = last[last]
    weights = np.bincount(last, _solid_angles(corners), len(faces))[is_stable]
    return normals[is_stable], weights / weights.sum()


def _solid_angles(corners: np.ndarray) -> np.ndarray:
    """Uses the formula of Van Oosterom and Strackee (1983)."""
    a, b, c = unit(corners).swapaxes(0, 1)
    return 2 * np.arctan2(np.abs(dot(a, np.cross(b, c))), 1 + dot(a, b) + dot(b, c) + dot(c, a))
