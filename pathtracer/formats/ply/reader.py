"""Reads Stanford PLY meshes, ASCII or binary."""

from pathlib import Path

import numpy as np

from pathtracer.analysis.labels import as_parts
from pathtracer.analysis.vertices import distinct_rows
from pathtracer.errors import InputError, as_name, located
from pathtracer.formats import omissions
from pathtracer.formats.paths import find_exported_file
from pathtracer.formats.ply.elements import Content, Element, Lists, read_content
from pathtracer.formats.polygons import triangulate
from pathtracer.formats.reading import Images, display_colors, read_bytes
from pathtracer.formats.repairs import repaired_mesh
from pathtracer.scene.base import MAX_COORDINATE
from pathtracer.scene.materials import Lambert
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.texture import Texture
from pathtracer.util.files import encoding_hint

_INDEX_NAMES = ("vertex_indices", "vertex_index")
_UV_NAMES = ("u v", "s t", "texture_u texture_v", "texture_s texture_t")
_COLOR_NAMES = ("red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue")


def read_ply(path: Path) -> Scene:
    content = read_content(read_bytes(path))
    names = [comment[12:] for comment in content.comments if comment.lower().startswith("texturefile ")]
    faces = content.elements.get("face", Element(0))
    numbers = faces.scalars.pop("texnumber", np.zeros(1)) if names else np.zeros(1)
    sizes = next((faces.lists[name].sizes for name in _INDEX_NAMES if name in faces.lists), np.full(1, 3))
    mesh = ply_mesh(content, linear_floats=False)
    objects = [Object(mesh, name=as_name(path.stem))]
    if names and mesh.uvs is None:
        omissions.add("the mesh has no texture coordinates, so its TextureFile is left out")
    elif names:
        numbers = np.broadcast_to(numbers, len(sizes)).repeat(sizes - 2)
        objects = as_parts(_textured(objects[0], names, numbers, path.parent))
    return Scene(objects)


def _textured(item: Object, names: list[str], numbers: np.ndarray, folder: Path) -> list[Object]:
    """Returns an object for each texture. `numbers` has each triangle's texture; MeshLab writes -1 for none."""
    images = Images(as_viewed=False)
    objects = []
    for number in np.unique(numbers):
        part = item.mesh.replace(triangles=item.mesh.triangles[numbers == number])
        material = None
        if number >= 0:
            if number not in range(len(names)):
                raise InputError(
                    f"texnumber {number:g} is out of range; the header names {len(names)} textures"
                )
            if (path := find_exported_file(folder, names[int(number)])).is_file():
                # A scan's vertex colours repeat its texture, and do not tint it.
                material, part = Lambert(Texture(images.picture(path))), part.replace(colors=None)
            else:
                omissions.add(f"a TextureFile is missing, and is left out{encoding_hint(path)}", path.name)
        objects.append(item.replace(mesh=part, material=material))
    return objects


@np.errstate(invalid="ignore", over="ignore")  # Numbers that are not finite are repaired or refused.
def ply_mesh(content: Content, linear_floats: bool = True) -> Mesh:
    """Reads the mesh without its textures. With `linear_floats`, as in Mitsuba and pbrt, float colours are not sRGB."""
    vertices, faces = (content.elements.pop(name, Element(0)) for name in ("vertex", "face"))
    if not faces.count:
        if "tristrips" in content.elements:
            raise InputError("holds triangle strips, which are not supported; export it with faces")
        raise InputError(f"is a point cloud: it has {vertices.count} vertices and no faces to render")
    with located("element vertex"):
        attributes = _vertex_attributes(vertices, linear_floats)
    with located("element face"):
        polygons = _polygons(faces, vertices.count)
    with located("element vertex"):
        _check_positions(attributes["positions"], polygons.items)
    with located("element face"):
        corners = triangulate(attributes["positions"], polygons.items, polygons.sizes)
        per_corner = _corner_attributes(faces, polygons, linear_floats)
    _note_unused(content, vertices, faces)
    return _mesh(attributes, per_corner, polygons.items, corners)


def _take(element: Element, *spellings: str) -> np.ndarray | None:
    """Removes the first set of properties that the element has all of, and returns them as columns."""
    for names in map(str.split, spellings):
        if all(name in element.scalars for name in names):
            precise = element.properties[names[0]] in "diI"
            columns = [element.scalars.pop(name) for name in names]
            return np.stack(columns, axis=1, dtype=np.float64 if precise else np.float32)
    return None


