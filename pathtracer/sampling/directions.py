"""Tables of directions: the opened octahedron is cut into bins, each with its own chance.

A table has TICKETS equally likely tickets, of a byte each, that name a bin; and then each bin's count of them,
in two bytes. The tickets follow a Hilbert curve, so that numbers that are evenly spread give directions that are.
"""

from typing import Any

import numpy as np

from pathtracer.compute.types import ArrayRef, Vec3Ref, f32, i32, ti, vec2, vec3
from pathtracer.sampling import warps

SIDE = 16
BINS, TICKETS = SIDE * SIDE, 512
_COUNTS = TICKETS // 4
TABLE_WORDS = _COUNTS + BINS // 2

Binned: Any = ti.types.struct(bin=i32, density=f32)


def _hilbert_curve(side: int) -> np.ndarray:
    if side == 1:
        return np.zeros((1, 2), int)
    half = side // 2
    part = _hilbert_curve(half)
    turned = part[:, ::-1]
    return np.concatenate([turned, part + np.array([0, half]), part + half, (side - 1, half - 1) - turned])


def tables(weights: np.ndarray) -> np.ndarray:
    """A row of words for each row of weights. A bin of little weight may get no ticket."""
    order = _hilbert_curve(SIDE) @ (1, SIDE)
    running = np.cumsum(weights[:, order], axis=1)
    counts = np.diff(np.rint(running / running[:, -1:] * TICKETS).astype(np.int32), prepend=np.int32(0))
    tickets = np.tile(order.astype(np.uint8), len(weights)).repeat(counts.ravel())
    counts = np.ascontiguousarray(counts[:, np.argsort(order)], "<i2")
    return np.hstack([tickets.view("<i4").reshape(len(weights), -1), counts.view("<i4")])


def solid_angles() -> np.ndarray:
    """Of each bin, nearly."""
    x, y = np.abs(np.meshgrid(*[(np.arange(SIDE) + 0.5) * 2 / SIDE - 1] * 2))
    z = 1 - x - y
    x, y = np.where(z < 0, 1 - y, x), np.where(z < 0, 1 - x, y)
    square = x * x + y * y + z * z
    return (4 / BINS / (square * np.sqrt(square))).ravel()


@ti.func
def look_up(words: ArrayRef, table: i32, direction: Vec3Ref) -> Binned:
    square = ti.min(ti.cast((warps.fold(direction) + 1) * (SIDE / 2), i32), SIDE - 1)
    index = (square.y * SIDE + square.x) & (BINS - 1)
    size = abs(direction.x) + abs(direction.y) + abs(direction.z)
    count = (words[table + _COUNTS + (index >> 1)] >> (16 * (index & 1))) & 0xFFFF
    return Binned(index, count * (BINS / 4 / TICKETS) / (size * size * size))


@ti.func
def sample(words: ArrayRef, table: i32, u: vec2) -> vec3:
    ticket = ti.min(i32(u.x * TICKETS), TICKETS - 1)
    index = words[table + (ticket >> 2)] >> (8 * (ticket & 3))
    within = vec2(u.x * TICKETS - ticket, u.y) * 0.9999 + 0.00005  # so that rounding keeps it in its bin
    return warps.unfold(((ti.Vector([index, index >> 4]) & (SIDE - 1)) + within) * (2 / SIDE) - 1)
