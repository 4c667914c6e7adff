"""Turns an MTL material into one of our models. docs/formats.md has the rules as a table."""

import math
from typing import Any

import numpy as np

from pathtracer.formats import omissions
from pathtracer.formats.obj.mtl_statements import Statements
from pathtracer.images.color import full_scale
from pathtracer.scene.base import MAX_RADIANCE
from pathtracer.scene.material import Material
from pathtracer.scene.materials import CookTorrance, Disney, Glass, Lambert
from pathtracer.scene.texture import Texture

# These are ignored silently. Ambient light stands in for what is traced, and the rest belong to models not chosen.
_HARMLESS = {"ka", "map_ka", "ks", "ns", "ni", "kd", "d", "tr", "sharpness", "pcr"}
_DISNEY = {"ps": "sheen", "pc": "clearcoat", "aniso": "anisotropy"}
_MIRRORS = (3, 5, 8)


def convert(source: Statements) -> Material:
    illum = source.number("illum", 2)
    opacity = _constant_opacity(source)
    ior = source.number("ni", 1.0, 10.0)
    common = {"name": source.name, "emission": source.color_input("ke", 0, MAX_RADIANCE), **_normals(source)}
    if (illum in (6, 7) or (illum == 4 and opacity < 1)) and ior > 1:
        material: Material = _glass(source, ior, common)
    else:
        material = _opaque(source, illum, ior, common | {"opacity": _opacity(source, opacity)})
        if len(set(source.color("tf", 1))) > 1 or 0 < source.color("tf", 1)[0] < 1:
            source.note("Tf is ignored where the material is not glass")
    for keyword in source.unused(_HARMLESS):
        source.note(f"the MTL statement {keyword} is ignored")
    return material


def _glass(source: Statements, ior: float, common: dict[str, Any]) -> Material:
    """Tf is what passes through both boundaries of the solid, so each boundary gets its square root."""
    tint = [math.sqrt(part) for part in source.color("tf", 1, 1.0)]
    return Glass(ior=ior, base_color=tint, roughness=source.scalar_input("pr", 0), **common)


def _opaque(source: Statements, illum: float, ior: float, common: dict[str, Any]) -> Material:
    diffuse = source.color_input("kd", 0.8)
    if source.has("pr", "pm", "map_pr", "map_pm", *_DISNEY):
        return _physical(source, ior if ior > 1 else 1.5, common | {"base_color": diffuse})
    specular = source.color_input("ks", 0) if illum >= 2 else (0.0,)
    if not isinstance(specular, Texture) and not any(specular):
        return Lambert(diffuse, **common)
    metal = source.has("kd") and _peak(diffuse) <= 0.1 * _peak(specular)
    if illum in _MIRRORS and (metal or not source.has("kd", "map_kd")):
        return CookTorrance(specular, metallic=1, roughness=0, **common)
    source.note(
        "Phong highlights (Ks, Ns) are approximated by a GGX lobe; give Pr to set the roughness yourself"
    )
    if metal:
        return CookTorrance(specular, metallic=1, roughness=_phong_roughness(source), **common)
    return CookTorrance(
        diffuse, roughness=_phong_roughness(source), specular_color=_doubled(specular), **common
    )


def _physical(source: Statements, ior: float, fields: dict[str, Any]) -> Material:
    roughness = source.scalar_input("pr", _phong_roughness(source) if source.has("ns") else 0.5)
    fields = fields | {"metallic": source.scalar_input("pm", 0), "roughness": roughness, "ior": ior}
    layers = {name: source.scalar_input(keyword, 0) for keyword, name in _DISNEY.items()}
    if source.number("anisor", 0) and layers["anisotropy"]:
        source.note("the MTL statement anisor is ignored")
    if not any(layers.values()):
        return CookTorrance(**fields)
    return Disney(clearcoat_gloss=1 - source.number("pcr", 0, 1.0), **layers, **fields)


def phong_roughness(exponent: float) -> float:
    """Walter et al. 2007 match an exponent to alpha = sqrt(2 / (Ns + 2)), and alpha is roughness squared."""
    return (2 / (exponent + 2)) ** 0.25


def _phong_roughness(source: Statements) -> float:
    return phong_roughness(source.number("ns", 10))


def _peak(color: tuple[float, ...] | Texture) -> float:
    return max(color.scale if isinstance(color, Texture) else color)


def _doubled(color: tuple[float, ...] | Texture) -> Any:
    """Exporters write Ks 0.5 for an ordinary dielectric, whose specular colour is 1."""
    if isinstance(color, Texture):
        return color.replace(scale=_doubled(color.scale))
    return tuple(2 * part for part in color)


def _constant_opacity(source: Statements) -> float:
    from_transparency = 1 - float(np.median(source.color("tr", 0, 1.0)))
    opacity = source.number("d", from_transparency, 1.0)
    if source.has("tr") and abs(opacity - from_transparency) > 1e-3:
        source.note("d and Tr disagree; d is used")
    return opacity


def mask_channel(texture: Texture) -> str:
    """Returns the channel that is meant as opacity: alpha, unless the image has none or it is the same everywhere."""
    return "a" if texture.image.shape[2] in (2, 4) and np.ptp(texture.image[:, :, -1]) > 0 else "r"


def _opacity(source: Statements, constant: float) -> float | Texture:
    if constant == 0 and not source.has("d"):
        omissions.repaired(
            1, "materials have Tr 1 and no d, which scanning software writes for opaque", source.name
        )
        constant = 1
    elif constant == 0:
        source.note("d 0 makes a material invisible; some exporters mean opaque by it")
    if source.has("map_d"):
        texture = source.texture("map_d")[0]
        return texture.replace(scale=constant, channel=texture.channel or mask_channel(texture))
    if not source.has("map_kd") or (texture := source.texture("map_kd")[0]).image.shape[2] not in (2, 4):
        return constant
    alpha = texture.image[:, :, -1]
    if alpha.min() >= full_scale(alpha.dtype):
        return constant
    if not alpha.any():
        source.note("the alpha of map_Kd is 0 everywhere, which makes a material invisible")
    return texture.replace(scale=constant, channel="a")


def _normals(source: Statements) -> dict[str, Any]:
    """`bump` is meant for heights, but Blender and others name normal maps there, which are told by being blue."""
    if not source.has("norm", "bump"):
        return {}
    texture, strength = source.texture("norm" if source.has("norm") else "bump")
    if not source.has("norm"):
        mean = texture.image.mean(axis=(0, 1), dtype=float)
        if len(mean) < 3 or mean[2] <= 1.3 * mean[:2].max():
            source.note("bump maps of heights are not supported and are ignored")
            return {}
        source.note("a bump map has the colours of a normal map, and is used as one")
    return {"normal_map": texture.replace(channel=None), "normal_scale": strength}
