"""The material models and their parameters. Any numeric parameter may be a `Texture`."""

import functools
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from pathtracer.errors import InputError
from pathtracer.scene.base import Description, suggestion
from pathtracer.scene.parameter import (
    Coefficient,
    Degrees,
    Exponent,
    Fraction,
    Ior,
    Nanometres,
    Parameter,
    Reflectance,
    Stretch,
    UnboundedColor,
)
from pathtracer.scene.texture import Texture

Distribution = Literal["ggx", "beckmann"]
_Strength = Annotated[float, Field(ge=-1e6, le=1e6)]
# The fields that take a texture and nothing else.
MAPS = ("normal_map", "bump_map", "clearcoat_normal_map", "anisotropy_map", "light_map")


class Material(Description):
    """What every model has.

    `emission` is radiance, from the front only unless `double_sided`. With `alpha_cutoff`, the surface is
    opaque where `opacity` reaches it and absent elsewhere. `cull_backfaces` hides the back from the camera;
    a `black_back` reflects nothing. `bump_map` times `bump_scale` is a height in metres.
    `occlusion` dims the rasterizer's environment light, and the irradiance in `light_map` replaces its diffuse
    light. The tracer has no use for either.
    """

    model: ClassVar[str]

    name: str = ""
    emission: UnboundedColor = (0.0, 0.0, 0.0)
    opacity: Fraction = 1.0
    alpha_cutoff: Annotated[float, Field(ge=0)] | None = None
    normal_map: Texture | None = None
    normal_scale: _Strength = 1.0
    bump_map: Texture | None = None
    bump_scale: _Strength = 1.0
    occlusion: Fraction = 1.0
    light_map: Texture | None = None
    double_sided: bool = False
    cull_backfaces: bool = False
    black_back: bool = False

    @property
    def emits(self) -> bool:
        if isinstance(self.emission, Texture):
            return max(*self.emission.scale, *self.emission.offset) > 0
        return self.emission != (0, 0, 0)

    @property
    def transmits(self) -> bool:
        return self.model == "glass" or (
            getattr(self, "transmission", 0) != 0 and getattr(self, "metallic", 0) != 1
        )

    @property
    def is_solid(self) -> bool:
        """Whether it is the boundary of a volume that light can enter."""
        return self.transmits and not getattr(self, "thin_walled", False)

    @property
    def textures(self) -> list[Texture]:
        return [value for value in vars(self).values() if isinstance(value, Texture)]

    @property
    def tangent_uv_set(self) -> int | None:
        """The set of texture coordinates that its tangents follow, if it needs any."""
        for name in ("normal_map", "clearcoat_normal_map", "anisotropy_map"):
            if texture := getattr(self, name, None):
                return texture.uv_set
        return 0 if getattr(self, "anisotropy", 0) != 0 else None

    @classmethod
    @functools.cache
    def parameters(cls) -> dict[str, Parameter]:
        """The fields that a texture may drive."""
        fields = cls.model_fields.items()
        return {
            name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Parameter)
        }


class Lambert(Material):
    """An ideal diffuse reflector."""

    model = "lambert"
    positional = ("base_color",)

    base_color: Reflectance = (0.5, 0.5, 0.5)


class Unlit(Material):
    """Has the radiance `base_color` on both sides, whatever the light, and reflects nothing."""

    model = "unlit"
    positional = ("base_color",)

    base_color: Reflectance = (0.8, 0.8, 0.8)


class CookTorrance(Material):
    """Metallic-roughness. With default options it is glTF 2.0 Appendix B with its material extensions.

    What `transmission` lets in enters a solid with that `absorption`, or passes straight on if `thin_walled`.
    """

    model = "cook-torrance"
    positional = ("base_color",)

    base_color: Reflectance = (0.8, 0.8, 0.8)
    metallic: Fraction = 0.0
    roughness: Fraction = 0.5
    ior: Ior = 1.5
    specular: Fraction = 1.0
    specular_color: UnboundedColor = (1.0, 1.0, 1.0)
    distribution: Distribution = "ggx"
    masking: Literal["correlated", "separable", "schlick-direct", "schlick-ibl"] = "correlated"
    energy_preserving: bool = False
    anisotropy: Fraction = 0.0
    anisotropy_rotation: Degrees = 0.0
    anisotropy_map: Texture | None = None
    transmission: Fraction = 0.0
    thin_walled: bool = False
    absorption: Coefficient = (0.0, 0.0, 0.0)
    iridescence: Fraction = 0.0
    iridescence_ior: Ior = 1.3
    iridescence_thickness: Nanometres = 400.0
    sheen_color: Reflectance = (0.0, 0.0, 0.0)
    sheen_roughness: Fraction = 0.0
    clearcoat: Fraction = 0.0
    clearcoat_roughness: Fraction = 0.0
    clearcoat_normal_map: Texture | None = None
    clearcoat_normal_scale: _Strength = 1.0

    @model_validator(mode="after")
    def _tabulated(self) -> Self:
        for name in ("anisotropy", "transmission", "iridescence"):
            if self.energy_preserving and getattr(self, name) != 0:
                raise ValueError(f"energy_preserving cannot be combined with {name}")
        return self


