"""The solids that a photon is inside when it starts, as the glass of a bulb is for one that starts on its hollow.

A photon starts on a target that has a clear view of its light. So a solid that holds the whole target holds the light.
"""

import numpy as np

from pathtracer.analysis.bounds import object_bounds
from pathtracer.analysis.solids import MAX_DEPTH, encloses, is_tracked, solid_of
from pathtracer.integrator.core.job import SOLID
from pathtracer.packed.pack import Surfaces
from pathtracer.scene.lights.point import PointLight
from pathtracer.scene.mesh import ExactSphere
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import transform_points

_TRIED_LAMPS = 16  # points of lamps, in the box of each solid


def enclosures(scene: Scene, surfaces: Surfaces) -> dict[int, np.ndarray]:
    """By the address of each target that lies wholly within solids, their SOLID records from the vacuum inward."""
    lamps = _lamp_points(scene)
    if not len(lamps):
        return {}
    low, high = object_bounds(scene)
    is_target = surfaces.objects["has_delta"] > 0
    near_lamps = np.flatnonzero(((low < lamps.max(axis=0)) & (high > lamps.min(axis=0))).all(axis=1))
    stacks: dict[int, list[int]] = {}
    for outer in sorted(near_lamps, key=lambda index: -np.prod(high[index] - low[index])):
        if not is_tracked(solid := scene.objects[outer]):
            continue
        inner = np.flatnonzero(is_target & ((low > low[outer]) & (high < high[outer])).all(axis=1))
        boxed = lamps[((lamps > low[outer]) & (lamps < high[outer])).all(axis=1)] if len(inner) else lamps[:0]
        if any(encloses(solid, point) for point in boxed[:: 1 + len(boxed) // _TRIED_LAMPS]):
            for index in inner:
                if all(encloses(solid, point) for point in _extremes(scene.objects[index])):
                    stacks.setdefault(int(index), []).append(int(outer))
    return {
        int(surfaces.addresses[index]): _records(scene, surfaces, stack[1 - MAX_DEPTH :])
        for index, stack in stacks.items()
    }


def _records(scene: Scene, surfaces: Surfaces, stack: list[int]) -> np.ndarray:
    records = np.zeros(1 + len(stack), SOLID)
    records["ior"] = 1
    for level, index in enumerate(stack, 1):
        solid = solid_of(index, scene.objects[index].material)
        records[level] = surfaces.objects["material"][index], solid.ior, np.ones(3) * solid.absorption
    return records


def _lamp_points(scene: Scene) -> np.ndarray:
    points = [np.array([light.position for light in scene.lights if isinstance(light, PointLight)])]
    points += [_points_of(item) for item in scene.objects if item.material and item.material.emits]
    return np.concatenate([each.reshape(-1, 3) for each in points])


def _points_of(item: Object) -> np.ndarray:
    is_sphere = isinstance(item.mesh, ExactSphere)
    return transform_points(
        item.transform, np.vstack([np.eye(3), -np.eye(3)]) if is_sphere else item.mesh.positions
    )


def _extremes(item: Object) -> np.ndarray:
    """Its outermost points along each axis."""
    points = _points_of(item)
    return points[np.unique([points.argmin(axis=0), points.argmax(axis=0)])]
