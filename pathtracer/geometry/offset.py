"""How far a ray must start from a triangle so that rounding cannot put it on the wrong side."""

from pathtracer.backend import Ref, f32, ti, vec3
from pathtracer.vectors import EPSILON, dot, largest

_POSITION_ROUNDINGS = 4
_TEST_ROUNDINGS = 6
_MAX_SLIVER_GAIN = 64  # a sliver's bound grows without limit; the ray skips its own triangle anyway


@ti.func
def clearance(first_edge: Ref, second_edge: Ref, normal: vec3, double_area: f32, magnitude: vec3) -> f32:
    """A bound, along the normal, on the error of a point on the triangle and of the distance test.

    It is formed axis by axis, so it is nearly zero for a floor at y = 0 however large the floor is.
    `magnitude` is the largest value that went into each coordinate.
    """
    first, second = abs(first_edge), abs(second_edge)
    extent = first + second
    products = (first.yzx * second.zxy + first.zxy * second.yzx) * (1 / ti.max(double_area, 1e-37))
    test = ti.min(dot(extent, products), _MAX_SLIVER_GAIN * largest(extent)) + 1e-3 * largest(extent)
    return EPSILON * (_POSITION_ROUNDINGS * dot(abs(normal), magnitude) + _TEST_ROUNDINGS * test)
