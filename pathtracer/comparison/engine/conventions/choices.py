"""The choices that glTF leaves to an engine. The first option of each, or a number's default, is the letter's."""

from typing import Any, NamedTuple

from pathtracer.bsdf.types import MASKINGS

Conventions = dict[str, Any]  # These give every choice a value.


class Number(NamedTuple):
    """`words` has a place for the value. A choice with whole `limits` must be 0 or a power of two."""

    default: float
    limits: tuple[float, float]
    words: str


def _diffuse_weights(light: str) -> dict[str, str]:
    return {
        "fresnel": "",
        "fresnel-rgb": f"Under {light}, each channel of the diffuse term loses its own Fresnel term.",
        "mixed-fresnel": f"Under {light}, the diffuse term loses the Fresnel term of the mix with the metal.",
        "f0": f"Under {light}, the diffuse term loses F0 at every angle.",
        "none": f"Under {light}, the diffuse term loses nothing to the Fresnel term.",
    }


_TURQUIN = "is scaled up by the light that single scattering loses"
_BRDF: dict[str, dict[str, str] | Number] = {
    "multiple_scattering": {"none": "", "turquin": f"A lamp's highlight {_TURQUIN}."},
    "diffuse_weight": _diffuse_weights("a lamp"),
    "fresnel": {"schlick": "", "spherical-gaussian": "Schlick's fifth power is a spherical Gaussian."},
    "f90": {
        "gltf": "",
        "specular": "The factor `specular` scales the F90 of metals too.",
        "from-f0": "F90 falls to 0 with an F0 under 2%.",
    },
    "visibility": {
        "correlated": "",
        "fast": "The visibility term has no square roots, as in Hammon's approximation.",
        **{name: f"The geometry term is '{name}'." for name in MASKINGS if name != "correlated"},
    },
    "albedo_table_size": Number(0, (4, 64), "The table of albedos has only {} texels a side."),
    "least_roughness": Number(0.0, (0.0, 0.5), "The roughness is at least {}."),
    "added_alpha": Number(0.0, (0.0, 0.1), "{} is added to GGX's alpha."),
    "curvature": {
        "none": "",
        "added": "The roughness grows by the change of the mesh's normal from pixel to pixel.",
        "variance": "The variance of the mesh's normal across a pixel widens the lobe.",
        "mapped": "The change of the mapped normal from pixel to pixel sets a least roughness.",
    },
    "tangents": {"mikktspace": "", "derivatives": "Missing tangents come from the derivatives of the UVs."},
    "normal_map_matrix": {
        "inverse-transpose": "",
        "model": "A mapped normal is turned by the model matrix, and not by its inverse transpose.",
        "normal": "Tangents are turned by the normals' matrix, and the frame is not normalised.",
    },
}
_LAYERS: dict[str, dict[str, str] | Number] = {
    "sheen_visibility": {"charlie": "", "neubelt": "The sheen has Neubelt's visibility term."},
    "least_sheen_sine": Number(0.0, (0.0, 0.1), "Neubelt's sheen takes a squared sine of at least {:.2g}."),
    "sheen_albedo": {"exact": "", "fitted": "The sheen's albedo is a fitted exponential."},
    "sheen_scaling": {
        "both": "",
        "view": "The sheen dims the base by its albedo for the view alone.",
        "none": "The sheen does not dim the base.",
    },
    "coat_visibility": {"correlated": "", "kelemen": "The clear coat has Kelemen's visibility term."},
    "coat_fresnel": {
        "view": "",
        "half-in-lobe": "The clear coat's highlight takes the Fresnel term of the half vector.",
        "half": "The clear coat takes the Fresnel term of the half vector, and does not dim emission.",
    },
    "coat_roughens": {"nothing": "", "base": "The base is at least as rough as its clear coat."},
}
_LAMPS: dict[str, dict[str, str] | Number] = {
    "range_window": {"gltf": "", "squared": "The window of a light's range is squared."},
    "spot_ramp": {"squared": "", "smoothstep": "A spot's ramp is a smoothstep."},
}
# These count only if the `sky` is prefiltered.
SKY: dict[str, dict[str, str] | Number] = {
    "sky_turn": Number(0.0, (-360.0, 360.0), "The engine lays the sky's map out turned by {:g} degrees."),
    "sky_size": Number(0, (16, 2048), "The sky is a cube of {} texels a side."),
    "sky_resampling": {"box": "", "nearest": "Each texel of the sky's cube is one texel of the map."},
    "sky_levels": {
        "linear": "",
        "quadratic": "The sky's level is r (2 - r) of the last.",
        "logarithmic": "The sky's level grows by 0.8 as alpha doubles.",
    },
    "roughest_size": Number(16, (1, 128), "The sky's roughest level is {} across, in texels."),
    "sky_filter": {
        "ggx": "",
        "coarse-ggx": "The sky's rough levels are made from 16 texels a side.",
        "box": "The sky's levels are plain mipmaps.",
    },
    "irradiance": {
        "exact": "",
        "coarse": "The sky's diffuse light is blurred over 8 texels a side.",
        "roughest-level": "The sky's roughest level serves for diffuse light.",
        "harmonics": "Nine spherical harmonics give the sky's diffuse light.",
        "vertex-harmonics": "Nine harmonics give the sky's diffuse light, at the vertices of one-sided surfaces.",
    },
    "harmonics_clip": Number(0.0, (0.0, 1e30), "The sky is clipped at {:g} for its harmonics."),
    "reflection": {
        "mirror": "",
        "leaning": "A rough surface's reflection leans toward its normal.",
        "mixed": "A rough surface's reflection is mixed with its diffuse light.",
    },
    "sky_multiple_scattering": {
        "none": "",
        "turquin": f"The sky's reflection {_TURQUIN}.",
        "fdez-aguera": "The sky's reflection has Fdez-Agüera's further bounces.",
        "rough-fdez-aguera": "The sky's reflection has Fdez-Agüera's further bounces, and his raised F0.",
    },
    "sky_diffuse_weight": _diffuse_weights("the sky"),
    "sheen_light": {"reflection": "", "irradiance": "The sheen is lit by the sky's diffuse light."},
    "occlusion": {
        "scaled": "",
        "multi-bounce": "Occlusion maps dim bright surfaces less, and reflections by Lagarde's formula.",
        "horizon": "Occlusion maps dim reflections at grazing angles, and so does the mesh's horizon.",
    },
}
# These shape the sky's levels together.
OF_CUBES = ("sky_size", "sky_resampling", "sky_levels", "roughest_size", "sky_filter")
CHOICES: dict[str, dict[str, str] | Number] = {
    **_BRDF,
    **_LAYERS,
    **_LAMPS,
    "sky": {"exact": "", "prefiltered": "The sky is prefiltered, and nothing but occlusion maps blocks it."},
    **SKY,
    "brightest": Number(0.0, (0.0, 1e30), "Radiance is clipped at {:g}."),
    "encoding": {
        "srgb": "",
        "gamma-2.2": "The frame is encoded with a power of 2.2, in place of sRGB's curve.",
    },
    "dither": Number(0.0, (0.0, 4.0), "Dithering moves each code by up to {:g}."),
    "background": {
        "sky": "",
        "plain": "The background is a plain colour of the engine's, and is not judged.",
    },
}
LETTER: Conventions = {
    name: choice.default if isinstance(choice, Number) else next(iter(choice))
    for name, choice in CHOICES.items()
}


def is_prefiltered(conventions: Conventions) -> bool:
    """Tells whether the engine is a plain rasterizer, whose frames need no traced truth."""
    return conventions["sky"] == "prefiltered"


def words_for(name: str, value: Any) -> str:
    choice = CHOICES[name]
    return choice.words.format(value) if isinstance(choice, Number) else choice[value]


def code_of(name: str, value: Any) -> float:
    """Gives the number by which the kernel knows a choice's value."""
    choice = CHOICES[name]
    return value if isinstance(choice, Number) else list(choice).index(value)
