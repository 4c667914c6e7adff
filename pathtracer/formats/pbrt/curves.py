"""pbrt's curves as triangles: a ribbon is a strip, and the others, which pbrt turns to face each ray, are tubes."""

from collections.abc import Sequence

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.reading import Omissions
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.vertices import dot, unit

MAX_TRIANGLES = 2**26
_STEPS, _SIDES = (4, 32), (4, 16)  # along a segment and around a tube: the least, and the most
_AMPLE = 2**21  # triangles, past which they are spent sparingly
# From a segment's control points to those of a cubic Bezier curve.
_RAISED = np.array([[3, 0, 0], [1, 2, 0], [0, 2, 1], [0, 0, 3]]) / 3
_TO_BEZIER = {
    ("bezier", 3): np.eye(4),
    ("bezier", 2): _RAISED,
    ("bspline", 3): np.array([[1, 4, 1, 0], [0, 4, 2, 0], [0, 2, 4, 0], [0, 1, 4, 1]]) / 6,
    ("bspline", 2): _RAISED @ [[0.5, 0.5, 0], [0, 1, 0], [0, 0.5, 0.5]],
}
_Segments = tuple[
    np.ndarray, np.ndarray, np.ndarray
]  # control points, and the widths and normals at both ends


def curves_mesh(curves: Sequence[Properties], share: float, omissions: Omissions) -> Mesh:
    """These curves are `share` of the scene's, and get that share of its triangles."""
    segments = []
    for curve in curves:
        with curve.reading(omissions):
            segments.append(_segments(curve, omissions))
    controls, widths, normals = map(np.concatenate, zip(*segments, strict=True))
    fineness = np.sqrt(share * _AMPLE / (2 * len(controls) * _STEPS[1] * _SIDES[1]))
    steps, sides = (int(np.clip(fineness * most, least, most)) for least, most in (_STEPS, _SIDES))
    if 2 * len(controls) * steps * sides > share * MAX_TRIANGLES:
        raise InputError(
            f"{len(controls) / share:,.0f} segments of curves would take over {MAX_TRIANGLES:,} triangles"
        )
    is_ribbon = normals.any(axis=(1, 2))
    grids = [
        _grid(controls[chosen], widths[chosen], normals[chosen], steps, around)
        for chosen, around in ((is_ribbon, 0), (~is_ribbon, sides))
        if chosen.any()
    ]
    starts = np.cumsum([0, *(len(grid[0]) for grid in grids)])
    positions, vertex_normals, uvs, _ = map(np.concatenate, zip(*grids, strict=True))
    triangles = np.concatenate([grid[3] + start for grid, start in zip(grids, starts, strict=False)])
    return Mesh(positions, triangles, normals=vertex_normals, uvs=uvs)


def _segments(curve: Properties, omissions: Omissions) -> _Segments:
    curve.skip("splitdepth")
    basis, degree, points = curve.text("basis", "bezier"), curve.integer("degree", 3), curve.rows("P", 3)
    if (basis, degree) not in _TO_BEZIER:
        raise InputError("the basis should be bezier or bspline, and the degree 2 or 3")
    stride = degree if basis == "bezier" else 1
    if len(points) <= degree or (len(points) - 1 - degree) % stride:
        raise InputError(f"P: {len(points)} points do not make whole segments of degree {degree}")
    firsts = np.arange(0, len(points) - degree, stride)
    controls = _TO_BEZIER[basis, degree] @ points[firsts[:, None] + np.arange(degree + 1)]
    width = curve.number("width", 1)
    widths = np.linspace(curve.number("width0", width), curve.number("width1", width), len(firsts) + 1)
    kind = curve.text("type", "flat")
    normals = curve.rows("N", 3) if kind == "ribbon" else np.zeros((len(widths), 3))
    if len(normals) != len(widths) or not np.isfinite(normals).all():
        raise InputError(f"N: a ribbon of {len(firsts)} segments needs {len(widths)} finite normals")
    if kind == "flat":
        omissions.add("flat curves are shaded as round ones")
    return (
        controls,
        np.stack([widths[:-1], widths[1:]], axis=1),
        np.stack([normals[:-1], normals[1:]], axis=1),
    )


def _grid(
    controls: np.ndarray, widths: np.ndarray, normals: np.ndarray, steps: int, sides: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Positions, normals, texture coordinates and triangles. A ribbon has no `sides`."""
    t = np.linspace(0, 1, steps + 1)[:, None]
    centres = (t ** np.arange(4) * (1 - t) ** np.arange(4)[::-1] * (1, 3, 3, 1)) @ controls
    inner = t.clip(1e-4, 1 - 1e-4)  # at an end, two control points may coincide
    tangents = unit(
        (inner ** np.arange(3) * (1 - inner) ** np.arange(3)[::-1] * (1, 2, 1)) @ np.diff(controls, axis=1)
    )
    radii = (widths[:, :1, None] * (1 - t) + widths[:, 1:, None] * t)[..., None] / 2
    v = np.linspace(0, 1, (sides or 1) + 1)[:, None]
    if sides:
        first = _transported(tangents)
        outward = first[:, :, None] * np.cos(2 * np.pi * v) + np.cross(first, tangents)[:, :, None] * np.sin(
            2 * np.pi * v
        )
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
