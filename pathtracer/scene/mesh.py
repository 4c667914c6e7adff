"""Describes triangle meshes, and the exact sphere."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import ValidationInfo, field_validator, model_validator

from pathtracer.scene.base import Description, finite_array
from pathtracer.scene.texture import MAX_UV_SETS

_UV_COLUMNS = tuple(range(2, 2 * MAX_UV_SETS + 1, 2))
_COLUMNS = {
    "positions": (3,),
    "normals": (3,),
    "uvs": _UV_COLUMNS,
    "tangents": (4,),
    "colors": (3, 4),
    "rest": (3, 6),
}


class Mesh(Description):
    """Indexed triangles, counter-clockwise in front. Every attribute has one row for each position.

    Without `normals` the mesh is flat shaded. `uvs` have two columns for each set of texture coordinates,
    and v = 0 at the top of an image. `tangents` are glTF's: the bitangent is w * cross(normal, tangent) and
    points up the image. `colors` are linear; they multiply the material's base colour, and a fourth column
    multiplies its opacity. `rest` has the positions, and perhaps then the normals, that textures in object space use
    in place of the mesh's own. A mesh that deforms keeps its first shape there, so that they stay on it.
    """

    positional = ("positions", "triangles")

    positions: np.ndarray
    triangles: np.ndarray
    normals: np.ndarray | None = None
    uvs: np.ndarray | None = None
    tangents: np.ndarray | None = None
    colors: np.ndarray | None = None
    rest: np.ndarray | None = None

    @field_validator(*_COLUMNS, mode="before")
    @classmethod
    def _attribute(cls, value: Any, info: ValidationInfo) -> np.ndarray | None:
        return None if value is None else finite_array(value, _COLUMNS[str(info.field_name)], "vertex")

    @field_validator("triangles", mode="before")
    @classmethod
    def _indices(cls, value: Any, info: ValidationInfo) -> np.ndarray:
        indices = np.asarray(value)
        if indices.ndim != 2 or indices.shape[1] != 3 or not len(indices) or indices.dtype.kind not in "iu":
            raise ValueError(f"should be integers of shape (n, 3), got {indices.dtype} {indices.shape}")
        count = len(info.data.get("positions", ()))
        if indices.min() < 0 or indices.max() >= count:
            row = int(np.argmax(((indices < 0) | (indices >= count)).any(axis=1)))
            raise ValueError(
                f"triangle {row} has an index out of range: {indices[row].tolist()}, with {count} vertices"
            )
        indices = indices.astype(np.int32, order="C")
        indices.flags.writeable = False
        return indices

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in _COLUMNS:
            rows = getattr(self, name)
            if rows is not None and len(rows) != len(self.positions):
                raise ValueError(f"{name} has {len(rows)} rows for {len(self.positions)} positions")
        if self.colors is not None and self.colors.min() < 0:
            raise ValueError(f"colors: vertex {int(self.colors.min(axis=1).argmin())} is negative")
        return self

    @property
    def plain(self) -> "Mesh":
        """Gives the mesh as ordinary triangles, even if it is an exact sphere."""
        return self

    @property
    def bounds(self) -> np.ndarray:
        """Gives the lowest and the highest corner of the box around the positions, as a (2, 3) array."""
        return self._bounds

    @cached_property
    def _bounds(self) -> np.ndarray:
        axes = np.ascontiguousarray(self.positions.T)
        bounds = np.array([axes.min(axis=1), axes.max(axis=1)], np.float64)
        bounds.flags.writeable = False
        return bounds

    @property
    def uv_sets(self) -> int:
        return 0 if self.uvs is None else self.uvs.shape[1] // 2


def vertex_attributes(mesh: Mesh) -> dict[str, np.ndarray]:
    """Returns those of the mesh's arrays that have a row for each vertex, by the names of their fields."""
    return {name: rows for name in _COLUMNS if (rows := getattr(mesh, name)) is not None}


def split_mesh(mesh: Mesh, vertex_starts: list[int], triangle_starts: list[int]) -> list[Mesh]:
    """Cuts a mesh before those vertices and triangles. Each run of triangles must use only its own run of vertices.

    The parts of a valid mesh are then valid too, so they are not checked again.
    """
    if not vertex_starts:
        return [mesh]
    attributes, parts = vertex_attributes(mesh), []
    for first, end, indices in zip(
        [0, *vertex_starts], [*vertex_starts, None], np.split(mesh.triangles, triangle_starts), strict=True
    ):
        triangles = indices - np.int32(first)
        triangles.flags.writeable = False
        rows: dict[str, Any] = {name: each[first:end] for name, each in attributes.items()}
        parts.append(Mesh.model_construct(triangles=triangles, **rows))
    return parts


def rest_of(mesh: Mesh) -> np.ndarray:
    """Returns the mesh's `rest`, which by default is its present shape."""
    if mesh.rest is not None:
        return mesh.rest
    return mesh.positions if mesh.normals is None else np.hstack([mesh.positions, mesh.normals])


class ExactSphere(Mesh):
    """The sphere of radius 1, which the tracer intersects exactly. Everything else uses its triangles."""

    inward: bool = False

    @property
    def plain(self) -> Mesh:
        return self._triangles

    @cached_property
    def _triangles(self) -> Mesh:
        return self.replace()

    def replace(self, **changes: Any) -> Any:
        """Returns a plain mesh, since a changed sphere is no longer exact."""
        return Mesh(**{name: getattr(self, name) for name in Mesh.model_fields} | changes)
