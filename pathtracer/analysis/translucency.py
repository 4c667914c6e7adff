"""Estimates how much light comes through an object that is not much thicker than its medium's mean free path.

Light that enters a body diffusely travels its mean chord within it, 4 V / S, however it is scattered (Blanco and
Fournier, An Invariance Property of Diffusive Random Walks, 2003). So a thin body absorbs that length times its
absorption, and a thick one all but its colour. An exponential joins the two.
"""

from typing import NamedTuple

import numpy as np

from pathtracer.analysis.volumes import Volume, is_closed
from pathtracer.scene.medium import Medium
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Scene
from pathtracer.util.distinct import map_distinct


def thick_absorptance(medium: Medium) -> np.ndarray:
    """Returns the fraction of uniform light that a half-space of the medium absorbs, by van de Hulst's formula."""
    absorption = np.array(medium.absorption)
    reduced = absorption + np.multiply(medium.scattering, 1 - medium.anisotropy)
    root = np.sqrt(absorption / np.maximum(reduced, 1e-30))
    return 1 - (1 - root) * (1 - 0.139 * root) / (1 + 1.17 * root)


class Body(NamedTuple):
    """A closed object with a subsurface material. `chord` is its mean chord."""

    object: int
    medium: Medium
    chord: float

    @property
    def translucency(self) -> np.ndarray:
        """Gives what it returns of uniform light, beyond what a thick piece would."""
        lost = thick_absorptance(self.medium)
        return lost * np.exp(-np.multiply(self.medium.absorption, self.chord) / np.maximum(lost, 1e-30))

    @property
    def is_thin(self) -> bool:
        """Tells whether a quarter of the light, in some channel, crosses it without a collision."""
        return bool(np.exp(-self.chord * self.medium.extinction.min()) > 0.25)


def bodies_of(scene: Scene, volumes: list[Volume]) -> list[Body]:
    media = {
        volume.object: volume.medium
        for volume in volumes
        if volume.is_subsurface and volume.object is not None
    }
    measures = map_distinct(_measures, [scene.objects[index].mesh for index in media])
    found = []
    for (index, medium), (volume, areas) in zip(media.items(), measures, strict=True):
        columns = scene.objects[index].transform[:3, :3].T
        area = areas @ np.linalg.norm(np.cross(columns[[1, 2, 0]], columns[[2, 0, 1]]), axis=1)
        if volume > 0 and area > 0:
            found.append(Body(index, medium, float(4 * volume * abs(np.linalg.det(columns)) / area)))
    return found


def _measures(mesh: Mesh) -> tuple[float, np.ndarray]:
    """Returns the volume, which is 0 for an open mesh, and the area, shared among the axes that it faces."""
    a, b, c = np.subtract(mesh.positions, mesh.positions[0], dtype=float)[mesh.triangles.T]
    normals = np.cross(b - a, c - a)
    areas = (normals**2).T @ (0.5 / np.maximum(np.linalg.norm(normals, axis=1), 1e-300))
    return float((a * normals).sum() / 6) * is_closed(mesh), areas
