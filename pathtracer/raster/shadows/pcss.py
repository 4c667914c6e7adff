"""Fernando, Percentage-Closer Soft Shadows (2005): the mean depth of the blockers sets the filter's width.

The taps lie on Vogel's spiral in world space, so that they cross the seams of a cube.
"""

from pathtracer.compute.types import LampRef, LightingRef, Normal3, Point3Ref, f32, ti, vec2, vec3
from pathtracer.compute.vectors import cross, normalize, perpendicular
from pathtracer.raster.shadows.lookup import map_for, nearest_gap, receiver_in
from pathtracer.sampling.warps import disk

_GOLDEN_TURN = (3 - 5**0.5) / 2
# The search for blockers spans this many radii of a lamp that is not distant. That finds those in the two thirds of the
# way that are nearest the point.
_SEARCH = 2


@ti.func
def lit_fraction(lighting: LightingRef, lamp: LampRef, position: Point3Ref, lit_side: Normal3) -> f32:
    own = map_for(lighting, lamp, position)
    is_distant = lamp.source.distant
    centre = receiver_in(own, position, lit_side, vec3(0))
    taps = own.taps * own.taps
    axis = ti.select(is_distant, lamp.source.direction, normalize(position - own.camera.position))
    first = perpendicular(axis)
    second = cross(axis, first)
    width = lamp.radius * ti.select(is_distant, ti.max(centre.depth - own.camera.near, 0), _SEARCH)
    hidden = 1
    for is_filter in range(2):
        count = ti.select(hidden > 0, taps, 0)
        gaps = 0.0
        hidden = 0
        for tap in range(count):
            turn = tap * _GOLDEN_TURN
            step = ti.max(width, centre.texel) * disk(
                vec2((tap + 0.5 * is_filter) / taps, turn - ti.floor(turn))
            )
            aside = step.x * first + step.y * second
            record = map_for(lighting, lamp, position + aside)
            receiver = receiver_in(record, position, lit_side, aside)
            gap = nearest_gap(lighting, record, receiver)
            hidden += gap > 0
            gaps += gap / ti.select(is_distant, 1, ti.max(receiver.depth, 1e-20))
        mean = gaps / ti.max(hidden, 1)
        width = lamp.radius * mean / ti.select(is_distant, 1, ti.max(1 - mean, 1e-3))
    return 1 - hidden / taps
