"""Cuts a mesh into a primitive for each tile of a sparse UDIM set, since glTF has no such sets."""

from typing import NamedTuple

import numpy as np

from pathtracer.images.atlas import Atlas
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Mix
from pathtracer.scene.mesh import Mesh, vertex_attributes
from pathtracer.scene.scene import Object
from pathtracer.scene.texture import Texture

_ON_BORDER = 1e-5  # A triangle that crosses a border by less than this fraction of a tile is not cut.
_Vertices = dict[str, np.ndarray]


class _Mapping(NamedTuple):
    """`matrix` takes (u, v, 1) of the set `uv_set` to the column and row in a grid of tiles, from the top."""

    uv_set: int
    matrix: tuple[tuple[float, ...], ...]
    grid: tuple[int, int]

    @classmethod
    def of(cls, texture: Texture) -> "_Mapping":
        grid = Atlas(texture.tiles).grid
        matrix = (np.array(texture.uv_transform) * np.reshape(grid, (2, 1))).round(12)
        return cls(texture.uv_set, tuple(map(tuple, matrix.tolist())), grid)

    def places(self, vertices: _Vertices) -> np.ndarray:
        uvs = vertices.get("uvs", np.zeros((0, 0)))[:, 2 * self.uv_set : 2 * self.uv_set + 2]
        matrix = np.array(self.matrix)
        uvs = uvs if uvs.size else np.zeros((len(vertices["positions"]), 2))
        return uvs @ matrix[:, :2].T + matrix[:, 2]


_Cells = tuple[tuple[_Mapping, tuple[int, ...]], ...]  # It holds a piece's column and row in each grid.


class TileCutter:
    """Makes each piece, material and image once and keeps it, since the writer knows them by their ids."""

    def __init__(self) -> None:
        self._meshes: dict[tuple[int, tuple[_Mapping, ...]], list[tuple[Mesh, _Cells]]] = {}
        self._materials: dict[tuple[int, _Cells], Material] = {}
        self._images: dict[tuple[int, int], np.ndarray] = {}

    def pieces(self, item: Object) -> list[tuple[Mesh, Material]]:
        """Returns each piece of the mesh, with its material."""
        assert item.material is not None
        mappings = tuple(dict.fromkeys(_Mapping.of(each) for each in item.material.images if each.tiles))
        if not mappings:
            return [(item.mesh, item.material)]
        if (key := (id(item.mesh), mappings)) not in self._meshes:
            self._meshes[key] = _pieces(item.mesh, mappings)
        return [(piece, self._material(item.material, cells)) for piece, cells in self._meshes[key]]

    def _material(self, material: Material, cells: _Cells) -> Material:
        if (key := (id(material), cells)) not in self._materials:
            changes: dict[str, object] = {
                name: self._texture(value, cells)
                for name, value in material
                if isinstance(value, Texture) and value.tiles
            }
            if isinstance(material, Mix):
                changes["materials"] = [self._material(part, cells) for part in material.materials]
            self._materials[key] = material.replace(**changes)
        return self._materials[key]

    def _texture(self, texture: Texture, cells: _Cells) -> Texture:
        atlas, mapping = Atlas(texture.tiles), _Mapping.of(texture)
        column, row = dict(cells)[mapping]
        key = id(texture.image), atlas.cells[row, column, 0]
        image = self._images.setdefault(key, atlas.tile(texture.image, row, column))
        to_tile = np.subtract(mapping.matrix, [[0, 0, column], [0, 0, row]])
        return texture.replace(image=image, tiles=(), uv_transform=to_tile.tolist())


def _pieces(mesh: Mesh, mappings: tuple[_Mapping, ...]) -> list[tuple[Mesh, _Cells]]:
    vertices, triangles = vertex_attributes(mesh), mesh.triangles
    for mapping in mappings:
        for axis, count in enumerate(mapping.grid):
            corners = mapping.places(vertices)[triangles, axis]
            first, last = np.ceil(corners.min(axis=1) + _ON_BORDER), corners.max(axis=1) - _ON_BORDER
            first, last = first.clip(min=1), last.clip(max=count - 1)
            crossing = first <= last
            for border in range(
                int(first[crossing].min(initial=count)), int(last[crossing].max(initial=0)) + 1
            ):
                vertices, triangles = _cut(vertices, triangles, mapping.places(vertices)[:, axis] - border)
    centres = [
        each.places(vertices)[triangles].mean(axis=1).clip(0, np.subtract(each.grid, 1)) for each in mappings
    ]
    cells = np.hstack(centres).astype(int)
    order = np.lexsort(cells.T)
    pieces = []
    for group in np.split(order, np.flatnonzero(np.diff(cells[order], axis=0).any(axis=1)) + 1):
        used, corners = np.unique(triangles[group], return_inverse=True)
        piece = Mesh(
            triangles=corners.reshape(-1, 3), **{name: rows[used] for name, rows in vertices.items()}
        )
        places = map(tuple, cells[group[0]].reshape(-1, 2).tolist())
        pieces.append((piece, tuple(zip(mappings, places, strict=True))))
    return pieces


def _cut(vertices: _Vertices, triangles: np.ndarray, distances: np.ndarray) -> tuple[_Vertices, np.ndarray]:
    """Splits each edge whose ends lie on opposite sides of a border, given each vertex's signed distance from it.

    The triangles on the two sides of an edge compute its new vertex alike, so that no crack opens.
    """
    sides = np.where(np.abs(distances) > _ON_BORDER, np.sign(distances), 0)
    for _ in range(2):  # A border crosses at most two edges of a triangle.
        crosses = sides[triangles] * sides[np.roll(triangles, -1, axis=1)] < 0
        is_cut = crosses.any(axis=1)
        from_edge = (crosses[is_cut].argmax(axis=1)[:, None] + np.arange(3)) % 3
        start, end, apex = np.take_along_axis(triangles[is_cut], from_edge, axis=1).T
        low, high = np.where(sides[start] < 0, [start, end], [end, start])
        fraction = (distances[low] / (distances[low] - distances[high]))[:, None]
        vertices = {
            name: np.vstack([rows, (rows[low] + fraction * (rows[high] - rows[low])).astype(rows.dtype)])
            for name, rows in vertices.items()
        }
        middle = len(sides) + np.arange(len(fraction))
        sides, distances = np.pad(sides, (0, len(fraction))), np.pad(distances, (0, len(fraction)))
        halves = np.column_stack([start, middle, apex]), np.column_stack([middle, end, apex])
        triangles = np.vstack([triangles[~is_cut], *halves])
    return vertices, triangles
