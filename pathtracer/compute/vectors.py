"""Small vector maths for kernels. Taichi's own `dot`, `cross`, `norm` and `sum` take four times as long to compile."""

import functools
import math
from collections.abc import Callable
from typing import Any

from pathtracer.compute.lazy_taichi import builds_code, element, variable
from pathtracer.compute.types import Direction3, Vec3Ref, VectorsRef, f32, i32, ti, vec3

PI = math.pi
EPSILON = 2.0**-24  # This is the relative rounding error of one float32 operation.
FAR = 1e30  # This stands for infinity, but gives 0 when multiplied by 0.


@builds_code
def reduced(operation: Callable[[Any, Any], Any], vector: Any) -> Any:
    """Folds a vector's components with `operation`, from the first to the last."""
    copy = variable(vector)
    return functools.reduce(operation, [element(copy, index) for index in range(copy.n)])


@ti.func
def dot(a: Vec3Ref, b: Vec3Ref) -> f32:
    p = a * b
    return p.x + p.y + p.z


@ti.func
def cross(a: vec3, b: vec3) -> vec3:
    return a.yzx * b.zxy - a.zxy * b.yzx


@ti.func
def normalize(v: vec3) -> vec3:
    """Scales a vector to a length of 1. The zero vector stays zero."""
    p = v * v
    return v * (1 / ti.sqrt(p.x + p.y + p.z + 1e-37))


@ti.func
def largest(v: vec3) -> f32:
    first = ti.select(v.x > v.y, v.x, v.y)  # `ti.max` takes three instructions, since it looks for NaN.
    return ti.select(first > v.z, first, v.z)


@ti.func
def component(v: vec3, axis: i32) -> f32:
    """Returns `v[axis]`, in a form that LLVM can vectorise in a loop over lanes."""
    return ti.select(axis == 0, v.x, ti.select(axis == 1, v.y, v.z))


@ti.func
def combine(vectors: VectorsRef, weights: vec3) -> vec3:
    """Returns the weighted sum of three vectors: a matrix of columns times a vector, or barycentric interpolation."""
    return vectors[0] * weights.x + vectors[1] * weights.y + vectors[2] * weights.z


@ti.func
def project(vectors: VectorsRef, v: vec3) -> vec3:
    """Returns the dot product of `v` with each of three vectors, which is the transpose of `combine`."""
    x, y, z = vectors[0] * v, vectors[1] * v, vectors[2] * v
    return vec3(x.x + x.y + x.z, y.x + y.y + y.z, z.x + z.y + z.z)


@ti.func
def perpendicular(n: Direction3) -> Direction3:
    """Returns a unit vector at right angles to `n` (Duff et al., Building an Orthonormal Basis, Revisited)."""
    sign = ti.select(n.z < 0, -1.0, 1.0)
    a = -n.x / (sign + n.z)
    return Direction3(1 + sign * n.x * a, sign * n.y * a, -sign * n.x)


@ti.func
def is_finite(x: f32) -> i32:
    """Tests the exponent's bits, which works even where a driver assumes that there is no NaN."""
    return (ti.bit_cast(x, i32) & 0x7F800000) != 0x7F800000
