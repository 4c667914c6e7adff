"""Builds the geometry of pbrt's shapes."""

from pathlib import Path

import numpy as np

from pathtracer.errors import located
from pathtracer.formats import omissions
from pathtracer.formats.foreign import matrices, meshes, quadrics
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.paths import find_file
from pathtracer.formats.pbrt.subdivision import loop_subdivided
from pathtracer.formats.ply.elements import read_content
from pathtracer.formats.ply.reader import ply_mesh
from pathtracer.formats.repairs import repaired_mesh
from pathtracer.scene.mesh import Mesh

QUADRICS = ("sphere", "disk", "cylinder")
TYPES = ("trianglemesh", "plymesh", "bilinearmesh", "loopsubdiv", "curve", *QUADRICS)


def mesh_of(shape: Properties, is_reversed: bool, folder: Path) -> tuple[Mesh, np.ndarray]:
    """Returns the mesh, and a transform that is applied before the shape's own."""
    matrix = np.eye(4)
    if shape.type in QUADRICS:
        radius, degrees = shape.positive("radius", 1), shape.positive("phimax", 360)
        low, high = sorted(
            shape.number(name, sign * (radius if shape.type == "sphere" else 1)) / radius
            for name, sign in (("zmin", -1), ("zmax", 1))
        )
        matrix = matrices.scaling(radius)
        if shape.type == "disk":
            mesh = quadrics.disk(shape.number("innerradius", 0) / radius, degrees)
            matrix = matrices.translation([0, 0, shape.number("height", 0)]) @ matrix
        elif shape.type == "cylinder":
            mesh = quadrics.cylinder(low, high, degrees)
        elif low > -1 or high < 1 or degrees < 360:
            mesh = quadrics.sphere_part(float(np.clip(low, -1, 1)), float(np.clip(high, -1, 1)), degrees)
        else:
            return quadrics.exact_sphere(is_reversed), matrix @ quadrics.UPRIGHT
    elif shape.type == "plymesh":
        with located(name := shape.text("filename")):
            content = read_content(meshes.unzipped(find_file(folder, name)))
            mesh = ply_mesh(content).replace(colors=None)
    else:
        mesh = _inline(shape)
    mesh = meshes.wound_to_normals(mesh)
    return meshes.inside_out(mesh) if is_reversed else mesh, matrix


def _inline(shape: Properties) -> Mesh:
    shape.skip("faceIndices")
    positions = shape.rows("P", 3)
    corners = 4 if shape.type == "bilinearmesh" else 3
    faces = shape.rows("indices", corners, np.arange(corners) if len(positions) == corners else None)
    normals, uvs = (_attribute(shape, name, width, len(positions)) for name, width in (("N", 3), ("uv", 2)))
    if shape.type == "bilinearmesh":
        triangles = faces[:, [0, 1, 3, 0, 3, 2]].reshape(-1, 3)
        return _patches(repaired_mesh(positions, triangles, normals=normals, uvs=uvs))
    mesh = meshes.upside_down(repaired_mesh(positions, faces, normals=normals, uvs=uvs))
    if shape.type == "loopsubdiv":
        return meshes.smoothed(loop_subdivided(mesh, shape.integer("levels", 3)), np.eye(4))
    return mesh


def _attribute(shape: Properties, name: str, width: int, count: int) -> np.ndarray | None:
    if name not in shape:
        return None
    if np.size(shape.get(name)) == width * count:
        return shape.rows(name, width)
    omissions.repaired(
        1, f"as in pbrt, '{name}' is ignored where it is not given for every vertex", shape.place
    )
    return None


def _patches(mesh: Mesh) -> Mesh:
    """Two triangles stand for each bilinear patch. They equal it only if it is a parallelogram."""
    first, second, opposite, _, _, third = mesh.positions[mesh.triangles.reshape(-1, 6).T]
    if np.abs(first + opposite - second - third).max() > 1e-5 * np.ptp(mesh.positions, axis=0).max():
        omissions.add("each bilinear patch is replaced by two triangles")
    uvs = [(0, 1), (1, 1), (1, 0), (0, 1), (1, 0), (0, 0)]
    return meshes.with_triangle_uvs(meshes.upside_down(mesh), uvs)
