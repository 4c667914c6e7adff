"""Writes the KHR_materials extensions of a material, each under the last part of its name."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from pathtracer.formats.gltf.writing.document import Json, present
from pathtracer.formats.gltf.writing.texels import (
    ALPHA,
    BLUE,
    COLOR,
    GREEN,
    NORMAL,
    RED,
    UNBOUNDED_COLOR,
    Slot,
)
from pathtracer.scene.material import Material
from pathtracer.scene.materials import CookTorrance, Unlit
from pathtracer.scene.texture import Texture

Pack = Callable[[list[tuple[Any, Slot]]], tuple[list[float], Json | None]]
_DIRECTION = Slot((0, 1), has_factor=False)
_THICKNESS = GREEN._replace(high=CookTorrance.parameters()["iridescence_thickness"].high)


def extensions_of(material: Material, layers: CookTorrance, thickness: float, pack: Pack) -> Json:
    if isinstance(material, Unlit):
        return {"unlit": {}}
    keeps_schlick = isinstance(material, CookTorrance) and material.is_solid
    return present(
        specular=_specular(layers, pack, keeps_schlick),
        ior=None if layers.ior == 1.5 else {"ior": layers.ior},
        transmission=_pair("transmission", layers.transmission, RED, pack) if layers.transmission else None,
        diffuse_transmission=_diffuse_transmission(layers, pack) if layers.diffuse_transmission else None,
        volume=_volume(np.array(layers.absorption), thickness) if layers.is_solid else None,
        dispersion={"dispersion": 20 / layers.abbe} if layers.abbe and layers.is_solid else None,
        clearcoat=_coat(layers, pack) if layers.clearcoat else None,
        sheen=_sheen(layers, pack) if layers.sheen_color != (0, 0, 0) else None,
        anisotropy=_anisotropy(layers, pack) if layers.anisotropy else None,
        iridescence=_film(layers, pack) if layers.iridescence else None,
    )


def normal_reference(texture: Texture | None, scale: float, pack: Pack) -> Json | None:
    reference = pack([(texture, NORMAL)])[1] if texture is not None else None
    return reference and reference | {"scale": scale}


def _pair(name: str, value: Any, slot: Slot, pack: Pack) -> Json:
    factors, texture = pack([(value, slot)])
    return present(**{f"{name}Factor": factors if slot.is_color else factors[0], f"{name}Texture": texture})


def _specular(layers: CookTorrance, pack: Pack, keeps_schlick: bool) -> Json:
    """A solid without this extension is read back as glass, so `keeps_schlick` writes it even at its defaults."""
    fields = _pair("specular", layers.specular, ALPHA, pack)
    fields |= _pair("specularColor", layers.specular_color, UNBOUNDED_COLOR, pack)
    return {name: value for name, value in fields.items() if keeps_schlick or value not in (1, [1, 1, 1])}


def _diffuse_transmission(layers: CookTorrance, pack: Pack) -> Json:
    fraction = _pair("diffuseTransmission", layers.diffuse_transmission, ALPHA, pack)
    return fraction | _pair("diffuseTransmissionColor", layers.transmittance, COLOR, pack)


def _volume(absorption: np.ndarray, thickness: float) -> Json:
    volume: Json = {"thicknessFactor": thickness}
    if densest := float(absorption.max()):
        volume["attenuationDistance"] = 1 / densest
        volume["attenuationColor"] = np.exp(-absorption / densest).tolist()
    return volume


def _coat(layers: CookTorrance, pack: Pack) -> Json:
    normals = normal_reference(layers.clearcoat_normal_map, layers.clearcoat_normal_scale, pack)
    return present(
        **_pair("clearcoat", layers.clearcoat, RED, pack),
        **_pair("clearcoatRoughness", layers.clearcoat_roughness, GREEN, pack),
        clearcoatNormalTexture=normals,
    )


def _sheen(layers: CookTorrance, pack: Pack) -> Json:
    color = _pair("sheenColor", layers.sheen_color, COLOR, pack)
    return color | _pair("sheenRoughness", layers.sheen_roughness, ALPHA, pack)


def _anisotropy(layers: CookTorrance, pack: Pack) -> Json:
    """glTF keeps the strength and the direction in one image."""
    strength, direction = layers.anisotropy, layers.anisotropy_map
    if direction is None and isinstance(strength, Texture):
        direction = strength.replace(scale=0, offset=(1, 0.5, 0), channel=None)
    factors, texture = pack([(direction or 1, _DIRECTION), (strength, BLUE)])
    turn = math.radians(cast(float, layers.anisotropy_rotation)) or None
    return present(anisotropyStrength=factors[-1], anisotropyRotation=turn, anisotropyTexture=texture)


def _film(layers: CookTorrance, pack: Pack) -> Json:
    thickness = layers.iridescence_thickness
    least = 0.0
    sign = 1.0
    if isinstance(thickness, Texture):
        least = max(thickness.offset[0], 0)
        sign = math.copysign(1, thickness.scale[0])
        thickness = thickness.replace(
            scale=abs(thickness.scale[0]), offset=sign * (thickness.offset[0] - least)
        )
    (span,), texture = pack([(thickness, _THICKNESS)])
    return present(
        **_pair("iridescence", layers.iridescence, RED, pack),
        iridescenceIor=layers.iridescence_ior,
        iridescenceThicknessMinimum=least if texture else None,
        iridescenceThicknessMaximum=max(least + sign * span, 0),
        iridescenceThicknessTexture=texture,
    )
