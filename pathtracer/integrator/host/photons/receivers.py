"""The vertices of a few paths from the camera, which tell where photons are needed and how much light they bring."""

from typing import Any, NamedTuple

import numpy as np

NEIGHBOURS = 8


def tree_of(points: np.ndarray) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points)


def is_in_medium(photons: np.ndarray) -> np.ndarray:
    return np.abs(photons["normal"]) @ np.ones(3, np.float32) == 0


class Receivers(NamedTuple):
    """Rough vertices, with 2 `dimensions`, or collisions in media, with 3. Each has its path's number and its depth."""

    vertices: np.ndarray
    paths: np.ndarray
    depths: np.ndarray
    dimensions: int

    @classmethod
    def among(cls, vertices: np.ndarray, is_receiver: np.ndarray, dimensions: int) -> "Receivers":
        """`vertices` has a row of PILOT_VERTEX records for each path."""
        paths, depths = np.nonzero(is_receiver)
        return cls(vertices[is_receiver], paths, depths, dimensions)

    @property
    def positions(self) -> np.ndarray:
        return self.vertices["key"][:, :3]

    def light(
        self, photons: np.ndarray, fractions: np.ndarray, max_bounces: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Estimates the light that the nearest photons give each receiver's path, if each counts by its fraction.

        Also returns the radius around those photons.
        """
        is_alike = is_in_medium(photons) == (self.dimensions == 3)
        photons, fractions, normals = photons[is_alike], fractions[is_alike], self.vertices["key"][:, 3:]
        if len(photons) <= NEIGHBOURS or not len(normals):
            return np.zeros(len(normals)), np.ones(len(normals))
        distances, nearest = tree_of(photons["position"]).query(self.positions, NEIGHBOURS + 1)
        near, radii = photons[nearest[:, :-1]], np.maximum(distances[:, -1], 1e-20)
        counts = near["bounces"] + self.depths[:, None] < max_bounces
        extent = 4 * np.pi * 4 / 3 * np.pi * radii**3  # This is the ball's volume, times all directions.
        if self.dimensions == 2:
            heights = np.abs(np.einsum("nkj,nj->nk", near["position"] - self.positions[:, None], normals))
            counts &= (np.einsum("nkj,nj->nk", near["normal"], normals) > 0.5) & (
                heights < 0.3 * radii[:, None]
            )
            extent = (np.pi * radii) ** 2
        flux = (near["flux"].mean(axis=2) * fractions[nearest[:, :-1]] * counts).sum(axis=1)
        return self.vertices["weight"] * flux / extent, radii
