"""Which see-through solids enclose a point."""

from typing import Any, NamedTuple

import numpy as np

from pathtracer.analysis.bounds import object_bounds
from pathtracer.scene.mesh import ExactSphere
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.texture import BaseTexture
from pathtracer.scene.transform import transform_points, unit

MAX_DEPTH = 7  # A path keeps track of so many solids and media around it.


class Solid(NamedTuple):
    """The index and the absorption of an object. A texture counts as its mean."""

    ior: float
    absorption: Any


def is_tracked(item: Object) -> bool:
    return item.material is not None and item.material.is_solid and not item.material.has("relative_ior")


def solids_around(scene: Scene, point: tuple[float, float, float]) -> list[Solid]:
    """Returns the solids around the point, the outermost first."""
    users = {id(item.material): item for item in scene.objects}
    if not (tracked := {key for key, item in users.items() if is_tracked(item)}):
        return []
    clear = [index for index, item in enumerate(scene.objects) if id(item.material) in tracked]
    return [solid_of(scene.objects[index].material) for index in objects_around(scene, clear, point)]


def objects_around(scene: Scene, among: list[int], point: tuple[float, float, float]) -> list[int]:
    """Returns those of the objects that enclose the point, the outermost first. An opaque room may face inward."""
    low, high = object_bounds(Scene([scene.objects[index] for index in among]))
    boxed = np.flatnonzero(((low < point) & (high > point)).all(axis=1))
    around = []
    for row in sorted(boxed, key=lambda row: -np.prod(high[row] - low[row])):
        item = scene.objects[among[row]]
        winding = _winding_number(item, point)
        if winding > 0.9 or (winding < -0.9 and item.material and not item.material.admits_light):
            around.append(among[row])
    return around


def solid_of(material: Any) -> Solid:
    return Solid(np.ravel(typical(material.ior))[0], typical(material.get("absorption", 0)))


def typical(value: Any) -> Any:
    """Returns a parameter's value, or the mean of its texture."""
    return value.values().mean(axis=0) if isinstance(value, BaseTexture) else value


def _winding_number(item: Object, point: tuple[float, float, float]) -> float:
    if isinstance(item.mesh, ExactSphere) and not item.mesh.inward:
        return float(np.linalg.norm(point - item.transform[:3, 3]) < np.linalg.norm(item.transform[:3, 0]))
    rays = transform_points(item.transform, item.mesh.positions) - point
    return winding_number(rays[item.mesh.triangles]) * float(np.sign(np.linalg.det(item.transform)))


def winding_number(corners: np.ndarray) -> float:
    """Returns 1 if these (n, 3, 3) triangles close around the origin, and 0 if it is outside them.

    It is the sum of their solid angles, by Van Oosterom and Strackee (1983).
    """
    a, b, c = unit(corners).transpose(1, 0, 2)
    halves = np.arctan2((a * np.cross(b, c)).sum(axis=1), 1 + (a * b + b * c + c * a).sum(axis=1))
    return float(halves.sum() / (2 * np.pi))