def _vertex_attributes(vertices: Element, linear_floats: bool) -> dict[str, np.ndarray]:
    positions, uvs = _take(vertices, "x y z"), _take(vertices, *_UV_NAMES)
    if positions is None:
        raise InputError("needs rows with the properties x, y and z")
    attributes = {
        "positions": positions,
        "normals": _take(vertices, "nx ny nz"),
        "uvs": None if uvs is None else _flipped(uvs),
        "colors": take_colors(vertices, linear_floats),
    }
    return {name: rows for name, rows in attributes.items() if rows is not None}


def _check_positions(positions: np.ndarray, used: np.ndarray) -> None:
    if not np.abs(positions).max() <= MAX_COORDINATE:
        is_usable = (np.abs(positions) <= MAX_COORDINATE).all(axis=1)
        is_usable |= ~np.isfinite(positions).all(axis=1) & ~np.isin(np.arange(len(positions)), used)
        for row in np.flatnonzero(~is_usable):
            raise InputError(
                f"row {row} is not finite, or is beyond {MAX_COORDINATE:g}: {positions[row].tolist()}"
            )


def _flipped(uvs: np.ndarray) -> np.ndarray:
    return np.column_stack([uvs[:, 0], 1 - uvs[:, 1]])


def take_colors(element: Element, linear_floats: bool) -> np.ndarray | None:
    for names in _COLOR_NAMES:
        colors = _take(element, names)
        if colors is None:
            continue
        scale = _full_scale(element, names.split()[0])
        colors = colors.clip(0) if linear_floats and scale == 1 else display_colors(colors / scale)
        alpha = _take(element, "alpha")
        if alpha is None:
            return colors
        alpha = (alpha / _full_scale(element, "alpha")).clip(0, 1)
        if not alpha.any():
            omissions.add("alpha is zero everywhere, and is ignored")
        return np.hstack([colors, alpha]) if alpha.any() and alpha.min() < 1 else colors
    return None


def _full_scale(element: Element, name: str) -> int:
    return {"f": 1, "d": 1, "H": 65535}.get(element.properties[name], 255)


def _polygons(faces: Element, vertex_count: int) -> Lists:
    polygons = next((faces.lists.pop(name) for name in _INDEX_NAMES if name in faces.lists), None)
    if polygons is None:
        raise InputError("has no list property vertex_indices")
    sizes, items = polygons
    if sizes.min() < 3:
        raise InputError(f"row {sizes.argmin()} has {sizes.min()} corners; a face needs at least 3")
    indices = items.astype(np.int32)
    faulty = (indices != items) | (indices < 0) | (indices >= vertex_count)
    if faulty.any():
        row = np.searchsorted(np.cumsum(sizes), faulty.argmax(), side="right")
        raise InputError(
            f"row {row}: index {items[faulty][0]:g} is out of range, with {vertex_count} vertices"
        )
    return Lists(sizes, indices)


def _corner_attributes(faces: Element, polygons: Lists, linear_floats: bool) -> dict[str, np.ndarray]:
    attributes = {}
    if "texcoord" in faces.lists and (given := faces.lists["texcoord"].sizes).any():
        if np.array_equal(given, 2 * polygons.sizes * (given > 0)):
            uvs = np.zeros((len(polygons.items), 2), np.float32)
            uvs[(given > 0).repeat(polygons.sizes)] = faces.lists.pop("texcoord").items.reshape(-1, 2)
            attributes["uvs"] = _flipped(uvs)
            omissions.repaired(np.count_nonzero(given == 0), "faces have no texture coordinates, and get 0")
    if (colors := take_colors(faces, linear_floats)) is not None:
        attributes["colors"] = colors.repeat(polygons.sizes, axis=0)
    return attributes


def _mesh(
    per_vertex: dict[str, np.ndarray],
    per_corner: dict[str, np.ndarray],
    vertices: np.ndarray,
    corners: np.ndarray,
) -> Mesh:
    """Builds the mesh, and splits a vertex where its corners have different attributes."""
    if "colors" in per_vertex and "colors" in per_corner:
        omissions.add("both vertices and faces have colours; those of the faces are used")
    if not per_corner:
        return repaired_mesh(triangles=vertices[corners], **per_vertex)
    kept, indices = distinct_rows([vertices, *np.hstack(list(per_corner.values())).T])
    attributes = {name: rows[vertices[kept]] for name, rows in per_vertex.items()}
    attributes |= {name: rows[kept] for name, rows in per_corner.items()}
    return repaired_mesh(triangles=indices[corners], **attributes)


def _note_unused(content: Content, vertices: Element, faces: Element) -> None:
    for label, element in ("vertex", vertices), ("face", faces):
        for name in *element.scalars, *element.lists:
            omissions.add("properties with no meaning here are ignored", f"{label}.{name}")
    for name, element in content.elements.items():
        if element.count:
            omissions.add("elements other than vertices and faces are left out", name)
