"""Percentage-closer filtering: Reeves, Salesin and Cook, Rendering Antialiased Shadows with Depth Maps (1987)."""

from pathtracer.compute.types import LampRef, LightingRef, Normal3, Point3Ref, f32, i32, ti, vec2, vec3
from pathtracer.compute.vectors import EPSILON
from pathtracer.raster.shadows.lookup import gap_at, map_for, receiver_in


@ti.func
def lit_fraction(lighting: LightingRef, lamp: LampRef, position: Point3Ref, lit_side: Normal3) -> f32:
    record = map_for(lighting, lamp, position)
    receiver = receiver_in(record, position, lit_side, vec3(0))
    size = record.size
    taps = record.taps
    first = ti.floor(receiver.place - 0.5 * taps, i32) + 1
    hidden = 0.0
    for row in range(ti.max(first.y, 0), ti.min(first.y + taps, size)):
        for column in range(ti.max(first.x, 0), ti.min(first.x + taps, size)):
            if gap_at(lighting, record, receiver, column, row) > 0:
                weight = ti.min(0.5 * taps - abs(vec2(column, row) - receiver.place), 1)
                hidden += weight.x * weight.y
    return ti.max(1 - hidden / (taps - 1) ** 2 * (1 + 8 * EPSILON), 0)
