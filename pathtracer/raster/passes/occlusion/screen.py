"""The image of positions and normals that the methods read."""

from typing import Any

import numpy as np

from pathtracer.compute.records import Table, View
from pathtracer.compute.types import PointRef, ScreenRef, i32, ti, vec2
from pathtracer.compute.vectors import dot
from pathtracer.packed.camera import CAMERA

SETTINGS = np.dtype([("camera", CAMERA), ("size", "i4", 2), ("radius", "f4"), ("samples", "i4")])
POINT = np.dtype([("position", "f4", 3), ("normal", "f4", 3), ("geometric_normal", "f4", 3), ("depth", "f4")])
_LEAST_ELEVATION = 0.02  # as a sine: a plane must not hide itself by rounding


class Screen(View):
    def __init__(self, settings: Any, points: Any) -> None:
        self.settings = Table(settings, SETTINGS)[0]
        self.points = Table(points, POINT)


@ti.func
def blocker_at(screen: ScreenRef, point: PointRef, place: vec2) -> ti.math.vec4:
    """The way from the point to what the screen shows there, and its depth, if it is within reach and above the point.

    Otherwise the depth is 0.
    """
    size = screen.settings.size
    found = ti.math.vec4(0)
    if place.min() >= 0 and (size - place).min() > 0:
        other = screen.points[i32(place.y) * size.x + i32(place.x)]
        offset = other.position - point.position
        length = offset.norm()
        if (
            length < screen.settings.radius
            and dot(offset, point.geometric_normal) > _LEAST_ELEVATION * length
        ):
            found = ti.math.vec4(offset, other.depth)
    return found
