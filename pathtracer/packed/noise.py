"""Gradient noise: Perlin, Improving Noise (2002), with the last mix of Jenkins's lookup3 for his permutation.

The eight corners of a cell are the components of one vector.
"""

import operator
from typing import Any

from pathtracer.compute.types import Constant, ValueRef, i32, ti, u32, vec2, vec3
from pathtracer.compute.vectors import reduced

_SEED = 0xDEADBEEF + (3 << 2) + 13  # lookup3 starts from this for a key of three words.
_GAIN = 0.982  # This brings the noise to about the range from -1 to 1.
_CORNERS = [[(corner >> axis) & 1 for corner in range(8)] for axis in range(3)]


@ti.func
def _stirred(value: ValueRef, other: ValueRef, bits: Constant) -> Any:
    return (value ^ other) - ((other << bits) | (other >> (32 - bits)))


@ti.func
def _hashes(cell: ti.math.ivec3) -> Any:
    a, b, c = [ti.cast(cell[axis] + ti.Vector(_CORNERS[axis]), u32) + u32(_SEED) for axis in range(3)]
    c = _stirred(c, b, 14)
    a = _stirred(a, c, 11)
    b = _stirred(b, a, 25)
    c = _stirred(c, b, 16)
    a = _stirred(a, c, 4)
    b = _stirred(b, a, 14)
    return ti.cast(_stirred(c, b, 24) & u32(15), i32)


@ti.func
def _along_gradients(codes: ValueRef, x: ValueRef, y: ValueRef, z: ValueRef) -> Any:
    """Takes dot products with the directions to the middles of a cube's twelve edges, which four bits choose."""
    first = ti.select(codes < 8, x, y)
    second = ti.select(codes < 4, y, ti.select((codes & 13) == 12, x, z))
    return first * (1 - 2 * (codes & 1)) + second * (1 - (codes & 2))


@ti.func
def gradient_noise(cell: ti.math.ivec3, within: vec3, step: vec3, with_slope: Constant) -> vec2:
    """Returns the noise at `within` of that cell and, if `with_slope`, its derivative along `step`."""
    codes = _hashes(cell)
    x, y, z = [within[axis] - ti.Vector(_CORNERS[axis]) for axis in range(3)]
    heights = _along_gradients(codes, x, y, z)
    fade = within * within * within * (within * (6 * within - 15) + 10)
    wx, wy, wz = [ti.select(ti.Vector(_CORNERS[axis]), fade[axis], 1 - fade[axis]) for axis in range(3)]
    result = vec2(reduced(operator.add, heights * wx * wy * wz), 0)
    if ti.static(with_slope):
        rate = 30 * (within * (1 - within)) * (within * (1 - within)) * step
        dx, dy, dz = [rate[axis] * (2 * ti.Vector(_CORNERS[axis]) - 1) for axis in range(3)]
        rises = _along_gradients(codes, step.x, step.y, step.z) * wx * wy * wz
        result.y = reduced(operator.add, rises + heights * ((dx * wy + wx * dy) * wz + wx * wy * dz))
    return _GAIN * result
