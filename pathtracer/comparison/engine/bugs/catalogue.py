"""The common bugs of shaders, each as an edit of the rasterizer's packed scene or of its shader's uniforms."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pathtracer.bsdf.types import MASKINGS
from pathtracer.comparison.engine.drawing.records import Edit, Records, departing
from pathtracer.comparison.engine.drawing.style import set_masking
from pathtracer.comparison.engine.shading import departures
from pathtracer.comparison.engine.shading.decoding import (
    BEFORE_FILTER,
    PLAIN_GAMMA,
    UNDECODED,
    UNDONE,
    decoding_of,
    set_decoding,
)

_COLORS, _DATA = ("base_color", "emission"), ("metallic", "roughness", "occlusion")


class Bug(NamedTuple):
    """`case` is the conformance scene that shows the bug alone. `forms` has the edits that make it, by name.

    Those that have a number to fit are in `forms.py`.
    """

    description: str
    advice: str
    case: str
    forms: dict[str, Edit]


def _textures(change: Callable[[Any], object], *parameters: str) -> Edit:
    return lambda records: [change(texture) for texture in records.textures(*parameters)]


def _normals_times(*factors: int) -> Edit:
    def change(texture: Any) -> None:
        texture["scale"] *= factors
        texture["bias"] *= factors

    return _textures(change, "normal")


def _swap_channels(texture: Any) -> None:
    texture["channels"] = np.array([0, 2, 1, 3])[texture["channels"]]


def _swap_factors(records: Records) -> None:
    for material in records.materials:
        own = material["parameters"]
        own["metallic"], own["roughness"] = own["roughness"], own["metallic"]
    for texture in records.textures("metallic", "roughness"):
        texture["target"] = records.offset("metallic") + records.offset("roughness") - texture["target"]


def _decoded(decoding: int, *parameters: str) -> Edit:
    def edit(records: Records) -> None:
        for texture in records.textures(*parameters):
            set_decoding(records.heap, texture, decoding)

    return edit


def _plain_gamma(records: Records) -> None:
    for texture in records.textures(*_COLORS):
        if decoding_of(records.heap, texture) != UNDECODED:
            set_decoding(records.heap, texture, PLAIN_GAMMA)


def _flip_mesh_v(texture: Any) -> None:
    columns = texture["uv_columns"]
    columns[1], columns[2] = -columns[1], columns[2] + columns[1]


def _flip_image(texture: Any) -> None:
    texture["uv_columns"][:, 1] = (0, 0, 1) - texture["uv_columns"][:, 1]


def _untransformed(texture: Any) -> None:
    texture["uv_columns"] = np.eye(3, 2)


def _packed(texture: Any) -> None:
    texture["scale"], texture["bias"] = texture["scale"] / 2, 0


def _objects(name: str, value: Callable[[Any], Any]) -> Edit:
    def edit(records: Records) -> None:
        records.objects[name] = value(records.objects)

    return edit


def _fronts(value: Callable[[Any, Any], Any]) -> Edit:
    """Gives the edit that sets each object's `front`, from the one that it has and from its handedness."""

    def edit(records: Records) -> None:
        records.fronts[:] = value(records.fronts, records.objects["handedness"])

    return edit


def _cones(angles: Callable[[Any, Any], tuple[Any, Any]]) -> Edit:
    """Gives the edit that changes the inner and the outer angle of each spot with glTF's ramp."""

    def edit(records: Records) -> None:
        for spot in records.lighting.lamps["source"]:
            if spot["cone_scale"] and not spot["falloff"]:
                cosines = (np.array([1, 0]) - spot["cone_offset"]) / spot["cone_scale"]
                inner, outer = np.cos(np.minimum(angles(*np.arccos(cosines.clip(-1, 1))), np.pi))
                spot["cone_scale"] = 1 / max(inner - outer, 1e-4)
                spot["cone_offset"] = -outer * spot["cone_scale"]

    return edit


def _without_range(records: Records) -> None:
    records.lighting.lamps["source"]["inverse_range"] = 0


