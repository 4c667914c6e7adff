"""Turns an FBX material into one of our models. docs/formats.md has the rules as a table."""

from typing import Any

import numpy as np

from pathtracer.formats import omissions
from pathtracer.formats.fbx.records import Input, MaterialRecord
from pathtracer.formats.fbx.textures import Textures
from pathtracer.formats.obj.mtl_materials import mask_channel, phong_roughness
from pathtracer.scene.base import MAX_RADIANCE
from pathtracer.scene.material import Material
from pathtracer.scene.materials import CookTorrance, Lambert
from pathtracer.scene.texture import Texture

# These have no counterpart. A warning names each that is not 0.
_LOBES = ("subsurface_factor", "specular_anisotropy", "thin_film_thickness", "transmission_depth")
# Any other texture that is not used gets a warning. These stand in for light that is traced.
_HARMLESS = {"ambient_occlusion", "fbx.ambient_color", "fbx.ambient_factor"}


class _Source:
    """Reads a material's inputs as parameters. A texture replaces the value of the input that it is joined to."""

    def __init__(self, record: MaterialRecord, textures: Textures, uv_sets: tuple[str, ...]) -> None:
        self.record, self._textures, self._uv_sets = record, textures, uv_sets
        self._used: set[tuple[str, ...]] = set()

    def value(self, name: str, default: float) -> np.ndarray:
        value = self.record.inputs.get(name, Input()).value
        return np.full(3, default) if value is None else value

    def texture(self, *names: str) -> Texture | None:
        """Returns the texture of the first of these inputs that has one."""
        for name in names:
            if record := self.record.inputs.get(name, Input()).texture:
                self._used.add(record.names)
                return self._textures.texture(record, self._uv_sets)
        return None

    def number(self, name: str, default: float, low: float = 0, high: float = 1) -> Any:
        return self.texture(name) or float(_clamped(self.value(name, default), low, high).mean())

    def color(self, stem: str, default: float, high: float = 1, gain: float = 1) -> Any:
        """Returns the product of a colour and its factor, of which one may be a texture."""
        color, factor = self.value(f"{stem}_color", default), gain * self.value(f"{stem}_factor", 1)
        if texture := self.texture(f"{stem}_color"):
            return texture.replace(scale=factor.tolist())
        if texture := self.texture(f"{stem}_factor"):
            return texture.replace(scale=(gain * color).tolist(), color_space="linear")
        return tuple(_clamped(color * factor, 0, high))

    def roughness(self, prefix: str, default: float) -> Any:
        if glossiness := self.texture(f"{prefix}glossiness"):
            return glossiness.replace(scale=-1, offset=1)
        return self.number(f"{prefix}roughness", default)

    def note_unused_textures(self) -> None:
        for name, each in self.record.inputs.items():
            is_read = name.startswith("fbx.") != (self.record.kind == "physical")
            if is_read and each.texture and each.texture.names not in self._used and name not in _HARMLESS:
                omissions.add(f"the texture of {name.removeprefix('fbx.')} is left out")


def convert(record: MaterialRecord, textures: Textures, uv_sets: tuple[str, ...]) -> Material:
    source = _Source(record, textures, uv_sets)
    material = {"classic": _classic, "blender": _blenders, "physical": _physical}[record.kind](source)
    source.note_unused_textures()
    return material


def _classic(source: _Source) -> Material:
    """As in MTL, a highlight of 0.5 is that of an ordinary dielectric."""
    diffuse, common = source.color("fbx.diffuse", 0.8), _classic_fields(source)
    specular = source.color("fbx.specular", 0, MAX_RADIANCE, gain=2)
    if "specular" not in source.record.features or specular == (0, 0, 0):
        return Lambert(diffuse, **common)
    omissions.add("Phong highlights and reflections are approximated by a GGX lobe")
    roughness = phong_roughness(max(source.value("fbx.specular_exponent", 20)[0], 0))
    return CookTorrance(diffuse, roughness=roughness, specular_color=specular, **common)


def _blenders(source: _Source) -> Material:
    """Blender writes its principled material into Phong's properties, with a quarter for the usual highlight."""
    return CookTorrance(
        source.color("fbx.diffuse", 0.8),
        metallic=source.number("metalness", 0),
        roughness=source.number("roughness", 0.5),
        specular_color=4 * source.value("fbx.specular_factor", 0.25).clip(0),
        **_classic_fields(source),
    )


def _classic_fields(source: _Source) -> dict[str, Any]:
    transparency = source.value("fbx.transparency_color", 1) * source.value("fbx.transparency_factor", 0)
    opacity = _clamped(source.value("fbx.opacity", 1 - transparency.mean()), 0, 1)[0]
    mask = source.texture("fbx.transparency_color", "fbx.transparency_factor")
    if opacity == 0 and not mask:
        omissions.add("a material is wholly transparent, and so invisible")
    return {
        "name": source.record.name,
        "emission": source.color("fbx.emission", 0, MAX_RADIANCE),
        "opacity": _as_opacity(mask) if mask else opacity,
        "normal_map": source.texture("fbx.normal_map"),
        "normal_scale": source.value("fbx.bump_factor", 1)[0] if source.record.kind == "blender" else 1,
    }


def _physical(source: _Source) -> Material:
    features = source.record.features
    omissions.add("a physically based shader is approximated by glTF's model")
    for name in _LOBES:
        if source.value(name, 0).any():
            omissions.add(f"a material's {name} is ignored")
    opacity = source.number("opacity", 1)
    fields = {
        "name": source.record.name,
        "base_color": source.color("base", 0.8),
        "metallic": source.number("metalness", 0),
        "roughness": source.roughness("", 0.5),
        "ior": source.number("specular_ior", 1.5, 0.1, 10),
        "specular": source.number("specular_factor", 1),
        "emission": source.color("emission", 0, MAX_RADIANCE),
        "opacity": _as_opacity(opacity) if isinstance(opacity, Texture) else opacity,
        "normal_map": source.texture("normal_map"),
    }
    if "metalness" in features:
        fields["specular_color"] = source.texture("specular_color") or source.value("specular_color", 1).clip(
            0
        )
    if "transmission" in features and (transmission := source.number("transmission_factor", 0)) != 0:
        fields |= {"transmission": transmission, "thin_walled": "thin_walled" in features}
        if transmission == 1 and fields["metallic"] == 0:
            fields["base_color"] = source.color("transmission", 1)
    if "coat" in features:
        fields |= {
            "clearcoat": source.number("coat_factor", 0),
            "clearcoat_roughness": source.roughness("coat_", 0),
        }
    if "sheen" in features:
        fields |= {
            "sheen_color": source.color("sheen", 0),
            "sheen_roughness": source.number("sheen_roughness", 0),
        }
    return CookTorrance(**fields)


def _as_opacity(mask: Texture) -> Texture:
    """Whatever the property is called, exporters mean its image's alpha, or else its grey, as the opacity."""
    return mask.replace(channel=mask_channel(mask))


def _clamped(values: np.ndarray, low: float, high: float) -> np.ndarray:
    clamped = np.fmin(np.fmax(values, low), high)
    omissions.repaired(
        int(not np.allclose(clamped, values)), "values of materials are out of range, and are clamped"
    )
    return clamped
