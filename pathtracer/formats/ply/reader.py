"""Stanford PLY meshes, ASCII or binary."""

from pathlib import Path

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats.ply.elements import Content, Element, Lists, read_content
from pathtracer.formats.polygons import triangulate
from pathtracer.formats.reading import Omissions, display_colors, read_bytes
from pathtracer.scene.base import MAX_COORDINATE
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.vertices import distinct_rows

_UV_NAMES = ("u v", "s t", "texture_u texture_v", "texture_s texture_t")
_COLOR_NAMES = ("red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue")


def read_ply(path: Path) -> Scene:
    omissions = Omissions()
    mesh = ply_mesh(read_bytes(path), omissions)
    return Scene([Object(mesh, name=path.stem)], warnings=omissions.messages())


@np.errstate(invalid="ignore", over="ignore")  # numbers that are not finite are refused by the mesh
def ply_mesh(data: bytes, omissions: Omissions) -> Mesh:
    content = read_content(data)
    vertices, faces = (content.elements.pop(name, Element(0)) for name in ("vertex", "face"))
    if not faces.count:
        if "tristrips" in content.elements:
            raise InputError("holds triangle strips, which are not supported; export it with faces")
        raise InputError(f"is a point cloud: it has {vertices.count} vertices and no faces to render")
    with located("element vertex"):
        attributes = _vertex_attributes(vertices, omissions)
    with located("element face"):
        polygons = _polygons(faces, vertices.count)
        corners = triangulate(attributes["positions"], polygons.items, polygons.sizes, omissions)
        per_corner = _corner_attributes(faces, polygons, omissions)
    _note_unused(content, vertices, faces, omissions)
    return _mesh(attributes, per_corner, polygons.items, corners)


def _take(element: Element, *spellings: str) -> np.ndarray | None:
    """Remove the first set of properties that the element has all of, and give them as columns."""
    for names in map(str.split, spellings):
        if all(name in element.scalars for name in names):
            precise = element.properties[names[0]] in "diI"
            columns = [element.scalars.pop(name) for name in names]
            return np.stack(columns, axis=1, dtype=np.float64 if precise else np.float32)
    return None


def _vertex_attributes(vertices: Element, omissions: Omissions) -> dict[str, np.ndarray]:
    positions, uvs = _take(vertices, "x y z"), _take(vertices, *_UV_NAMES)
    if positions is None:
        raise InputError("needs rows with the properties x, y and z")
    if not np.abs(positions).max() <= MAX_COORDINATE:
        row = int(np.argmin((np.abs(positions) <= MAX_COORDINATE).all(axis=1)))
        raise InputError(
            f"row {row} is not finite, or is beyond {MAX_COORDINATE:g}: {positions[row].tolist()}"
        )
    attributes = {
        "positions": positions,
        "normals": _take(vertices, "nx ny nz"),
        "uvs": None if uvs is None else _flipped(uvs),
        "colors": _colors(vertices, omissions),
    }
    return {name: rows for name, rows in attributes.items() if rows is not None}


def _flipped(uvs: np.ndarray) -> np.ndarray:
    return np.column_stack([uvs[:, 0], 1 - uvs[:, 1]])


def _colors(element: Element, omissions: Omissions) -> np.ndarray | None:
    for names in _COLOR_NAMES:
        colors = _take(element, names)
        if colors is None:
            continue
        colors = display_colors(colors / _full_scale(element, names.split()[0]), omissions)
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
    polygons = faces.lists.pop("vertex_indices", None) or faces.lists.pop("vertex_index", None)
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


def _corner_attributes(faces: Element, polygons: Lists, omissions: Omissions) -> dict[str, np.ndarray]:
    attributes = {}
    if "texcoord" in faces.lists and np.array_equal(faces.lists["texcoord"].sizes, 2 * polygons.sizes):
        attributes["uvs"] = _flipped(faces.lists.pop("texcoord").items.reshape(-1, 2).astype(np.float32))
    if (colors := _colors(faces, omissions)) is not None:
        attributes["colors"] = colors.repeat(polygons.sizes, axis=0)
    return attributes


def _mesh(
    per_vertex: dict[str, np.ndarray],
    per_corner: dict[str, np.ndarray],
    vertices: np.ndarray,
    corners: np.ndarray,
) -> Mesh:
    """A vertex is split where its corners differ."""
    if not per_corner:
        return Mesh(triangles=vertices[corners], **per_vertex)
    kept, indices = distinct_rows([vertices, *np.hstack(list(per_corner.values())).T])
    attributes = {name: rows[vertices[kept]] for name, rows in per_vertex.items()}
    return Mesh(
        triangles=indices[corners], **attributes | {name: rows[kept] for name, rows in per_corner.items()}
    )


def _note_unused(content: Content, vertices: Element, faces: Element, omissions: Omissions) -> None:
    for label, element in ("vertex", vertices), ("face", faces):
        for name in *element.scalars, *element.lists:
            omissions.add("properties with no meaning here are ignored", f"{label}.{name}")
    for name, element in content.elements.items():
        if element.count:
            omissions.add("elements other than vertices and faces are left out", name)
    for comment in content.comments:
        if comment.lower().startswith("texturefile"):
            omissions.add("a texture named in a comment is not applied; a TOML scene can apply it", comment)
