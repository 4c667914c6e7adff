"""Turns Mitsuba's BSDFs into our materials. None stands for a surface that light passes straight through."""

import re
from typing import Any

import numpy as np

from pathtracer.errors import InputError, suggestion
from pathtracer.formats import omissions
from pathtracer.formats.foreign import inputs
from pathtracer.formats.foreign.blends import blended, in_every_part
from pathtracer.formats.foreign.inputs import Input
from pathtracer.formats.foreign.properties import Properties, finite_numbers
from pathtracer.formats.mitsuba.textures import Textures
from pathtracer.images import spectra
from pathtracer.scene.material import Material
from pathtracer.scene.materials import (
    BlinnPhong,
    Conductor,
    DiffuseTransmission,
    Disney,
    DisneyThin,
    Glass,
    Lambert,
    Phong,
    Plastic,
)
from pathtracer.scene.texture import Texture

_INDICES = {
    **{"vacuum": 1.0, "helium": 1.000036, "hydrogen": 1.000132, "air": 1.000277, "carbon dioxide": 1.00045},
    **{"water": 1.333, "acetone": 1.36, "ethanol": 1.361, "carbon tetrachloride": 1.461, "glycerol": 1.4729},
    **{"benzene": 1.501, "silicone oil": 1.52045, "bromine": 1.661, "water ice": 1.31, "fused quartz": 1.458},
    **{"pyrex": 1.47, "acrylic glass": 1.49, "polypropylene": 1.49, "bk7": 1.5046, "sodium chloride": 1.544},
    **{"amber": 1.55, "pet": 1.575, "diamond": 2.419},
}
_DISTRIBUTIONS = {name: name for name in ("beckmann", "ggx")}
# Each row has our name, Mitsuba's name and Mitsuba's default.
_PRINCIPLED = (
    *(("roughness", "roughness", 0.5), ("metallic", "metallic", 0), ("subsurface", "flatness", 0)),
    *(("specular_tint", "spec_tint", 0), ("anisotropy", "anisotropic", 0), ("transmission", "spec_trans", 0)),
    *((name, name, 0) for name in ("sheen", "sheen_tint", "clearcoat", "clearcoat_gloss")),
)


