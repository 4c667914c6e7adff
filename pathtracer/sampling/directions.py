"""Tabulated distributions of directions, over a grid of bins on the octahedral map.

A table begins with an inverse CDF of ENTRIES equally likely bytes, each of which names a bin. Each bin's count of
entries follows, in two bytes. The entries follow a Hilbert curve, so stratified numbers give stratified directions.
"""

from typing import Any

import numpy as np

from pathtracer.compute.types import ArrayRef, Direction3, Direction3Ref, f32, i32, ti, vec2
from pathtracer.sampling import warps

SIDE = 16
BINS, ENTRIES = SIDE * SIDE, 512
_COUNTS = ENTRIES // 4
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
    """Packs each row of the bins' weights as a row of words. A bin of little weight may get no entry."""
    order = _hilbert_curve(SIDE) @ (1, SIDE)
    cdf = np.cumsum(weights[:, order], axis=1)
    counts = np.diff(np.rint(cdf / cdf[:, -1:] * ENTRIES).astype(np.int32), prepend=np.int32(0))
    entries = np.tile(order.astype(np.uint8), len(weights)).repeat(counts.ravel())
    counts = np.ascontiguousarray(counts[:, np.argsort(order)], "<i2")
    return np.hstack([entries.view("<i4").reshape(len(weights), -1), counts.view("<i4")])


def solid_angles() -> np.ndarray:
    """Returns each bin's solid angle, from the map's Jacobian at the bin's centre."""
    x, y = np.abs(np.meshgrid(*[(np.arange(SIDE) + 0.5) * 2 / SIDE - 1] * 2))
    z = 1 - x - y
    x, y = np.where(z < 0, 1 - y, x), np.where(z < 0, 1 - x, y)
    square = x * x + y * y + z * z
    return (4 / BINS / (square * np.sqrt(square))).ravel()


@ti.func
def look_up(words: ArrayRef, table: i32, direction: Direction3Ref) -> Binned:
    """Returns a direction's bin and its pdf by solid angle. `table` is an address in `words`."""
    square = ti.min(ti.cast((warps.fold(direction) + 1) * (SIDE / 2), i32), SIDE - 1)
    index = (square.y * SIDE + square.x) & (BINS - 1)
    size = abs(direction.x) + abs(direction.y) + abs(direction.z)
    count = (words[table + _COUNTS + (index >> 1)] >> (16 * (index & 1))) & 0xFFFF
    return Binned(index, count * (BINS / 4 / ENTRIES) / (size * size * size))


@ti.func
def sample(words: ArrayRef, table: i32, u: vec2) -> Direction3:
    entry = ti.min(i32(u.x * ENTRIES), ENTRIES - 1)
    index = words[table + (entry >> 2)] >> (8 * (entry & 3))
    within = vec2(u.x * ENTRIES - entry, u.y) * 0.9999 + 0.00005  # Rounding must not leave the bin.
    return warps.unfold(((ti.Vector([index, index >> 4]) & (SIDE - 1)) + within) * (2 / SIDE) - 1)
