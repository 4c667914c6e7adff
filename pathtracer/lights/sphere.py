"""Emissive spheres: sampled evenly over the cone that they fill, or from within over their area."""

from typing import Any

from pathtracer.compute.types import ShapeRef, ValueRef, Vec3Ref, f32, ti, vec2, vec3
from pathtracer.compute.vectors import PI, dot
from pathtracer.sampling import warps

_MOST_SINE_SQUARED = 0.999  # a point on the surface must count as within, however it is rounded

# The way from the centre to the viewer, and the squared sine and 1 - cosine of the half angle.
_Cone: Any = ti.types.struct(axis=vec3, sine_squared=f32, height=f32)


@ti.func
def _cone(shape: ShapeRef, position: Vec3Ref) -> _Cone:
    offset = position - shape.a
    square = dot(offset, offset) + 1e-37
    sine_squared = ti.min(shape.radius * shape.radius / square, 1)
    return _Cone(offset / ti.sqrt(square), sine_squared, sine_squared / (1 + ti.sqrt(1 - sine_squared)))


@ti.func
def sample_outward(shape: ShapeRef, position: Vec3Ref, u: vec2) -> vec3:
    """The way from the centre to the point that is chosen. The law of cosines gives it without a ray."""
    cone = _cone(shape, position)
    drop = 2 * u.x
    if cone.sine_squared < _MOST_SINE_SQUARED:
        fall = u.x * cone.height
        fraction = ti.min(fall * (2 - fall) / cone.sine_squared, 1)
        drop = 1 - fraction * ti.sqrt(cone.sine_squared) - (1 - fall) * ti.sqrt(1 - fraction)
    return warps.cone(
        vec2(drop, u.y), ti.select(dot(cone.axis, cone.axis) > 0.5, cone.axis, vec3(0, 0, 1)), 1
    )


@ti.func
def pdf(shape: ShapeRef, position: Vec3Ref, faces_position: ValueRef, by_area: f32) -> f32:
    """`faces_position` says that the outside of the sphere does there."""
    cone = _cone(shape, position)
    by_cone = ti.select(faces_position, 1 / ti.max(2 * PI * cone.height, 1e-30), 0)
    return ti.select(cone.sine_squared < _MOST_SINE_SQUARED, by_cone, by_area)
