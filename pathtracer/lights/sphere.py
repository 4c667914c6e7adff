"""Samples emissive spheres uniformly over the cone that they fill or, from within, over their area."""

from typing import Any

from pathtracer.compute.types import Direction3, Point3Ref, ShapeRef, ValueRef, f32, ti, vec2
from pathtracer.compute.vectors import PI, dot
from pathtracer.sampling import warps

_MOST_SINE_SQUARED = 0.999  # A point on the surface must count as within, however it is rounded.

# `axis` points from the centre to the viewer. `sine_squared` is of the cone's half angle, and `height` is 1 minus that
# angle's cosine.
_Cone: Any = ti.types.struct(axis=Direction3, sine_squared=f32, height=f32)


@ti.func
def _cone(shape: ShapeRef, position: Point3Ref) -> _Cone:
    offset = position - shape.a
    square = dot(offset, offset) + 1e-37
    sine_squared = ti.min(shape.radius * shape.radius / square, 1)
    return _Cone(offset / ti.sqrt(square), sine_squared, sine_squared / (1 + ti.sqrt(1 - sine_squared)))


@ti.func
def sample_outward(shape: ShapeRef, position: Point3Ref, u: vec2) -> Direction3:
    """Samples a point, and returns the direction to it from the centre. The law of cosines gives that without a ray."""
    cone = _cone(shape, position)
    drop = 2 * u.x
    if cone.sine_squared < _MOST_SINE_SQUARED:
        fall = u.x * cone.height
        fraction = ti.min(fall * (2 - fall) / cone.sine_squared, 1)
        drop = 1 - fraction * ti.sqrt(cone.sine_squared) - (1 - fall) * ti.sqrt(1 - fraction)
    return warps.cone(
        vec2(drop, u.y), ti.select(dot(cone.axis, cone.axis) > 0.5, cone.axis, Direction3(0, 0, 1)), 1
    )


@ti.func
def pdf(shape: ShapeRef, position: Point3Ref, faces_position: ValueRef, by_area: f32) -> f32:
    """Returns the density by solid angle of a point on the sphere, which from within is `by_area`.

    `faces_position` says that the outside of the sphere faces `position` at that point.
    """
    cone = _cone(shape, position)
    by_cone = ti.select(faces_position, 1 / ti.max(2 * PI * cone.height, 1e-30), 0)
    return ti.select(cone.sine_squared < _MOST_SINE_SQUARED, by_cone, by_area)
