"""Which solids a path is inside, so that glass within glass refracts and absorbs by the right amounts.

Where solids overlap, the one entered last fills the overlap. A surface with `relative_ior` is not tracked.
"""

from typing import Any

import numpy as np

from pathtracer.backend import Ref, f32, i32, ti, vec3
from pathtracer.scene.camera import Camera
from pathtracer.scene.scene import Scene
from pathtracer.scene.solids import MAX_DEPTH, solids_around, typical

_LEVELS = MAX_DEPTH + 1  # level 0 is the vacuum

_COLUMNS = ("ior", "red", "green", "blue")  # the last three are absorption
START = np.dtype(
    [("depth", "i4"), ("materials", "i4", _LEVELS), *((name, "f4", _LEVELS) for name in _COLUMNS)]
)
Media: Any = ti.types.struct(
    depth=i32,
    materials=ti.types.vector(_LEVELS, i32),
    **dict.fromkeys(_COLUMNS, ti.types.vector(_LEVELS, f32)),
)
# Passing a boundary: the relative index, the absorption beyond, and the level that it leaves (0 if none).
Boundary: Any = ti.types.struct(eta=f32, absorption=vec3, level=i32)


def media_around(scene: Scene, camera: Camera, material_addresses: np.ndarray) -> Any:
    """The START record of a camera."""
    record = np.zeros((), START)
    record["ior"] = 1
    for level, index in enumerate(solids_around(scene, camera.position)[-MAX_DEPTH:], 1):
        material: Any = scene.objects[index].material
        record["depth"], record["materials"][level] = level, material_addresses[index]
        absorption = np.broadcast_to(typical(getattr(material, "absorption", 0)), 3)
        for name, value in zip(_COLUMNS, [np.ravel(typical(material.ior))[0], *absorption], strict=True):
            record[name][level] = value
    return record


@ti.func
def start(record: Ref) -> Media:
    return Media(record.depth, record.materials, record.ior, record.red, record.green, record.blue)


@ti.func
def absorption_at(media: Ref, level: i32) -> vec3:
    return vec3(media.red[level], media.green[level], media.blue[level])


@ti.func
def boundary(media: Ref, address: i32, material: Ref, inside: i32) -> Boundary:
    """Leaving by a material that was never entered leaves the innermost solid: one solid may have several."""
    depth = media.depth
    result = Boundary(material.ior / media.ior[depth], material.absorption, 0)
    if material.relative_ior:
        result = Boundary(ti.select(inside, 1 / material.ior, material.ior), absorption_at(media, depth), 0)
    elif inside:
        result.level = depth
        for level in range(1, depth + 1):
            if media.materials[level] == address:
                result.level = level
        beyond = ti.select(result.level == depth, ti.max(depth - 1, 0), depth)
        result.eta = ti.select(beyond == depth and depth > 0, 1.0, media.ior[beyond] / material.ior)
        result.absorption = absorption_at(media, beyond)
    return result


@ti.func
def _set(media: Ref, level: i32, address: i32, ior: f32, absorption: vec3) -> None:
    media.materials[level], media.ior[level] = address, ior
    media.red[level], media.green[level], media.blue[level] = absorption


@ti.func
def cross(media: Ref, passed: Ref, address: i32, material: Ref, inside: i32) -> i32:
    """Returns whether the solids lie deeper than can be tracked; the new one then replaces the innermost."""
    enters = not (inside or material.relative_ior)
    overflow = enters and media.depth == MAX_DEPTH
    if enters:
        media.depth += 1 - overflow
        _set(media, media.depth, address, material.ior, material.absorption)
    elif passed.level > 0:
        for level in range(passed.level + 1, media.depth + 1):
            _set(media, level - 1, media.materials[level], media.ior[level], absorption_at(media, level))
        media.depth -= 1
    return overflow
