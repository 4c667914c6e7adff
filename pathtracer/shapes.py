"""Meshes of simple shapes, centred on the origin, with normals where curved and with texture coordinates."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.transform import transform, transform_points

MAX_SEGMENTS = 4096


def _full_turn(steps: int) -> np.ndarray:
    """Returns `steps` + 1 angles around a circle. The last equals the first exactly, so that the seam is closed."""
    return np.arange(steps + 1) % steps * (2 * np.pi / steps)


def revolve(outline: np.ndarray, normals: np.ndarray, segments: int, degrees: float = 360) -> Mesh:
    """Sweeps an outline of (radius, y), given from the top down, around the Y axis from -Z toward -X."""
    angle = _full_turn(segments) if degrees == 360 else np.radians(np.linspace(0, degrees, segments + 1))

    def sweep(curve: np.ndarray) -> np.ndarray:
        radius, y = curve[:, :1], curve[:, 1:]
        rings = np.broadcast_arrays(-radius * np.sin(angle), y, -radius * np.cos(angle))
        return np.stack(rings, axis=-1).reshape(-1, 3)

    grid = np.arange(len(outline) * (segments + 1)).reshape(len(outline), -1)
    upper = np.stack([grid[:-1, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=-1)[outline[:-1, 0] > 0]
    lower = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:]], axis=-1)[outline[1:, 0] > 0]
    uvs = np.stack(np.meshgrid(np.linspace(0, 1, segments + 1), np.linspace(0, 1, len(outline))), axis=-1)
    triangles = np.concatenate([upper, lower]).reshape(-1, 3)
    return Mesh(sweep(outline), triangles, normals=sweep(normals), uvs=uvs.reshape(-1, 2))


def quad() -> Mesh:
    """A unit square in the XY plane that faces +Z, with the image upright."""
    positions = [(-0.5, -0.5, 0), (0.5, -0.5, 0), (0.5, 0.5, 0), (-0.5, 0.5, 0)]
    return Mesh(positions, [(0, 1, 2), (0, 2, 3)], uvs=[(0, 1), (1, 1), (1, 0), (0, 0)])


def box() -> Mesh:
    """A unit cube, with the whole image on each face."""
    face = quad()
    turns = [(0, 0, 0), (0, 90, 0), (0, 180, 0), (0, 270, 0), (90, 0, 0), (270, 0, 0)]
    lifted = face.positions + np.array([0, 0, 0.5])
    return join([face.replace(positions=transform_points(transform(rotate=t), lifted)) for t in turns])


def sphere(segments: int = 128, exact: bool = False, inward: bool = False) -> Mesh:
    """A sphere of radius 1, with `segments` around the Y axis and half as many from pole to pole.

    If `exact`, the tracer meets the true sphere in place of the triangles. If `inward`, its front is inside.
    """
    for name, value in ("exact", exact), ("inward", inward):
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name}: should be true or false, got {value!r}")
    polar = np.linspace(0, np.pi, max(2, _checked(segments) // 2) + 1)
    outline = np.stack([np.sin(polar), np.cos(polar)], axis=1)
    outline[-1, 0] = 0
    mesh = revolve(outline, -outline if inward else outline, segments)
    mesh = mesh.replace(triangles=mesh.triangles[:, ::-1]) if inward else mesh
    return ExactSphere(**dict(mesh), inward=inward) if exact else mesh


def cylinder(segments: int = 128) -> Mesh:
    """A closed cylinder of radius 1 and height 1 around the Y axis."""
    outline = np.array([(0, 0.5), (1, 0.5), (1, -0.5), (0, -0.5)])
    normals = np.array([(0.0, 1.0), (1.0, 0.0), (0.0, -1.0)])
    return join([revolve(outline[i : i + 2], normals[[i, i]], _checked(segments)) for i in range(3)])


def disk(segments: int = 128) -> Mesh:
    """A disk of radius 1 in the XY plane that faces +Z."""
    flat = revolve(np.array([(0.0, 0.0), (1.0, 0.0)]), np.array([(0.0, 1.0)] * 2), _checked(segments))
    positions = transform_points(transform(rotate=(90, 0, 0)), flat.positions)
    return Mesh(positions, flat.triangles, uvs=positions[:, :2] * (0.5, -0.5) + 0.5)


def torus(segments: int = 128, thickness: float = 0.25) -> Mesh:
    """A ring of radius 1 around the Y axis, whose tube has the radius `thickness`."""
    if not isinstance(thickness, int | float) or not 0 < thickness < 1:
        raise InputError(f"thickness: should be a number between 0 and 1, got {thickness!r}")
    angle = _full_turn(max(3, _checked(segments) // 2))
    normals = np.stack([np.sin(angle), np.cos(angle)], axis=1)
    return revolve(normals * thickness + (1, 0), normals, segments)


SHAPES: dict[str, Any] = {shape.__name__: shape for shape in (quad, box, sphere, cylinder, disk, torus)}


def _checked(segments: int) -> int:
    if not isinstance(segments, int | np.integer) or not 3 <= segments <= MAX_SEGMENTS:
        raise InputError(f"segments: should be a whole number from 3 to {MAX_SEGMENTS}, got {segments!r}")
    return segments


def join(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.positions) for mesh in meshes])
    triangles = np.concatenate([mesh.triangles + start for mesh, start in zip(meshes, starts, strict=False)])
    names = [name for name in ("positions", "normals", "uvs") if getattr(meshes[0], name) is not None]
    return Mesh(triangles=triangles, **{n: np.concatenate([getattr(m, n) for m in meshes]) for n in names})
