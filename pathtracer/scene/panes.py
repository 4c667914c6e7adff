"""Finds the smooth glass that light passes without turning, so that shadow rays can pass it too."""

import numpy as np

from pathtracer.scene.material import Material
from pathtracer.scene.materials import CookTorrance, Glass
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.vertices import dot, unit

NO_PANE, THIN, SOLID = range(3)
_LEAST_FACE = 0.3  # of a solid's area
_PARALLEL = 1e-6  # 1 - cosine


def pane_kind(mesh: Mesh, material: Material, linear: np.ndarray) -> int:
    """A solid is a pane if it is mostly two flat, parallel faces. Each ray is tested again as it leaves one."""
    if not (isinstance(material, Glass | CookTorrance) and material.transmits and material.has_delta):
        return NO_PANE
    if material.thin_walled:
        return THIN
    if isinstance(mesh, ExactSphere) or material.normal_map or material.bump_map or material.abbe:
        return NO_PANE
    a, b, c = (mesh.positions @ linear.T)[mesh.triangles.T]
    areas = np.cross(b - a, c - a)
    sizes = np.linalg.norm(areas, axis=1)
    cosines = unit(areas) @ unit(areas[sizes.argmax()])
    is_parallel = np.abs(cosines) > 1 - _PARALLEL
    if mesh.normals is not None:
        own = np.cross(*np.diff(mesh.positions[mesh.triangles.T], axis=0))
        is_parallel &= (np.abs(dot(unit(mesh.normals[mesh.triangles.T]), unit(own))) > 1 - _PARALLEL).all(
            axis=0
        )
    face = min(sizes[is_parallel & side].sum() for side in (cosines > 0, cosines < 0))
    return SOLID if face > _LEAST_FACE * sizes.sum() else NO_PANE
