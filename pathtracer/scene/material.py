"""Defines what all materials share. The models are in `materials`."""

import functools
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from pathtracer.images.pixels import Picture
from pathtracer.scene.base import Description
from pathtracer.scene.medium import Medium
from pathtracer.scene.parameter import Fraction, Parameter, UnboundedColor
from pathtracer.scene.patterns import Pattern
from pathtracer.scene.texture import AnyTexture, BaseTexture, Texture

Distribution = Literal["ggx", "beckmann"]
AbbeNumber = Annotated[float, Field(ge=1, le=1e6)] | None
Strength = Annotated[float, Field(ge=-1e6, le=1e6)]
# At or below this, a highlight is so narrow that a path which bounces there rarely finds it.
SMOOTH_ROUGHNESS = 0.18
# Narrower lobes are sampled as mirrors, since float32 directions could not resolve them.
MIRROR_ALPHA = 1.01e-4
# These fields take a texture and nothing else.
MAPS = ("normal_map", "bump_map", "clearcoat_normal_map", "anisotropy_map", "light_map")


class Material(Description):
    """The base of all material models, with the fields that they share. Most numbers may be a texture instead.

    `emission` is radiance, from the front only unless `double_sided`. With `alpha_cutoff`, the surface is opaque where
    `opacity` reaches it and absent elsewhere; `additive_emission` is not dimmed by either. `cull_backfaces` hides the
    back from the camera; a `black_back` reflects nothing. `bump_map` times `bump_scale` is a height in metres.
    `occlusion` dims the rasterizer's environment light, and the irradiance in `light_map` replaces its diffuse light.
    The tracer has no use for either.
    """

    model: ClassVar[str]
    switches: ClassVar[tuple[str, ...]] = ()  # Kernels get these attributes as integers.
    constants: ClassVar[tuple[str, ...]] = ()  # Kernels get these as numbers, which take no texture.
    # Kernels and `get` know these fields by the names that other models have for them.
    shared_names: ClassVar[dict[str, str]] = {}
    translucent: ClassVar[bool] = False  # A user's model sets this if it lets light through, as a thin sheet.

    name: str = ""
    emission: UnboundedColor = (0.0, 0.0, 0.0)
    opacity: Fraction = 1.0
    alpha_cutoff: Annotated[float, Field(ge=0)] | None = None
    normal_map: Texture | None = None
    normal_scale: Strength = 1.0
    bump_map: AnyTexture | None = None
    bump_scale: Strength = 1.0
    occlusion: Fraction = 1.0
    light_map: Texture | None = None
    double_sided: bool = False
    cull_backfaces: bool = False
    black_back: bool = False
    additive_emission: bool = False

    @model_validator(mode="before")
    @classmethod
    def _with_usable_textures(cls, fields: Any) -> Any:
        for name, value in fields.items():
            if isinstance(value, Pattern) and name in MAPS and name != "bump_map":
                advice = "; bump_map takes any" * ("normal" in name)
                raise ValueError(f"{name}: should be an image, and not a procedural texture{advice}")
            if isinstance(value, BaseTexture) and any(image.needs_conversion for image in value.images):
                mark = cls.parameters().get(name)
                gives_color = mark.is_color if mark else name == "light_map"
                fields = fields | {name: value.with_images(Texture.without_primaries, gives_color)}
        opacities = [fields.get(name) for name in ("opacity", "geometry_opacity")]
        for mask in (image for each in opacities if isinstance(each, BaseTexture) for image in each.images):
            if mask.premultiplied and mask.channel == "a":
                fields = cls._with_straight_alpha(fields, mask)
        return fields

    @field_validator("bump_map")
    @classmethod
    def _not_flat(cls, texture: BaseTexture | None) -> BaseTexture | None:
        if texture is not None and not texture.has_slopes:
            raise ValueError(
                "changes only in steps, so it would tilt no normal; use noise, a ramp or an image"
            )
        return texture

    @staticmethod
    def _with_straight_alpha(fields: Any, mask: Texture) -> Any:
        """Divides premultiplied textures by the alpha that is used as opacity, which would otherwise count twice."""
        straight = Picture(mask.image, True).straight()

        def changed(value: Any) -> Any:
            if isinstance(value, Texture) and value.premultiplied:
                if np.array_equal(value.image, mask.image):
                    return value.replace(image=straight, premultiplied=False)
                if np.array_equal(value.image[:, :, -1], mask.image[:, :, -1]):
                    return value.replace(image=Picture(value.image, True).straight(), premultiplied=False)
            if isinstance(value, Pattern):
                return value.with_images(lambda image, _: changed(image), False)
            if isinstance(value, list | tuple) and any(isinstance(part, Material) for part in value):
                return [changed(part) for part in value]
            if isinstance(value, Material):
                return value.replace(**{name: changed(own) for name, own in value})
            return value

        return {name: changed(value) for name, value in fields.items()}

    @property
    def emits(self) -> bool:
        if isinstance(self.emission, BaseTexture):
            return self.emission.may_be_positive
        return self.emission != (0, 0, 0)

    @classmethod
    def __pydantic_init_subclass__(cls, **arguments: Any) -> None:
        if "evaluate" in vars(cls) and "model" not in vars(cls):
            cls.model = cls.__name__

    @classmethod
    @functools.cache
    def is_custom(cls) -> bool:
        """Tells whether this is a user's own model."""
        return hasattr(cls, "evaluate")

    def get(self, name: str, default: Any) -> Any:
        """Returns a field that only some built-in models have. A user's model always gives the default."""
        return getattr(self, name) if name in self._built_in_names() else default

    @classmethod
    @functools.cache
    def _built_in_names(cls) -> frozenset[str]:
        """Spares `get` the look-up of a missing attribute, which pydantic makes slow."""
        return frozenset() if cls.is_custom() else frozenset([*cls.model_fields, *dir(cls)])

    def has(self, name: str) -> bool:
        return self.get(name, 0) not in (0, (0, 0, 0))

    def mean_of(self, name: str) -> Any:
        """Returns a parameter's value, or the mean of its texture."""
        value, mark = getattr(self, name), self.parameters()[name]
        if not isinstance(value, BaseTexture):
            return value
        mean = value.values(mark.is_color).clip(mark.low, mark.high).mean(axis=0, dtype=np.float64).tolist()
        return tuple(mean) if mark.width == 3 else mean[0]

    @property
    def parts(self) -> list["Material"]:
        """Lists this material and all that it is mixed from."""
        return [self]

    @property
    def transmits(self) -> bool:
        return False

    @property
    def has_subsurface(self) -> bool:
        return self.get("mean_free_path", None) is not None

    @property
    def subsurface_look(self) -> tuple[Any, float]:
        """Gives the colour of a thick piece of a subsurface material, and the anisotropy of its medium."""
        return self.get("base_color", 1), 0.0

    @property
    def interior_medium(self) -> Medium | None:
        """Gives the medium that scatters light within a clear solid of this material, if there is one."""
        return None

    def without_medium(self) -> Self:
        """Returns the material with diffuse reflection for its subsurface scattering, and no `interior_medium`."""
        return self.replace(mean_free_path=None) if self.has_subsurface else self

    @property
    def is_translucent(self) -> bool:
        """Tells whether light is scattered to the other side without refraction, as it is into a subsurface medium."""
        return type(self).translucent or self.has_subsurface or self.has("diffuse_transmission")

    @property
    def admits_light(self) -> bool:
        return self.transmits or self.opacity == 0 or any(part.is_translucent for part in self.parts)

    @property
    def is_solid(self) -> bool:
        """Tells whether the surface is the boundary of a volume that light can enter."""
        absorbs = self.has("diffuse_transmission") and self.has("absorption")
        return (self.transmits or absorbs) and not self.has("thin_walled")

    @property
    def is_smooth(self) -> bool:
        """Tells whether the material may be a mirror, or so nearly one that it throws caustics."""
        return is_smooth(self.get("roughness", 1))

    @property
    def has_delta(self) -> bool:
        """Tells whether the material may have a delta lobe, which reflects or refracts in one exact direction."""
        return self.is_smooth and is_mirror(self.get("roughness", 1))

    def features(self) -> set[str]:
        """Names the `Features` that a kernel needs for the material. By default it has a microfacet lobe."""
        is_extended = self.has("anisotropy_rotation") or self.has("thin_walled")
        distribution = set() if self.is_custom() else {self.get("distribution", "ggx")}
        disperses = self.is_solid and self.get("abbe", None) is not None
        translucent = ["translucent", "extended"] * self.is_translucent
        return {
            "glossy",
            *distribution,
            *["extended"] * is_extended,
            *["dispersive"] * disperses,
            *translucent,
        }

    def check_subsurface(self) -> None:
        for name in ("transmission", "diffuse_transmission", "thin_walled", "energy_preserving"):
            if self.has_subsurface and self.has(name):
                raise ValueError(f"mean_free_path cannot be combined with {name}")

    @property
    def dispersion(self) -> float:
        """Gives 1 over the Abbe number, or 0 without one."""
        return 1 / (self.get("abbe", None) or np.inf)

    @property
    def textures(self) -> list[BaseTexture]:
        return [value for value in vars(self).values() if BaseTexture in type(value).__mro__]

    @property
    def images(self) -> list[Texture]:
        """Lists the image textures, with those that lie within procedural ones."""
        return [image for texture in self.textures for image in texture.images]

    @property
    def is_procedural(self) -> bool:
        return any(isinstance(texture, Pattern) for texture in self.textures)

    @property
    def has_extended_patterns(self) -> bool:
        return any(isinstance(texture, Pattern) and texture.is_extended for texture in self.textures)

    @property
    def uses_object_space(self) -> bool:
        return any(texture.uses_object_space for texture in self.textures)

    @property
    def tangent_uv_set(self) -> int | None:
        """Gives the set of texture coordinates that the tangents follow, or None if the material needs none."""
        for texture in (
            self.normal_map,
            self.get("clearcoat_normal_map", None),
            self.get("anisotropy_map", None),
        ):
            if texture:
                return texture.uv_set
        return 0 if self.has("anisotropy") else None

    @classmethod
    @functools.cache
    def parameters(cls) -> dict[str, Parameter]:
        """Returns the fields that a texture may drive, by name."""
        fields = cls.model_fields.items()
        return {
            name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Parameter)
        }

    @classmethod
    def kernel_parameters(cls) -> dict[str, Parameter]:
        """Returns those of the `parameters` that kernels read."""
        return cls.parameters()


def is_smooth(roughness: float | BaseTexture) -> bool:
    return _least(roughness) <= SMOOTH_ROUGHNESS


def is_mirror(roughness: float | BaseTexture) -> bool:
    return _least(roughness) ** 2 < MIRROR_ALPHA


def _least(roughness: float | BaseTexture) -> float:
    return (
        max(float(roughness.value_range()[0]), 0) if isinstance(roughness, BaseTexture) else float(roughness)
    )
