"""Mitsuba's shapes, groups and instances, with their BSDFs and area emitters."""

from pathlib import PureWindowsPath

from pathtracer.errors import InputError
from pathtracer.formats.foreign.meshes import with_triangle_uvs
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.foreign.world import Part
from pathtracer.formats.mitsuba import meshes
from pathtracer.formats.mitsuba.document import Document
from pathtracer.formats.mitsuba.materials import Materials
from pathtracer.formats.mitsuba.media import Media
from pathtracer.formats.mitsuba.textures import Textures, matrix_of
from pathtracer.formats.reading import Omissions
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Lambert


class Shapes:
    def __init__(self, document: Document, textures: Textures, media: Media, omissions: Omissions) -> None:
        self._textures, self._media, self._omissions = textures, media, omissions
        self._meshes = meshes.Meshes(document, omissions)
        self._materials = Materials(textures, omissions)
        self._groups: dict[Properties, list[Part]] = {}
        self._counts: dict[Properties, int] = {}
        self._grey = Lambert(0.5, black_back=True)

    def count(self, shape: Properties) -> int:
        """Of its surfaces, without making them."""
        if shape not in self._counts:
            members = [value for value in shape.values.values() if getattr(value, "kind", "") == "shape"]
            self._counts[shape] = sum(map(self.count, members)) or 1
        return self._counts[shape]

    def parts(self, shape: Properties, in_group: bool = False) -> list[Part]:
        if shape.type == "shapegroup" and not in_group:
            return []
        with shape.reading(self._omissions):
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
            shape.skip()
            self._omissions.add("shapes that are unknown or not supported are left out", shape.type)
            return []

    def _group(self, group: Properties) -> list[Part]:
        if group not in self._groups:
            with group.reading(self._omissions):
                self._groups[group] = [
                    part for shape in group.nested("shape") for part in self.parts(shape, True)
                ]
        return self._groups[group]

    def _surface(self, shape: Properties) -> list[Part]:
        shape.skip("silhouette_sampling_weight")
        if shape.nested("subsurface"):
            self._omissions.add("the subsurface integrators of Mitsuba 0.6 are left out")
        sides = self._media.sides(shape)
        if sides.inside and not (shape.only("bsdf") or shape.only("emitter")):
            self._omissions.add(
                "as in Mitsuba 3, a shape without a BSDF hides its medium; give it a null one", shape.name
            )
        material = self._material(shape)
        if material is None and not sides.differ:
            shape.skip()
            return []
        is_tinted = shape.only("bsdf") in self._materials.tinted
        mesh, matrix = self._meshes.of(shape, is_tinted)
        if is_tinted and mesh.colors is None:
            self._omissions.add(
                "a mesh lacks the colours that its mesh_attribute names, and they are white", shape.name
            )
        if material and (material.textures or material.tangent_uv_set is not None):
            mesh = with_triangle_uvs(mesh, [(0, 0), (1, 0), (0, 1)])
        name = shape.name or PureWindowsPath(shape.text("filename", shape.type)).stem
        return [Part(mesh, material, matrix, name, sides)]

    def _material(self, shape: Properties) -> Material | None:
        bsdf, emitter = shape.only("bsdf"), shape.only("emitter")
        if emitter is None:
            return self._materials.of(bsdf) if bsdf else self._grey
        material = self._materials.of(bsdf) if bsdf else Lambert(0)
        material = material or Lambert(0, opacity=0)
        material = material.replace(additive_emission=material.opacity != 1)
        with emitter.reading(self._omissions):
            emitter.skip("sampling_weight")
            emitter.nested("medium")
            if emitter.type != "area":
                self._omissions.add("an emitter on a shape is taken to be of the type 'area'", emitter.type)
            return material.replace(emission=self._textures.color(emitter, "radiance", 1))
