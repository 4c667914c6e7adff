"""Puts each material model in glTF's terms: a metallic-roughness base, and the layers that extensions add."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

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
    Phong,
    Plastic,
    Unlit,
)
from pathtracer.scene.texture import Texture

Note = Callable[[str], None]
_Value = Any  # It is a number, a colour or a texture.


@dataclass(frozen=True)
class Layers:
    """Holds a material in glTF's terms. Only the boundary of a solid has an `absorption`."""

    base_color: _Value
    metallic: _Value = 0.0
    roughness: _Value = 1.0
    ior: float = 1.5
    specular: _Value = 1.0
    specular_color: _Value = (1.0, 1.0, 1.0)
    transmission: _Value = 0.0
    diffuse_transmission: _Value = 0.0
    transmittance: _Value = (1.0, 1.0, 1.0)
    absorption: np.ndarray | None = None
    abbe: float | None = None
    clearcoat: _Value = 0.0
    clearcoat_roughness: _Value = 0.0
    clearcoat_normal_map: Texture | None = None
    clearcoat_normal_scale: float = 1.0
    sheen_color: _Value = (0.0, 0.0, 0.0)
    sheen_roughness: _Value = 0.5
    anisotropy: _Value = 0.0
    anisotropy_rotation: float = 0.0
    anisotropy_map: Texture | None = None
    iridescence: _Value = 0.0
    iridescence_ior: float = 1.3
    iridescence_thickness: _Value = 400.0


def layers_of(material: Material, note: Note) -> Layers:
    if isinstance(material, CoatedConductor):
        note("a coated conductor is written as a metal under glTF's clear coat")
        metal = Conductor(eta=material.eta, k=material.k, roughness=material.metal_roughness)
        return replace(_conductor(metal, note), clearcoat=1.0, clearcoat_roughness=material.roughness)
    if material.is_custom() or material.model not in _CONVERSIONS:
        note(f"glTF has no model like '{material.model}', so it is written as Lambert")
        has_color = "base_color" in material.parameters()
        return Layers(vars(material)["base_color"] if has_color else (0.5, 0.5, 0.5), specular=0.0)
    if getattr(material, "distribution", "ggx") != "ggx":
        note("the Beckmann distribution is written as GGX of the same roughness")
    if getattr(material, "relative_ior", False) and material.is_solid:
        note(
            "a relative index of refraction is written as an absolute one, which differs inside another solid"
        )
    if material.has_subsurface:
        note("subsurface scattering is written as diffuse reflection")
    return _CONVERSIONS[material.model](material, note)


def _lambert(material: Lambert, note: Note) -> Layers:
    return Layers(material.base_color, specular=0.0)


def _diffuse_transmission(material: DiffuseTransmission, note: Note) -> Layers:
    """glTF splits one diffuse lobe between the two sides, so the two colours cannot add up to more than 1."""
    colors = material.base_color, material.transmittance
    reflected, passed = (
        float(np.max(c.values(True) if isinstance(c, Texture) else c)) + 1e-9 for c in colors
    )
    if reflected + passed > 1 + 1e-6:
        note("a sheet whose greatest reflectance and transmittance add up to more than 1 is dimmed")
    total = min(reflected + passed, 1)
    return Layers(
        _times(colors[0], total / reflected),
        specular=0.0,
        diffuse_transmission=passed / (reflected + passed),
        transmittance=_times(colors[1], total / passed),
    )


def _cook_torrance(material: CookTorrance, note: Note) -> Layers:
    if material.masking != "correlated":
        note(f"masking '{material.masking}' is left to the engine; glTF's own is 'correlated'")
    if material.energy_preserving:
        note("energy_preserving is left out; glTF's own model loses energy when it is rough")
    ior = (_index_of_solid if material.is_solid else _constant_ior)(material, note)
    changed = {
        "ior": ior,
        "absorption": _constant(material, "absorption", note) if material.is_solid else None,
        "anisotropy_rotation": _constant(material, "anisotropy_rotation", note),
        "iridescence_ior": _index_of_solid(material, note, "iridescence_ior"),
    }
    return Layers(**{field.name: getattr(material, field.name) for field in fields(Layers)} | changed)


def _plastic(material: Plastic, note: Note) -> Layers:
    note("plastic is written as glTF's dielectric, which leaves out the light reflected under its surface")
    return Layers(
        material.base_color,
        roughness=material.roughness,
        ior=_constant_ior(material, note),
        specular_color=material.specular_color,
    )


def _phong(material: Phong, note: Note) -> Layers:
    note("a Phong lobe is written as a GGX one of about the same width and strength")
    exponent = _constant(material, "shininess", note) * (1 if isinstance(material, BlinnPhong) else 4)
    tint = _times(material.specular_color, 1 / 0.04)
    return Layers(material.base_color, roughness=(2 / (exponent + 2)) ** 0.25, specular_color=tint)


def _unlit(material: Unlit, note: Note) -> Layers:
    if material.emits:
        note("engines ignore the emission of an unlit material")
    return Layers(material.base_color)


