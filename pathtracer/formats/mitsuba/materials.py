"""Mitsuba's BSDFs as our materials. None stands for a surface that light passes straight through."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats.foreign import inputs, spectra
from pathtracer.formats.foreign.blends import blended
from pathtracer.formats.foreign.inputs import Input
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.mitsuba.textures import Textures
from pathtracer.formats.reading import Omissions
from pathtracer.scene.base import suggestion
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Conductor, CookTorrance, Disney, Glass, Lambert, Plastic
from pathtracer.scene.materials.mix import in_every_part
from pathtracer.scene.texture import Texture

_INDICES = {
    **{"vacuum": 1.0, "helium": 1.000036, "hydrogen": 1.000132, "air": 1.000277, "carbon dioxide": 1.00045},
    **{"water": 1.333, "acetone": 1.36, "ethanol": 1.361, "carbon tetrachloride": 1.461, "glycerol": 1.4729},
    **{"benzene": 1.501, "silicone oil": 1.52045, "bromine": 1.661, "water ice": 1.31, "fused quartz": 1.458},
    **{"pyrex": 1.47, "acrylic glass": 1.49, "polypropylene": 1.49, "bk7": 1.5046, "sodium chloride": 1.544},
    **{"amber": 1.55, "pet": 1.575, "diamond": 2.419},
}
_DISTRIBUTIONS = {name: name for name in ("beckmann", "ggx")}
# Our name, Mitsuba's, and its default.
_PRINCIPLED = (
    *(("roughness", "roughness", 0.5), ("metallic", "metallic", 0), ("subsurface", "flatness", 0)),
    *(("specular_tint", "spec_tint", 0), ("anisotropy", "anisotropic", 0), ("transmission", "spec_trans", 0)),
    *((name, name, 0) for name in ("sheen", "sheen_tint", "clearcoat", "clearcoat_gloss")),
)


class Materials:
    def __init__(self, textures: Textures, omissions: Omissions) -> None:
        self._textures, self._omissions = textures, omissions
        self.tinted: set[Properties] = set()  # the BSDFs whose colour is the mesh's
        self._made: dict[Properties, Material | None] = {}

    def of(self, bsdf: Properties) -> Material | None:
        if bsdf not in self._made:
            with bsdf.reading(self._omissions):
                material = self._wrapper(bsdf) if bsdf.nested("bsdf") else self._plain(bsdf)
            if self.tinted.intersection(parts := bsdf.nested("bsdf")):
                self.tinted.add(bsdf)
                if not self.tinted.issuperset(parts):
                    self._omissions.add(
                        "the mesh_attribute of one BSDF in a blend tints the other too", bsdf.name
                    )
            self._made[bsdf] = material and material.replace(name=bsdf.name or material.name)
        return self._made[bsdf]

    def _plain(self, bsdf: Properties) -> Material | None:
        material: Material
        match bsdf.type:
            case "null":
                return None
            case "diffuse":
                material = Lambert(self._base_color(bsdf, "reflectance"))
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
            case "twosided" | "mask" | "bumpmap" | "normalmap" | "blendbsdf":
                raise InputError("needs a nested bsdf")
            case _:
                bsdf.skip()
                self._omissions.add("BSDFs that are unknown or not supported become Lambert 0.5", bsdf.type)
                material = Lambert(0.5)
        return material.replace(black_back=not material.transmits)

    def _wrapper(self, bsdf: Properties) -> Material | None:
        nested = bsdf.nested("bsdf")
        if bsdf.type == "blendbsdf" and len(nested) == 2:
            weight = inputs.fraction(self._textures.scalar(bsdf, "weight"), "weight", self._omissions)
            return blended(self.of(nested[0]), self.of(nested[1]), weight, self._omissions)
        if len(set(nested)) > 1:
            self._omissions.add("of several nested BSDFs, the first is used for both sides", bsdf.type)
        if (material := self.of(nested[0])) is None:
            return None
        match bsdf.type:
            case "twosided":
                return in_every_part(material, black_back=False)
            case "mask":
                opacity = self._fraction(bsdf, "opacity", 0.5)
                return material.replace(opacity=inputs.multiplied(material.opacity, opacity, self._omissions))
            case "bumpmap" | "normalmap":
                return in_every_part(material, **self._relief(bsdf, material))
        bsdf.skip()
        self._omissions.add("BSDFs that are unknown or not supported become the one they hold", bsdf.type)
        return material

    def _relief(self, bsdf: Properties, material: Material) -> dict[str, Any]:
        if len(maps := bsdf.nested("texture")) != 1:
            raise InputError("needs one texture")
        if bsdf.flag("use_shadowing_function", True):
            self._omissions.add(
                "bump and normal maps lack Mitsuba's shadowing term, so grazing light is brighter"
            )
        texture = (self._textures.scalar_of if bsdf.type == "bumpmap" else self._textures.input)(maps[0])
        fields = {}
        if bsdf.type == "bumpmap":
            fields = {"bump_scale": bsdf.number("scale", 1)}
        elif not isinstance(texture, Texture):
            texture = Texture(np.full((1, 1, 3), texture, float))
        name = "bump_map" if bsdf.type == "bumpmap" else "normal_map"
        if any(getattr(part, name) for part in material.parts):
            self._omissions.add("of two maps of one kind on a material, the outer is used", bsdf.type)
        return fields | {name: texture} if isinstance(texture, Texture) else {}

    def _conductor(self, bsdf: Properties) -> Material:
        name = bsdf.text("material", "none")
        known = spectra.tables()["mitsuba conductors"]
        if name == "none" or "eta" in bsdf:
            eta, k = self._textures.color(bsdf, "eta", 0), self._textures.color(bsdf, "k", 1)
        elif name in known:
            self._omissions.add(spectra.REDUCED)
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
            base_color=self._color(bsdf, "specular_transmittance", 1),
            specular_color=self._color(bsdf, "specular_reflectance", 1),
            **self._microfacets(bsdf),
        )

    def _plastic(self, bsdf: Properties) -> Material:
        if "alpha_u" in bsdf:
            raise InputError("cannot be anisotropic")
        return Plastic(
            self._base_color(bsdf, "diffuse_reflectance"),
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
        specular = inputs.fraction(bsdf.number("specular", 0.5), "specular", self._omissions)
        return Disney(
            self._base_color(bsdf, "base_color"),
            ior=bsdf.number("eta", float(2 / (1 - np.sqrt(0.08 * specular)) - 1)),
            relative_ior=True,
            variant="mitsuba",
            **{ours: self._fraction(bsdf, theirs, default) for ours, theirs, default in _PRINCIPLED},
        )

    def _principled_thin(self, bsdf: Properties) -> Material | None:
        """Its diffuse part is that of `principled` with an index of 1, and the rest a thin wall."""
        lobes = (
            "specular_reflectance",
            "specular_transmittance",
            "diffuse_reflectance",
            "diffuse_transmittance",
        )
        bsdf.skip(*(f"{lobe}_sampling_rate" for lobe in lobes), "spec_tint", "anisotropic")
        color, roughness = self._base_color(bsdf, "base_color"), self._fraction(bsdf, "roughness", 0.5)
        halved = inputs.multiplied(self._textures.scalar(bsdf, "diff_trans", 0), 0.5, self._omissions)
        sheet = Disney(
            color,
            roughness=roughness,
            ior=1,
            variant="mitsuba",
            diffuse_transmission=inputs.fraction(halved, "diff_trans", self._omissions),
            subsurface=self._fraction(bsdf, "flatness", 0),
            **{name: self._fraction(bsdf, name, 0) for name in ("sheen", "sheen_tint")},
        )
        ior, clear = self._textures.scalar(bsdf, "eta", 1.5), self._fraction(bsdf, "spec_trans", 0)
        if not inputs.mean(clear):
            return sheet
        self._omissions.add(
            "the specular part of principledthin becomes glTF's thin wall, untinted and isotropic"
        )
        wall = CookTorrance(
            color, roughness=roughness, ior=ior, transmission=1, thin_walled=True, masking="separable"
        )
        return blended(sheet, wall, clear, self._omissions)

    def _microfacets(self, bsdf: Properties) -> dict[str, Any]:
        if not bsdf.type.startswith("rough"):
            return {}
        bsdf.skip("sample_visible")
        if "alpha_u" in bsdf or "alpha_v" in bsdf:
            along, across = self._textures.scalar(bsdf, "alpha_u"), self._textures.scalar(bsdf, "alpha_v")
        else:
            along = across = self._textures.scalar(bsdf, "alpha", 0.1)
        shape = inputs.microfacet_shape(along, across, self._omissions)
        return shape | {"distribution": bsdf.choice("distribution", _DISTRIBUTIONS, "beckmann")}

    def _base_color(self, bsdf: Properties, name: str) -> Input:
        """A mesh's colours multiply this one alone."""
        given = bsdf.get(name, 0.5)
        if not (isinstance(given, Properties) and given.type == "mesh_attribute"):
            return self._color(bsdf, name, 0.5)
        if given.values.get("name") not in ("vertex_color", "face_color"):
            return self._color(bsdf, name, 0.5)
        self.tinted.add(bsdf)
        with given.reading(self._omissions):
            given.skip("name")
            return inputs.fraction(given.number("scale", 1), name, self._omissions)

    def _color(self, bsdf: Properties, name: str, default: float) -> Input:
        return inputs.fraction(self._textures.color(bsdf, name, default), name, self._omissions)

    def _fraction(self, bsdf: Properties, name: str, default: float) -> Input:
        return inputs.fraction(self._textures.scalar(bsdf, name, default), name, self._omissions)


def _relative_index(bsdf: Properties, inside: str) -> float:
    def index(name: str, default: str) -> float:
        is_named = isinstance(bsdf.get(name, default), str)
        return bsdf.choice(name, _INDICES, default) if is_named else bsdf.positive(name)

    return index("int_ior", inside) / index("ext_ior", "air")
