"""Maps MaterialX's surface shaders to our materials."""

import math

from pathtracer.formats import omissions
from pathtracer.formats.shading.expressions import (
    Scalar,
    Vector,
    apply,
    as_vector,
    clamp,
    dot,
    each,
    mix,
)
from pathtracer.formats.shading.surface import Fields, Surface, material_of, varies
from pathtracer.scene.material import Material
from pathtracer.scene.materials import CookTorrance, Lambert, OpenPBR

# A metal with Gulbrandsen's black edge colour reflects from 0.6 to 0.85 of Schlick's value at 82 degrees.
_DARKEST_EDGE = 0.7
_LUMA = as_vector((0.2126, 0.7152, 0.0722))
# These inputs of `standard_surface` mean what OpenPBR's parameters do.
_SAME_SCALARS = {
    "base": "base_weight",
    "diffuse_roughness": "base_diffuse_roughness",
    "metalness": "base_metalness",
    "specular_IOR": "specular_ior",
    "transmission": "transmission_weight",
    "transmission_depth": "transmission_depth",
    "transmission_scatter_anisotropy": "transmission_scatter_anisotropy",
    "subsurface": "subsurface_weight",
    "subsurface_scale": "subsurface_radius",
    "subsurface_anisotropy": "subsurface_scatter_anisotropy",
    "sheen": "fuzz_weight",
    "coat": "coat_weight",
    "coat_IOR": "coat_ior",
    "thin_film_IOR": "thin_film_ior",
    "emission": "emission_luminance",
}
_SAME_COLORS = {
    "specular_color": "specular_color",
    "transmission_color": "transmission_color",
    "transmission_scatter": "transmission_scatter",
    "sheen_color": "fuzz_color",
    "coat_color": "coat_color",
}
# The textures of one of these layers are dropped if it has no weight.
_LAYERS = ("transmission_", "subsurface_", "fuzz_", "coat_", "thin_film_")
_GLTF_SCALARS = (
    "metallic", "roughness", "occlusion", "transmission", "specular", "ior", "iridescence", "iridescence_ior",
    "iridescence_thickness", "sheen_roughness", "clearcoat", "clearcoat_roughness",
)  # fmt: skip


def open_pbr_surface(surface: Surface) -> Material:
    fields: Fields = {
        "base_color": surface.base_color("base_color"),
        "subsurface_radius_scale": surface.color("subsurface_radius_scale", math.inf),
        "geometry_thin_walled": bool(surface.constant("geometry_thin_walled")),
        "normal_map": surface.normal_map("geometry_normal"),
        "clearcoat_normal_map": surface.normal_map("geometry_coat_normal"),
    }
    for name, field in OpenPBR.model_fields.items():
        if name in surface.names and name not in fields:
            most = mark.high if (mark := OpenPBR.parameters().get(name)) else 1
            fields[name] = (
                surface.color(name, most) if isinstance(field.default, tuple) else surface.scalar(name)
            )
    angles = map(surface.tangent_angle, ("geometry_tangent", "geometry_coat_tangent"))
    return _open_pbr(surface, fields, *angles)


def _open_pbr(surface: Surface, fields: Fields, angle: Scalar, coat_angle: Scalar) -> Material:
    """Takes lengths in the network's units, and the angles of the base's tangent and of the coat's."""
    is_stretched = fields["specular_roughness_anisotropy"] != 0
    is_coat_stretched = fields["coat_weight"] != 0 and fields["coat_roughness_anisotropy"] != 0
    if is_stretched and is_coat_stretched and angle != coat_angle:
        omissions.add("the coat's tangent is replaced by the base's")
    changes: Fields = {
        "anisotropy_rotation": _within_a_turn(angle if is_stretched else coat_angle),
        "transmission_depth": fields["transmission_depth"] * surface.meters_per_unit,
        "subsurface_radius": fields["subsurface_radius"] * surface.meters_per_unit,
    }
    if (luminance := fields["emission_luminance"]).terms:
        color = each(Scalar.__mul__, fields["emission_color"], (luminance,))
        changes |= {"emission_luminance": 1.0, "emission_color": color}
    unused = tuple(layer for layer in _LAYERS if fields[f"{layer}weight"] == 0)
    kept = {
        name: value
        for name, value in (fields | changes).items()
        if not (name.startswith(unused) and varies(value))
    }
    return material_of(OpenPBR, kept)


def _within_a_turn(degrees: Scalar) -> Scalar:
    return (degrees + 180) % 360 - 180


