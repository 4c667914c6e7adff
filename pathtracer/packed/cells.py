"""Cellular noise: Worley, A Cellular Texture Basis Function (1996), with the hashes that MaterialX gives its cells."""

from typing import Any

from pathtracer.compute.types import ValueRef, f32, i32, ti, u32, vec2, vec3
from pathtracer.compute.vectors import dot
from pathtracer.packed.noise import final_mix, first_word, turned_left


@ti.func
def _words(cell: ti.math.ivec3, count: i32) -> Any:
    """Starts lookup3 on a key of `count` words."""
    return ti.cast(cell, u32) + first_word(count)


@ti.func
def _fraction(words: ValueRef) -> f32:
    return ti.cast(final_mix(words.x, words.y, words.z) >> u32(8), f32) / 2**24


@ti.func
def _stirred_words(cell: ti.math.ivec3) -> Any:
    """Takes in the first three words of a key of four, by the main mix of lookup3."""
    words = _words(cell, 4)
    for index, bits in ti.static(enumerate((4, 6, 8, 16, 19, 4))):
        changed, added, other = ti.static(index % 3, (index + 1) % 3, (index + 2) % 3)
        words[changed] = (words[changed] - words[other]) ^ turned_left(words[other], bits)
        words[other] += words[added]
    return words


@ti.func
def _point_in(cell: ti.math.ivec3, is_flat: i32) -> vec3:
    """Returns a random point of the unit cube or square. The index of each coordinate is the last word of its key."""
    words = ti.select(is_flat, _words(cell, 3), _stirred_words(cell))
    last = ti.cast(ti.Vector([1 - is_flat, 0, is_flat]), u32)
    point = vec3(0)
    for axis in range(3 - is_flat):
        point[axis] = _fraction(words + last * u32(axis))
    return point


@ti.func
def cellular_noise(
    cell: ti.math.ivec3, within: vec3, step: vec3, is_flat: i32, jitter: f32, rank: i32
) -> vec2:
    """Returns the distance to the point that is nearest after `rank` others, and its derivative along `step`.

    With a negative `rank`, it returns the random value of the nearest point's cell. If `is_flat`, each z must be 0.
    """
    # These are the three least squares of distances, and half of their derivatives.
    squares, rises = vec3(1e6), vec3(0)
    nearest = cell
    for index in range(ti.select(jitter == 0 and rank < 0, 0, ti.select(is_flat, 9, 27))):
        offset = ti.math.ivec3(index % 3, index // 3 % 3, index // 9 + is_flat) - 1
        away = within - (offset + 0.5 + jitter * (_point_in(cell + offset, is_flat) - 0.5))
        away.z *= 1 - is_flat
        square, rise = dot(away, away), dot(away, step)
        if square < squares.x:
            nearest = cell + offset
        for place in ti.static(range(3)):
            if square < squares[place]:
                square, squares[place] = squares[place], square
                rise, rises[place] = rises[place], rise
    distance = ti.sqrt(squares[ti.max(rank, 0)])
    slope = rises[ti.max(rank, 0)] / ti.max(distance, 1e-20)
    return ti.select(rank < 0, vec2(_fraction(_words(nearest, 3 - is_flat)), 0), vec2(distance, slope))
