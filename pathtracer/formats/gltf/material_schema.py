"""Defines glTF's materials and their extensions as records, with the specifications' defaults and ranges."""

from typing import Annotated, Literal

from pydantic import Field

from pathtracer.formats.gltf.records import (
    Amount,
    Distance,
    Element,
    Extensions,
    Index,
    Record,
    Rgb,
    Unit,
    clamped,
)


class TextureTransform(Record):
    offset: tuple[float, float] = (0.0, 0.0)
    rotation: float = 0.0
    scale: tuple[float, float] = (1.0, 1.0)
    tex_coord: Index | None = None


class TextureUseExtensions(Extensions):
    transform: TextureTransform | None = Field(None, alias="KHR_texture_transform")


class TextureUse(Record):
    index: Index
    tex_coord: Index = 0
    scale: float = 1.0  # Only a normal map has it.
    strength: Unit = 1.0  # Only an occlusion map has it.
    extensions: TextureUseExtensions | None = None


class MetallicRoughness(Element):
    base_color_factor: tuple[Unit, Unit, Unit, Unit] = (1.0, 1.0, 1.0, 1.0)
    base_color_texture: TextureUse | None = None
    metallic_factor: Unit = 1.0
    roughness_factor: Unit = 1.0
    metallic_roughness_texture: TextureUse | None = None


class Specular(Record):
    specular_factor: Unit = 1.0
    specular_texture: TextureUse | None = None
    specular_color_factor: Rgb = (1.0, 1.0, 1.0)
    specular_color_texture: TextureUse | None = None


class EmissiveStrength(Record):
    emissive_strength: Amount = 1.0


class Ior(Record):
    ior: Annotated[Amount, clamped(1)] = 1.5


class Transmission(Record):
    transmission_factor: Unit = 0.0
    transmission_texture: TextureUse | None = None


class DiffuseTransmission(Record):
    diffuse_transmission_factor: Unit = 0.0
    diffuse_transmission_texture: TextureUse | None = None
    diffuse_transmission_color_factor: tuple[Unit, Unit, Unit] = (1.0, 1.0, 1.0)
    diffuse_transmission_color_texture: TextureUse | None = None


class Dispersion(Record):
    dispersion: Annotated[Amount, Field(le=20)] = 0.0


class Volume(Record):
    thickness_factor: Amount = 0.0
    attenuation_distance: Distance = None
    attenuation_color: Rgb = (1.0, 1.0, 1.0)


class SpecularGlossiness(Record):
    diffuse_factor: tuple[Unit, Unit, Unit, Unit] = (1.0, 1.0, 1.0, 1.0)
    diffuse_texture: TextureUse | None = None
    specular_factor: tuple[Unit, Unit, Unit] = (1.0, 1.0, 1.0)
    glossiness_factor: Unit = 1.0
    specular_glossiness_texture: TextureUse | None = None


class Clearcoat(Record):
    clearcoat_factor: Unit = 0.0
    clearcoat_texture: TextureUse | None = None
    clearcoat_roughness_factor: Unit = 0.0
    clearcoat_roughness_texture: TextureUse | None = None
    clearcoat_normal_texture: TextureUse | None = None


class Sheen(Record):
    sheen_color_factor: tuple[Unit, Unit, Unit] = (0.0, 0.0, 0.0)
    sheen_color_texture: TextureUse | None = None
    sheen_roughness_factor: Unit = 0.0
    sheen_roughness_texture: TextureUse | None = None


class Anisotropy(Record):
    anisotropy_strength: Unit = 0.0
    anisotropy_rotation: float = 0.0
    anisotropy_texture: TextureUse | None = None


class Iridescence(Record):
    iridescence_factor: Unit = 0.0
    iridescence_texture: TextureUse | None = None
    iridescence_ior: Annotated[float, Field(ge=1), clamped(1)] = 1.3
    iridescence_thickness_minimum: Amount = 100.0
    iridescence_thickness_maximum: Amount = 400.0
    iridescence_thickness_texture: TextureUse | None = None


class MaterialExtensions(Extensions):
    specular: Specular = Field(default_factory=Specular, alias="KHR_materials_specular")
    emission: EmissiveStrength = Field(
        default_factory=EmissiveStrength, alias="KHR_materials_emissive_strength"
    )
    refraction: Ior = Field(default_factory=Ior, alias="KHR_materials_ior")
    transmission: Transmission = Field(default_factory=Transmission, alias="KHR_materials_transmission")
    volume: Volume = Field(default_factory=Volume, alias="KHR_materials_volume")
    dispersion: Dispersion = Field(default_factory=Dispersion, alias="KHR_materials_dispersion")
    glossiness: SpecularGlossiness | None = Field(None, alias="KHR_materials_pbrSpecularGlossiness")
    clearcoat: Clearcoat | None = Field(None, alias="KHR_materials_clearcoat")
    sheen: Sheen | None = Field(None, alias="KHR_materials_sheen")
    anisotropy: Anisotropy | None = Field(None, alias="KHR_materials_anisotropy")
    iridescence: Iridescence | None = Field(None, alias="KHR_materials_iridescence")
    diffuse_transmission: DiffuseTransmission | None = Field(None, alias="KHR_materials_diffuse_transmission")
    unlit: Record | None = Field(None, alias="KHR_materials_unlit")


class Material(Element):
    pbr_metallic_roughness: MetallicRoughness = Field(default_factory=MetallicRoughness)
    normal_texture: TextureUse | None = None
    occlusion_texture: TextureUse | None = None
    emissive_texture: TextureUse | None = None
    emissive_factor: Rgb = (0.0, 0.0, 0.0)
    alpha_mode: Literal["OPAQUE", "MASK", "BLEND"] = "OPAQUE"
    alpha_cutoff: Amount = 0.5
    double_sided: bool = False
    extensions: MaterialExtensions = Field(default_factory=MaterialExtensions.model_construct)
