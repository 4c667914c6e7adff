"""The ray-triangle test: Möller-Trumbore, with cases near an edge settled by a watertight test.

Möller and Trumbore, Fast, Minimum Storage Ray/Triangle Intersection (1997), lets rays through shared
edges, because the two triangles round differently. So it decides only what lies farther from every edge
than its own rounding error. The rest goes to an edge test that is symmetric in the shared vertices.

`ray_offset` says how far a ray must start from a triangle so that rounding cannot put it on the wrong side.
"""

from operator import add
from typing import Any

from pathtracer.compute.types import (
    BvhRef,
    LeafRef,
    Normal3,
    Point3,
    Point3Ref,
    Ref,
    ValueRef,
    Vec3Ref,
    f32,
    i32,
    ti,
    vec3,
)
from pathtracer.compute.vectors import EPSILON, cross, dot, largest, reduced
from pathtracer.geometry.bvh import LEAF_SIZE, LEAF_WORDS

# This bounds the error of both tests, relative to (distance + size) * size * |direction|.
_EDGE_ERROR = 32 * EPSILON

_Lanes: Any = ti.types.vector(LEAF_SIZE, f32)
# `margin` is the smallest barycentric coordinate times the absolute determinant, known to within `error`.
Crossings: Any = ti.types.struct(distance=_Lanes, u=_Lanes, v=_Lanes, margin=_Lanes, error=_Lanes)
_POSITION_ROUNDINGS = 4
_TEST_ROUNDINGS = 6
_MAX_SLIVER_GAIN = 64  # A sliver's bound has no limit, but a ray skips its own triangle anyway.


@ti.func
def ray_offset(
    first_edge: Vec3Ref, second_edge: Vec3Ref, normal: Normal3, double_area: f32, magnitude: vec3
) -> f32:
    """Bounds, along the normal, the rounding error of a point on the triangle and of the distance test.

    The bound is formed axis by axis, so it is nearly zero for a floor at y = 0 however large the floor is.
    `magnitude` is the largest value that went into each coordinate.
    """
    first, second = abs(first_edge), abs(second_edge)
    extent = first + second
    products = (first.yzx * second.zxy + first.zxy * second.yzx) * (1 / ti.max(double_area, 1e-37))
    test = ti.min(dot(extent, products), _MAX_SLIVER_GAIN * largest(extent)) + 1e-3 * largest(extent)
    return EPSILON * (_POSITION_ROUNDINGS * dot(abs(normal), magnitude) + _TEST_ROUNDINGS * test)


@ti.func
def edge_error(direction: vec3) -> f32:
    return _EDGE_ERROR * (abs(direction.x) + abs(direction.y) + abs(direction.z))


@ti.func
def moller_trumbore(leaf: LeafRef, origin: Point3Ref, direction: Vec3Ref, ray_error: ValueRef) -> Crossings:
    """Finds where the ray crosses the plane of each triangle of a leaf. A parallel ray gives NaN or infinity.

    `ray_error` is the `edge_error` of the ray's direction.
    """
    ax, ay, az = leaf.a.x, leaf.a.y, leaf.a.z
    dx, dy, dz = direction.x, direction.y, direction.z
    e1x, e1y, e1z = leaf.b.x - ax, leaf.b.y - ay, leaf.b.z - az
    e2x, e2y, e2z = leaf.c.x - ax, leaf.c.y - ay, leaf.c.z - az
    sx, sy, sz = origin.x - ax, origin.y - ay, origin.z - az
    px, py, pz = dy * e2z - dz * e2y, dz * e2x - dx * e2z, dx * e2y - dy * e2x
    qx, qy, qz = sy * e1z - sz * e1y, sz * e1x - sx * e1z, sx * e1y - sy * e1x
    determinant = e1x * px + e1y * py + e1z * pz
    u, v = sx * px + sy * py + sz * pz, dx * qx + dy * qy + dz * qz
    w = determinant - u - v
    inverse = 1 / determinant
    size = leaf.size
    least, most = ti.select(u < v, u, v), ti.select(u > v, u, v)
    least = ti.select(least < w, least, w)
    most = -ti.select(most > w, most, w)
    error = (abs(sx) + abs(sy) + abs(sz) + size) * (size * ray_error)
    distance = (e2x * qx + e2y * qy + e2z * qz) * inverse
    return Crossings(distance, u * inverse, v * inverse, ti.select(least > most, least, most), error)


@ti.func
def corner(bvh: BvhRef, slot: i32, index: i32) -> Point3:
    point = bvh.corners[slot + index * 3 * LEAF_SIZE]
    return Point3(point.x, point.y, point.z)


@ti.func
def blended_corner(bvh: BvhRef, slot: i32, index: i32, blend: Ref) -> Point3:
    point = corner(bvh, slot, index)
    if ti.static(bvh.deforming):
        point += blend.fraction * (corner(bvh, slot + blend.offset * LEAF_WORDS, index) - point)
    return point


@ti.func
def passes_inside_edges(bvh: BvhRef, slot: i32, blend: Ref, origin: Point3Ref, direction: Vec3Ref) -> i32:
    """Applies the edge test of Woop, Benthin and Wald, Watertight Ray/Triangle Intersection (2013).

    Each edge function is a difference of two products. Comparing the products instead needs no double
    precision: rounding keeps their order or makes them equal, and a compiler cannot fuse a comparison.
    A ray exactly on an edge counts as moved aside, so that it meets a half-transparent surface only once.
    """
    size = abs(direction)
    z = ti.select(size.x > ti.max(size.y, size.z), 0, ti.select(size.y > size.z, 1, 2))
    x = ti.select(z == 2, 0, z + 1)
    xs = vec3(0)
    ys = vec3(0)
    along = direction
    for index in range(3):
        offset = blended_corner(bvh, slot, index, blend) - origin
        sheared = offset - along / along[z] * offset[z]
        xs[index], ys[index] = sheared[x], sheared[3 - x - z]
    first = xs * ys.yzx
    second = ys * xs.yzx
    on_edge, level = first == second, ys == ys.yzx
    first = ti.select(on_edge, ti.select(level, xs.yzx, ys), first)
    second = ti.select(on_edge, ti.select(level, xs, ys.yzx), second)
    return abs(reduced(add, ti.cast(first > second, i32) - ti.cast(first < second, i32))) == 3


@ti.func
def faces_ray(bvh: BvhRef, slot: i32, blend: Ref, direction: Vec3Ref) -> i32:
    """Tells whether the ray meets the triangle's front, from which its corners run counter-clockwise."""
    a, b, c = [blended_corner(bvh, slot, index, blend) for index in range(3)]
    return dot(cross(b - a, c - a), direction) < 0
