"""Reads an FBX file, with an object for each material of each node. Nodes that share a mesh become instances."""

import functools
from pathlib import Path

import numpy as np

from pathtracer.analysis.vertices import distinct_rows, rows_by_label
from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.fbx.materials import convert
from pathtracer.formats.fbx.records import Attribute, Contents, MeshRecord
from pathtracer.formats.fbx.textures import Textures
from pathtracer.formats.isolation import isolated
from pathtracer.formats.polygons import triangulate
from pathtracer.formats.reading import display_colors
from pathtracer.formats.repairs import repaired_mesh
from pathtracer.scene.camera import Camera
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.texture import MAX_UV_SETS
from pathtracer.scene.transform import unit
from pathtracer.util.extras import require


def read_fbx(path: Path) -> Scene:
    require("ufbx", "fbx", "reading FBX")
    contents: Contents = isolated("pathtracer.formats.fbx.extraction:extract", path, library="ufbx")
    textures = Textures(path)

    @functools.cache
    def material(key: int, uv_sets: tuple[str, ...]) -> Material:
        record = contents.materials[key]
        with located(f"material {record.name}"), omissions.about(record.name):
            return convert(record, textures, uv_sets)

    @functools.cache
    def parts(key: int, has_materials: bool) -> dict[int, Mesh]:
        return _parts(contents.meshes[key], has_materials)

    objects = []
    for node in contents.nodes:
        uv_sets = tuple(name for name, _ in contents.meshes[node.mesh].uv_sets[:MAX_UV_SETS])
        with located(node.name), omissions.about(node.name):
            meshes = parts(node.mesh, bool(node.materials))
            for part, (slot, mesh) in enumerate(meshes.items()):
                own = material(node.materials[slot], uv_sets) if slot < len(node.materials) else None
                objects.append(
                    Object(mesh, own, node.transform, name=node.name, part=part if len(meshes) > 1 else None)
                )
    cameras = []
    for fields in contents.cameras:
        try:
            cameras.append(Camera(**fields))
        except InputError as error:
            omissions.add(f"a camera is left out: {error}", fields["name"])
    return Scene(objects, cameras=cameras)


def _parts(record: MeshRecord, has_materials: bool) -> dict[int, Mesh]:
    """Returns the mesh of each material's slot."""
    if (record.sizes < 3).any():
        omissions.add("points and lines have no area and are left out")
    if len(record.uv_sets) > MAX_UV_SETS:
        omissions.add(f"only the first {MAX_UV_SETS} sets of texture coordinates are read")
    if has_materials and record.colors and (record.colors.values != 1).any():
        omissions.add("vertex colours are left out of meshes that have a material")
    is_face = (record.sizes >= 3) & (record.slots >= 0)
    kept, sizes = np.flatnonzero(is_face.repeat(record.sizes)), record.sizes[is_face]
    corners = kept[triangulate(np.nan_to_num(record.positions.values), record.positions.indices[kept], sizes)]
    slots = rows_by_label(record.slots[is_face].repeat(sizes - 2))
    return {slot: _mesh(record, corners[rows].ravel(), not has_materials) for slot, rows in slots.items()}


def _mesh(record: MeshRecord, corners: np.ndarray, with_colors: bool) -> Mesh:
    def at_corners(attribute: Attribute) -> np.ndarray:
        return attribute.values.astype(np.float32)[attribute.indices[corners]]

    attributes = {"normals": at_corners(record.normals)}
    if record.uv_sets:
        uv_sets = [at_corners(uvs) * (1, -1) + (0, 1) for _, uvs in record.uv_sets]
        attributes["uvs"] = np.hstack(uv_sets[:MAX_UV_SETS])
    if with_colors and record.colors:
        attributes["colors"] = display_colors(at_corners(record.colors)[:, :3])
    # Most exporters repeat values at every corner, so it is these, and not their indices, that tell vertices apart.
    vertices = record.positions.indices[corners]
    examples, numbers = distinct_rows(
        [vertices, *(column for rows in attributes.values() for column in rows.T)]
    )
    attributes = {name: rows[examples] for name, rows in attributes.items()}
    attributes["normals"] = unit(attributes["normals"])
    return repaired_mesh(record.positions.values[vertices[examples]], numbers.reshape(-1, 3), **attributes)
