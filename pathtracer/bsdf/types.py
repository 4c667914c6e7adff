"""The records that the models and the lobes exchange."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, get_args

import numpy as np

from pathtracer.compute.records import word_offset
from pathtracer.compute.types import Direction3, Normal3, Spectrum, f32, i32, ti, vec2
from pathtracer.scene.material import Material
from pathtracer.scene.materials import MODELS, CookTorrance, OpenPBR

MODEL_CODES = {name: code for code, name in enumerate(MODELS)}
DISTRIBUTIONS = get_args(CookTorrance.model_fields["distribution"].annotation)
MASKINGS = get_args(CookTorrance.model_fields["masking"].annotation)

# OpenPBR has so many parameters that only the scenes which use it have room for them.
_USUAL_MODELS = [model for model in MODELS.values() if model is not OpenPBR]
_WIDTHS = {name: mark.width for model in _USUAL_MODELS for name, mark in model.parameters().items()}
_WIDTHS |= {name: 1 for model in _USUAL_MODELS for name in model.constants}
_SWITCHES = dict.fromkeys(name for model in _USUAL_MODELS for name in model.switches)
# These are the fields that OpenPBR's kernel code works out at each point, with their widths.
_MEASURED = {
    "coated_ior": 1,  # Added to the uncoated fraction times the relative index, it gives the Fresnel term's index.
    "view_cosine": 1,
    "under_fuzz": 1,  # The fuzz leaves this fraction of the light to what lies below.
    "coat_albedo": 1,
    "coat_tint": 3,  # This is the transmittance of one crossing, along the view.
    "darkening": 3,
    "unmasked": 1,  # This is the albedo of the reflected lobe, without a Fresnel term.
    "specular_albedo": 3,
    "glass_albedo": 3,  # This is what clear glass reflects and transmits at its first facet.
}
_DIRECTIONS = {"normal": 3, "clearcoat_normal": 3, "anisotropy_direction": 2, "slope": 2}
_FIELDS = [
    *((name, "f4", (width,) if width > 1 else ()) for name, width in (_WIDTHS | _DIRECTIONS).items()),
    *((name, "i4", ()) for name in ("model", "distribution", "masking", *_SWITCHES)),
    *((name, "i4", ()) for name in ("albedo_table", "sheen_table")),  # These are addresses, or 0.
]
# Only kernels with the feature `translucent` read TRANSLUCENT, and only those with `extended` read _EXTENDED.
TRANSLUCENT = ("diffuse_transmission", "transmittance", "has_subsurface")
_EXTENDED = (
    "anisotropy_rotation", "anisotropy_direction", "thin_walled", "iridescence", "iridescence_ior",
    "iridescence_thickness", "sheen_color", "sheen_roughness", "sheen_table", "clearcoat_roughness", "clearcoat_normal",
    "is_mitsuba", "null_transmission", *TRANSLUCENT,
)  # fmt: skip
Models = tuple[type[Material], ...]
# Each item has the parameter that gets a table's address, the function that makes the table, and its arguments.
Tables = Iterator[tuple[str, Callable[..., np.ndarray], tuple[Any, ...]]]


def model_code(kind: type[Material], custom: Models) -> int:
    """Returns the number by which kernels know a model. `custom` lists the users' models that the scene has."""
    return len(MODELS) + custom.index(kind) if kind in custom else MODEL_CODES[kind.model]


def stored_names(kind: type[Material], index: int) -> dict[str, str]:
    """Maps each number or colour of a user's model to its field in the layout. `index` is the model's in the scene."""
    marks = kind.parameters()
    shared = {
        *Material.parameters(),
        *["base_color"] * ("base_color" in marks and marks["base_color"].width == 3),
    }
    own = [name for name in kind.model_fields if name not in Material.model_fields]
    plain = [name for name in own if kind.model_fields[name].annotation in (float, int, bool)]
    return {name: name if name in shared else f"custom{index}_{name}" for name in [*marks, *plain]}


