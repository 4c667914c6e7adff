"""Gradient noise: Perlin, Improving Noise (2002), with the last mix of Jenkins's lookup3 for his permutation.

The eight corners of a cell are the components of one vector.
"""

import operator
from typing import Any

from pathtracer.compute.types import Constant, ValueRef, i32, ti, u32, vec2, vec3
from pathtracer.compute.vectors import reduced

_SEED = 0xDEADBEEF + 13
_GAIN = 0.982  # This brings the noise to about the range from -1 to 1.
_FLAT_GAIN = 0.6616
_CORNERS = [[(corner >> axis) & 1 for corner in range(8)] for axis in range(3)]


@ti.func
def first_word(count: i32) -> u32:
    """Returns what lookup3 starts from for a key of so many words."""
    return u32(_SEED) + u32(4 * count)


@ti.func
def turned_left(value: ValueRef, bits: Constant) -> Any:
    return (value << bits) | (value >> (32 - bits))


@ti.func
def _stirred(value: ValueRef, other: ValueRef, bits: Constant) -> Any:
    return (value ^ other) - turned_left(other, bits)


@ti.func
def final_mix(first: ValueRef, second: ValueRef, third: ValueRef) -> Any:
    c = _stirred(third, second, 14)
    a = _stirred(first, c, 11)
    b = _stirred(second, a, 25)
    c = _stirred(c, b, 16)
    a = _stirred(a, c, 4)
    b = _stirred(b, a, 14)
    return _stirred(c, b, 24)


@ti.func
def _hashes(cell: ti.math.ivec3, byte: i32, is_flat: i32) -> Any:
    a, b, c = [
        ti.cast(cell[axis] + ti.Vector(_CORNERS[axis]), u32) + first_word(3 - is_flat) for axis in range(3)
    ]
    return ti.cast((final_mix(a, b, c) >> u32(8 * byte)) & u32(15), i32)


@ti.func
def _along_gradients(codes: ValueRef, x: ValueRef, y: ValueRef, z: ValueRef, is_flat: i32) -> Any:
    """Takes dot products with the directions to the middles of a cube's twelve edges, which four bits choose.

    In a plane, three bits choose among the eight directions of a knight's moves.
    """
    first = ti.select(codes < 8, x, y)
    second = ti.select(codes < 4, y, ti.select((codes & 13) == 12, x, z))
    if is_flat:
        first, second = ti.select((codes & 4) == 0, x, y), 2 * ti.select((codes & 4) == 0, y, x)
    return first * (1 - 2 * (codes & 1)) + second * (1 - (codes & 2))


@ti.func
def gradient_noise(
    cell: ti.math.ivec3, within: vec3, step: vec3, byte: i32, is_flat: i32, with_slope: Constant
) -> vec2:
    """Returns the noise at `within` of that cell and, if `with_slope`, its derivative along `step`.

    Each `byte` of the hash gives another noise. If `is_flat`, each z must be 0.
    """
    codes = _hashes(cell, byte, is_flat)
    x, y, z = [within[axis] - ti.Vector(_CORNERS[axis]) for axis in range(3)]
    heights = _along_gradients(codes, x, y, z, is_flat)
    fade = within * within * within * (within * (6 * within - 15) + 10)
    wx, wy, wz = [ti.select(ti.Vector(_CORNERS[axis]), fade[axis], 1 - fade[axis]) for axis in range(3)]
    result = vec2(reduced(operator.add, heights * wx * wy * wz), 0)
    if ti.static(with_slope):
        rate = 30 * (within * (1 - within)) * (within * (1 - within)) * step
        dx, dy, dz = [rate[axis] * (2 * ti.Vector(_CORNERS[axis]) - 1) for axis in range(3)]
        rises = _along_gradients(codes, step.x, step.y, step.z, is_flat) * wx * wy * wz
        result.y = reduced(operator.add, rises + heights * ((dx * wy + wx * dy) * wz + wx * wy * dz))
    return ti.select(is_flat, _FLAT_GAIN, _GAIN) * result
