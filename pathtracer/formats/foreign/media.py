"""Turns the media that Mitsuba and pbrt name on a surface's two sides into ours, which fill objects and nest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pathtracer import shapes
from pathtracer.analysis.solids import objects_around
from pathtracer.analysis.volumes import open_objects
from pathtracer.formats import omissions
from pathtracer.formats.foreign import matrices
from pathtracer.scene.medium import Medium
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.scene import Object, Scene

_VACUUM = Medium(name="vacuum")


class Sides(NamedTuple):
    """Holds the media on the two sides of a surface. Their boxes are in the file's world space."""

    inside: Medium | None = None
    outside: Medium | None = None

    @property
    def differ(self) -> bool:
        return self.inside is not self.outside


def with_media(scene: Scene, sides: Sequence[Sides], at_camera: Medium | None, matrix: np.ndarray) -> Scene:
    """Fills the objects with media. Each object has its `sides`, and `matrix` takes the file's world to ours."""
    objects = list(scene.objects)
    boundaries = [index for index, own in enumerate(sides) if own.differ and _is_passed(objects[index])]
    if not boundaries and at_camera is None:
        return scene
    seen_from = [camera.position for camera in scene.cameras[:1]]
    around = [index for point in seen_from for index in objects_around(scene, boundaries, point)]
    outermost = sides[around[0]].outside if around else at_camera
    if around and sides[around[-1]].inside is not at_camera:
        omissions.add(
            "the camera is taken to be in the medium of the shape around it, though the file does not say so"
        )
    entered = {id(outermost), *(id(sides[index].inside) for index in boundaries)}
    holed = set(open_objects(scene, [index for index in boundaries if sides[index].inside is outermost]))
    for index in boundaries:
        item, (inside, outside) = objects[index], sides[index]
        if id(outside) not in entered or index in holed:
            if item.material is None and not (outside is None and inside is not outermost):
                item, inside = item.replace(mesh=_reversed(item.mesh)), outside
            else:
                omissions.add(
                    "what lies outside a shape is the medium around it, not the one that it names", item.name
                )
        objects[index] = item.replace(medium=_placed(inside or _VACUUM, matrix, item.transform))
    return scene.replace(objects=objects, medium=outermost and _placed(outermost, matrix, np.eye(4)))


def _is_passed(item: Object) -> bool:
    material = item.material
    if material is None:
        return True
    return (material.admits_light or material.opacity != 1) and not any(
        p.has_subsurface for p in material.parts
    )


def _placed(medium: Medium, world: np.ndarray, holder: np.ndarray) -> Medium:
    if medium.transform is None:
        return medium
    return medium.replace(transform=matrices.inverse(holder) @ world @ medium.transform)


def _reversed(mesh: Mesh) -> Mesh:
    """Turns a medium's boundary inside out. It has no material, so its attributes are dropped."""
    if isinstance(mesh, ExactSphere):
        return shapes.sphere(exact=True, inward=not mesh.inward)
    return Mesh(mesh.positions, mesh.triangles[:, ::-1])
