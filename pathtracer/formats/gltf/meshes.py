"""Reads each glTF mesh as a list of triangle meshes with their materials."""

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.gltf import schema
from pathtracer.formats.gltf.container import Container, element
from pathtracer.formats.gltf.materials import Surface, read_surface
from pathtracer.formats.gltf.skins import skinned
from pathtracer.formats.gltf.vertices import Vertices
from pathtracer.formats.repairs import repaired_mesh
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.texture import MAX_UV_SETS

_TRIANGLES, _STRIP = 4, 5  # Lower modes are points and lines, and the one above is a fan.
_TYPES = {
    "positions": ("VEC3",),
    "normals": ("VEC3",),
    "tangents": ("VEC4",),
    "colors": ("VEC3", "VEC4"),
}


class Meshes:
    """Primitives that use the same accessors in the same way share one `Mesh`."""

    def __init__(self, container: Container, variant: int | None) -> None:
        self._container, self._variant = container, variant
        self._surfaces: dict[int | None, Surface] = {None: Surface()}
        self._meshes: dict[tuple, Mesh] = {}
        self.has_points_or_lines = False

    def for_another_pose(self, container: Container) -> "Meshes":
        """Returns a reader for another pose, which shares the materials that this one has read."""
        other = Meshes(container, self._variant)
        other._surfaces = self._surfaces
        return other

    def parts(
        self, index: int, weights: tuple[float, ...], joints: np.ndarray | None, only: int | None = None
    ) -> list[tuple[Mesh, Material | None]]:
        """Returns each primitive's mesh and material. With a skin's `joints`, the meshes are in world space.

        `weights` are the node's morph weights, if it has any. `only` picks one of the primitives that have a surface.
        """
        with element(self._container.document.meshes, "meshes", index) as mesh:
            primitives = mesh.primitives
            weights = weights or mesh.weights
        places = [(each, f"meshes[{index}].primitives[{number}]") for number, each in enumerate(primitives)]
        surfaces = [pair for pair in places if self._is_surface(*pair)]
        parts = []
        for primitive, place in surfaces if only is None else [surfaces[only]]:
            with located(place):
                vertices = Vertices(self._container, primitive)
                part, material = self._part(vertices, weights, place)
                parts.append((part if joints is None else skinned(part, vertices, joints), material))
        return parts

    def _is_surface(self, primitive: schema.Primitive, place: str) -> bool:
        if primitive.mode < _TRIANGLES:
            self.has_points_or_lines = True
            omissions.add(
                "points and lines have no area and are left out; export them as spheres or tubes to see them",
                place,
            )
        elif not has_surface(primitive):
            omissions.add("a primitive with no POSITION is left out", place)
        return has_surface(primitive)

    def _surface(self, primitive: schema.Primitive) -> Surface:
        index = material_of(primitive, self._variant)
        if index is not None and index not in self._surfaces:
            self._surfaces[index] = read_surface(self._container, index)
        return self._surfaces[index]

    def _part(
        self, vertices: Vertices, weights: tuple[float, ...], place: str
    ) -> tuple[Mesh, Material | None]:
        primitive = vertices.primitive
        surface = self._surface(primitive)
        semantics = _semantics(primitive)
        for texture in surface.material.images if surface.material else ():
            if f"TEXCOORD_{texture.uv_set}" not in primitive.attributes:
                message = f"TEXCOORD_{texture.uv_set} is missing; textures are looked up at (0, 0)"
                omissions.add(message, place)
        if primitive.targets and weights and len(weights) != len(primitive.targets):
            raise InputError(f"has {len(primitive.targets)} morph targets, but {len(weights)} weights")
        accessors = tuple(sorted(primitive.attributes.items()))
        drops_alpha = surface.opaque or "colors" not in semantics
        shape = repr((primitive.extensions.draco, (primitive.targets, weights) if any(weights) else None))
        key = accessors, shape, primitive.indices, primitive.mode, drops_alpha
        if key not in self._meshes:
            self._meshes[key] = _mesh(vertices, semantics, weights, surface.opaque)
        return self._meshes[key], surface.material


def has_surface(primitive: schema.Primitive) -> bool:
    return primitive.mode >= _TRIANGLES and "POSITION" in primitive.attributes


def material_of(primitive: schema.Primitive, variant: int | None) -> int | None:
    mappings = primitive.extensions.variants.mappings
    return next((each.material for each in mappings if variant in each.variants), primitive.material)


def _semantics(primitive: schema.Primitive) -> dict[str, str]:
    """Maps each field of the mesh to the attribute that fills it."""
    names = {"positions": "POSITION", "colors": "COLOR_0"}
    if "NORMAL" in primitive.attributes:  # The specification ignores tangents without normals.
        names |= {"normals": "NORMAL", "tangents": "TANGENT"}
    return {field: name for field, name in names.items() if name in primitive.attributes}


def _mesh(vertices: Vertices, semantics: dict[str, str], weights: tuple[float, ...], opaque: bool) -> Mesh:
    fields = {
        field: vertices.attribute(name, *_TYPES[field], fractions=field != "positions", weights=weights)
        for field, name in semantics.items()
    }
    if "colors" in fields:
        fields["colors"] = fields["colors"][:, : 3 if opaque else 4].clip(0, 1)
    uvs = _uv_sets(vertices, weights, len(fields["positions"]))
    mode = _TRIANGLES if vertices.primitive.extensions.draco else vertices.primitive.mode
    return repaired_mesh(
        triangles=_triangles(vertices.indices(len(fields["positions"])), mode), uvs=uvs, **fields
    )


def _uv_sets(vertices: Vertices, weights: tuple[float, ...], count: int) -> np.ndarray | None:
    given = [number for number in range(MAX_UV_SETS) if f"TEXCOORD_{number}" in vertices.primitive.attributes]
    if not given:
        return None
    uvs = np.zeros((count, given[-1] + 1, 2), np.float32)
    for number in given:
        rows = vertices.attribute(f"TEXCOORD_{number}", "VEC2", weights=weights)
        if len(rows) != count:
            raise InputError(f"attributes.TEXCOORD_{number}: has {len(rows)} elements for {count} vertices")
        uvs[:, number] = rows
    return uvs.reshape(count, -1)


def _triangles(indices: np.ndarray, mode: int) -> np.ndarray:
    if len(indices) < 3 or (mode == _TRIANGLES and len(indices) % 3):
        raise InputError(f"{len(indices)} vertices do not make whole triangles")
    if mode == _TRIANGLES:
        return indices.reshape(-1, 3)
    first = np.arange(len(indices) - 2)
    if mode == _STRIP:
        return indices[np.stack([first, first + 1 + first % 2, first + 2 - first % 2], axis=1)]
    return indices[np.stack([first + 1, first + 2, np.zeros_like(first)], axis=1)]
