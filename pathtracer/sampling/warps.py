"""Maps from the unit square to other shapes."""

from pathtracer.compute.elementary import sincospi
from pathtracer.compute.types import Direction3, Normal3, f32, ti, vec2, vec3
from pathtracer.compute.vectors import cross, normalize, perpendicular


@ti.func
def circle(turn: f32) -> vec2:
    sin, cos = sincospi(2 * turn)
    return vec2(cos, sin)


@ti.func
def disk(u: vec2) -> vec2:
    return ti.sqrt(u.x) * circle(u.y)


@ti.func
def spherical_cap(u: vec2, height: f32) -> Direction3:
    """Samples the cap around +Z uniformly. Its `height` is 1 - cos(angle), so 2 gives the whole sphere."""
    drop = u.x * height
    return Direction3(ti.sqrt(ti.max(drop * (2 - drop), 0)) * circle(u.y), 1 - drop)


@ti.func
def cosine_hemisphere(u: vec2, normal: Normal3) -> Direction3:
    """Samples the pdf cos / pi around `normal`, by a uniform point on the unit sphere that rests on the surface."""
    return normalize(normal + spherical_cap(u, 2))


@ti.func
def cone(u: vec2, axis: Direction3, height: f32) -> Direction3:
    """Samples the cap around `axis` uniformly, with the pdf 1 / (2 pi height)."""
    local = spherical_cap(u, height)
    tangent = perpendicular(axis)
    return local.x * tangent + local.y * cross(axis, tangent) + local.z * axis


@ti.func
def triangle(u: vec2) -> vec2:
    """Samples the barycentrics of corners two and three (Heitz, A Low-Distortion Map Between Triangle and Square)."""
    half = 0.5 * ti.min(u.x, u.y)
    return u - half


@ti.func
def tent(u: vec2) -> vec2:
    """Samples the pdf 1 - |x| on [-1, 1], along each axis."""
    return ti.select(u < 0.5, 1, -1) * (ti.sqrt(2 * ti.min(u, 1 - u)) - 1)


@ti.func
def fold(outward: vec3) -> vec2:
    """Maps a vector's direction to the square [-1, 1]^2 by the octahedral map."""
    point = outward / ti.max(abs(outward.x) + abs(outward.y) + abs(outward.z), 1e-37)
    return ti.select(point.z < 0, ti.select(point.xy < 0, -1, 1) * (1 - abs(point.yx)), point.xy)


@ti.func
def unfold(flat: vec2) -> Direction3:
    """Inverts `fold`."""
    z = 1 - (abs(flat.x) + abs(flat.y))
    return normalize(vec3(ti.select(z < 0, ti.select(flat < 0, -1, 1) * (1 - abs(flat.yx)), flat), z))
