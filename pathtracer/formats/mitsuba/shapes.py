"""Reads Mitsuba's shapes, groups and instances, with their BSDFs and area emitters."""

import functools
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.foreign.media import Sides
from pathtracer.formats.foreign.meshes import inside_out, with_triangle_uvs
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.foreign.world import Part
from pathtracer.formats.mitsuba import attributes, curves, meshes
from pathtracer.formats.mitsuba.document import Document
from pathtracer.formats.mitsuba.integrators import Integrator
from pathtracer.formats.mitsuba.materials import Materials, has_two_faces
from pathtracer.formats.mitsuba.media import Media
from pathtracer.formats.mitsuba.textures import Textures, matrix_of
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Lambert
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.texture import Texture

_CORNER_UVS = [(0, 0), (1, 0), (0, 1)]


class _Needs(NamedTuple):
    """Says what a BSDF or an emitter needs from the shapes that have it."""

    attributes: dict[str, float]  # It maps each attribute's name to its scale.
    is_tinted: bool
    has_two_faces: bool


def _needs_of(plugin: Properties | None) -> _Needs:
    if plugin is None:
        return _Needs({}, False, False)
    with located(plugin.place):
        names = attributes.scales_in(plugin)
    return _Needs(names, bool(names) and attributes.is_tinted(plugin), has_two_faces(plugin))


class Shapes:
    def __init__(self, document: Document, textures: Textures, media: Media, integrator: Integrator) -> None:
        self._textures, self._media, self._integrator = textures, media, integrator
        self._meshes = meshes.Meshes(document)
        self._materials = self._both_sides(textures)
        self._needs = functools.cache(_needs_of)
        self._groups: dict[Properties, list[Part]] = {}
        self._counts: dict[Properties, int] = {}
        self._grey = Lambert(0.5, black_back=True)

    def count(self, shape: Properties) -> int:
        """Counts the surfaces of a shape, without making them."""
        if shape not in self._counts:
            members = [value for value in shape.values.values() if getattr(value, "kind", "") == "shape"]
            self._counts[shape] = sum(map(self.count, members)) or 1
        return self._counts[shape]

    def parts(self, shape: Properties, in_group: bool = False) -> list[Part]:
        if shape.type == "shapegroup" and not in_group:
            return []
        with shape.reading():
            if shape.type in ("instance", "shapegroup") and in_group:
                raise InputError("cannot be inside a shapegroup")
            if shape.type == "instance":
                group = shape.only("shape")
                if not group or group.type != "shapegroup":
                    raise InputError("needs a reference to a shapegroup")
                matrix = matrix_of(shape)
                return [part.moved(matrix) for part in self._group(group)]
            if shape.type == "merge":
                return [part for member in shape.nested("shape") for part in self.parts(member, True)]
            if shape.type in meshes.TYPES:
                return self._surface(shape)
            shape.unsupported("shapes", "are left out")
            return []

    def _group(self, group: Properties) -> list[Part]:
        if group not in self._groups:
            with group.reading():
                self._groups[group] = [
                    part for shape in group.nested("shape") for part in self.parts(shape, True)
                ]
        return self._groups[group]

    def _surface(self, shape: Properties) -> list[Part]:
        shape.skip("silhouette_sampling_weight")
        if shape.nested("subsurface"):
            omissions.add("the subsurface integrators of Mitsuba 0.6 are left out")
        bsdf, emitter, sides = shape.only("bsdf"), shape.only("emitter"), self._media.sides(shape)
        if not (emitter or sides.differ) and self._material(shape, self._materials[0]) is None:
            shape.skip()
            return []
        if sides.inside and not (bsdf or emitter or shape.is_old):
            omissions.add(
                "as in Mitsuba 3, a shape without a BSDF hides its medium; give it a null one", shape.name
            )
        mesh, matrix, baked = self._mesh(shape, bsdf, emitter)
        textures, (front, back) = self._textures, self._materials
        if baked:
            textures = textures.of_mesh(baked)
            if bsdf and not self._needs(bsdf).is_tinted:
                front, back = self._both_sides(textures)
        material = self._material(shape, front)
        if emitter:
            material = self._with_emission(material, emitter, textures)
        if shape.type in curves.TYPES and material and material.textures:
            omissions.add("a texture is laid on each segment of a curve anew", shape.name)
        name = shape.name or PureWindowsPath(shape.text("filename", shape.type)).stem
        is_seen = not (emitter and self._integrator.hides_lamps)
        faces = [(mesh, material, sides)]
        if bsdf and self._needs(bsdf).has_two_faces:
            # Faces that lie back to back are each seen from the front only.
            faces = [(mesh.plain, material, sides), (inside_out(mesh.plain), back.of(bsdf), Sides())]
        return [Part(_mapped(face, own), own, matrix, name, media, is_seen) for face, own, media in faces]

    def _both_sides(self, textures: Textures) -> list[Materials]:
        return [Materials(textures, self._integrator.null_transmission, is_back) for is_back in (False, True)]

    def _mesh(
        self, shape: Properties, bsdf: Properties | None, emitter: Properties | None
    ) -> tuple[Mesh, np.ndarray, dict[str, Texture]]:
        """Returns the mesh, its transform, and a texture for each attribute that does not become its colours."""
        of_bsdf, of_emitter = self._needs(bsdf), self._needs(emitter)
        names = of_bsdf.attributes | of_emitter.attributes
        mesh, matrix, found = self._meshes.of(shape, names)
        for name in sorted(names.keys() - found.keys()):
            omissions.add("a mesh lacks an attribute that its material names, and it is taken to be 1", name)
        tints = of_bsdf.attributes.keys() if of_bsdf.is_tinted else set()
        to_bake = (names.keys() - tints | of_emitter.attributes.keys()) & found.keys()
        values = {name: found[name].at_corners(mesh) for name in sorted(to_bake)}
        for name in tints & found.keys():
            mesh = attributes.colored(mesh, found[name])
        if not values:
            return mesh, matrix, {}
        mesh, baked = attributes.baked(with_triangle_uvs(mesh, _CORNER_UVS), values)
        return mesh, matrix, baked

    def _material(self, shape: Properties, materials: Materials) -> Material | None:
        """In Mitsuba 0.6, a shape that names a medium and no BSDF has no surface."""
        if bsdf := shape.only("bsdf"):
            return materials.of(bsdf)
        if shape.only("emitter"):
            return Lambert(0)
        return None if shape.is_old and shape.nested("medium") else self._grey

    def _with_emission(self, material: Material | None, emitter: Properties, textures: Textures) -> Material:
        material = material or Lambert(0, opacity=0)
        material = material.replace(additive_emission=material.opacity != 1)
        with emitter.reading():
            emitter.skip("sampling_weight")
            emitter.nested("medium")
            if emitter.type != "area":
                omissions.add("an emitter on a shape is taken to be of the type 'area'", emitter.type)
            return material.replace(emission=textures.color(emitter, "radiance", 1))


def _mapped(mesh: Mesh, material: Material | None) -> Mesh:
    """Gives the mesh texture coordinates if the material needs them."""
    if material and (material.textures or material.tangent_uv_set is not None):
        return with_triangle_uvs(mesh, _CORNER_UVS)
    return mesh