class Disney(Material):
    """Burley's principled BRDF of 2012, with the specular transmission of his 2015 extension.

    The `variant` "mitsuba" is that renderer's `principled`, which takes its specular level from `ior`.
    `relative_ior` is as for `Glass`.
    """

    model = "disney"
    positional = ("base_color",)

    base_color: Reflectance = (0.8, 0.8, 0.8)
    metallic: Fraction = 0.0
    roughness: Fraction = 0.5
    subsurface: Fraction = 0.0
    specular: Fraction = 0.5
    specular_tint: Fraction = 0.0
    anisotropy: Fraction = 0.0
    sheen: Fraction = 0.0
    sheen_tint: Fraction = 0.5
    clearcoat: Fraction = 0.0
    clearcoat_gloss: Fraction = 1.0
    transmission: Fraction = 0.0
    ior: Ior = 1.5
    relative_ior: bool = False
    variant: Literal["burley", "mitsuba"] = "burley"


class Conductor(Material):
    """A metal with the complex index of refraction `eta` + i `k`. `base_color` tints the reflection."""

    model = "conductor"

    eta: Coefficient
    k: Coefficient
    base_color: Reflectance = (1.0, 1.0, 1.0)
    roughness: Fraction = 0.0
    anisotropy: Stretch = 0.0
    anisotropy_rotation: Degrees = 0.0
    distribution: Distribution = "ggx"
    masking: Literal["correlated", "separable"] = "separable"


class Glass(Material):
    """The boundary of a clear solid, smooth or rough. Its front is the outside.

    `absorption` is per metre travelled inside. `base_color` tints the light at each crossing, and
    `specular_color` at each reflection. If `thin_walled`, it is a pane with both its faces in one surface.
    With `relative_ior`, `ior` is the index behind over the one in front, whatever solids lie around it.
    """

    model = "glass"

    ior: Ior = 1.5
    roughness: Fraction = 0.0
    absorption: Coefficient = (0.0, 0.0, 0.0)
    base_color: Reflectance = (1.0, 1.0, 1.0)
    specular_color: Reflectance = (1.0, 1.0, 1.0)
    anisotropy: Stretch = 0.0
    anisotropy_rotation: Degrees = 0.0
    distribution: Distribution = "ggx"
    thin_walled: bool = False
    relative_ior: bool = False

    @model_validator(mode="after")
    def _tracked(self) -> Self:
        if self.relative_ior and self.absorption != (0, 0, 0):
            raise ValueError("relative_ior cannot be combined with absorption")
        return self


class Plastic(Material):
    """A diffuse base under a clear surface, with the light that is reflected to and fro between them.

    That light deepens `base_color`, unless `nonlinear` is off. `specular_color` tints the reflection.
    The `variant` "mitsuba" sums the inner reflection as its `roughplastic` does, which loses about 1.5% of it.
    """

    model = "plastic"
    positional = ("base_color",)

    base_color: Reflectance = (0.5, 0.5, 0.5)
    roughness: Fraction = 0.0
    ior: Annotated[float, Field(ge=0.1, le=10)] = 1.5
    specular_color: Reflectance = (1.0, 1.0, 1.0)
    distribution: Distribution = "ggx"
    nonlinear: bool = True
    variant: Literal["exact", "mitsuba"] = "exact"


class Phong(Material):
    """Diffuse, plus a power of the cosine around the mirror direction that reflects `specular_color` head-on."""

    model = "phong"
    positional = ("base_color",)

    base_color: Reflectance = (0.5, 0.5, 0.5)
    specular_color: Reflectance = (0.2, 0.2, 0.2)
    shininess: Exponent = 32.0


class BlinnPhong(Phong):
    """The same with the cosine of the half vector. Four times the `shininess` gives about the same highlight."""

    model = "blinn-phong"


MODELS: dict[str, type[Material]] = {
    kind.model: kind
    for kind in (Lambert, CookTorrance, Disney, Conductor, Glass, Plastic, Unlit, Phong, BlinnPhong)
}


def model_named(name: object) -> type[Material]:
    if not isinstance(name, str) or name not in MODELS:
        raise InputError(f"unknown material type {name!r}; {suggestion(str(name), MODELS)}")
    return MODELS[name]
