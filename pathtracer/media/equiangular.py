"""Samples distances along a ray by the inverse square of the distance to a light.

It follows Kulla and Fajardo, Importance Sampling Techniques for Path Tracing in Participating Media (2012).
"""

from typing import Any

from pathtracer.compute.elementary import atan2pi, sincospi
from pathtracer.compute.types import Direction3, Direction3Ref, Point3, Point3Ref, Ref, f32, ti, vec2
from pathtracer.compute.vectors import FAR, PI, dot

# The light lies `aside` from the ray, at the distance `along` it. From there the stretch is seen from the angle `first`
# on, and spans `angle`. Both are in half turns.
Sweep: Any = ti.types.struct(along=f32, aside=f32, first=f32, angle=f32)


@ti.func
def sweep(origin: Point3Ref, direction: Direction3Ref, stretch: vec2, light: Point3Ref) -> Sweep:
    """Finds how the light sees a stretch of a ray. A light on the ray counts as beside it, by what float32 resolves."""
    along = dot(light - origin, direction)
    offset = light - origin - along * direction
    aside = ti.max(ti.sqrt(dot(offset, offset)), 1e-4 * abs(along), 1e-15)
    angles = atan2pi(stretch - along, vec2(aside))
    return Sweep(along, aside, angles.x, angles.y - angles.x)


@ti.func
def sample(swept: Ref, u: f32) -> f32:
    sine, cosine = sincospi(swept.first + u * swept.angle)
    return swept.along + swept.aside * sine / ti.max(cosine, 1e-7)


@ti.func
def density(swept: Ref, distance: f32) -> f32:
    slope = ti.min(abs(distance - swept.along) / swept.aside, 1e9)
    return 1 / (PI * ti.max(swept.angle, 1e-9) * swept.aside * (1 + slope * slope))


@ti.func
def in_cone(origin: Point3Ref, direction: Direction3Ref, apex: Point3, axis: Direction3, cosine: f32) -> vec2:
    """Returns the stretch of a line, or a little more, that lies within a cone narrower than a half-space."""
    along = dot(apex - origin, direction)
    nearest = origin + along * direction - apex
    square = ti.max(cosine * cosine - 1e-4, 0)
    slope, height = dot(direction, axis), dot(nearest, axis)
    a, half_b, c = slope * slope - square, slope * height, height * height - square * dot(nearest, nearest)
    a = ti.select(abs(a) < 1e-9, 1e-9, a)
    discriminant = half_b * half_b - a * c
    q = -half_b - ti.select(half_b < 0, -1.0, 1.0) * ti.sqrt(ti.max(discriminant, 1e-30))
    low, high = along + ti.min(q / a, c / q), along + ti.max(q / a, c / q)
    stretch = ti.select(discriminant > 0 and height > 0, vec2(low, high), vec2(0))
    if a > 0:
        stretch = ti.select(slope > 0, vec2(high, FAR), vec2(-FAR, low))
    return stretch
