"""Makes round shapes about the Z axis. u runs from +X toward +Y, and v from the top down or from the centre out."""

import functools

import numpy as np

from pathtracer import shapes
from pathtracer.errors import InputError
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import transform_points
from pathtracer.shapes import revolve

_SEGMENTS = 256  # The triangles then lie within 0.008% of the radius from the true surface.
# This turns our sphere, whose axis is Y, so that its axis is Z.
UPRIGHT = np.array([[0, 0, -1, 0], [-1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]], float)


@functools.cache
def exact_sphere(inward: bool) -> Mesh:
    """Returns the one sphere that all shapes share. It must be placed with `UPRIGHT`."""
    return shapes.sphere(exact=True, inward=inward)


def disk(inner_radius: float = 0, degrees: float = 360) -> Mesh:
    if not 0 <= inner_radius < 1:
        raise InputError("the inner radius should be from zero to below the radius")
    outline = np.array([(inner_radius, 0), (1, 0)], float)
    return _swept(outline, np.array([(0.0, 1.0)] * 2), degrees).replace(normals=None)


def cylinder(low: float, high: float, degrees: float = 360) -> Mesh:
    return _swept(np.array([(1, high), (1, low)], float), np.array([(1.0, 0.0)] * 2), degrees)


def sphere_part(low: float, high: float, degrees: float) -> Mesh:
    polar = np.linspace(np.arccos(high), np.arccos(low), _SEGMENTS // 2 + 1)
    outline = np.stack([np.sin(polar).round(15), np.cos(polar)], axis=1)
    return _swept(outline, outline, degrees)


def _swept(outline: np.ndarray, normals: np.ndarray, degrees: float) -> Mesh:
    if not outline[:, 0].any():
        raise InputError("has no area")
    mesh = revolve(outline, normals, _SEGMENTS, min(degrees, 360))
    return mesh.replace(
        **{name: transform_points(UPRIGHT, getattr(mesh, name)) for name in ("positions", "normals")}
    )
