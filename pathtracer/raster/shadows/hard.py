"""Compares the depth with one texel: Williams, Casting Curved Shadows on Curved Surfaces (1978)."""

from pathtracer.compute.types import LampRef, LightingRef, Normal3, Point3Ref, f32, ti, vec3
from pathtracer.raster.shadows.lookup import map_for, nearest_gap, receiver_in


@ti.func
def lit_fraction(lighting: LightingRef, lamp: LampRef, position: Point3Ref, lit_side: Normal3) -> f32:
    record = map_for(lighting, lamp, position)
    return f32(nearest_gap(lighting, record, receiver_in(record, position, lit_side, vec3(0))) == 0)