def _open_pbr_fields() -> list[tuple[str, str, tuple[int, ...]]]:
    marks = OpenPBR.kernel_parameters().items()
    widths = {OpenPBR.shared_names.get(name, name): mark.width for name, mark in marks}
    widths |= dict.fromkeys(OpenPBR.constants, 1) | {"transmission_scatter": 3} | _MEASURED
    fields = [(name, "f4", (width,) if width > 1 else ()) for name, width in widths.items()]
    fields += [(name, "i4", ()) for name in OpenPBR.switches]
    usual = {name for name, *_ in _FIELDS}
    return [field for field in fields if field[0] not in usual]


@functools.cache
def parameter_layout(custom: Models = (), has_open_pbr: bool = False) -> np.dtype:
    """Returns the layout of every model's parameters at one point, after textures. Kernels call it `material`.

    `anisotropy_direction` is in tangent space, before its rotation. `slope` is a bump map's gradient.
    """
    fields = list(_FIELDS)
    for index, kind in enumerate(custom):
        marks = kind.parameters()
        for name, stored in stored_names(kind, index).items():
            if stored != name:
                is_whole = kind.model_fields[name].annotation in (int, bool)
                is_color = name in marks and marks[name].width == 3
                fields.append((stored, "i4" if is_whole else "f4", (3,) if is_color else ()))
    return np.dtype(
        sorted(fields, key=lambda field: field[0] in _EXTENDED) + _open_pbr_fields() * has_open_pbr
    )


def core_words(layout: np.dtype) -> int:
    """Counts the words that come before those which only an `extended` kernel reads."""
    return min(word_offset(layout, name) for name in _EXTENDED)


# These are the probabilities of sampling each lobe. `glass` reflects or transmits, by its model's `glass_reflectance`.
# `translucent` is the diffuse lobe on the other side.
Lobes: Any = ti.types.struct(diffuse=f32, reflection=f32, glass=f32, coat=f32, sheen=f32, translucent=f32)
# For one direction, `base` has the two numbers of the material's `albedo_table`, and `sheen` is a white sheen's albedo.
Albedos: Any = ti.types.struct(base=vec2, sheen=f32)
# `eta` is the index of refraction behind the surface over the one on the viewer's side, and `inside` says that the
# viewer is at the back. +Z is the normal of the specular lobes, while the diffuse lobes and glTF's coat have their own.
# `true_normal` is the triangle's, which parts reflection from transmission. An alpha of 0 is a mirror.
Surface: Any = ti.types.struct(
    eta=f32,
    inside=i32,
    diffuse_normal=Normal3,
    true_normal=Normal3,
    coat_normal=Normal3,
    alpha=vec2,
    coat_alpha=f32,
    coat_weight=f32,
    lobes=Lobes,
    view_albedos=Albedos,
    mean_albedos=vec2,
)
# `view` and `light` are the cosines of the two directions with the diffuse normal, and `half` is that of `outgoing`
# with the half vector. `dielectric` is the fraction of the glass lobe that is reflected at that angle. With `is_mean`,
# a model that measures its albedos takes the means of its Fresnel and diffuse terms over all light.
Angles: Any = ti.types.struct(
    view=f32, light=f32, half=f32, dielectric=f32, light_albedos=Albedos, is_mean=i32
)
# `diffuse` is a BRDF value, and `translucent` a BTDF value. The others multiply a lobe without a Fresnel term.
Response: Any = ti.types.struct(
    diffuse=Spectrum,
    reflection=Spectrum,
    transmission=Spectrum,
    coat=f32,
    sheen=Spectrum,
    translucent=Spectrum,
)
# Along a delta direction (a mirror's, or smooth glass's), value and pdf leave out a Dirac delta.
# `is_delta` is SMOOTH_COAT where the mirror is glTF's coat. `diffuse` is the diffuse lobe's part of `value`.
SMOOTH_COAT = 2
Direction: Any = ti.types.struct(incoming=Direction3, is_delta=i32, valid=i32)
Scattering: Any = ti.types.struct(value=Spectrum, pdf=f32, diffuse=Spectrum)
