"""Reads pbrt's shapes, with their materials and area lights."""

from itertools import groupby
from pathlib import Path, PureWindowsPath

import numpy as np

from pathtracer.analysis.solids import typical
from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.foreign import inputs
from pathtracer.formats.foreign.media import Sides
from pathtracer.formats.foreign.meshes import with_triangle_uvs
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.foreign.world import Part
from pathtracer.formats.pbrt import meshes
from pathtracer.formats.pbrt.curves import curves_mesh
from pathtracer.formats.pbrt.description import Placed, State
from pathtracer.formats.pbrt.materials import Materials
from pathtracer.formats.pbrt.media import Media
from pathtracer.formats.pbrt.textures import Textures
from pathtracer.images.color import LUMINANCE
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Lambert
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.texture import Texture
from pathtracer.scene.transform import transform_points


class Shapes:
    def __init__(
        self, materials: Materials, media: Media, textures: Textures, folder: Path, gain: float
    ) -> None:
        self._materials, self._textures = materials, textures
        self._media, self._folder, self._gain = media, folder, gain

    def parts(self, shapes: list[Placed], in_object: bool = False) -> list[Part]:
        """Converts the shapes. Consecutive curves in the same state become one mesh, since hair has very many."""
        parts = []
        curves = sum(shape.type == "curve" for shape, _ in shapes)
        for _, run in groupby(shapes, _run_key):
            members, states = zip(*run, strict=True)
            is_curve = members[0].type == "curve"
            made = curves_mesh(members, len(members) / curves) if is_curve else None
            parts += self._parts(members[0], states[0], in_object, made)
        return parts

    def _parts(self, shape: Properties, state: State, in_object: bool, made: Mesh | None) -> list[Part]:
        with shape.reading():
            material = self._materials.of(state.material)
            light, sides = state.area_light, Sides(*map(self._media.of, state.media))
            if light and in_object:
                omissions.add("as in pbrt, shapes in an object do not emit")
                light = None
            if shape.type not in meshes.TYPES:
                shape.unsupported("shapes", "are left out")
                return []
            if not (material or light or sides.differ):
                shape.skip()
                return []
            mesh, own = (made, np.eye(4)) if made else meshes.mesh_of(shape, state.is_reversed, self._folder)
            opacity = inputs.fraction(self._textures.scalar(shape, "alpha", 1), "alpha")
            matrix = state.matrix @ own
            name = PureWindowsPath(shape.text("filename", shape.type)).stem
            if not (material or light):
                return [Part(mesh, None, matrix, name, sides)]
            if is_hidden := bool(light and opacity == 0):
                omissions.add("an area light with an alpha of 0 is seen in mirrors and through glass")
            if light and (material is None or opacity == 0):
                material, opacity = Lambert(0, opacity=0, additive_emission=True), 1
            material = material or Lambert(0)
            if opacity != 1:
                material = material.replace(opacity=inputs.multiplied(opacity, material.opacity))
            if light:
                with light.reading():
                    material = self._with_emission(material, light, _areas(mesh, matrix, shape.type))
            if material.textures or material.tangent_uv_set is not None:
                mesh = with_triangle_uvs(mesh, [(0, 1), (1, 1), (1, 0)])
            if last_set := max((texture.uv_set for texture in material.images), default=0):
                if in_object:
                    omissions.add("a planar mapping moves with each instance of an object", name)
                mesh = self._textures.with_planar_uvs(mesh, matrix, last_set)
            return [Part(mesh, material, matrix, name, sides, not is_hidden)]

    def _with_emission(self, material: Material, light: Properties, areas: np.ndarray) -> Material:
        if light.type != "diffuse":
            raise InputError("the only type of area light is 'diffuse'")
        both_sides = light.flag("twosided", False)
        scale = light.number("scale", 1) * self._gain
        radiance: inputs.Input
        if "filename" in light:
            radiance = Texture(self._textures.image(light.text("filename")), wrap="clamp")
            radiance = radiance.replace(color_space="srgb" if radiance.is_srgb(True) else "linear")
        else:
            radiance = self._textures.light(light, "L")
        if (power := light.number("power", -1)) > 0:
            if np.ptp(areas) > 1e-3 * areas.max():
                omissions.add("pbrt gives `power` to each triangle; it is spread evenly over the mesh")
            level = typical(radiance) @ LUMINANCE if "filename" in light else 1
            scale *= power / ((1 + both_sides) * np.pi * areas.mean() * level or np.inf)
        return material.replace(emission=inputs.multiplied(radiance, scale), double_sided=both_sides)


def _run_key(placed: Placed) -> object:
    shape, state = placed
    if shape.type != "curve" or "alpha" in shape:
        return object()
    return state.matrix.tobytes(), state.material, state.area_light, state.media


def _areas(mesh: Mesh, matrix: np.ndarray, kind: str) -> np.ndarray:
    """Returns the area of each piece that pbrt takes for one light: a triangle, a patch or a whole quadric."""
    a, b, c = transform_points(matrix, mesh.positions)[mesh.triangles.T]
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    together = len(areas) if kind in meshes.QUADRICS else 2 if kind == "bilinearmesh" else 1
    return areas.reshape(-1, together).sum(axis=1)
