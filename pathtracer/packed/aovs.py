"""The extra layers of a pixel, the same in both renderers."""

from typing import Any

import numpy as np

from pathtracer.bsdf.models import color_of
from pathtracer.compute.types import CameraRef, CoordsRef, Direction3, PointRef, SceneRef, f32, i32, ti
from pathtracer.compute.vectors import dot
from pathtracer.packed.material import by_name, resolve
from pathtracer.packed.point import uv_at
from pathtracer.packed.shading import shading_at
from pathtracer.packed.texture import Footprint

LEAST_OPACITY = 0.5  # The layers show a surface where it is at least this opaque.
AOVS = np.dtype(
    [
        ("depth", "f4"),
        ("distance", "f4"),
        ("position", "f4", 3),  # This is relative to the packed scene's origin.
        ("normal", "f4", 3),
        ("geometric_normal", "f4", 3),
        ("uv", "f4", 2),
        ("albedo", "f4", 3),
        ("weights", "f4", 3),  # These are the barycentric coordinates.
        ("triangle", "i4"),
        ("object_id", "u4"),  # This is the object's index plus 1, and 0 for a miss.
    ]
)
Aovs: Any = ti.types.vector(AOVS.itemsize // 4, i32)
_Measures: Any = ti.types.vector(AOVS.itemsize // 4 - 2, f32)


@ti.func
def aovs_at(
    scene: SceneRef,
    coords: CoordsRef,
    point: PointRef,
    camera: CameraRef,
    direction: Direction3,
    distance: f32,
) -> Aovs:
    """Returns the words of an AOVS record, for a point that the camera sees along `direction`."""
    item = scene.objects[coords.object]
    values = resolve(scene, coords, scene.materials[item.material].all_textures, Footprint())
    material = by_name(scene, values)
    side = ti.select(dot(direction, point.normal) > 0, -1, 1)
    normal = side * shading_at(scene, coords, point, material).normal
    depth = distance * ti.select(camera.panoramic, 1.0, dot(direction, camera.axes[2]))
    uv = uv_at(scene, coords, 0)
    measures = _Measures(
        depth,
        distance,
        point.position,
        normal,
        side * point.normal,
        uv,
        color_of(scene.features, material),
        coords.weights,
    )
    return Aovs(ti.bit_cast(measures, i32), coords.triangle, item.id)


def mark_misses(layers: np.ndarray) -> np.ndarray:
    for name in ("depth", "distance", "position"):
        layers[name][layers["object_id"] == 0] = np.inf
    return layers
