"""Turns cubic Bezier segments into tubes or ribbons of triangles."""

from collections.abc import Sequence

import numpy as np

from pathtracer.analysis.vertices import dot
from pathtracer.errors import InputError
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import unit

MAX_TRIANGLES = 2**26
# These are the least and the most steps along a segment, and sides around a tube.
_STEPS, _SIDES = (4, 32), (4, 16)
_TRIANGLE_BUDGET = 2**21  # Curves get coarser, as far as they can, to stay within this many triangles.
BSPLINE_TO_BEZIER = np.array([[1, 4, 1, 0], [0, 4, 2, 0], [0, 2, 4, 0], [0, 1, 4, 1]]) / 6
# A grid holds positions, normals, texture coordinates and triangles.
Grid = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def tessellation(count: int, fraction: float, is_straight: bool = False) -> tuple[int, int]:
    """Returns the steps along and the sides around each of `count` segments, given their `fraction` of all curves."""
    scale = np.sqrt(fraction * _TRIANGLE_BUDGET / (2 * count * _STEPS[1] * _SIDES[1]))
    steps, sides = (int(np.clip(scale * most, least, most)) for least, most in (_STEPS, _SIDES))
    steps = 1 if is_straight else steps
    if 2 * count * steps * sides > fraction * MAX_TRIANGLES:
        raise InputError(
            f"{count / fraction:,.0f} segments of curves would take over {MAX_TRIANGLES:,} triangles"
        )
    return steps, sides


def joined(grids: Sequence[Grid]) -> Mesh:
    starts = np.cumsum([0, *(len(grid[0]) for grid in grids)])
    positions, normals, uvs, _ = map(np.concatenate, zip(*grids, strict=True))
    triangles = np.concatenate([grid[3] + start for grid, start in zip(grids, starts, strict=False)])
    return Mesh(positions, triangles, normals=normals, uvs=uvs)


def tubes(controls: np.ndarray, widths: np.ndarray, normals: np.ndarray, steps: int, sides: int) -> Grid:
    """Sweeps segments, which have `widths` at their ends or their control points. With 0 `sides` they are ribbons."""
    t = np.linspace(0, 1, steps + 1)[:, None]
    cubic = t ** np.arange(4) * (1 - t) ** np.arange(4)[::-1] * (1, 3, 3, 1)
    centres = cubic @ controls
    inner = t.clip(1e-4, 1 - 1e-4)  # At an end, two control points may coincide.
    tangents = unit(
        (inner ** np.arange(3) * (1 - inner) ** np.arange(3)[::-1] * (1, 2, 1)) @ np.diff(controls, axis=1)
    )
    blend = cubic if widths.shape[1] == 4 else np.hstack([1 - t, t])
    radii = (widths[:, None] * blend).sum(axis=2)[..., None, None] / 2
    v = np.linspace(0, 1, (sides or 1) + 1)[:, None]
    if sides:
        first = _transported(tangents)
        second = np.cross(first, tangents)
        outward = first[:, :, None] * np.cos(2 * np.pi * v) + second[:, :, None] * np.sin(2 * np.pi * v)
        offsets = outward * radii / np.sinc(1 / sides)  # The polygon's mean width is then the circle's.
    else:
        across = unit(np.cross(_slerp(unit(normals), t), tangents))
        offsets = across[:, :, None] * radii * (2 * v - 1)
        outward = np.broadcast_to(np.cross(tangents, across)[:, :, None], offsets.shape)
    numbers = np.arange(offsets[..., 0].size).reshape(offsets.shape[:3])
    a, b, c, d = numbers[:, :-1, :-1], numbers[:, 1:, :-1], numbers[:, 1:, 1:], numbers[:, :-1, 1:]
    uvs = np.stack(np.broadcast_arrays(t, 1 - v.T), axis=-1)
    return (
        (centres[:, :, None] + offsets).reshape(-1, 3),
        outward.reshape(-1, 3).astype(np.float32),
        np.tile(uvs.reshape(-1, 2).astype(np.float32), (len(controls), 1)),
        np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3),
    )


def _transported(tangents: np.ndarray) -> np.ndarray:
    """Returns a vector at right angles to each tangent, which turns as little as it can along the segment."""
    vectors = np.empty_like(tangents)
    last = np.eye(3)[np.abs(tangents[:, 0]).argmin(axis=1)]
    for step in range(tangents.shape[1]):
        vectors[:, step] = last = unit(last - dot(last, tangents[:, step])[:, None] * tangents[:, step])
    return vectors


def _slerp(ends: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Interpolates between pairs of unit vectors along their arc. The result is not of unit length."""
    half_turns = np.arccos(dot(ends[:, 0], ends[:, 1]).clip(-1, 1))[:, None, None] / np.pi
    return ends[:, :1] * (1 - t) * np.sinc((1 - t) * half_turns) + ends[:, 1:] * t * np.sinc(t * half_turns)
