"""Which see-through solids enclose a point."""

from typing import Any, NamedTuple

import numpy as np

from pathtracer.scene.bounds import object_bounds
from pathtracer.scene.mesh import ExactSphere
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.texture import Texture
from pathtracer.scene.transform import transform_points

MAX_DEPTH = 7  # of the solids that a path keeps track of


class Solid(NamedTuple):
    """A texture counts as its mean."""

    object: int
    ior: float
    absorption: Any


def solids_around(scene: Scene, point: tuple[float, float, float]) -> list[Solid]:
    """The outermost first."""
    clear = [
        index
        for index, item in enumerate(scene.objects)
        if item.material and item.material.is_solid and not item.material.has("relative_ior")
    ]
    low, high = object_bounds(Scene([scene.objects[index] for index in clear]))
    boxed = np.flatnonzero(((low < point) & (high > point)).all(axis=1))
    by_size = sorted(boxed, key=lambda row: -np.prod(high[row] - low[row]))
    around = [clear[row] for row in by_size if _winding_number(scene.objects[clear[row]], point) > 0.9]
    return [_solid(index, scene.objects[index].material) for index in around]


def _solid(index: int, material: Any) -> Solid:
    return Solid(index, np.ravel(typical(material.ior))[0], typical(material.get("absorption", 0)))


def typical(value: Any) -> Any:
    """A parameter's value, or the mean of its texture."""
    return value.values().mean(axis=0) if isinstance(value, Texture) else value


def _winding_number(item: Object, point: tuple[float, float, float]) -> float:
    """1 inside a closed mesh, 0 outside: the sum of solid angles, by Van Oosterom and Strackee (1983)."""
    if isinstance(item.mesh, ExactSphere) and not item.mesh.inward:
        return float(np.linalg.norm(point - item.transform[:3, 3]) < np.linalg.norm(item.transform[:3, 0]))
    rays = transform_points(item.transform, item.mesh.positions) - point
    rays /= np.maximum(np.linalg.norm(rays, axis=1, keepdims=True), 1e-300)
    a, b, c = rays[item.mesh.triangles.T]
    halves = np.arctan2((a * np.cross(b, c)).sum(axis=1), 1 + (a * b + b * c + c * a).sum(axis=1))
    return float(halves.sum() / (2 * np.pi) * np.sign(np.linalg.det(item.transform)))
