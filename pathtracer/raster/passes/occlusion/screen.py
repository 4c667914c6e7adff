"""The image of positions and normals that SSAO and GTAO read."""

from typing import Any

import numpy as np

from pathtracer.compute.records import Table, View
from pathtracer.compute.types import PointRef, ScreenRef, i32, ti, vec2
from pathtracer.compute.vectors import dot
from pathtracer.packed.camera import CAMERA

SETTINGS = np.dtype([("camera", CAMERA), ("size", "i4", 2), ("radius", "f4"), ("samples", "i4")])
POINT = np.dtype([("position", "f4", 3), ("normal", "f4", 3), ("geometric_normal", "f4", 3), ("depth", "f4")])
# A blocker must rise by an angle with this sine, so that rounding cannot make a plane hide itself.
_LEAST_ELEVATION = 0.02


class Screen(View):
    def __init__(self, settings: Any, points: Any) -> None:
        self.settings = Table(settings, SETTINGS)[0]
        self.points = Table(points, POINT)


@ti.func
def blocker_at(screen: ScreenRef, point: PointRef, place: vec2) -> ti.math.vec4:
    """Gives the offset from the point to what the screen shows at `place`, and then the depth of that.

    All four numbers are 0 unless it lies within the radius and above the point's plane.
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
