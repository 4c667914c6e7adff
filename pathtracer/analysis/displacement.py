"""Subdivides the meshes of bump-mapped objects, and moves their vertices by the maps' heights."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pathtracer.analysis.copies import written_out
from pathtracer.analysis.vertices import distinct_rows, face_normals, group_sums, smooth_normals
from pathtracer.errors import InputError
from pathtracer.scene.mesh import Mesh, rest_of, vertex_attributes
from pathtracer.scene.motion import Mover
from pathtracer.scene.patterns import Pattern
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.texture import Texture
from pathtracer.scene.transform import unit

MAX_TRIANGLES = 2**24


def displaced(scene: Scene, parts: int) -> tuple[Scene, list[str]]:
    """Returns the scene with its bump maps turned into geometry, and notices. Each edge is cut into `parts`."""
    if not isinstance(parts, int | np.integer) or parts < 0:
        raise InputError(f"displace: should be a whole number from 0, got {parts!r}")
    if parts:  # Heights are in metres, so each copy needs a mesh of its own.
        mapped = (i for i, item in enumerate(scene.objects) if item.material and item.material.bump_map)
        scene = written_out(scene, mapped, "that are displaced")
    bumpy = [index for index, item in enumerate(scene.objects if parts else ()) if _has_heights(item)]
    count = int(parts) ** 2 * sum(len(scene.objects[index].mesh.triangles) for index in bumpy)
    if count > MAX_TRIANGLES:
        raise InputError(f"displace: {parts} makes {count:,} triangles; the limit is {MAX_TRIANGLES:,}")
    if not bumpy:
        notice = "nothing is displaced, since no object has a bump map and its coordinates"
        return scene, [notice] if parts else []
    objects = list(scene.objects)
    flat = {id(m): m.replace(bump_map=None) for index in bumpy if (m := objects[index].material)}
    for index in bumpy:
        item = objects[index]
        mesh, motion = _displaced_mesh(item, parts), item.motion
        if motion and motion.deforms:
            motion = _DisplacedMover(motion, item, parts, mesh)
        objects[index] = item.replace(mesh=mesh, material=flat[id(item.material)], motion=motion)
    return scene.replace(objects=objects), []


@dataclass(frozen=True, eq=False)
class _DisplacedMover(Mover):
    """Displaces each shape anew, since the `coarse` mover knows only the vertices that `item` had before.

    `mesh` is that object's displaced mesh in the present pose.
    """

    coarse: Mover
    item: Object
    parts: int
    mesh: Mesh

    def matrix(self, time: float) -> np.ndarray:
        return self.coarse.matrix(time)

    @property
    def deforms(self) -> bool:
        return True

    def shapes(self, time: float) -> tuple[Mesh, Mesh]:
        return self.mesh, self.later(time).mesh

    def later(self, time: float) -> Self:
        item = self.item.replace(mesh=self.coarse.deformed(self.item.mesh, time))
        return replace(
            self, coarse=self.coarse.later(time), item=item, mesh=_displaced_mesh(item, self.parts)
        )

    def key_times(self) -> np.ndarray:
        return self.coarse.key_times()

    def following(self, matrix: np.ndarray) -> Self:
        return replace(self, coarse=self.coarse.following(matrix))


def _has_heights(item: Object) -> bool:
    texture = item.material and item.material.bump_map
    if isinstance(texture, Pattern):
        raise InputError(
            "displace: a procedural bump_map can only tilt normals; give an image, or leave displace out"
        )
    return bool(
        isinstance(texture, Texture) and texture.uv_set < item.mesh.uv_sets and np.linalg.det(item.transform)
    )


def _subdivided(mesh: Mesh, parts: int) -> Mesh:
    """Cuts each triangle into `parts` squared. Neighbours compute the points of their common edge alike."""
    rows, columns = np.tril_indices(parts + 1)
    weights = np.column_stack([parts - rows, rows - columns, columns]) / parts
    here = np.flatnonzero(rows < parts)
    below = here + rows[here] + 1
    has_right = columns[here] < rows[here]
    pattern = np.vstack(
        [np.column_stack([here, below, below + 1]), np.column_stack([here, below + 1, here + 1])[has_right]]
    )
    corners = {name: rows[mesh.triangles] for name, rows in vertex_attributes(mesh).items()}
    corners.setdefault("normals", face_normals(corners["positions"])[:, None].repeat(3, axis=1))
    fine: dict[str, Any] = {
        name: sum(weights[:, [k]] * values[:, [k]] for k in range(3)) for name, values in corners.items()
    }
    triangles = pattern + len(weights) * np.arange(len(mesh.triangles))[:, None, None]
    return Mesh(
        triangles=triangles.reshape(-1, 3), **{name: np.concatenate(rows) for name, rows in fine.items()}
    )


def _displaced_mesh(item: Object, parts: int) -> Mesh:
    """Subdivides the mesh and moves its vertices. Those at one position move together, so that no seam opens."""
    assert item.material and isinstance(item.material.bump_map, Texture)
    mesh = item.mesh.replace(rest=rest_of(item.mesh)) if item.material.uses_object_space else item.mesh
    mesh = _subdivided(mesh, parts)
    assert mesh.uvs is not None and mesh.normals is not None
    texture = item.material.bump_map
    inverse = np.linalg.inv(item.transform[:3, :3])
    heights = (
        item.material.bump_scale * texture_values_at(texture, mesh.uvs[:, 2 * texture.uv_set :][:, :2])[:, 0]
    )
    welded = distinct_rows(mesh.positions.T)[1]
    normals = unit(group_sums(welded, unit(mesh.normals @ inverse)))
    shifts = normals * (np.bincount(welded, heights) / np.bincount(welded))[:, None]
    positions = mesh.positions + (shifts @ inverse.T)[welded]
    smooth = smooth_normals(positions[mesh.triangles], welded[mesh.triangles].ravel())
    return mesh.replace(positions=positions, normals=smooth[welded])


def texture_values_at(texture: Texture, uvs: np.ndarray, gives_color: bool = False) -> np.ndarray:
    """Returns the (n, 3) values of a texture at these coordinates, filtered bilinearly."""
    width, height = texture.size
    matrix = np.array(texture.uv_transform)
    cells, blend = np.divmod((uvs @ matrix[:, :2].T + matrix[:, 2]) * (width, height) - 0.5, 1)
    values = texture.values(gives_color)
    total = np.zeros((len(uvs), 3))
    for step in np.ndindex(2, 2):
        column, row = map(_wrapped, (cells.astype(int) + step).T, (width, height), texture.wrap)
        total += values[texture.indices(column, row)] * np.where(step, blend, 1 - blend).prod(axis=1)[:, None]
    return total


def _wrapped(texels: np.ndarray, size: int, mode: str) -> np.ndarray:
    if mode == "mirror":
        return np.minimum(texels % (2 * size), (-1 - texels) % (2 * size))
    return texels.clip(0, size - 1) if mode == "clamp" else texels % size
