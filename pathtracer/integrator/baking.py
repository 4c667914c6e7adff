"""Paths that start at the texels of a light map. The surface there counts as white, and is seen head-on."""

from typing import Any

import numpy as np

from pathtracer.backend import Ref, ti
from pathtracer.device.material import material_words
from pathtracer.device.point import point_at, spot_at
from pathtracer.geometry.traversal import NONE, Hit, Place
from pathtracer.records import Table

START = np.dtype(
    [("slot", "i4"), ("instance", "i4"), ("weights", "f4", 2)]
)  # the slot is NONE off the surface
_START_WORDS = START.itemsize // 4


@ti.func
def first_hit(context: Ref, path: Ref) -> Hit:
    scene = ti.static(context.scene)
    start = ti.static(Table(scene.heap, START, 1))[context.job.starts + path.pixel * _START_WORDS]
    hit = Hit(Place(start.slot, start.instance), 0, start.weights.x, start.weights.y)
    if start.slot != NONE:
        point = point_at(scene, start.slot, spot_at(scene, hit.place, hit.u, hit.v))
        path.ray.origin, path.ray.direction = point.position, -point.normal
    return hit


@ti.func
def white(context: Ref) -> Any:
    return ti.static(Table(context.scene.heap, ("i4", material_words(context.scene)), 1))[context.job.white]
