"""Samples directions toward a few rectangles in space, each uniformly by area.

Each cell of a guide has its own CDF over the rectangles, of PATCHES + 1 entries. It starts at 0 and may end below 1.
"""

from typing import Any

import numpy as np

from pathtracer.compute.types import (
    Direction3,
    Direction3Ref,
    PatchRef,
    Point3Ref,
    ValueRef,
    f32,
    i32,
    ti,
    vec2,
)
from pathtracer.compute.vectors import dot

PATCHES = 8
# The rows of `to_patch` give a point's coordinate along each side, from 0 to 1, and its height above the plane.
PATCH = np.dtype([("corner", "f4", 3), ("sides", "f4", (2, 3)), ("to_patch", "f4", (3, 3)), ("area", "f4")])
PATCH_WORDS = PATCH.itemsize // 4
_MOST_DENSITY = 1e18

PatchSample: Any = ti.types.struct(direction=Direction3, density=f32)


def densities(patch: np.ndarray, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Computes `density` in NumPy, for one ray in each row."""
    start = (origins - patch["corner"]) @ patch["to_patch"].T
    step = directions @ patch["to_patch"].T
    with np.errstate(all="ignore"):
        distance = -start[:, 2] / step[:, 2]
        across = start[:, :2] + distance[:, None] * step[:, :2]
        hits = (distance > 0) & (np.abs(across - 0.5) <= 0.5).all(axis=1)
        return np.where(hits, distance**2 / (patch["area"] * np.abs(step[:, 2])), 0)


@ti.func
def _by_solid_angle(patch: PatchRef, squared_distance: f32, cosine: f32) -> f32:
    return ti.min(squared_distance / ti.max(patch.area * abs(cosine), 1e-37), _MOST_DENSITY)


@ti.func
def density(patch: PatchRef, origin: Point3Ref, direction: Direction3Ref) -> f32:
    """Returns the pdf by solid angle with which `sample` gives the direction, or 0 if the ray misses the patch."""
    rows = ti.static(patch.to_patch)
    offset = origin - patch.corner
    cosine = dot(rows[2], direction)
    distance = -dot(rows[2], offset) / ti.select(abs(cosine) < 1e-20, 1e-20, cosine)
    point = offset + distance * direction
    hits = distance > 0 and ti.max(abs(dot(rows[0], point) - 0.5), abs(dot(rows[1], point) - 0.5)) <= 0.5
    return ti.select(hits, _by_solid_angle(patch, distance * distance, cosine), 0.0)


@ti.func
def sample(patch: PatchRef, origin: Point3Ref, u: vec2) -> PatchSample:
    """Returns the pdf with the direction, since near the patch's plane `density` could miss the patch by rounding."""
    offset = patch.corner - origin + u.x * patch.sides[0] + u.y * patch.sides[1]
    squared_distance = dot(offset, offset) + 1e-37
    direction = offset * (1 / ti.sqrt(squared_distance))
    return PatchSample(direction, _by_solid_angle(patch, squared_distance, dot(patch.to_patch[2], direction)))


@ti.func
def choose(sums: ValueRef, u: f32) -> i32:
    """Returns the patch that `u` selects from the CDF `sums`, or PATCHES if it selects none."""
    index = 0
    for end in ti.static(range(1, PATCHES + 1)):
        index += i32(u >= sums[end])
    return index
