"""Turns glTF's material and its extensions into `CookTorrance`, `Unlit`, `Lambert` or `Glass`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.gltf import material_schema as schema
from pathtracer.formats.gltf.container import Container, element
from pathtracer.formats.gltf.textures import driven
from pathtracer.scene.material import Material
from pathtracer.scene.materials import CookTorrance, Glass, Lambert, Unlit
from pathtracer.scene.texture import Texture

_Driven = Callable[..., Any]  # It is `driven`, bound to one file.
_Fields = dict[str, Any]


class Surface(NamedTuple):
    """Holds a material, and whether it ignores the alpha of a mesh's colours."""

    material: Material | None = None
    opaque: bool = True


def read_surface(container: Container, index: int) -> Surface:
    inputs = partial(driven, container)
    with element(container.document.materials, "materials", index) as source:
        extensions = source.extensions
        fields = {"name": source.name, **_color_and_alpha(source, inputs)}
        fields |= {"double_sided": source.double_sided, "cull_backfaces": not source.double_sided}
        if extensions.unlit:
            return Surface(Unlit(**fields), source.alpha_mode == "OPAQUE")
        fields |= _surface(source, inputs) | _reflection(source, inputs)
        layers = _coat(extensions, inputs) | _sheen(extensions, inputs) | _film(extensions, inputs)
        layers |= _anisotropy(extensions, inputs) | _diffuse_transmission(extensions, inputs)
        material = CookTorrance(**fields | layers | _transmission(extensions, fields["metallic"], inputs))
    if material.is_solid and material.ior != extensions.refraction.ior:
        message = "a solid's index of refraction is 0 or above 10; it reflects by that, but refracts by 1.5"
        omissions.add(message, f"materials[{index}]")
    return Surface(material if layers else _simplest(material, extensions), source.alpha_mode == "OPAQUE")


def _simplest(material: CookTorrance, extensions: schema.MaterialExtensions) -> Material:
    """Returns `Lambert` or `Glass` where that is what the material amounts to.

    `Glass` has the exact Fresnel term, which KHR_materials_specular rules out.
    """
    shared = {name: getattr(material, name) for name in (*Material.model_fields, "base_color")}
    if material.metallic != 0:
        return material
    is_plain = "specular" not in extensions.model_fields_set and material.specular_color == (1, 1, 1)
    if is_plain and material.is_solid and material.transmission == 1:
        return Glass(
            ior=material.ior,
            roughness=material.roughness,
            absorption=material.absorption,
            abbe=material.abbe,
            **shared,
        )
    return Lambert(**shared) if material.specular == material.transmission == 0 else material


def _color_and_alpha(source: schema.Material, inputs: _Driven) -> _Fields:
    factor = source.pbr_metallic_roughness.base_color_factor
    use = source.pbr_metallic_roughness.base_color_texture
    if (glossy := source.extensions.glossiness) and not source.extensions.unlit:
        factor, use = glossy.diffuse_factor, glossy.diffuse_texture
    return {
        "base_color": inputs(factor[:3], use),
        "opacity": 1 if source.alpha_mode == "OPAQUE" else inputs(factor[3], use, "a"),
        "alpha_cutoff": source.alpha_cutoff if source.alpha_mode == "MASK" else None,
    }


def _surface(source: schema.Material, inputs: _Driven) -> _Fields:
    strength = source.extensions.emission.emissive_strength
    occlusion = source.occlusion_texture
    return {
        "emission": inputs(
            tuple(strength * part for part in source.emissive_factor), source.emissive_texture
        ),
        "occlusion": inputs(1, occlusion, "r", 1 - occlusion.strength) if occlusion else 1,
        **_normals("normal", source.normal_texture, inputs),
    }


def _normals(name: str, use: schema.TextureUse | None, inputs: _Driven) -> _Fields:
    texture = inputs(1, use)
    return (
        {f"{name}_map": texture, f"{name}_scale": use.scale} if use and isinstance(texture, Texture) else {}
    )


def _reflection(source: schema.Material, inputs: _Driven) -> _Fields:
    """Specular-glossiness is a dielectric of infinite index, as KHR_materials_specular converts it."""
    pbr = source.pbr_metallic_roughness
    specular = source.extensions.specular
    if glossy := source.extensions.glossiness:
        (ior, gain) = _ior_and_gain(0)
        use = glossy.specular_glossiness_texture
        return {
            "metallic": 0,
            "roughness": inputs(1 - glossy.glossiness_factor, use, "a", 1),
            "ior": ior,
            "specular_color": inputs(tuple(gain * part for part in glossy.specular_factor), use),
        }
    ior, gain = _ior_and_gain(source.extensions.refraction.ior)
    color = tuple(gain * part for part in specular.specular_color_factor)
    return {
        "metallic": inputs(pbr.metallic_factor, pbr.metallic_roughness_texture, "b"),
        "roughness": inputs(pbr.roughness_factor, pbr.metallic_roughness_texture, "g"),
        "ior": ior,
        "specular": inputs(specular.specular_factor, specular.specular_texture, "a"),
        "specular_color": inputs(color, specular.specular_color_texture),
    }


