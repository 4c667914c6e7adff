"""Maps UsdPreviewSurface to `CookTorrance`, or to `Glass`."""

import math
from dataclasses import replace

from pathtracer.formats import omissions
from pathtracer.formats.shading.expressions import (
    UP,
    Scalar,
    Texel,
    Vector,
    as_scalar,
    each,
    largest,
    leaves,
    mix,
)
from pathtracer.formats.shading.surface import Fields, Surface, material_of, normal_map
from pathtracer.scene.material import Material
from pathtracer.scene.materials import CookTorrance, Glass

_POLISHED = 0.05  # Up to this roughness, what is wholly transparent is glass.


def preview_surface(surface: Surface) -> Material:
    normals = normal_map("normal", _repaired(surface.color("normal")))
    fields: Fields = {
        name: surface.scalar(name) for name in ("roughness", "ior", "clearcoat", "occlusion", "opacity")
    }
    fields |= {
        "base_color": surface.base_color("diffuseColor"),
        "emission": surface.color("emissiveColor", math.inf),
        "specular_color": (Scalar(1),) * 3,
        "metallic": Scalar(),
        "normal_map": normals,
    }
    if fields["clearcoat"] != 0:
        fields |= {
            "clearcoat_roughness": surface.scalar("clearcoatRoughness"),
            "clearcoat_normal_map": normals,
        }
        if fields["ior"].terms or abs(fields["ior"].constant - 1.5) > 0.1:
            omissions.add("the clearcoat has an index of refraction of 1.5, in place of ior")
    if surface.constant("useSpecularWorkflow"):
        # The index of refraction enters only through the reflectance at normal incidence, which is 0.04 for 1.5.
        fields |= {
            "ior": Scalar(1.5),
            "specular_color": tuple(part / 0.04 for part in surface.color("specularColor")),
        }
    else:
        fields["metallic"] = surface.scalar("metallic")
    if (threshold := surface.constant("opacityThreshold")) > 0:
        fields["alpha_cutoff"] = threshold
    elif (
        fields["opacity"] != 1 and surface.choice("opacityMode", ("transparent", "presence")) == "transparent"
    ):
        return _transparent(fields, surface.scalar("ior"))
    return material_of(CookTorrance, fields)


def _transparent(fields: Fields, ior: Scalar) -> Material:
    """Keeps the specular reflection whole, while opacity dims the rest.

    The surface covers the share of the light that it reflects at normal incidence, as well as its opacity. Its
    reflectances are divided by that coverage.
    """
    opacity, metallic, roughness = fields["opacity"], fields["metallic"], fields["roughness"]
    if opacity == metallic == 0 and ior != 1 and not roughness.terms and roughness.constant <= _POLISHED:
        return material_of(Glass, {"ior": ior, "roughness": roughness, "normal_map": fields["normal_map"]})
    if ior != 1:
        omissions.add("a surface with an opacity below 1 is seen through without refraction")
    reflectance = ((fields["ior"] - 1) / (fields["ior"] + 1)) ** 2 * largest(fields["specular_color"])
    dielectric, metal = mix(reflectance, 1, opacity), mix(largest(fields["base_color"]), 1, opacity)
    coverage = mix(dielectric, metal, metallic)
    share = metallic if metallic in (0, 1) else metallic * metal / coverage
    changes = {
        "opacity": coverage,
        "metallic": share,
        "base_color": each(Scalar.__truediv__, fields["base_color"], (mix(1, metal, share),)),
        "specular_color": each(Scalar.__truediv__, fields["specular_color"], (dielectric,)),
        "emission": tuple(part * opacity / coverage for part in fields["emission"]),
    }
    return material_of(CookTorrance, fields | changes)


def _repaired(normal: Vector) -> Vector:
    """Mends the usual faults of a normal: a placeholder for none, and an image that is not set up as a normal map."""
    texels = leaves(normal)
    if not texels and normal[:2] != UP[:2]:
        omissions.add("a constant normal is left out")
        return UP
    lookups = {term.lookup for term in texels if isinstance(term, Texel)}
    if len(lookups) != 1:
        return normal
    (lookup,) = lookups
    own = [Texel(lookup, channel) for channel in range(3)]
    if [list(part.terms) for part in normal] != [[texel] for texel in own]:
        return normal
    if normal == tuple(map(as_scalar, own)) and lookup.texture.image.dtype.kind == "u":
        omissions.add("a normal map has no scale and bias; they are taken to be 2 and -1")
        normal = tuple(2 * part - 1 for part in normal)
    if lookup.is_guess:
        omissions.add('a normal map has no sourceColorSpace; it is taken to be "raw"')
        lookup = replace(lookup, texture=lookup.texture.replace(color_space="linear"))
    return tuple(
        Scalar(part.constant, {Texel(lookup, texel.channel): part.terms[texel]})
        for part, texel in zip(normal, own, strict=True)
    )
