"""Builds the geometry of Mitsuba's shapes."""

import functools

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats.foreign import matrices, meshes, quadrics
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.mitsuba import curves
from pathtracer.formats.mitsuba.attributes import Attribute, take_attributes
from pathtracer.formats.mitsuba.document import Document
from pathtracer.formats.mitsuba.serialized import serialized_mesh
from pathtracer.formats.mitsuba.textures import matrix_of
from pathtracer.formats.mitsuba.values import frame_around
from pathtracer.formats.obj.reader import obj_mesh
from pathtracer.formats.ply.elements import read_content
from pathtracer.formats.ply.reader import ply_mesh
from pathtracer.formats.reading import read_bytes, utf8_text
from pathtracer.scene.mesh import Mesh

TYPES = ("obj", "ply", "serialized", "rectangle", "cube", "disk", "cylinder", "sphere", *curves.TYPES)
# Each face has four corners. Bits 0, 1 and 2 of a corner say which of x, y and z are positive.
_CUBE = np.array([1, 5, 4, 0, 3, 2, 6, 7, 1, 3, 7, 5, 5, 7, 6, 4, 4, 6, 2, 0, 3, 1, 0, 2])


class Meshes:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._read_bytes = functools.lru_cache(1)(read_bytes)  # One serialized file holds many meshes.

    def of(
        self, shape: Properties, scales: dict[str, float]
    ) -> tuple[Mesh, np.ndarray, dict[str, Attribute]]:
        """Returns the mesh, its transform, and those of its attributes that `scales` names.

        A mirroring transform turns a sphere, or a mesh without normals, inside out.
        """
        found: dict[str, Attribute] = {}
        matrix = matrix_of(shape)
        flipped = shape.flag("flip_normals", False)
        if shape.type == "sphere":
            centre, radius = shape.vector("center", (0, 0, 0)), shape.positive("radius", 1)
            ball = matrices.translation(centre) @ matrices.scaling(radius)
            sphere = quadrics.exact_sphere(flipped != matrices.mirrors(matrix))
            return sphere, matrix @ ball @ quadrics.UPRIGHT, found
        if shape.type == "cylinder":
            mesh = meshes.upside_down(quadrics.cylinder(0, 1))
            matrix = matrix @ _between_ends(shape)
        elif shape.type in curves.TYPES:
            with located(name := shape.text("filename")):
                text = utf8_text(read_bytes(self._document.find(name)))
                mesh, matrix = curves.curves_mesh(text, shape.type == "linearcurve", matrix), np.eye(4)
        elif shape.type == "disk":
            mesh = quadrics.disk()
            mesh = mesh.replace(uvs=np.asarray(mesh.uvs)[:, ::-1])
        elif shape.type in ("rectangle", "cube"):
            mesh = _rectangle() if shape.type == "rectangle" else _cube()
        else:
            mesh, found = self._read(shape, scales)
            is_flat = shape.flag("face_normals", False)
            if mesh.normals is None or is_flat:
                flipped ^= matrices.mirrors(matrix)
                mesh = mesh.replace(normals=None) if is_flat else meshes.smoothed(mesh, matrix)
            else:
                mesh = meshes.wound_to_normals(mesh)
        return meshes.inside_out(mesh) if flipped else mesh, matrix, found

    def _read(self, shape: Properties, scales: dict[str, float]) -> tuple[Mesh, dict[str, Attribute]]:
        found = {}
        name = shape.text("filename")
        path = self._document.find(name)
        with located(name):
            data = self._read_bytes(path)
            if shape.type == "serialized":
                mesh = serialized_mesh(data, shape.integer("shape_index", 0), bool(scales))
            elif shape.type == "obj":
                mesh = obj_mesh(data)
            else:
                content = read_content(data)
                found = take_attributes(content, scales)
                mesh = ply_mesh(content)
        if mesh.colors is not None:
            found["vertex_color"] = Attribute(mesh.colors[:, :3])
            mesh = mesh.replace(colors=None)
        if shape.type != "serialized" and not shape.flag("flip_tex_coords", shape.type == "obj"):
            mesh = meshes.upside_down(mesh)
        return mesh, found


def _between_ends(cylinder: Properties) -> np.ndarray:
    start, end = cylinder.vector("p0", (0, 0, 0)), cylinder.vector("p1", (0, 0, 1))
    radius = cylinder.positive("radius", 1)
    length = np.linalg.norm(end - start)
    if not length:
        raise InputError("p0 and p1 are the same point")
    return (
        matrices.translation(start) @ frame_around(end - start) @ matrices.scaling([radius, radius, length])
    )


def _rectangle() -> Mesh:
    uvs = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    return Mesh(np.insert(2 * uvs - 1, 2, 0, axis=1), [(0, 1, 2), (0, 2, 3)], uvs=uvs)


def _cube() -> Mesh:
    triangles = np.add.outer(4 * np.arange(6), [0, 1, 2, 3, 0, 2]).reshape(-1, 3)
    return Mesh(
        np.where(_CUBE[:, None] & (1, 2, 4), 1, -1), triangles, uvs=[(0, 1), (1, 1), (1, 0), (0, 0)] * 6
    )