def _upside_down(records: Records) -> None:
    records.lighting.skies["axes"][..., 1] *= -1


BUGS = {
    "roughness-not-squared": Bug(
        "The roughness is used as GGX's alpha.",
        "alpha is roughness * roughness, and D takes alpha * alpha",
        "brdf-metal",
        {
            "": departing(roughness_exponent=0.5),
            "in a lamp's highlight": departing(alpha_exponent=0.5),
            "in the highlights and in the sky's level": departing(alpha_exponent=0.5, level_exponent=0.5),
        },
    ),
    "roughness-squared-twice": Bug(
        "GGX's alpha is the fourth power of the roughness.",
        "whether a function that squares the roughness is given alpha",
        "brdf-metal",
        {"": departing(roughness_exponent=2), "in a lamp's highlight": departing(alpha_exponent=2)},
    ),
    "metallic-roughness-swapped": Bug(
        "Metallic and roughness are swapped.",
        "roughness is the texture's green, and metallic its blue",
        "metallic-roughness-texture",
        {
            "in the texture": _textures(_swap_channels, "metallic", "roughness"),
            "with their factors": _swap_factors,
        },
    ),
    "color-not-decoded": Bug(
        "Colour textures are used without decoding them from sRGB.",
        "base colour and emission need an sRGB texture format, or the curve in the shader",
        "texture-srgb",
        {
            "": _decoded(UNDECODED, *_COLORS),
            "only the base colour": _decoded(UNDECODED, "base_color"),
            "the base colour is encoded again after it is filtered": _decoded(UNDONE, "base_color"),
        },
    ),
    "color-decoded-with-gamma": Bug(
        "Colour textures are decoded with a power of 2.2.",
        "sRGB's curve has a linear part, and a power of 2.4",
        "texture-srgb",
        {"": _plain_gamma},
    ),
    "data-decoded-as-srgb": Bug(
        "Data textures are decoded as sRGB.",
        "only base colour and emission have an sRGB format",
        "metallic-roughness-texture",
        {
            "all of them": _decoded(BEFORE_FILTER, *_DATA, "normal"),
            "metallic and roughness": _decoded(BEFORE_FILTER, "metallic", "roughness"),
            "occlusion, metallic and roughness": _decoded(BEFORE_FILTER, *_DATA),
            "the normal map": _decoded(BEFORE_FILTER, "normal"),
        },
    ),
    "normal-green-flipped": Bug(
        "The normal map's green is flipped.",
        "glTF's +Y points up the image, and the bitangent is cross(normal, tangent.xyz) * tangent.w",
        "normal-map",
        {"": _normals_times(1, -1, 1)},
    ),
    "normal-map-ignored": Bug(
        "The normal map is ignored.",
        "whether it is bound, and whether the mesh has tangents",
        "normal-map",
        {"": _normals_times(0, 0, 1)},
    ),
    "normal-map-not-unpacked": Bug(
        "The normal map is used as it is stored, from 0 to 1.",
        "the normal is 2 * texel - 1",
        "normal-map",
        {"": _textures(_packed, "normal")},
    ),
    "normals-not-renormalized": Bug(
        "Normals are not normalised after interpolation.",
        "the fragment shader must normalise them",
        "brdf-metal",
        {
            "": departing(short_normals=True),
            "nor after the inverse transpose": departing(short_normals=True, scale_exponent=-1),
            "nor after the model matrix": departing(short_normals=True, scale_exponent=1),
        },
    ),
    "normals-not-inverse-transposed": Bug(
        "Normals are not transformed by the inverse transpose.",
        "their matrix is transpose(inverse(mat3(model)))",
        "nested-transforms",
        {
            "by the model matrix": _objects("normal_matrix", lambda objects: objects["linear"]),
            "not at all": _objects("normal_matrix", lambda _: np.eye(3)),
        },
    ),
    "tangent-handedness-ignored": Bug(
        "The tangent's handedness is ignored.",
        "the bitangent is multiplied by tangent.w",
        "normal-map-mirrored",
        {"": departing(ignores_handedness=True)},
    ),
    "v-flipped": Bug(
        "Textures are upside down.",
        "v = 0 is the image's first row, so neither the image nor v is flipped",
        "texture-orientation",
        {"the images": _textures(_flip_image), "the coordinates": _textures(_flip_mesh_v)},
    ),
    "texture-transform-ignored": Bug(
        "KHR_texture_transform is ignored.",
        "each use of a texture has its own offset, rotation and scale",
        "texture-transform",
        {"": _textures(_untransformed)},
    ),
    "vertex-colors-ignored": Bug(
        "Vertex colours are ignored.",
        "COLOR_0 multiplies the base colour",
        "vertex-colors",
        {"": _objects("colors", lambda _: 0)},
    ),
    "diffuse-without-pi": Bug(
        "The diffuse term is not divided by pi.",
        "Lambert's BRDF is the colour over pi",
        "brdf-dielectric",
        {"": departing(diffuse_gain=np.pi)},
    ),
    "diffuse-not-removed-from-metals": Bug(
        "Metals have a diffuse term.",
        "the diffuse colour is multiplied by 1 - metallic",
        "brdf-metal",
        {
            "": departing(metal_diffuse=1),
            "less their reflection": departing(metal_diffuse=1, diffuse_weight="mixed-fresnel"),
        },
    ),
    "diffuse-fresnel-wrong": Bug(
        "The diffuse term has another Fresnel weight.",
        "it is multiplied by 1 - F of the dielectric alone",
        "brdf-dielectric",
        {
            "F itself": departing(inverts_diffuse_weight=True),
            "that of the mix with the metal": departing(diffuse_weight="mixed-fresnel"),
        },
    ),
    "fresnel-missing": Bug(
        "The Fresnel term is missing.",
        "F is F0 + (1 - F0) * pow(1 - dot(v, h), 5)",
        "fresnel-dielectric",
        {
            "it stays at F0": departing(grazing=0),
            "it stays at F0 in the specular term": departing(grazing=0, spares_diffuse=True),
            "it is 1": departing(full_fresnel=2),
            "it is 1, and takes the diffuse term": departing(full_fresnel=2, diffuse_gain=0),
            "it is 1 on dielectrics": departing(full_fresnel=1),
        },
    ),
    "fresnel-angle-wrong": Bug(
        "The Fresnel term takes the angle of the view to the normal.",
        "its cosine is dot(v, h), not dot(n, v)",
        "fresnel-dielectric",
        {
            "": departing(view_fresnel=True),
            "in the specular term": departing(view_fresnel=True, spares_diffuse=True),
        },
    ),
    "specular-scale-wrong": Bug(
        "The specular term has the wrong scale.",
        "D has pi in its denominator, and the term is F * D * G / (4 * dot(n, l) * dot(n, v))",
        "brdf-metal",
        {"it is 4 times what it should be": departing(specular_gain=4)},
    ),
    "fresnel-f0-wrong": Bug(
        "The Fresnel term has the wrong F0.",
        "it is 0.04 for a dielectric of index 1.5, and the base colour for a metal",
        "fresnel-dielectric",
        {"metals have the dielectric's": departing(metal_f0=0)},
    ),
    "geometry-term-wrong": Bug(
        "The geometry term is not the material's.",
        "glTF's is Smith's height-correlated one, with alpha = roughness * roughness",
        "brdf-masking",
        {
            **{name: partial(set_masking, name) for name in MASKINGS if name != "separable"},
            "it is 1": departing(wrong_visibility=departures.UNMASKED),
            "it cancels the cosines": departing(wrong_visibility=departures.IMPLICIT),
            "it is Kelemen's": departing(wrong_visibility=departures.KELEMEN),
        },
    ),
    "light-falloff-wrong": Bug(
        "Light falls off wrongly with distance.",
        "it is the intensity over the distance squared, times the window of the range",
        "point-falloff",
        {
            "1 / distance": departing(falloff_exponent=1),
            "1 / (1 + distance squared)": departing(falloff_offset=1),
            "none": departing(falloff_exponent=2),
            "the range is ignored": _without_range,
        },
    ),
    "spot-cone-wrong": Bug(
        "A spot's cone is wrong.",
        "its angles are from the axis, and its ramp of the cosine is squared",
        "spot-ramp",
        {
            "the ramp is not squared": departing(cone_exponent=-0.5, spot_ramp="squared"),
            "half the angles": _cones(lambda inner, outer: (inner / 2, outer / 2)),
            "twice the angles": _cones(lambda inner, outer: (2 * inner, 2 * outer)),
            "a hard edge at the outer angle": _cones(lambda _, outer: (outer, outer)),
            "a hard edge at the inner angle": _cones(lambda inner, _: (inner, inner)),
            "no cone": _cones(lambda *_: (np.pi, np.pi)),
        },
    ),
    "environment-turned": Bug(
        "The environment is turned.",
        "the map's centre column is +X, and +Z lies at three quarters of its width",
        "environment-orientation",
        {},
    ),
    "environment-mirrored": Bug(
        "The environment is mirrored.",
        "the signs and the order of atan's arguments, and which row is the zenith",
        "environment-orientation",
        {"in y": _upside_down},
    ),
    "environment-intensity-wrong": Bug(
        "The environment has the wrong intensity.",
        "its factor, and whether the diffuse map holds irradiance or irradiance over pi",
        "furnace",
        {},
    ),
    "environment-mip-wrong": Bug(
        "Reflections read the wrong level of the environment.",
        "the level must follow from the roughness as it did when the levels were made",
        "furnace-rough-metal",
        {
            "always the sharpest": departing(level_gain=0),
            "always the roughest": departing(level_bias=99),
            "it is found from alpha": departing(level_exponent=2),
            "it is found from the root of the roughness": departing(level_exponent=0.5),
        },
    ),
    "environment-clipped": Bug(
        "The environment's brightest light is clipped.",
        "whether its format can hold the sun; if not, scale the map down and its intensity up",
        "environment-lighting",
        {
            "at 65,504, as by half floats": departing(sky_clip=65504),
            "at 255, as by RGBD": departing(sky_clip=255),
            "at 1": departing(sky_clip=1),
        },
    ),
    "cosine-missing": Bug(
        "The light is not multiplied by its cosine.",
        "both terms are multiplied by max(dot(n, l), 0)",
        "directional-cosine",
        {
            "": departing(missing_cosine=departures.IN_BOTH),
            "and it lights surfaces from behind": departing(missing_cosine=departures.BEHIND_TOO),
            "in the diffuse term": departing(missing_cosine=departures.IN_DIFFUSE),
        },
    ),
    "view-vector-constant": Bug(
        "The view vector is the same in every pixel.",
        "it is the unit vector from the point to the camera",
        "brdf-metal",
        {
            "the camera's axis": departing(constant_view=departures.CAMERA_AXIS),
            "the world's +Z": departing(constant_view=departures.WORLD_Z),
        },
    ),
    "shadow-bias-wrong": Bug(
        "The shadow map has the wrong bias.",
        "a point should move by about a texel along its normal, and by little in depth",
        "shadow",
        {},
    ),
    "shadows-missing": Bug(
        "The frame has no shadows.",
        "whether the light casts them, and whether its bias is huge; or give --no-shadows",
        "shadow",
        {"": departing(has_shadows=False)},
    ),
    "back-faces-culled-wrongly": Bug(
        "Back faces are culled wrongly.",
        "only a material that is not doubleSided is culled, and a negative determinant turns the winding",
        "back-faces",
        {
            "none are": _fronts(lambda fronts, _: 0),
            "double-sided ones are too": _fronts(lambda _, handedness: handedness),
            "front faces are": _fronts(lambda fronts, _: -fronts),
            "a mirroring transform is ignored": _fronts(lambda fronts, _: np.abs(fronts)),
        },
    ),
}
