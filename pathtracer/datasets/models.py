"""Splits each labelled thing of a scene into a rigid model and a pose, and writes the model as BOP wants it."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np

from pathtracer.analysis.classes import Label
from pathtracer.analysis.copies import plain_objects
from pathtracer.analysis.digest import content_hash
from pathtracer.analysis.displacement import texture_values_at
from pathtracer.analysis.labels import object_labels
from pathtracer.analysis.things import front_triangles, geometry_digest, things_of
from pathtracer.analysis.vertices import smooth_normals
from pathtracer.images.color import linear_to_srgb
from pathtracer.scene.materials import Mix
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.texture import BaseTexture, Texture
from pathtracer.scene.transform import box_corners, transform_points, unit

MILLIMETRES = 1000  # There are so many in a metre.
_Y_UP_FROM_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
# Two placements of a part are the same if they differ by less than this share of the model's size.
_ALIKE = 1e-4
_PLAIN_COLOR = 0.5
_ROWS_AT_ONCE = 256
_PLY_HEADER = """ply
format ascii 1.0
element vertex {}
property float x
property float y
property float z
property float nx
property float ny
property float nz
property uchar red
property uchar green
property uchar blue
element face {}
property list uchar int vertex_indices
end_header
"""


@dataclass(frozen=True, eq=False)
class Shape:
    """Identifies a rigid model, by a hash of its meshes and the corners of their boxes in the model's own frame."""

    meshes: str
    corners: np.ndarray

    def matches(self, other: Self) -> bool:
        if self.meshes != other.meshes or self.corners.shape != other.corners.shape:
            return False
        return bool(np.abs(self.corners - other.corners).max() <= _ALIKE * np.ptp(self.corners, axis=0).max())


@dataclass(frozen=True, eq=False)
class Thing:
    """`frame` is the rigid motion from the model to the world. It has the first part's axes, with Z in place of Y."""

    id: int
    label: Label
    parts: Sequence[Object]
    frame: np.ndarray

    @property
    def placements(self) -> list[np.ndarray]:
        inverse = np.linalg.inv(self.frame)
        return [inverse @ item.transform for item in self.parts]

    @property
    def shape(self) -> Shape:
        corners = [
            transform_points(matrix, box_corners(item.mesh.bounds))
            for item, matrix in zip(self.parts, self.placements, strict=True)
        ]
        return Shape(content_hash(geometry_digest(item.mesh) for item in self.parts), np.concatenate(corners))


def labelled_things(scene: Scene, by_name: bool) -> Iterator[Thing]:
    """Yields the things that have a class, or all with their names as classes. One scaled to nothing is left out."""
    names = object_labels(scene) if by_name else []
    for id_, indices in things_of(scene).items():
        first = scene.objects[indices[0]]
        label = (0, names[indices[0]]) if by_name else (first.class_id, first.class_name)
        if label != (0, "") and (frame := _rigid_part(first.placements(0))) is not None:
            parts = plain_objects({index: scene.objects[index] for index in indices}, "in a BOP model")
            yield Thing(id_, label, parts, frame)


def _rigid_part(matrix: np.ndarray) -> np.ndarray | None:
    """Leaves scaling and mirroring to the model."""
    mirror = (-1 if np.linalg.det(matrix[:3, :3]) < 0 else 1, 1, 1)
    left, stretches, right = np.linalg.svd(matrix[:3, :3] * mirror)
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    frame = matrix.copy()
    frame[:3, :3] = left @ right @ _Y_UP_FROM_Z_UP
    return frame if stretches[1] else None


@dataclass(frozen=True, eq=False)
class Model:
    """A thing's parts as one mesh in millimetres, around the middle of its box. That lies at `centre`, in metres."""

    centre: np.ndarray
    points: np.ndarray
    normals: np.ndarray
    colors: np.ndarray
    triangles: np.ndarray

    @classmethod
    def of(cls, thing: Thing) -> Self:
        points, normals, colors, faces = zip(*map(_placed, thing.parts, thing.placements), strict=True)
        starts = accumulate(map(len, points), initial=0)
        triangles = np.concatenate([rows + start for rows, start in zip(faces, starts, strict=False)])
        joined = np.concatenate(points)
        centre = (joined.min(axis=0) + joined.max(axis=0)) / 2
        return cls(centre, (joined - centre) * MILLIMETRES, np.vstack(normals), np.vstack(colors), triangles)

    def ply(self) -> bytes:
        file = io.BytesIO()
        file.write(_PLY_HEADER.format(len(self.points), len(self.triangles)).encode())
        levels = np.rint(255 * linear_to_srgb(self.colors.clip(0, 1)))
        np.savetxt(
            file, np.hstack([self.points, self.normals, levels]), ["%.8g"] * 3 + ["%.5f"] * 3 + ["%d"] * 3
        )
        np.savetxt(file, self.triangles, "3 %d %d %d")
        return file.getvalue()

    def info(self) -> dict[str, Any]:
        """Returns the model's record in `models_info.json`."""
        box = {"min": self.points.min(axis=0), "size": np.ptp(self.points, axis=0)}
        sides = {f"{name}_{axis}": float(box[name][k]) for name in box for k, axis in enumerate("xyz")}
        return {"diameter": _diameter(self.points)} | sides


def _placed(item: Object, matrix: np.ndarray) -> tuple[np.ndarray, ...]:
    """Returns the positions, normals and colours of the vertices that a part uses, and its triangles."""
    mesh = item.mesh
    used, corners = np.unique(front_triangles(mesh, matrix).ravel(), return_inverse=True)
    points, triangles = transform_points(matrix, mesh.positions[used]), corners.reshape(-1, 3)
    if mesh.normals is None:
        normals = smooth_normals(points[triangles], corners)
    else:
        normals = unit(mesh.normals[used] @ np.linalg.pinv(matrix[:3, :3]))
    return points, normals, _colors(item)[used], triangles


def _colors(item: Object) -> np.ndarray:
    """Returns the base colour at each vertex."""
    mesh = item.mesh
    material = item.material.heaviest() if isinstance(item.material, Mix) else item.material
    color = getattr(material, "base_color", _PLAIN_COLOR if mesh.colors is None else 1)
    if isinstance(color, Texture):
        has_uvs = mesh.uvs is not None and color.uv_set < mesh.uv_sets
        uvs = mesh.uvs[:, 2 * color.uv_set :][:, :2] if mesh.uvs is not None and has_uvs else np.zeros((1, 2))
        color = texture_values_at(color, uvs, gives_color=True)
    elif isinstance(color, BaseTexture):  # A procedural texture gives its mean.
        color = color.values(gives_color=True).mean(axis=0)
    tint = 1 if mesh.colors is None else mesh.colors[:, :3]
    return np.broadcast_to(np.multiply(color, tint), mesh.positions.shape)


def _diameter(points: np.ndarray) -> float:
    """Returns the largest distance between two points, of which both lie on the convex hull."""
    from scipy.spatial import ConvexHull
    from scipy.spatial.distance import cdist

    # Qhull's option QJ gives flat models a hull too, by moving their points within the rounding.
    outer = points[ConvexHull(points, qhull_options="QJ").vertices] if len(points) > _ROWS_AT_ONCE else points
    starts = range(0, len(outer), _ROWS_AT_ONCE)
    return max(float(cdist(outer[start : start + _ROWS_AT_ONCE], outer[start:]).max()) for start in starts)
