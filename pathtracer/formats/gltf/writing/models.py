"""Turns each material model into the nearest `CookTorrance`, which is glTF's material with its extensions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.formats import omissions
from pathtracer.scene.material import Material
from pathtracer.scene.materials import (
    BlinnPhong,
    CoatedConductor,
    Conductor,
    CookTorrance,
    DiffuseTransmission,
    Disney,
    DisneyThin,
    Glass,
    Lambert,
    OpenPBR,
    Phong,
    Plastic,
    Unlit,
)
from pathtracer.scene.texture import BaseTexture, Texture

_Value = Any  # It is a number, a colour or a texture.


def as_cook_torrance(material: Material) -> CookTorrance:
    """Converts only the BSDF. Its indices, `absorption` and `anisotropy_rotation` are not textures, as in glTF."""
    if isinstance(material, CoatedConductor):
        omissions.add("a coated conductor is written as a metal under glTF's clear coat")
        metal = Conductor(eta=material.eta, k=material.k, roughness=material.metal_roughness)
        return _conductor(metal).replace(clearcoat=1.0, clearcoat_roughness=material.roughness)
    if material.is_custom() or material.model not in _CONVERSIONS:
        omissions.add(f"glTF has no model like '{material.model}', so it is written as Lambert")
        color = vars(material)["base_color"] if "base_color" in material.parameters() else 0.5
        return _diffuse(color if isinstance(color, Texture) else np.clip(color, 0, 1))
    if getattr(material, "distribution", "ggx") != "ggx":
        omissions.add("the Beckmann distribution is written as GGX of the same roughness")
    if getattr(material, "relative_ior", False) and material.is_solid:
        omissions.add(
            "a relative index of refraction is written as an absolute one, which differs inside another solid"
        )
    if material.has_subsurface:
        omissions.add("subsurface scattering is written as diffuse reflection")
    return _CONVERSIONS[material.model](material)


def _diffuse(color: _Value) -> CookTorrance:
    return CookTorrance(color, roughness=1, specular=0)


def _diffuse_transmission(material: DiffuseTransmission) -> CookTorrance:
    """glTF splits one diffuse lobe between the two sides, so the two colours cannot add up to more than 1."""
    colors = material.base_color, material.transmittance
    reflected, passed = (
        float(np.max(c.values(True) if isinstance(c, BaseTexture) else c)) + 1e-9 for c in colors
    )
    if reflected + passed > 1 + 1e-6:
        omissions.add("a sheet whose greatest reflectance and transmittance add up to more than 1 is dimmed")
    total = min(reflected + passed, 1)
    return _diffuse(_times(colors[0], total / reflected)).replace(
        diffuse_transmission=passed / (reflected + passed), transmittance=_times(colors[1], total / passed)
    )


def _cook_torrance(material: CookTorrance) -> CookTorrance:
    if material.masking != "correlated":
        omissions.add(f"masking '{material.masking}' is left to the engine; glTF's own is 'correlated'")
    if material.energy_preserving:
        omissions.add("energy_preserving is left out; glTF's own model loses energy when it is rough")
    return material.replace(
        ior=_index_of_solid(material) if material.is_solid else _constant_ior(material),
        absorption=_constant(material, "absorption") if material.is_solid else 0,
        anisotropy_rotation=_constant(material, "anisotropy_rotation"),
        iridescence_ior=_index_of_solid(material, "iridescence_ior"),
    )


def _plastic(material: Plastic) -> CookTorrance:
    omissions.add(
        "plastic is written as glTF's dielectric, which leaves out the light reflected under its surface"
    )
    return CookTorrance(
        material.base_color,
        roughness=material.roughness,
        ior=_constant_ior(material),
        specular_color=material.specular_color,
    )


def _phong(material: Phong) -> CookTorrance:
    omissions.add("a Phong lobe is written as a GGX one of about the same width and strength")
    exponent = _constant(material, "shininess") * (1 if isinstance(material, BlinnPhong) else 4)
    tint = _times(material.specular_color, 1 / 0.04)
    return CookTorrance(material.base_color, roughness=(2 / (exponent + 2)) ** 0.25, specular_color=tint)


def _unlit(material: Unlit) -> CookTorrance:
    if material.emits:
        omissions.add("engines ignore the emission of an unlit material")
    return CookTorrance(material.base_color, roughness=1)


def _conductor(material: Conductor) -> CookTorrance:
    omissions.add("a complex index of refraction is written as the metal that has the same colour head-on")
    eta, k = _constant(material, "eta"), _constant(material, "k")
    f0 = ((eta - 1) ** 2 + k**2) / ((eta + 1) ** 2 + k**2)
    return CookTorrance(_times(material.base_color, f0), metallic=1.0, **_stretched(material))


def _glass(material: Glass) -> CookTorrance:
    if material.thin_walled:
        omissions.add("thin glass is written as glTF's thin wall, which reflects at one face and not at two")
    elif material.specular_color != (1.0, 1.0, 1.0) or material.anisotropy != 0:
        omissions.add(
            "tinted reflection or anisotropy gives glass Schlick's Fresnel term in place of the exact one"
        )
    return CookTorrance(
        material.base_color,
        ior=_index_of_solid(material),
        specular_color=material.specular_color,
        transmission=1.0,
        abbe=material.abbe,
        thin_walled=material.thin_walled,
        absorption=0 if material.thin_walled else _constant(material, "absorption"),
        **_stretched(material),
    )


def _disney(material: Disney) -> CookTorrance:
    omissions.add(
        "Disney's model is written as the nearest metallic-roughness one, without its diffuse shape or subsurface"
    )
    color = _mean(material, "base_color")
    luminance = color @ (0.3, 0.6, 0.1)
    hue = color / luminance if luminance > 0 else np.ones(3)
    specular_tint, sheen_tint = (
        1 + (hue - 1) * _constant(material, f"{n}_tint") for n in ("specular", "sheen")
    )
    sheen = _constant(material, "sheen") * (1 - _mean(material, "metallic")) * sheen_tint
    gloss = _constant(material, "clearcoat_gloss")
    body: dict[str, Any]
    if material.is_solid:
        body = {"ior": _index_of_solid(material)}
    elif material.variant == "mitsuba":
        body = {"ior": _constant_ior(material), "specular_color": specular_tint.tolist()}
    else:  # Disney's f0 is 0.08 times `specular`, and glTF's is 0.04 times the colour.
        body = {"specular_color": _times(_as_color(material.specular), 2 * specular_tint)}
    return CookTorrance(
        material.base_color,
        metallic=material.metallic,
        transmission=material.transmission,
        diffuse_transmission=material.diffuse_transmission,
        transmittance=material.base_color,
        clearcoat=_times(material.clearcoat, 0.25),
        clearcoat_roughness=math.sqrt(0.1 * (1 - gloss) + 0.001 * gloss),
        sheen_color=sheen.clip(0, 1),
        sheen_roughness=0.5,
        **_stretched(material),
        **body,
    )


def _disney_thin(material: DisneyThin) -> CookTorrance:
    omissions.add(
        "Disney's thin sheet is written as glTF's thin wall, with one roughness and no specular tint"
    )
    ior = _constant_ior(material)
    return CookTorrance(
        material.base_color, ior=ior, transmission=1.0, thin_walled=True, **_stretched(material)
    )


def _open_pbr(material: OpenPBR) -> CookTorrance:
    """glTF has one colour for the whole base, so it takes that of the heaviest slab."""
    omissions.add(
        "OpenPBR is written as the nearest metallic-roughness material, without its rough diffuse, the edge tint of "
        "metal, the coat's colour, index, darkening and anisotropy, and scattering within glass"
    )
    metal, glass = material.mean_of("base_metalness"), material.mean_of("transmission_weight")
    color = _times(material.base_color, _constant(material, "base_weight"))
    if metal < 0.5 <= glass:
        color = 1.0 if material.inverse_depth else material.transmission_color
    elif metal < 0.5 <= material.mean_of("subsurface_weight"):
        color = material.subsurface_color
    body: dict[str, Any] = {"ior": max(material.ior, 1 / material.ior)}
    if material.is_solid:
        body = {"ior": _at_least_one(material.ior), "absorption": material.absorption}
        body["abbe"] = material.abbe and min(material.abbe, 1e6)
    elif material.thin_walled and material.shows_subsurface:
        passed = 0.5 + 0.5 * material.subsurface_scatter_anisotropy
        body["diffuse_transmission"] = _times(material.subsurface_weight, passed)
        body["transmittance"] = material.subsurface_color
    if material.has("thin_film_weight"):
        body["iridescence"] = material.thin_film_weight
        body["iridescence_ior"] = _index_of_solid(material, "thin_film_ior")
        body["iridescence_thickness"] = _times(material.thin_film_thickness, 1000)
    if material.has("fuzz_weight"):
        body["sheen_color"] = _times(material.fuzz_color, _constant(material, "fuzz_weight"))
        body["sheen_roughness"] = material.fuzz_roughness
    for name in ("specular_ior", "specular_weight"):
        _constant(material, name)  # The index is made from their means.
    narrow = 1 - _constant(material, "specular_roughness_anisotropy")
    widening, alpha = math.sqrt(2 / (1 + narrow**2)), material.mean_of("specular_roughness") ** 2
    return CookTorrance(
        color,
        metallic=material.base_metalness,
        roughness=_times(material.specular_roughness, math.sqrt(widening * narrow)),
        anisotropy=_gltf_anisotropy(alpha * widening, alpha * widening * narrow),
        anisotropy_rotation=_constant(material, "anisotropy_rotation"),
        specular_color=material.specular_color if metal < 1 else 1,
        transmission=material.transmission_weight,
        thin_walled=material.thin_walled,
        clearcoat=material.coat_weight,
        clearcoat_roughness=material.coat_roughness,
        clearcoat_normal_map=material.clearcoat_normal_map,
        clearcoat_normal_scale=material.clearcoat_normal_scale,
        **body | {"ior": min(body["ior"], CookTorrance.parameters()["ior"].high)},
    )


def _gltf_anisotropy(along: float, across: float) -> float:
    """Returns the strength that widens the alpha `across` to `along`, or as far as 1."""
    along = min(along, 1)
    return math.sqrt((along - across) / (1 - across)) if along > across else 0.0


def _stretched(material: Conductor | Disney | DisneyThin | Glass) -> dict[str, Any]:
    """Burley widens alpha along the tangent and narrows it across; glTF only widens it, toward 1."""
    aspect = math.sqrt(1 - 0.9 * _constant(material, "anisotropy"))
    alpha = _mean(material, "roughness") ** 2
    strength = _gltf_anisotropy(alpha / aspect, alpha * aspect)
    turn = 0 if isinstance(material, Disney | DisneyThin) else _constant(material, "anisotropy_rotation")
    roughness = _times(material.roughness, math.sqrt(aspect))
    return {"roughness": roughness, "anisotropy": strength, "anisotropy_rotation": turn}


def _constant_ior(material: Any) -> float:
    """Returns an index of at least 1 for a surface that does not refract. An index and its inverse have one f0."""
    ior = _constant(material, "ior") if isinstance(material.ior, Texture) else material.ior
    return max(ior, 1 / ior)


def _index_of_solid(material: Material, name: str = "ior") -> float:
    return _at_least_one(_constant(material, name))


def _at_least_one(ior: float) -> float:
    if ior < 1:
        omissions.add("an index of refraction below 1 is written as 1")
    return max(ior, 1.0)


def _constant(material: Material, name: str) -> Any:
    if isinstance(getattr(material, name), Texture):
        omissions.add(f"the texture of {name} is replaced by its mean")
    return _mean(material, name)


def _mean(material: Material, name: str) -> Any:
    mean = material.mean_of(name)
    return np.array(mean) if isinstance(mean, tuple) else mean


def _times(value: _Value, factor: Any) -> _Value:
    if isinstance(value, Texture):
        return value.replace(scale=np.multiply(value.scale, factor), offset=np.multiply(value.offset, factor))
    return np.multiply(value, factor).tolist()


def _as_color(value: _Value) -> _Value:
    """Adapts a scalar parameter to a slot that takes a colour."""
    if not isinstance(value, Texture):
        return value
    space = "srgb" if value.is_srgb(gives_color=False) else "linear"
    return value.replace(
        channel=value.channel or "r", color_space=space, scale=value.scale[0], offset=value.offset[0]
    )


_CONVERSIONS: dict[str, Callable[[Any], CookTorrance]] = {
    Lambert.model: lambda material: _diffuse(material.base_color),
    CookTorrance.model: _cook_torrance,
    Conductor.model: _conductor,
    DiffuseTransmission.model: _diffuse_transmission,
    Glass.model: _glass,
    Disney.model: _disney,
    DisneyThin.model: _disney_thin,
    OpenPBR.model: _open_pbr,
    Plastic.model: _plastic,
    Unlit.model: _unlit,
    Phong.model: _phong,
    BlinnPhong.model: _phong,
}