class Materials:
    """Converts each BSDF once. `is_back` takes the second BSDF of each `twosided` that has two."""

    def __init__(self, textures: Textures, null_transmission: bool, is_back: bool = False) -> None:
        self._textures = textures
        self._null_transmission, self._is_back = null_transmission, is_back
        self._made: dict[Properties, Material | None] = {}

    def of(self, bsdf: Properties) -> Material | None:
        if bsdf not in self._made:
            with bsdf.reading():
                material = self._wrapper(bsdf) if bsdf.nested("bsdf") else self._plain(bsdf)
            self._made[bsdf] = material and material.replace(name=bsdf.name or material.name)
        return self._made[bsdf]

    def _plain(self, bsdf: Properties) -> Material | None:
        material: Material
        match bsdf.type:
            case "null":
                return None
            case "diffuse":
                material = Lambert(self._color(bsdf, "reflectance", 0.5))
            case "conductor" | "roughconductor":
                material = self._conductor(bsdf)
            case "dielectric" | "roughdielectric" | "thindielectric":
                material = self._dielectric(bsdf)
            case "plastic" | "roughplastic":
                material = self._plastic(bsdf)
            case "principled":
                material = self._principled(bsdf)
            case "principledthin":
                return self._principled_thin(bsdf)
            case "phong" | "ward":
                material = self._phong(bsdf)
            case "difftrans":
                name = "diffuse_transmittance" if "diffuse_transmittance" in bsdf else "transmittance"
                return DiffuseTransmission(0, self._color(bsdf, name, 0.5))
            case "roughdiffuse":
                bsdf.skip("alpha", "use_fast_approx")
                omissions.add("roughdiffuse becomes Lambert of the same colour")
                material = Lambert(self._color(bsdf, "reflectance", 0.5))
            case "twosided" | "mask" | "bumpmap" | "normalmap" | "blendbsdf" | "mixturebsdf":
                raise InputError("needs a nested bsdf")
            case _:
                bsdf.unsupported("BSDFs", "become Lambert 0.5")
                material = Lambert(0.5)
        return material.replace(black_back=not material.transmits)

    def _wrapper(self, bsdf: Properties) -> Material | None:
        nested = bsdf.nested("bsdf")
        if bsdf.type == "blendbsdf" and len(nested) == 2:
            weight = self._fraction(bsdf, "weight")
            return blended(self.of(nested[0]), self.of(nested[1]), weight)
        if bsdf.type == "mixturebsdf":
            return self._mixture(bsdf)
        if len(set(nested)) > 1 + (bsdf.type == "twosided"):
            omissions.add("of too many nested BSDFs, the first is used", bsdf.type)
        if (material := self.of(nested[-1 if self._is_back and bsdf.type == "twosided" else 0])) is None:
            return None
        match bsdf.type:
            case "twosided":
                return in_every_part(material, black_back=False)
            case "mask":
                opacity = self._fraction(bsdf, "opacity", 0.5)
                return material.replace(opacity=inputs.multiplied(material.opacity, opacity))
            case "bumpmap" | "normalmap":
                return in_every_part(material, **self._relief(bsdf, material))
        bsdf.unsupported("BSDFs", "become the one they hold")
        return material

    def _mixture(self, bsdf: Properties) -> Material | None:
        """Weights that add up to less than 1 leave the rest to a black surface; greater ones are scaled down."""
        nested = bsdf.nested("bsdf")
        weights = finite_numbers(re.sub("[,;]", " ", bsdf.text("weights")).split())
        if len(weights) != len(nested) or weights.min() < 0 or not weights.any():
            raise InputError(f"weights: should be {len(nested)} numbers from 0, and not all 0")
        total = round(max(1 - weights.sum(), 0), 6)
        mixed: Material | None = Lambert(0)
        for part, weight in zip(nested, weights, strict=True):
            total += weight
            mixed = blended(mixed, self.of(part), float(weight / (total or 1)))
        return mixed

    def _phong(self, bsdf: Properties) -> Material:
        """As in Mitsuba 0.6, colours that may add up to more than 1 are scaled so that they reach 0.99."""
        colors = [
            self._textures.color(bsdf, f"{lobe}_reflectance", default)
            for lobe, default in (("diffuse", 0.5), ("specular", 0.2))
        ]
        peak = np.max(sum(c.values().max(axis=0) if isinstance(c, Texture) else c for c in colors))
        if bsdf.flag("ensure_energy_conservation", True) and peak > 1:
            colors = [inputs.multiplied(color, 0.99 / peak) for color in colors]
        diffuse, specular = (inputs.fraction(color, "reflectance") for color in colors)
        if bsdf.type == "phong":
            return Phong(
                diffuse, specular_color=specular, shininess=self._textures.scalar(bsdf, "exponent", 30)
            )
        bsdf.skip("variant")
        omissions.add("ward becomes an isotropic Blinn-Phong lobe of about the same width")
        alpha = inputs.mean(self._textures.scalar(bsdf, "alpha", 0.1))
        along, across = (inputs.mean(self._textures.scalar(bsdf, f"alpha_{axis}", alpha)) for axis in "uv")
        return BlinnPhong(
            diffuse, specular_color=specular, shininess=max(2 / max(along * across, 1e-4) - 2, 1)
        )

    def _relief(self, bsdf: Properties, material: Material) -> dict[str, Any]:
        if len(maps := bsdf.nested("texture")) != 1:
            raise InputError("needs one texture")
        if bsdf.flag("use_shadowing_function", True):
            omissions.add("bump and normal maps lack Mitsuba's shadowing term, so grazing light is brighter")
        texture = (self._textures.scalar_of if bsdf.type == "bumpmap" else self._textures.input)(maps[0])
        fields = {}
        if bsdf.type == "bumpmap":
            fields = {"bump_scale": bsdf.number("scale", 1)}
        elif not isinstance(texture, Texture):
            texture = Texture(np.full((1, 1, 3), texture, float))
        name = "bump_map" if bsdf.type == "bumpmap" else "normal_map"
        if any(getattr(part, name) for part in material.parts):
            omissions.add("of two maps of one kind on a material, the outer is used", bsdf.type)
        return fields | {name: texture} if isinstance(texture, Texture) else {}

    def _conductor(self, bsdf: Properties) -> Material:
        name = bsdf.text("material", "none")
        known = spectra.tables()["mitsuba conductors"]
        if name == "none" or "eta" in bsdf:
            eta, k = self._textures.color(bsdf, "eta", 0), self._textures.color(bsdf, "k", 1)
        elif name in known:
            omissions.add(inputs.REDUCED)
            eta, k = known[name]
        else:
            raise InputError(f"material: '{name}' is unknown; {suggestion(name, known)}")
        tint = self._color(bsdf, "specular_reflectance", 1)
        return Conductor(eta=eta, k=k, base_color=tint, **self._microfacets(bsdf))

    def _dielectric(self, bsdf: Properties) -> Material:
        return Glass(
            ior=_relative_index(bsdf, "bk7"),
            relative_ior=True,
            thin_walled=bsdf.type == "thindielectric",
            null_transmission=bsdf.type == "thindielectric" and self._null_transmission,
            base_color=self._color(bsdf, "specular_transmittance", 1),
            specular_color=self._color(bsdf, "specular_reflectance", 1),
            **self._microfacets(bsdf),
        )

    def _plastic(self, bsdf: Properties) -> Material:
        if "alpha_u" in bsdf:
            raise InputError("cannot be anisotropic")
        return Plastic(
            self._color(bsdf, "diffuse_reflectance", 0.5),
            ior=_relative_index(bsdf, "polypropylene"),
            specular_color=self._color(bsdf, "specular_reflectance", 1),
            nonlinear=bsdf.flag("nonlinear", False),
            variant="mitsuba" if bsdf.type == "roughplastic" else "exact",
            **self._microfacets(bsdf),
        )

    def _principled(self, bsdf: Properties) -> Material:
        bsdf.skip(
            *(f"{lobe}_sampling_rate" for lobe in ("main_specular", "clearcoat", "diffuse_reflectance"))
        )
        if "eta" in bsdf and "specular" in bsdf:
            raise InputError("give eta or specular, not both")
        specular = inputs.fraction(bsdf.number("specular", 0.5), "specular")
        return Disney(
            self._color(bsdf, "base_color", 0.5),
            ior=bsdf.number("eta", float(2 / (1 - np.sqrt(0.08 * specular)) - 1)),
            relative_ior=True,
            variant="mitsuba",
            **{ours: self._fraction(bsdf, theirs, default) for ours, theirs, default in _PRINCIPLED},
        )

    def _principled_thin(self, bsdf: Properties) -> Material | None:
        """Mixes a `principled` with an index of 1, for the diffuse part, with a `DisneyThin` for the rest."""
        bsdf.skip("spec_tint", "anisotropic")
        for lobe in "specular", "diffuse":
            bsdf.skip(f"{lobe}_reflectance_sampling_rate", f"{lobe}_transmittance_sampling_rate")
        color, roughness = self._color(bsdf, "base_color", 0.5), self._fraction(bsdf, "roughness", 0.5)
        halved = inputs.multiplied(self._textures.scalar(bsdf, "diff_trans", 0), 0.5)
        sheet = Disney(
            color,
            roughness=roughness,
            ior=1,
            variant="mitsuba",
            diffuse_transmission=inputs.fraction(halved, "diff_trans"),
            subsurface=self._fraction(bsdf, "flatness", 0),
            **{name: self._fraction(bsdf, name, 0) for name in ("sheen", "sheen_tint")},
        )
        ior, clear = self._textures.scalar(bsdf, "eta", 1.5), self._fraction(bsdf, "spec_trans", 0)
        if not inputs.mean(clear):
            return sheet
        wall = DisneyThin(
            color,
            roughness=roughness,
            ior=ior,
            anisotropy=self._fraction(bsdf, "anisotropic", 0),
            specular_tint=self._fraction(bsdf, "spec_tint", 0),
        )
        return blended(sheet, wall, clear)

    def _microfacets(self, bsdf: Properties) -> dict[str, Any]:
        if not bsdf.type.startswith("rough"):
            return {}
        bsdf.skip("sample_visible")
        if "alpha_u" in bsdf or "alpha_v" in bsdf:
            along, across = self._textures.scalar(bsdf, "alpha_u"), self._textures.scalar(bsdf, "alpha_v")
        else:
            along = across = self._textures.scalar(bsdf, "alpha", 0.1)
        shape = inputs.microfacet_shape(along, across)
        return shape | {"distribution": bsdf.choice("distribution", _DISTRIBUTIONS, "beckmann")}

    def _color(self, bsdf: Properties, name: str, default: float) -> Input:
        color = self._textures.color(bsdf, name, default)
        if isinstance(color, Texture) and color.uv_set:
            return color  # A baked attribute has texels outside its triangles, which may be out of range.
        return inputs.fraction(color, name)

    def _fraction(self, bsdf: Properties, name: str, default: float | None = None) -> Input:
        return inputs.fraction(self._textures.scalar(bsdf, name, default), name)


def has_two_faces(bsdf: Properties) -> bool:
    """Tells whether the back has another BSDF than the front."""
    return any(part.type == "twosided" and len(set(part.nested("bsdf"))) == 2 for part in bsdf.family())


def _relative_index(bsdf: Properties, inside: str) -> float:
    def index(name: str, default: str) -> float:
        is_named = isinstance(bsdf.get(name, default), str)
        return bsdf.choice(name, _INDICES, default) if is_named else bsdf.positive(name)

    return index("int_ior", inside) / index("ext_ior", "air")
