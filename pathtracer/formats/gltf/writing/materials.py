"""Writes materials as glTF's JSON."""

from typing import Any, NamedTuple

import numpy as np

from pathtracer.formats import omissions
from pathtracer.formats.gltf.writing.document import Document, Json, present
from pathtracer.formats.gltf.writing.extensions import Pack, extensions_of, normal_reference
from pathtracer.formats.gltf.writing.models import as_cook_torrance
from pathtracer.formats.gltf.writing.texels import BLUE, COLOR, GREEN, OPACITY, RED, UNBOUNDED_COLOR
from pathtracer.scene.material import Material
from pathtracer.scene.materials import CookTorrance
from pathtracer.scene.texture import Texture


class Use(NamedTuple):
    """Holds the properties that glTF keeps in a material, but that we derive from the mesh."""

    vertex_alpha: bool
    has_tangent_space: bool
    thickness: float


class Written(NamedTuple):
    """Holds a material's index, its count of sets of texture coordinates, and the set that its tangents follow."""

    number: int
    uv_sets: int
    tangent_set: int | None


def add_material(document: Document, pack: Pack, material: Material, use: Use) -> Written:
    layers = as_cook_torrance(material)
    emission, strength = _emission(material, pack)
    normals = (
        normal_reference(material.normal_map, material.normal_scale, pack) if use.has_tangent_space else None
    )
    extensions = strength | extensions_of(material, layers, use.thickness, pack)
    if material.bump_map is not None:
        omissions.add("a bump map is left out")
    if material.light_map is not None:
        omissions.add("a light map is left out")
    if material.additive_emission and material.opacity != 1:
        omissions.add("additive emission is written as one that opacity dims")
    if material.black_back:
        omissions.add("a black back is written as one that reflects")
    fields = present(
        name=material.name,
        pbrMetallicRoughness=_base(material, layers, pack),
        normalTexture=normals,
        occlusionTexture=_occlusion(material, pack),
        **emission,
        **_alpha(material, use),
        doubleSided=_is_double_sided(material, layers) or None,
        extensions={f"KHR_materials_{name}": value for name, value in extensions.items()},
    )
    oriented = normals is not None or layers.anisotropy != 0 or layers.clearcoat_normal_map is not None
    uv_sets = max([int(oriented or material.occlusion != 1), *(each.uv_sets for each in material.textures)])
    return Written(
        document.share("materials", fields), uv_sets, material.tangent_uv_set if oriented else None
    )


def _base(material: Material, layers: CookTorrance, pack: Pack) -> Json:
    color, color_texture = pack([(layers.base_color, COLOR), (material.opacity, OPACITY)])
    (roughness, metallic), texture = pack([(layers.roughness, GREEN), (layers.metallic, BLUE)])
    return present(
        baseColorFactor=color,
        baseColorTexture=color_texture,
        metallicFactor=metallic,
        roughnessFactor=roughness,
        metallicRoughnessTexture=texture,
    )


def _emission(material: Material, pack: Pack) -> tuple[Json, Json]:
    """Returns the material's own fields of emission, and its extension for the strength."""
    if not material.emits:
        return {}, {}
    radiance, texture = pack([(material.emission, UNBOUNDED_COLOR)])
    strength = max(*radiance, 1)
    fields = {"emissiveFactor": [part / strength for part in radiance], "emissiveTexture": texture}
    return fields, {"emissive_strength": {"emissiveStrength": strength}} if strength > 1 else {}


def _occlusion(material: Material, pack: Pack) -> Json | None:
    """glTF's occlusion runs from 1 - strength to 1, and always has a texture."""
    given: Any = material.occlusion
    strength = 1.0
    if given == 1:
        return None
    if not isinstance(given, Texture):
        given = Texture(np.zeros((1, 1), np.uint8), scale=1 - given, offset=given)
    if 0 <= given.scale[0] <= 1 and np.isclose(given.scale[0] + given.offset[0], 1):
        given, strength = given.replace(scale=1, offset=0), given.scale[0]
    reference = pack([(given, RED._replace(has_factor=False))])[1]
    return reference and reference | {"strength": strength}


def _alpha(material: Material, use: Use) -> Json:
    if material.alpha_cutoff is not None:
        return {"alphaMode": "MASK", "alphaCutoff": material.alpha_cutoff}
    return {"alphaMode": "BLEND"} if use.vertex_alpha or material.opacity != 1 else {}


def _is_double_sided(material: Material, layers: CookTorrance) -> bool:
    """glTF has one flag for our two: a back is either both visible and emissive, or neither."""
    if layers.is_solid:
        if material.cull_backfaces or (material.emits and material.double_sided):
            omissions.add("the back of a transmissive solid is written as neither culled nor emissive")
        return False
    if not material.emits:
        return not material.cull_backfaces
    if material.double_sided and material.cull_backfaces:
        omissions.add("a surface that emits from both sides is written with its back visible")
    if not material.double_sided and not material.cull_backfaces:
        omissions.add(
            "a surface that emits from its front only is written single-sided, so cameras see through its back"
        )
    return material.double_sided