def standard_surface(surface: Surface) -> Material:
    """Autodesk's Standard Surface, from which OpenPBR descends."""
    fields: Fields = {ours: surface.scalar(theirs) for theirs, ours in _SAME_SCALARS.items()}
    fields |= {ours: surface.color(theirs) for theirs, ours in _SAME_COLORS.items()}
    coat, thickness = fields["coat_weight"], surface.scalar("thin_film_thickness")
    roughening = surface.scalar("coat_affect_roughness") * coat * surface.scalar("coat_roughness")
    gamma = (1 + clamp(coat) * surface.scalar("coat_affect_color"),)
    if fields["transmission_weight"] != 0 and surface.scalar("transmission_extra_roughness") != 0:
        omissions.add("transmission_extra_roughness is left out")
    if abbe := surface.constant("transmission_dispersion"):
        fields |= {"transmission_dispersion_scale": 1.0, "transmission_dispersion_abbe_number": Scalar(abbe)}
    fields |= _stretched("specular", mix(surface.scalar("specular_roughness"), 1, roughening), surface)
    fields |= _stretched("coat", surface.scalar("coat_roughness"), surface)
    metal, specular = fields["base_metalness"], surface.scalar("specular")
    if fields["transmission_weight"] == 0:
        # OpenPBR divides the base's index by the coat's, and this model does not.
        fields["specular_ior"] /= mix(1, 1 / fields["coat_ior"], coat)
    is_thin = bool(surface.constant("thin_walled"))
    # OpenPBR's weight changes the index, and so the refraction. On a solid glass a tint takes its place.
    weight, tint = (
        (Scalar(1), specular) if fields["transmission_weight"] != 0 and not is_thin else (specular, 1)
    )
    if is_thin:  # All that its subsurface scatters goes to the other side.
        fields["subsurface_scatter_anisotropy"] = 1.0
    if fields["fuzz_weight"] != 0:  # The sheen covers neither the metal nor the glass.
        fields["fuzz_weight"] *= (1 - metal) * (1 - fields["transmission_weight"])
    fields |= {
        "base_color": each(
            Scalar.__pow__, surface.base_color("base_color"), each(mix, gamma, (Scalar(1),), (metal,))
        ),
        "specular_weight": mix(weight, 1, metal),
        "specular_color": tuple(
            mix(part * tint, mix(_DARKEST_EDGE, 1, part * specular), metal)
            for part in fields["specular_color"]
        ),
        "subsurface_color": each(Scalar.__pow__, surface.color("subsurface_color"), gamma),
        "subsurface_radius_scale": surface.color("subsurface_radius", math.inf),
        # MaterialX's own translation to OpenPBR has this exponent.
        "fuzz_roughness": surface.scalar("sheen_roughness") ** 0.4,
        "coat_darkening": 0.0,
        "thin_film_weight": apply("greater", thickness, 0),
        "thin_film_thickness": thickness / 1000,
        "emission_color": surface.color("emission_color", math.inf),
        "geometry_opacity": _grey("opacity", surface.numbers("opacity")),
        "geometry_thin_walled": is_thin,
        "normal_map": surface.normal_map("normal"),
        "clearcoat_normal_map": surface.normal_map("coat_normal"),
    }
    angle = surface.tangent_angle("tangent")
    angles = (angle - 360 * surface.scalar(f"{layer}_rotation") for layer in ("specular", "coat"))
    return _open_pbr(surface, fields, *angles)


def _stretched(layer: str, roughness: Scalar, surface: Surface) -> Fields:
    """The two widths have the same ratio in both. Standard Surface keeps their product, OpenPBR their mean square."""
    anisotropy = clamp(surface.scalar(f"{layer}_anisotropy"), 0, 0.98)
    gain = ((1 + (1 - anisotropy) ** 2) / (2 * (1 - anisotropy))) ** 0.25
    widened = roughness if gain == 1 else apply("min", roughness * gain, 1)
    return {f"{layer}_roughness": widened, f"{layer}_roughness_anisotropy": anisotropy}


def _grey(name: str, color: Vector) -> Scalar:
    if len(set(color)) == 1:
        return color[0]
    if not any(part.terms for part in color) and max(abs(part - color[0]).constant for part in color) > 1e-4:
        omissions.add(f"{name} has a colour; its luminance is used")
    return dot(color, _LUMA)


def gltf_pbr(surface: Surface) -> Material:
    fields: Fields = {name: surface.scalar(name) for name in _GLTF_SCALARS}
    mode = surface.choice("alpha_mode", ("OPAQUE", "MASK", "BLEND"))
    angle = surface.tangent_angle("tangent") + surface.scalar("anisotropy_rotation") * math.degrees(1)
    fields |= {
        "base_color": surface.base_color("base_color"),
        "specular_color": surface.color("specular_color", math.inf),
        "sheen_color": surface.color("sheen_color"),
        "emission": each(
            Scalar.__mul__, surface.color("emissive", math.inf), (surface.scalar("emissive_strength"),)
        ),
        "opacity": 1.0 if mode == "OPAQUE" else surface.scalar("alpha"),
        "alpha_cutoff": surface.constant("alpha_cutoff") if mode == "MASK" else None,
        "anisotropy": surface.scalar("anisotropy_strength"),
        "anisotropy_rotation": _within_a_turn(angle),
        "normal_map": surface.normal_map("normal"),
        "clearcoat_normal_map": surface.normal_map("clearcoat_normal"),
    }
    return material_of(CookTorrance, fields | (_gltf_volume(surface) if fields["transmission"] != 0 else {}))


def _gltf_volume(surface: Surface) -> Fields:
    """As in glTF, the thickness only tells a solid from a thin wall."""
    if surface.scalar("thickness") == 0:
        return {"thin_walled": True}
    fields: Fields = {}
    if surface.is_set("attenuation_distance"):
        metres = surface.scalar("attenuation_distance") * surface.meters_per_unit
        fields["absorption"] = tuple(
            -apply("log", part) / metres for part in surface.color("attenuation_color")
        )
    if spread := surface.constant("dispersion"):
        fields["abbe"] = min(20 / spread, 1e6)
    return fields


def surface_unlit(surface: Surface) -> Material:
    """It emits from both sides, and reflects nothing."""
    clear = surface.scalar("transmission")
    if clear != 0 and surface.color("transmission_color") != as_vector((1, 1, 1)):
        omissions.add("transmission_color is left out")
    fields = {
        "base_color": as_vector((0, 0, 0)),
        "emission": each(
            Scalar.__mul__, surface.color("emission_color", math.inf), (surface.scalar("emission"),)
        ),
        "opacity": surface.scalar("opacity") * (1 - clear),
        "double_sided": True,
    }
    return material_of(Lambert, fields)