def _conductor(material: Conductor, note: Note) -> Layers:
    note("a complex index of refraction is written as the metal that has the same colour head-on")
    eta, k = _constant(material, "eta", note), _constant(material, "k", note)
    f0 = ((eta - 1) ** 2 + k**2) / ((eta + 1) ** 2 + k**2)
    return Layers(_times(material.base_color, f0), metallic=1.0, **_stretched(material, note))


def _glass(material: Glass, note: Note) -> Layers:
    if material.thin_walled:
        note("thin glass is written as glTF's thin wall, which reflects at one face and not at two")
    elif material.specular_color != (1.0, 1.0, 1.0) or material.anisotropy != 0:
        note("tinted reflection or anisotropy gives glass Schlick's Fresnel term in place of the exact one")
    return Layers(
        material.base_color,
        ior=_index_of_solid(material, note),
        specular_color=material.specular_color,
        transmission=1.0,
        abbe=material.abbe,
        absorption=None if material.thin_walled else _constant(material, "absorption", note),
        **_stretched(material, note),
    )


def _disney(material: Disney, note: Note) -> Layers:
    note(
        "Disney's model is written as the nearest metallic-roughness one, without its diffuse shape or subsurface"
    )
    color = _mean(material, "base_color")
    luminance = color @ (0.3, 0.6, 0.1)
    hue = color / luminance if luminance > 0 else np.ones(3)
    specular_tint, sheen_tint = (
        1 + (hue - 1) * _constant(material, f"{n}_tint", note) for n in ("specular", "sheen")
    )
    sheen = _constant(material, "sheen", note) * (1 - _mean(material, "metallic")) * sheen_tint
    gloss = _constant(material, "clearcoat_gloss", note)
    body: dict[str, Any]
    if material.is_solid:
        body = {"ior": _index_of_solid(material, note), "absorption": np.zeros(3)}
    elif material.variant == "mitsuba":
        body = {"ior": _constant_ior(material, note), "specular_color": specular_tint.tolist()}
    else:  # Disney's f0 is 0.08 times `specular`, and glTF's is 0.04 times the colour.
        body = {"specular_color": _times(_as_color(material.specular), 2 * specular_tint)}
    return Layers(
        material.base_color,
        metallic=material.metallic,
        transmission=material.transmission,
        diffuse_transmission=material.diffuse_transmission,
        transmittance=material.base_color,
        clearcoat=_times(material.clearcoat, 0.25),
        clearcoat_roughness=math.sqrt(0.1 * (1 - gloss) + 0.001 * gloss),
        sheen_color=tuple(sheen.clip(0, 1).tolist()),
        **_stretched(material, note),
        **body,
    )


def _disney_thin(material: DisneyThin, note: Note) -> Layers:
    note("Disney's thin sheet is written as glTF's thin wall, with one roughness and no specular tint")
    ior = _constant_ior(material, note)
    return Layers(material.base_color, ior=ior, transmission=1.0, **_stretched(material, note))


def _stretched(material: Conductor | Disney | DisneyThin | Glass, note: Note) -> dict[str, Any]:
    """Burley widens alpha along the tangent and narrows it across; glTF only widens it, toward 1."""
    aspect = math.sqrt(1 - 0.9 * _constant(material, "anisotropy", note))
    alpha = _mean(material, "roughness") ** 2
    along = min(alpha / aspect, 1)
    across = alpha * aspect
    strength = math.sqrt((along - across) / (1 - across)) if along > across else 0.0
    turn = (
        0 if isinstance(material, Disney | DisneyThin) else _constant(material, "anisotropy_rotation", note)
    )
    roughness = _times(material.roughness, math.sqrt(aspect))
    return {"roughness": roughness, "anisotropy": strength, "anisotropy_rotation": turn}


def _constant_ior(material: Any, note: Note) -> float:
    """Returns an index of at least 1 for a surface that does not refract. An index and its inverse have one f0."""
    ior = _constant(material, "ior", note) if isinstance(material.ior, Texture) else material.ior
    return max(ior, 1 / ior)


def _index_of_solid(material: Material, note: Note, name: str = "ior") -> float:
    ior = _constant(material, name, note)
    if ior < 1:
        note("an index of refraction below 1 is written as 1")
    return max(ior, 1.0)


def _constant(material: Material, name: str, note: Note) -> Any:
    if isinstance(getattr(material, name), Texture):
        note(f"the texture of {name} is replaced by its mean")
    return _mean(material, name)


def _mean(material: Material, name: str) -> Any:
    value = getattr(material, name)
    mark = material.parameters()[name]
    if isinstance(value, Texture):
        value = value.values(mark.is_color).clip(mark.low, mark.high).mean(axis=0, dtype=np.float64)
    return np.broadcast_to(value, 3) if mark.width == 3 else float(np.ravel(value)[0])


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


_CONVERSIONS: dict[str, Callable[[Any, Note], Layers]] = {
    Lambert.model: _lambert,
    CookTorrance.model: _cook_torrance,
    Conductor.model: _conductor,
    DiffuseTransmission.model: _diffuse_transmission,
    Glass.model: _glass,
    Disney.model: _disney,
    DisneyThin.model: _disney_thin,
    Plastic.model: _plastic,
    Unlit.model: _unlit,
    Phong.model: _phong,
    BlinnPhong.model: _phong,
}
