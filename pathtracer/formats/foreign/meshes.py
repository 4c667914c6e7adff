"""Adapts meshes to the rules of Mitsuba and pbrt, where vertex normals say which side is the front."""

import gzip
import zlib
from pathlib import Path

import numpy as np

from pathtracer.analysis.vertices import dot, face_normals, smooth_normals, unwelded
from pathtracer.errors import InputError
from pathtracer.formats.reading import read_bytes
from pathtracer.scene.mesh import Mesh


def unzipped(path: Path) -> bytes:
    try:
        return gzip.decompress(read_bytes(path)) if path.suffix.lower() == ".gz" else read_bytes(path)
    except (EOFError, zlib.error) as error:
        raise InputError(f"is cut off or damaged ({error})") from None


def wound_to_normals(mesh: Mesh) -> Mesh:
    if mesh.normals is None:
        return mesh
    opposed = dot(face_normals(mesh.positions[mesh.triangles]), mesh.normals[mesh.triangles].sum(axis=1)) < 0
    if not opposed.any():
        return mesh
    return mesh.replace(triangles=np.where(opposed[:, None], mesh.triangles[:, [0, 2, 1]], mesh.triangles))


def inside_out(mesh: Mesh) -> Mesh:
    normals = None if mesh.normals is None else -mesh.normals
    return mesh.replace(triangles=mesh.triangles[:, [0, 2, 1]], normals=normals)


def smoothed(mesh: Mesh, matrix: np.ndarray) -> Mesh:
    """Adds normals that are weighted by the angles that the triangles have once `matrix` has placed them."""
    linear = matrix[:3, :3]
    placed = smooth_normals((mesh.positions @ linear.T)[mesh.triangles], mesh.triangles.ravel())
    normals = np.zeros((len(mesh.positions), 3), np.float32)
    normals[: len(placed)] = placed @ linear * np.sign(np.linalg.det(linear))
    return mesh.replace(normals=normals)


def upside_down(mesh: Mesh) -> Mesh:
    """Replaces the texture coordinate v by 1 - v."""
    return mesh if mesh.uvs is None else mesh.replace(uvs=mesh.uvs * (1, -1) + (0, 1))


def with_triangle_uvs(mesh: Mesh, corner_uvs: list[tuple[int, int]]) -> Mesh:
    """Gives a mesh without texture coordinates these, repeated over the corners of its triangles."""
    if mesh.uvs is not None:
        return mesh
    uvs = np.tile(np.array(corner_uvs, np.float32), (mesh.triangles.size // len(corner_uvs), 1))
    return unwelded(mesh).replace(uvs=uvs)
