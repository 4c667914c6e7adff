"""Converts the textures that read an attribute of the mesh: `mesh_attribute`, and Mitsuba 0.6's `vertexcolors`.

Our meshes have one attribute that shades, their colours, which multiply the base colour. An attribute that drives
anything else becomes a texture.
"""

from typing import NamedTuple

import numpy as np

from pathtracer.analysis.vertices import distinct_rows, unwelded, with_vertices
from pathtracer.errors import InputError
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.ply.elements import Content, Element
from pathtracer.formats.ply.reader import take_colors
from pathtracer.formats.repairs import finite_rows
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.texture import MAX_UV_SETS, Texture

_SCALE_OF_BYTES = 0.02  # A smaller scale is meant for colours that run up to 255.
TYPES = ("mesh_attribute", "vertexcolors")
_BASE_COLORS = {"diffuse": "reflectance", "principled": "base_color", "principledthin": "base_color"}
_BASE_COLORS |= dict.fromkeys(("plastic", "roughplastic"), "diffuse_reflectance")


class Attribute(NamedTuple):
    """`rows` have one value or three, for each vertex or for each triangle."""

    rows: np.ndarray
    is_of_faces: bool = False

    def at_corners(self, mesh: Mesh) -> np.ndarray:
        """Returns the values as (triangles, 3 corners, channels)."""
        return self.rows[:, None].repeat(3, axis=1) if self.is_of_faces else self.rows[mesh.triangles]


def name_of(texture: Properties) -> str:
    return "vertex_color" if texture.type == "vertexcolors" else texture.text("name")


def scales_in(plugin: Properties) -> dict[str, float]:
    """Maps each attribute that a plugin, or one nested in it, reads to its `scale`."""
    return {name_of(part): part.number("scale", 1) for part in plugin.family() if part.type in TYPES}


def is_tinted(bsdf: Properties) -> bool:
    """Tells whether one attribute gives the base colour of each BSDF within this one, and drives nothing else."""
    for part in bsdf.family():
        slots = [key for key, value in part.values.items() if getattr(value, "type", "") in TYPES]
        is_leaf = part.kind == "bsdf" and part.type != "null" and not part.nested("bsdf")
        if slots != ([_BASE_COLORS.get(part.type)] if is_leaf else []):
            return False
    return len(scales_in(bsdf)) == 1


def take_attributes(content: Content, scales: dict[str, float]) -> dict[str, Attribute]:
    """Removes from a PLY file's content the attributes that `scales` names, and all of its colours.

    Mitsuba leaves colours that are bytes as they are, up to 255. We do so where the scale makes up for that, and
    otherwise take them for sRGB.
    """
    found, names = {}, scales.keys()
    for label in "vertex", "face":
        element = content.elements.get(label, Element(0))
        if scales.get(f"{label}_color", 1) < _SCALE_OF_BYTES:
            element.properties |= dict.fromkeys(("red", "green", "blue", "r", "g", "b"), "f")
        taken = {f"{label}_color": take_colors(element, linear_floats=True)}
        for name in names - taken.keys():
            if name.startswith(f"{label}_"):
                taken[name] = _take_columns(element, name.removeprefix(f"{label}_"))
        for name, rows in taken.items():
            if rows is not None and name in names:
                rows = finite_rows("colors", rows[:, :3])
                if label == "face":
                    sizes = next((lists.sizes for key, lists in element.lists.items() if "ind" in key), 3)
                    rows = rows.repeat(np.maximum(sizes - 2, 0), axis=0)
                found[name] = Attribute(rows, label == "face")
    if found and "face" in content.elements:
        # Mitsuba does not read a face's texture coordinates, and they would renumber the vertices.
        content.elements["face"].lists.pop("texcoord", None)
    return found


def _take_columns(element: Element, name: str) -> np.ndarray | None:
    """Mitsuba joins `a_x`, `a_y` and `a_z` as `a`, and `a_r`, `a_g` and `a_b` as `a_color`. `a_0` may stand alone."""
    spellings = [(name, postfixes) for postfixes in ("xyz", "012", "123")]
    spellings += [(name.removesuffix("_color"), "rgb")] * name.endswith("_color")
    for prefix, postfixes in spellings:
        columns = [f"{prefix}_{postfix}" for postfix in postfixes]
        if columns[0] in element.scalars:
            columns = columns if element.scalars.keys() >= set(columns) else columns[:1]
            return np.stack([element.scalars.pop(column) for column in columns], axis=1, dtype=np.float32)
    return None


def colored(mesh: Mesh, attribute: Attribute) -> Mesh:
    """Returns the mesh with the attribute as its colours. A vertex is split where its faces differ."""
    rows = np.broadcast_to(attribute.rows.clip(0), (len(attribute.rows), 3))
    if not attribute.is_of_faces:
        return mesh.replace(colors=rows)
    corners, colors = mesh.triangles.ravel(), rows.repeat(3, axis=0)
    kept, indices = distinct_rows([corners, *colors.T])
    return with_vertices(mesh, corners[kept], indices, colors=colors[kept])


def baked(mesh: Mesh, values: dict[str, np.ndarray]) -> tuple[Mesh, dict[str, Texture]]:
    """Turns the values at the corners of a mesh's triangles into textures, each with a further set of coordinates."""
    if mesh.uv_sets + len(values) > MAX_UV_SETS:
        raise InputError("reads too many attributes of its mesh")
    mesh = unwelded(mesh)
    uvs, textures = [np.asarray(mesh.uvs)], {}
    for name, at_corners in values.items():
        image, own = _atlas(at_corners)
        textures[name] = Texture(image, color_space="linear", wrap="clamp", uv_set=len(uvs))
        uvs.append(own)
    return mesh.replace(uvs=np.hstack(uvs)), textures


def _atlas(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns an image with two by two texels for each triangle, and the coordinates of the corners in it.

    Three texels hold the corners. The fourth continues their plane, so that bilinear filtering is linear. It lies
    opposite the corner that is nearest to the mean, which keeps a scalar within the range of the corners.
    """
    count = len(values)
    first = np.abs(values - values.mean(axis=1, keepdims=True)).max(axis=2).argmin(axis=1)
    turned = np.take_along_axis(values, ((first[:, None] + np.arange(3)) % 3)[..., None], axis=1)
    blocks = np.concatenate([turned, turned[:, 1:2] + turned[:, 2:] - turned[:, :1]], axis=1)
    columns = int(np.ceil(np.sqrt(count)))
    rows = -(-count // columns)
    blocks = np.resize(blocks, (rows, columns, 2, 2, values.shape[2]))
    image = blocks.transpose(0, 2, 1, 3, 4).reshape(2 * rows, 2 * columns, -1)
    origins = 2 * np.column_stack(np.divmod(np.arange(count), columns)[::-1]) + 0.5
    steps = np.array([(0, 0), (1, 0), (0, 1)])[(np.arange(3) - first[:, None]) % 3]
    return image, ((origins[:, None] + steps) / (2 * columns, 2 * rows)).reshape(-1, 2).astype(np.float32)
