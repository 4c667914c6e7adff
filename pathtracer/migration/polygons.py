"""Gives a scene's concave polygons the triangles that version 1 of its hash covered.

A hash cannot be undone, so only cutting them in the old way again can show that a stored render is of this scene.
"""

import weakref
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context

import numpy as np

from pathtracer.analysis.digest import content_hash
from pathtracer.errors import InputError
from pathtracer.formats.loading import mesh_readers
from pathtracer.formats.polygons import concave_cutter
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Scene

_Point = list[float]
_found: weakref.WeakKeyDictionary[Callable[[], Scene], dict[str, Mesh]] = weakref.WeakKeyDictionary()


def with_released_meshes(scene: Scene) -> Scene:
    """Returns the scene itself if the releases read all of its meshes as they are now."""
    released: dict[str, Mesh] = {}
    for read in filter(None, {mesh_readers.get(id(item.mesh)) for item in scene.objects}):
        if read not in _found:
            _found[read] = _released_meshes(read)
        released |= _found[read]
    if not released:
        return scene
    objects = [
        item.replace(mesh=released.get(content_hash([item.mesh]), item.mesh)) for item in scene.objects
    ]
    return scene.replace(objects=objects)


def _released_meshes(read: Callable[[], Scene]) -> dict[str, Mesh]:
    """Maps the hash of each mesh that is now cut differently to its old form.

    Both forms are read anew, since a file may have changed after the scene was loaded from it.
    """
    old_way = copy_context()
    old_way.run(concave_cutter.set, _clip_ears)
    with suppress(InputError):
        pairs = zip(read().objects, old_way.run(read).objects, strict=False)
        meshes = {content_hash([new.mesh]): old.mesh for new, old in pairs}
        return {key: mesh for key, mesh in meshes.items() if content_hash([mesh]) != key}
    return {}


def _clip_ears(outline: np.ndarray) -> np.ndarray:
    """Clips the first ear after the last one, as the releases did. Once no ear is left, it clips any corner."""
    ring, indices, corners = outline.tolist(), list(range(len(outline))), []
    at, has_ears = 0, True
    while len(ring) > 2:
        tried = 0
        while has_ears and not _is_ear(ring, ring[at - 1], ring[at], ring[(at + 1) % len(ring)]):
            at, tried = (at + 1) % len(ring), tried + 1
            has_ears = tried < len(ring)
        corners += [indices[(at + step) % len(ring)] for step in (-1, 0, 1)]
        del ring[at], indices[at]
        at %= len(ring)
    return np.array(corners)


def _is_ear(ring: list[_Point], a: _Point, b: _Point, c: _Point) -> bool:
    if (turn := _turn(a, b, c)) <= 0:
        return turn == 0
    inside = (p for p in ring if _turn(a, b, p) >= 0 and _turn(b, c, p) >= 0 and _turn(c, a, p) >= 0)
    return all(point in (a, b, c) for point in inside)


def _turn(a: _Point, b: _Point, c: _Point) -> float:
    area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
    return area if abs(area) > 1e-14 else 0.0
