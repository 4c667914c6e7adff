"""Cubic Bezier segments as tubes or ribbons of triangles."""

from collections.abc import Sequence

import numpy as np

from pathtracer.analysis.vertices import dot
from pathtracer.errors import InputError
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import unit

MAX_TRIANGLES = 2**26
_STEPS, _SIDES = (4, 32), (4, 16)  # along a segment and around a tube: the least, and the most
_AMPLE = 2**21  # triangles, past which they are spent sparingly
BSPLINE_TO_BEZIER = np.array([[1, 4, 1, 0], [0, 4, 2, 0], [0, 2, 4, 0], [0, 1, 4, 1]]) / 6
# A grid holds positions, normals, texture coordinates and triangles.
Grid = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def fineness(count: int, share: float) -> tuple[int, int]:
    """The steps along each of `count` segments and the sides around it, if they get that `share` of the triangles."""
    scale = np.sqrt(share * _AMPLE / (2 * count * _STEPS[1] * _SIDES[1]))
    steps, sides = (int(np.clip(scale * most, least, most)) for least, most in (_STEPS, _SIDES))
    if 2 * count * steps * sides > share * MAX_TRIANGLES:
        raise InputError(
            f"{count / share:,.0f} segments of curves would take over {MAX_TRIANGLES:,} triangles"
        )
    return steps, sides


def joined(grids: Sequence[Grid]) -> Mesh:
    starts = np.cumsum([0, *(len(grid[0]) for grid in grids)])
    positions, normals, uvs, _ = map(np.concatenate, zip(*grids, strict=True))
    triangles = np.concatenate([grid[3] + start for grid, start in zip(grids, starts, strict=False)])
    return Mesh(positions, triangles, normals=normals, uvs=uvs)


def tubes(controls: np.ndarray, widths: np.ndarray, normals: np.ndarray, steps: int, sides: int) -> Grid:
    """A segment has `widths` at its two ends or at its four control points. A ribbon has no `sides`."""
    t = np.linspace(0, 1, steps + 1)[:, None]
    cubic = t ** np.arange(4) * (1 - t) ** np.arange(4)[::-1] * (1, 3, 3, 1)
    centres = cubic @ controls
    inner = t.clip(1e-4, 1 - 1e-4)  # at an end, two control points may coincide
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
        offsets = outward * radii / np.sinc(1 / sides)  # so that the polygon's mean width is the circle's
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
    """For each tangent a vector at right angles to it, which turns as little as it can along the segment."""
    vectors = np.empty_like(tangents)
    last = np.eye(3)[np.abs(tangents[:, 0]).argmin(axis=1)]
    for step in range(tangents.shape[1]):
        vectors[:, step] = last = unit(last - dot(last, tangents[:, step])[:, None] * tangents[:, step])
    return vectors


def _slerp(ends: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Not of unit length."""
    half_turns = np.arccos(dot(ends[:, 0], ends[:, 1]).clip(-1, 1))[:, None, None] / np.pi
    return ends[:, :1] * (1 - t) * np.sinc((1 - t) * half_turns) + ends[:, 1:] * t * np.sinc(t * half_turns)
