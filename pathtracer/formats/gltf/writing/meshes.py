"""Writes meshes as accessors, within glTF's rules: float32, unit vectors, and no tangents without normals."""

from typing import NamedTuple

import numpy as np

from pathtracer.analysis.bounds import origin_of
from pathtracer.analysis.tangents import with_tangents
from pathtracer.analysis.vertices import dot, face_normals, group_sums, unwelded
from pathtracer.formats import omissions
from pathtracer.formats.gltf.writing.document import Document, Json
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.transform import unit

_UNEQUAL_LENGTHS = 0.02  # This is more than the rounding of 8-bit normals explains.


class Geometry(NamedTuple):
    """Holds a primitive without its material. Its positions are relative to `origin`."""

    primitive: Json
    origin: np.ndarray


def add_geometry(
    document: Document, mesh: Mesh, whole: Mesh, uv_sets: int, tangent_set: int | None
) -> Geometry:
    """Writes a mesh with at least `uv_sets` sets of coordinates, and with tangents if there is a `tangent_set`.

    All meshes that are cut from one `whole` get the same origin.
    """
    if isinstance(whole, ExactSphere):
        omissions.add("an exact sphere is written as triangles")
    uvs = np.zeros((len(mesh.positions), 0), np.float32) if mesh.uvs is None else mesh.uvs
    if mesh.uv_sets < uv_sets:
        mesh = mesh.replace(uvs=np.pad(uvs, [(0, 0), (0, 2 * (uv_sets - mesh.uv_sets))]))
    if tangent_set is not None and mesh.tangents is None:
        mesh = with_tangents(mesh, tangent_set)
    if mesh.tangents is not None and mesh.normals is None:
        mesh = unwelded(mesh).replace(normals=_face_normals(mesh).repeat(3, axis=0))
    if mesh.normals is not None:
        mesh = _facing_front(mesh, mesh.normals)
    _note_changes(mesh)
    origin = np.zeros(3) if whole.positions.dtype == np.float32 else origin_of(whole.bounds[:, None])
    columns = {
        "POSITION": mesh.positions - origin,
        **{f"TEXCOORD_{n}": np.asarray(mesh.uvs)[:, 2 * n : 2 * n + 2] for n in range(mesh.uv_sets)},
        "COLOR_0": None if mesh.colors is None else mesh.colors.clip(0, 1),
        **_directions(mesh),
    }
    attributes = {
        name: document.accessor(rows.astype(np.float32), bounded=name == "POSITION")
        for name, rows in columns.items()
        if rows is not None
    }
    indices = mesh.triangles.ravel().astype(np.uint16 if len(mesh.positions) < 2**16 else np.uint32)
    return Geometry({"attributes": attributes, "indices": document.accessor(indices)}, origin)


def _facing_front(mesh: Mesh, normals: np.ndarray) -> Mesh:
    """Flips the normals if all point behind their triangles. We do that while shading, but other engines do not."""
    cosines = dot(unit(normals)[mesh.triangles], _face_normals(mesh)[:, None])
    if not (cosines < 0).all(axis=1).any():
        return mesh
    if (cosines <= 0).all():
        return mesh.replace(normals=-normals, tangents=None if mesh.tangents is None else -mesh.tangents)
    omissions.add("some normals point behind their triangles and are left so; engines may shade them dark")
    return mesh


def _face_normals(mesh: Mesh) -> np.ndarray:
    return face_normals(mesh.positions.astype(np.float64)[mesh.triangles])


def _directions(mesh: Mesh) -> dict[str, np.ndarray]:
    if mesh.normals is None:
        return {}
    normals = mesh.normals.astype(np.float64)
    if not normals.any(axis=1).all():
        sums = group_sums(mesh.triangles.ravel(), _face_normals(mesh).repeat(3, axis=0), len(normals))
        normals = _unit_or(normals, _unit_or(sums, np.eye(3)[2]))
    normals = unit(normals)
    if mesh.tangents is None:
        return {"NORMAL": normals}
    across = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    tangents = _unit_or(mesh.tangents[:, :3].astype(np.float64), across)
    return {
        "NORMAL": normals,
        "TANGENT": np.column_stack([tangents, np.where(mesh.tangents[:, 3] < 0, -1, 1)]),
    }


def _unit_or(vectors: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(dot(vectors, vectors)[:, None] > 0, unit(vectors), otherwise)


def _note_changes(mesh: Mesh) -> None:
    if mesh.colors is not None and mesh.colors.max() > 1:
        omissions.add("vertex colours above 1 are clamped")
    for name, rows in ("normals", mesh.normals), ("tangents", mesh.tangents):
        if rows is not None:
            lengths = np.linalg.norm(rows[:, :3], axis=1)[mesh.triangles]
            if (np.ptp(lengths, axis=1) > _UNEQUAL_LENGTHS * lengths.max(axis=1)).any():
                omissions.add(
                    f"{name} of unequal or no length are made unit vectors, which interpolate differently"
                )
