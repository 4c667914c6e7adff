"""Turns pbrt's curves into triangles. A ribbon is a strip, and those that pbrt turns to face each ray are tubes."""

from collections.abc import Sequence

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.foreign.tubes import BSPLINE_TO_BEZIER, joined, tessellation, tubes
from pathtracer.scene.mesh import Mesh

# These matrices take a segment's control points to those of a cubic Bezier curve.
_RAISED = np.array([[3, 0, 0], [1, 2, 0], [0, 2, 1], [0, 0, 3]]) / 3
_TO_BEZIER = {
    ("bezier", 3): np.eye(4),
    ("bezier", 2): _RAISED,
    ("bspline", 3): BSPLINE_TO_BEZIER,
    ("bspline", 2): _RAISED @ [[0.5, 0.5, 0], [0, 1, 0], [0, 0.5, 0.5]],
}
# Segments are given by their control points, and by the widths and the normals at their two ends.
_Segments = tuple[np.ndarray, np.ndarray, np.ndarray]


def curves_mesh(curves: Sequence[Properties], fraction: float) -> Mesh:
    """Makes one mesh of the curves. They are a `fraction` of the scene's curves, and get as much of its triangles."""
    segments = []
    for curve in curves:
        with curve.reading():
            segments.append(_segments(curve))
    controls, widths, normals = map(np.concatenate, zip(*segments, strict=True))
    steps, sides = tessellation(len(controls), fraction)
    is_ribbon = normals.any(axis=(1, 2))
    grids = [
        tubes(controls[chosen], widths[chosen], normals[chosen], steps, around)
        for chosen, around in ((is_ribbon, 0), (~is_ribbon, sides))
        if chosen.any()
    ]
    return joined(grids)


def _segments(curve: Properties) -> _Segments:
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
    ends = np.arange(len(firsts))[:, None] + (0, 1)
    return controls, widths[ends], normals[ends]
