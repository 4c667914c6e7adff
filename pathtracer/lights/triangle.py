"""Samples emissive triangles uniformly over their solid angle or, where they look small, over their area.

The map is Arvo's, in the form of Peters, BRDF Importance Sampling for Polygonal Lights (2021).
"""

from typing import Any

from pathtracer.compute.elementary import atan2pi
from pathtracer.compute.types import Direction3, Point3Ref, Ref, ShapeRef, f32, ti, vec2, vec3
from pathtracer.compute.vectors import PI, cross, dot
from pathtracer.sampling import warps

# Below this the triangle is small, thin or seen nearly from its own plane, and float32 loses its solid angle.
_LEAST_VOLUME = 0.005

# A view has the directions of the corners and the `inverses` of their distances. The triangle fills that `fraction` of
# a hemisphere. The tangent of half its solid angle is `volume` / (`near` + `far`) (Van Oosterom and Strackee, 1983).
_View: Any = ti.types.struct(
    a=Direction3, b=Direction3, c=Direction3, inverses=vec3, volume=f32, near=f32, far=f32, fraction=f32
)


@ti.func
def _view(shape: ShapeRef, position: Point3Ref) -> _View:
    a, b, c = shape.a - position, shape.b - position, shape.c - position
    inverses = 1 / ti.sqrt(vec3(dot(a, a), dot(b, b), dot(c, c)) + 1e-37)
    a, b, c = a * inverses.x, b * inverses.y, c * inverses.z
    volume = abs(dot(a, cross(b - a, c - a)))
    near = 0.5 * dot(a + b, a + b)
    far = dot(a + b, c)
    return _View(a, b, c, inverses, volume, near, far, atan2pi(volume, near + far))


@ti.func
def _pdf(view: Ref) -> f32:
    return ti.select(view.volume > _LEAST_VOLUME, 1 / (2 * PI * view.fraction), 0.0)


@ti.func
def pdf(shape: ShapeRef, position: Point3Ref) -> f32:
    """Returns the density by solid angle, or 0 if the triangle is sampled over its area."""
    return _pdf(_view(shape, position))


@ti.func
def sample(shape: ShapeRef, position: Point3Ref, u: vec2) -> vec3:
    """Returns the barycentrics of the second and third corner, and what `pdf` gives.

    The first number cuts off a fraction of the solid angle, by an arc from b to a point between a and c. The second
    picks a point on that arc. Both points are kept as sums of the corners, which gives the barycentrics.
    """
    view = _view(shape, position)
    cos, sin = warps.circle(0.5 * u.x * view.fraction)
    parts = vec2(view.volume * cos - view.far * sin, view.near * sin)
    mirror = parts.x * view.a + parts.y * view.c
    parts = parts * (2 * dot(view.a, mirror) / (dot(mirror, mirror) + 1e-30)) - vec2(1, 0)
    end = parts.x * view.a + parts.y * view.c
    drop, rest = 0.5 * dot(end - view.b, end - view.b), 0.5 * dot(end + view.b, end + view.b)
    along = ti.sqrt(u.y * (1 + (1 - u.y) * drop / (rest + 1e-20)))
    weights = vec3(along * parts.x, 1 - along + (along - u.y) * drop, along * parts.y)
    weights = ti.max(weights, 0) * view.inverses
    on_arc = weights.yz / (weights.x + weights.y + weights.z + 1e-37)
    return vec3(ti.select(view.volume > _LEAST_VOLUME, on_arc, warps.triangle(u)), _pdf(view))
