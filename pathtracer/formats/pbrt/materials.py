"""Turns pbrt's materials into ours. None stands for a surface that light passes straight through."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError, as_name
from pathtracer.formats import omissions
from pathtracer.formats.foreign import inputs
from pathtracer.formats.foreign.blends import blended, in_every_part
from pathtracer.formats.foreign.includes import Includes
from pathtracer.formats.foreign.inputs import Input
from pathtracer.formats.foreign.measured_media import MEASURED
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.pbrt.description import named
from pathtracer.formats.pbrt.media import coefficients
from pathtracer.formats.pbrt.parameters import UPGRADE, Reduced
from pathtracer.formats.pbrt.textures import Textures
from pathtracer.formats.pbrt.view import Integrator
from pathtracer.images import spectra
from pathtracer.scene.material import Material
from pathtracer.scene.materials import (
    CoatedConductor,
    Conductor,
    CookTorrance,
    DiffuseTransmission,
    Glass,
    Lambert,
    Plastic,
)
from pathtracer.scene.materials.coated_conductor import MIN_COAT_IOR
from pathtracer.scene.medium import MAX_EXTINCTION
from pathtracer.scene.texture import Texture

_OLD = ("matte", "plastic", "metal", "glass", "mirror", "substrate", "uber", "translucent", "disney")
_SMOOTH_ALPHA = 1e-3
_D_LINE = 587.6  # An index of refraction is taken at this wavelength, in nanometres.


class Materials:
    def __init__(self, defined: dict[str, Properties], textures: Textures, integrator: Integrator) -> None:
        self._integrator = integrator
        self._defined, self._textures = defined, textures
        self._made: dict[Properties | None, Material | None] = {None: Lambert(0.5)}
        self._nesting = Includes()

    def of(self, material: Properties | str | None) -> Material | None:
        given = named(self._defined, material, "material") if isinstance(material, str) else material
        if given is not None and given not in self._made:
            with self._nesting.deeper(given.place), given.reading():
                made = self._make(given)
                self._made[given] = made and in_every_part(made, **self._relief(given)).replace(
                    name=as_name(given.name)
                )
        return self._made[given]

    def _make(self, given: Properties) -> Material | None:
        match given.type:
            case "" | "none" | "interface":
                return None
            case "diffuse":
                return Lambert(self._reflectance(given, 0.5))
            case "diffusetransmission":
                return self._diffuse_transmission(given)
            case "subsurface":
                return self._subsurface(given)
            case "coateddiffuse":
                return self._coated_diffuse(given)
            case "conductor":
                return self._conductor(given, "")
            case "coatedconductor":
                return self._coated_conductor(given)
            case "dielectric" | "thindielectric":
                return self._dielectric(given)
            case "mix":
                names = given.get("materials")
                if not isinstance(names, list) or len(names) != 2:
                    raise InputError("materials: should be two names")
                amount = inputs.fraction(self._textures.scalar(given, "amount", 0.5), "amount")
                return blended(self.of(names[0]), self.of(names[1]), amount)
            case name if name in _OLD:
                raise InputError(UPGRADE)
        given.unsupported("materials", "become diffuse")
        return Lambert(self._reflectance(given, 0.5))

    def _diffuse_transmission(self, given: Properties) -> Material:
        colors = {name: self._textures.color(given, name, 0.25) for name in ("reflectance", "transmittance")}
        scale = given.number("scale", 1)
        return DiffuseTransmission(
            *(inputs.fraction(inputs.multiplied(color, scale), name) for name, color in colors.items())
        )

    def _subsurface(self, given: Properties) -> Material:
        ior = given.positive("eta", 1.33)
        if not self._integrator.has_subsurface:
            given.skip()
            omissions.add(
                f"as in pbrt, subsurface materials are clear under the integrator '{self._integrator.type}'; "
                "'volpath' renders them"
            )
            return Glass(ior=ior, relative_ior=True, **self._microfacets(given, ""))
        omissions.add("subsurface materials become a random walk of about the same colour and mean free path")
        anisotropy = given.number("g", 0) * ("name" not in given)
        if "reflectance" in given and not ("name" in given or "sigma_a" in given):
            color = self._reflectance(given, 1)
            distance = inputs.uniform_color(self._textures.color(given, "mfp", 1), "mfp")
            extinction = 1 / np.maximum(distance * given.number("scale", 1), 1 / MAX_EXTINCTION)
        else:
            scattering, absorption = coefficients(given, "name", MEASURED["Wholemilk"][:2], self._textures)
            extinction = np.maximum(scattering * (1 - anisotropy) + absorption, 1e-9)
            color = _dipole_reflectance(np.clip(1 - absorption / extinction, 0, 1), ior)
        roughness = self._microfacets(given, "")["roughness"]
        return CookTorrance(color, ior=ior, roughness=roughness, mean_free_path=1 / extinction)

    def _coated_diffuse(self, given: Properties) -> Material:
        coat = self._coat(given, "")
        if coat.pop("anisotropy", 0):
            omissions.add("an anisotropic coat is made isotropic")
        coat.pop("anisotropy_rotation", 0)
        return Plastic(self._reflectance(given, 0.5), masking="correlated", **coat)

    def _coated_conductor(self, given: Properties) -> Material:
        metal = self._conductor(given, "conductor.")
        coat = self._coat(given, "interface.")
        if coat.pop("anisotropy", 0) or metal.anisotropy:
            omissions.add("a coatedconductor is made isotropic")
        coat.pop("anisotropy_rotation", 0)
        coat["ior"] = max(coat["ior"], MIN_COAT_IOR)
        return CoatedConductor(eta=metal.eta, k=metal.k, metal_roughness=metal.roughness, **coat)

    def _coat(self, given: Properties, prefix: str) -> dict[str, Any]:
        given.skip("nsamples", "g")
        if np.any(inputs.mean(self._textures.color(given, "albedo", 0))):
            omissions.add("a coat's albedo is left out, so it absorbs and does not scatter")
        microfacets, index = self._microfacets(given, prefix), self._index(given, prefix)
        thickness = self._textures.scalar(given, "thickness", 0.01)
        return microfacets | {
            "ior": inputs.uniform_number(index, "a coat's eta"),
            "thickness": max(inputs.uniform_number(thickness, "a coat's thickness"), 0),
            "max_depth": int(np.clip(given.integer("maxdepth", 10), 1, 1000)),
        }

    def _conductor(self, given: Properties, prefix: str) -> Conductor:
        if "reflectance" in given:  # With an eta of 1, k is chosen to give that reflectance head-on.
            reflectance = self._reflectance(given, 1)
            if isinstance(reflectance, Texture):
                omissions.add("a conductor's reflectance texture is filtered after it is turned into k")
            eta = 1
            k = inputs.mapped(reflectance, lambda r: 2 * np.sqrt(1 / (1 - np.clip(r, 0, 0.9999)) - 1))
        else:
            copper = [Reduced(np.array(color)) for color in spectra.tables()["pbrt conductors"]["Cu"]]
            eta, k = (
                self._textures.color(given, prefix + name, default)
                for name, default in zip(("eta", "k"), copper, strict=True)
            )
        return Conductor(eta=eta, k=k, masking="correlated", **self._microfacets(given, prefix))

    def _dielectric(self, given: Properties) -> Material:
        if given.type == "thindielectric":
            return Glass(ior=self._index(given), relative_ior=True, thin_walled=True)
        shape = self._microfacets(given, "")
        if shape["roughness"] != 0:
            omissions.add(
                "rough dielectrics use separable masking, and are a little darker at grazing angles"
            )
        return Glass(ior=self._index(given), relative_ior=True, **shape)

    def _index(self, given: Properties, prefix: str = "") -> float:
        if isinstance(spectrum := given.get(f"{prefix}eta", 1.5), spectra.Spectrum):
            omissions.add(inputs.REDUCED)
            return float(np.interp(_D_LINE, spectrum.wavelengths, spectrum.values))
        return self._textures.scalar(given, f"{prefix}eta", 1.5)

    def _microfacets(self, given: Properties, prefix: str) -> dict[str, Any]:
        is_remapped = given.flag("remaproughness", True)
        both = self._textures.scalar(given, f"{prefix}roughness", 0)
        names = f"{prefix}uroughness", f"{prefix}vroughness"
        along, across = (self._textures.scalar(given, name) if name in given else both for name in names)
        widths = {
            id(v): inputs.mapped(v, lambda r: np.sqrt(np.maximum(r, 0))) if is_remapped else v
            for v in (along, across)
        }
        if all(not isinstance(width, Texture) and width < _SMOOTH_ALPHA for width in widths.values()):
            return {"roughness": 0}
        return inputs.microfacet_shape(widths[id(along)], widths[id(across)])

    def _reflectance(self, given: Properties, default: float) -> Input:
        return inputs.fraction(self._textures.color(given, "reflectance", default), "reflectance")

    def _relief(self, given: Properties) -> dict[str, Texture]:
        """Returns the field of the normal map, or of the bump map if there is no normal map."""
        heights = self._textures.scalar(given, "displacement", 0)
        if "normalmap" in given:
            image = self._textures.image(given.text("normalmap"), is_color=False)
            return {"normal_map": Texture(image, color_space="linear")}
        return {"bump_map": heights} if isinstance(heights, Texture) else {}


def _dipole_reflectance(albedo: np.ndarray, ior: float) -> np.ndarray:
    """Returns the diffuse colour, by Jensen et al., A Practical Model for Subsurface Light Transport (2001)."""
    inner = max(-1.440 / ior**2 + 0.710 / ior + 0.668 + 0.0636 * ior, 0)
    decay = np.sqrt(3 * (1 - albedo))
    return albedo / 2 * (1 + np.exp(-4 / 3 * (1 + inner) / (1 - inner) * decay)) * np.exp(-decay)
