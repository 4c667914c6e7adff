"""Makes the meshes of USD's implicit shapes."""

import functools
from typing import Any

import numpy as np

from pathtracer import shapes
from pathtracer.errors import InputError
from pathtracer.formats.foreign.quadrics import UPRIGHT, exact_sphere
from pathtracer.formats.usd.records import Geometry
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import transform, transform_points, unit

_SEGMENTS = 128
_FROM_Y = {"X": (0, 0, -90), "Y": (0, 0, 0), "Z": (90, 0, 0)}
# A plane's width and its length lie along the first two columns, and its normal along the third.
_PLANE_AXES: dict[str, Any] = {
    "X": [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
    "Y": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "Z": np.eye(3),
}
_box, _quad = functools.cache(shapes.box), functools.cache(shapes.quad)


def implicit_shape(geometry: Geometry) -> tuple[Mesh, np.ndarray] | None:
    """Returns a mesh that equal shapes share, and the matrix that gives it its size. It is None if it has no area."""
    kind, sizes = geometry.kind.removesuffix("_1"), geometry.values
    for name in "radius", "radiusTop", "radiusBottom", "height", "size", "width", "length":
        if not (isinstance(size := sizes.get(name, 0), int | float) and 0 <= size < np.inf):
            raise InputError(f"{name}: should be a number, 0 or more, got {size!r:.60}")
    if (axis := sizes.get("axis", "Z")) not in _FROM_Y:
        raise InputError(f"axis: should be X, Y or Z, got {axis!r:.60}")
    if kind == "Sphere":
        return (exact_sphere(False), transform(scale=sizes["radius"]) @ UPRIGHT) if sizes["radius"] else None
    if kind == "Cube":
        return (_box(), transform(scale=sizes["size"])) if sizes["size"] else None
    if kind == "Plane":
        matrix = np.eye(4)
        matrix[:3, :3] = np.multiply(_PLANE_AXES[axis], (sizes["width"], sizes["length"], 1))
        return (_quad(), matrix) if sizes["width"] * sizes["length"] else None
    top, bottom = (sizes.get(name, sizes.get("radius")) for name in ("radiusTop", "radiusBottom"))
    if not (top or bottom):
        return None
    make = _capsule if kind == "Capsule" else _frustum
    return make(0 if kind == "Cone" else top, bottom, sizes["height"]), transform(rotate=_FROM_Y[axis])


def sized(mesh: Mesh, matrix: np.ndarray) -> Mesh:
    """Applies the matrix of `implicit_shape`, whose axes are at right angles, to the mesh itself."""
    normals = None if mesh.normals is None else unit(transform_points(matrix, mesh.normals))
    return mesh.replace(positions=transform_points(matrix, mesh.positions), normals=normals)


@functools.lru_cache(64)
def _frustum(top: float, bottom: float, height: float) -> Mesh:
    outline = np.array([(0, height / 2), (top, height / 2), (bottom, -height / 2), (0, -height / 2)])
    normals = unit(np.array([(0, 1), (height, bottom - top), (0, -1)], float))
    has_area = top, height or top != bottom, bottom
    return shapes.join(
        [shapes.revolve(outline[i : i + 2], normals[[i, i]], _SEGMENTS) for i in range(3) if has_area[i]]
    )


@functools.lru_cache(64)
def _capsule(top: float, bottom: float, height: float) -> Mesh:
    """It is the hull of two spheres whose centres are `height` apart."""
    joint = np.arccos(np.clip((bottom - top) / height if height else np.sign(bottom - top), -1, 1))
    steps = _SEGMENTS // 4 + 1
    spheres = (
        (top, height / 2, np.linspace(0, joint, steps)),
        (bottom, -height / 2, np.linspace(joint, np.pi, steps)),
    )
    outlines, normals = [], []
    for radius, centre, polar in spheres:
        if np.ptp(polar):  # Otherwise the other sphere holds this one.
            normals.append(np.stack([np.sin(polar).round(15), np.cos(polar)], axis=1))
            outlines.append(radius * normals[-1] + (0, centre))
    return shapes.revolve(np.concatenate(outlines), np.concatenate(normals), _SEGMENTS)
