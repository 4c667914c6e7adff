"""Exact spheres. A leaf holds one as a triangle with all corners at its centre, and minus its radius as the size."""

from typing import Any

from pathtracer.compute.types import ArrayRef, Normal3Ref, Point3Ref, ValueRef, Vec3Ref, f32, ti
from pathtracer.compute.vectors import EPSILON, FAR, dot


@ti.func
def closest_approach(centre: Point3Ref, radius: ValueRef, origin: Point3Ref, direction: Vec3Ref) -> Any:
    """Returns the ray's parameter where it is nearest to the centre, and the x, y and z of its offset there.

    Last comes the square of half the chord, which is negative for a miss. It works by component, so it serves one
    sphere or all those of a leaf. This form keeps its precision for a small sphere far away (Haines et al., Precision
    Improvements for Ray/Sphere Intersection, 2019).
    """
    x = origin.x - centre.x
    y = origin.y - centre.y
    z = origin.z - centre.z
    scale = 1 / dot(direction, direction)
    along = -(x * direction.x + y * direction.y + z * direction.z) * scale
    x, y, z = x + along * direction.x, y + along * direction.y, z + along * direction.z
    return along, x, y, z, (radius * radius - (x * x + y * y + z * z)) * scale


@ti.func
def may_cross(
    centres: ArrayRef, sizes: ValueRef, origin: Point3Ref, direction: Vec3Ref, near: ValueRef, far: ValueRef
) -> Any:
    """Tells for each lane of a leaf whether it holds a sphere whose chord overlaps the span from `near` to `far`."""
    along, _x, _y, _z, square = closest_approach(centres, sizes, origin, direction)
    half = ti.select(ti.select(sizes < 0, square, 0.0) > 0, ti.sqrt(abs(square)), -FAR)
    return along + half > near and along - half < far


@ti.func
def sphere_ray_offset(centre: Point3Ref, radius: f32, outward: Normal3Ref) -> f32:
    """Bounds the rounding error of a point on the sphere along its normal, as `ray_offset` does for a triangle."""
    return EPSILON * (4 * dot(abs(outward), abs(centre)) + 16 * radius)