def _ior_and_gain(ior: float) -> tuple[float, float]:
    """Returns an index within the model's range, and a factor on the specular colour, that together give glTF's f0.

    The index enters the BRDF only through f0, so this is exact. An index of 0 stands for infinity.
    """
    if 0 < ior < 1:
        raise InputError(f"extensions.KHR_materials_ior.ior: should be 0 or at least 1, got {ior:g}")
    if 0 < ior <= CookTorrance.parameters()["ior"].high:
        return ior, 1.0
    return 1.5, ((ior - 1) / (ior + 1)) ** 2 / 0.04


def _transmission(extensions: schema.MaterialExtensions, metallic: Any, inputs: _Driven) -> _Fields:
    """The thickness only tells a solid from a thin wall, since the tracer measures distances inside for itself."""
    clear, volume = extensions.transmission, extensions.volume
    if clear.transmission_factor == 0 or metallic == 1:
        return {}
    amount = {"transmission": inputs(clear.transmission_factor, clear.transmission_texture, "r")}
    if volume.thickness_factor == 0:
        return amount | {"thin_walled": True}
    if spread := extensions.dispersion.dispersion:
        amount["abbe"] = min(20 / spread, 1e6)
    return amount | _solid(volume)


def _diffuse_transmission(extensions: schema.MaterialExtensions, inputs: _Driven) -> _Fields:
    if not (given := extensions.diffuse_transmission) or given.diffuse_transmission_factor == 0:
        return {}
    fields = {
        "diffuse_transmission": inputs(
            given.diffuse_transmission_factor, given.diffuse_transmission_texture, "a"
        ),
        "transmittance": inputs(
            given.diffuse_transmission_color_factor, given.diffuse_transmission_color_texture
        ),
    }
    return fields | (_solid(extensions.volume) if extensions.volume.thickness_factor else {})


def _solid(volume: schema.Volume) -> _Fields:
    return {"absorption": _absorption(volume), "double_sided": False, "cull_backfaces": False}


def _absorption(volume: schema.Volume) -> np.ndarray:
    if volume.attenuation_distance is None:
        return np.zeros(3)
    with np.errstate(divide="ignore"):
        per_metre = -np.log(volume.attenuation_color) / volume.attenuation_distance
    return per_metre.clip(0, Glass.parameters()["absorption"].high)


def _coat(extensions: schema.MaterialExtensions, inputs: _Driven) -> _Fields:
    if not (coat := extensions.clearcoat) or coat.clearcoat_factor == 0:
        return {}
    return {
        "clearcoat": inputs(coat.clearcoat_factor, coat.clearcoat_texture, "r"),
        "clearcoat_roughness": inputs(coat.clearcoat_roughness_factor, coat.clearcoat_roughness_texture, "g"),
        **_normals("clearcoat_normal", coat.clearcoat_normal_texture, inputs),
    }


def _sheen(extensions: schema.MaterialExtensions, inputs: _Driven) -> _Fields:
    if not (sheen := extensions.sheen) or not any(sheen.sheen_color_factor):
        return {}
    return {
        "sheen_color": inputs(sheen.sheen_color_factor, sheen.sheen_color_texture),
        "sheen_roughness": inputs(sheen.sheen_roughness_factor, sheen.sheen_roughness_texture, "a"),
    }


def _film(extensions: schema.MaterialExtensions, inputs: _Driven) -> _Fields:
    if not (film := extensions.iridescence) or film.iridescence_factor == 0:
        return {}
    least, most = film.iridescence_thickness_minimum, film.iridescence_thickness_maximum
    return {
        "iridescence": inputs(film.iridescence_factor, film.iridescence_texture, "r"),
        "iridescence_ior": film.iridescence_ior,
        "iridescence_thickness": inputs(most, film.iridescence_thickness_texture, "g", least),
    }


def _anisotropy(extensions: schema.MaterialExtensions, inputs: _Driven) -> _Fields:
    if not (given := extensions.anisotropy) or given.anisotropy_strength == 0:
        return {}
    directions = inputs(1, given.anisotropy_texture)
    return {
        "anisotropy": inputs(given.anisotropy_strength, given.anisotropy_texture, "b"),
        "anisotropy_rotation": math.degrees(math.remainder(given.anisotropy_rotation, math.tau)),
        "anisotropy_map": directions if isinstance(directions, Texture) else None,
    }
