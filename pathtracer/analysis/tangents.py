"""Generates tangents for normal maps, to the convention of MikkTSpace (Mikkelsen 2008).

MikkTSpace averages only over triangles that are joined by edges around a vertex. This departs from it, and averages
over all that share its position, normal, texture coordinates and handedness.
"""

import numpy as np

from pathtracer.analysis.vertices import (
    angles,
    corner_edges,
    distinct_rows,
    dot,
    face_normals,
    group_sums,
    with_vertices,
)
from pathtracer.errors import InputError
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import unit


def with_tangents(mesh: Mesh, uv_set: int = 0) -> Mesh:
    """Adds tangents. The triangles keep their order, and a vertex is split where it needs more than one tangent."""
    if mesh.uvs is None or uv_set >= mesh.uv_sets:
        raise InputError("tangents need a mesh with uvs")
    vertices = mesh.triangles.ravel()
    uvs = mesh.uvs[:, 2 * uv_set : 2 * uv_set + 2]
    corners = mesh.positions.astype(np.float64)[mesh.triangles]
    normals = _corner_normals(mesh, corners)
    along_u, signs = _face_tangents(corners, uvs.astype(np.float64)[mesh.triangles])
    signs = signs.repeat(3)

    members, groups = _groups(mesh, uvs, normals, signs)
    weights = angles(*(_projected(edges, normals) for edges in corner_edges(corners)))
    sums = group_sums(groups, unit(_projected(along_u[:, None], normals)) * weights[..., None])
    tangents = np.column_stack([_usable(sums, normals.reshape(-1, 3)[members]), signs[members]])

    kept, triangles = distinct_rows([vertices, groups])
    return with_vertices(mesh, vertices[kept], triangles, tangents=tangents[groups[kept]].astype(np.float32))


def _corner_normals(mesh: Mesh, corners: np.ndarray) -> np.ndarray:
    if mesh.normals is None:
        return face_normals(corners)[:, None].repeat(3, axis=1)
    return unit(mesh.normals.astype(np.float64))[mesh.triangles]


def _face_tangents(corners: np.ndarray, uvs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each face's direction of growing u, which is zero if its UVs have no area, and its handedness."""
    edges = corners[:, 1:] - corners[:, :1]
    steps = uvs[:, 1:] - uvs[:, :1]
    area = steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 0, 1] * steps[:, 1, 0]
    along_u = (edges[:, 0] * steps[:, 1, 1:] - edges[:, 1] * steps[:, 0, 1:]) * np.sign(area)[:, None]
    return unit(along_u), np.where(area > 0, -1, 1)  # An unmirrored area is negative, as v grows downward.


def _groups(
    mesh: Mesh, uvs: np.ndarray, normals: np.ndarray, signs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Groups the corners that share a tangent. Returns one corner of each group, and the group of each corner."""
    if mesh.normals is None:
        welded = distinct_rows([*mesh.positions.T, *uvs.T])[1]
        facing = distinct_rows(normals[:, 0].round(6).T)[1].repeat(3)
        return distinct_rows([welded[mesh.triangles.ravel()], facing, signs])
    welded = distinct_rows([*mesh.positions.T, *mesh.normals.T, *uvs.T])[1]
    return distinct_rows([welded[mesh.triangles.ravel()], signs])


def _projected(vectors: np.ndarray, normals: np.ndarray) -> np.ndarray:
    return vectors - normals * dot(vectors, normals)[..., None]


def _usable(sums: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Normalises the tangents. Where the UVs give no direction, any one at right angles to the normal serves."""
    axes = np.eye(3)[np.abs(normals).argmin(axis=1)]
    return unit(_projected(np.where(dot(sums, sums)[:, None] > 1e-20, sums, axes), normals))
