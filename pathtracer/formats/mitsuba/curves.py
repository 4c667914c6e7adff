"""Turns Mitsuba's `linearcurve` and `bsplinecurve` into tubes of triangles."""

import re

import numpy as np

from pathtracer import shapes
from pathtracer.errors import InputError
from pathtracer.formats.foreign.properties import finite_numbers
from pathtracer.formats.foreign.tubes import BSPLINE_TO_BEZIER, joined, tessellation, tubes
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import transform_points

TYPES = ("linearcurve", "bsplinecurve")
_LINE_TO_BEZIER = np.array([[3, 0], [2, 1], [1, 2], [0, 3]]) / 3


def curves_mesh(text: str, is_linear: bool, matrix: np.ndarray) -> Mesh:
    """Returns the mesh in world space, since `matrix` moves the control points but does not scale their radii.

    Each line of the text is a point and its radius, and an empty line ends a curve. A linear curve has a ball at each
    of its points.
    """
    to_bezier = _LINE_TO_BEZIER if is_linear else BSPLINE_TO_BEZIER
    order = to_bezier.shape[1]
    curves = [words for block in re.split(r"\n\s*\n", text) if (words := block.split())]
    if not curves or any(len(words) % 4 or len(words) < 4 * order for words in curves):
        raise InputError(f"each curve should have {order} or more lines of x, y, z and a radius")
    points = finite_numbers([word for words in curves for word in words]).reshape(-1, 4)
    points[:, :3] = transform_points(matrix, points[:, :3])
    owners = np.arange(len(curves)).repeat([len(words) // 4 for words in curves])
    firsts = np.flatnonzero(owners[: 1 - order] == owners[order - 1 :])
    controls = to_bezier @ points[firsts[:, None] + np.arange(order)]
    steps, sides = tessellation(len(controls), 1)
    normals = np.zeros((len(controls), 2, 3))
    grids = [tubes(controls[..., :3], 2 * controls[..., 3], normals, 1 if is_linear else steps, sides)]
    if is_linear:
        ball = shapes.sphere(sides)
        starts = len(ball.positions) * np.arange(len(points))[:, None, None]
        positions = points[:, None, :3] + points[:, None, 3:] * ball.positions
        outward, uvs = (np.tile(np.asarray(rows), (len(points), 1)) for rows in (ball.normals, ball.uvs))
        grids.append((positions.reshape(-1, 3), outward, uvs, (ball.triangles + starts).reshape(-1, 3)))
    return joined(grids)
