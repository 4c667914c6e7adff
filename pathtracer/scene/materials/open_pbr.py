"""Describes the OpenPBR Surface model, version 1.1."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from pathtracer.scene.base import MAX_RADIANCE, Color, Length, grey_or_three
from pathtracer.scene.material import Material, Strength, is_mirror, is_smooth
from pathtracer.scene.medium import MAX_ANISOTROPY, MAX_EXTINCTION, Medium
from pathtracer.scene.parameter import Degrees, Fraction, Ior, Parameter, Reflectance, UnboundedColor
from pathtracer.scene.patterns import Arithmetic, Coordinates, MixTexture, Pattern, Ramp
from pathtracer.scene.texture import BaseTexture, Texture

_Weight = Annotated[float | BaseTexture, Parameter(1, 0.0, 1e3)]
# Measured metals reflect a little more at their edges than Schlick's term does, and so have tints above 1.
_Tint = Annotated[tuple[float, float, float] | float | BaseTexture, Parameter(3, 0.0, 2.0, is_color=True)]
_Micrometres = Annotated[float | BaseTexture, Parameter(1, 0.0, 100.0)]
_Cosine = Annotated[float, Field(ge=-1, le=1)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Factors = Annotated[tuple[_Share, _Share, _Share], BeforeValidator(grey_or_three)]
_Nits = Annotated[float | BaseTexture, Parameter(1, 0.0, MAX_RADIANCE)]
LEAST_TRANSMITTANCE = 1e-6  # A lower `transmission_color` counts as this, since 0 would absorb without limit.
_LEAST_DEPTH = 1e-6  # It is in metres, and keeps the extinction below `MAX_EXTINCTION`.
_LEAST_RADIUS = 1e-3  # No channel's mean free path is below this fraction of the longest.
_MOST_AMPLITUDE = 0.98
_WHITE, _BLACK = (1.0, 1.0, 1.0), (0.0, 0.0, 0.0)
# Each of these fields of `Material` is worked out from OpenPBR's, unless the first of those is at its default.
_DERIVED = {"emission": ("emission_luminance", "emission_color"), "opacity": ("geometry_opacity",)}


def weighted_ior(ior: Any, weight: Any) -> Any:
    """Returns the index that reflects `weight` times as much head-on. It takes numbers or a kernel's variables."""
    amplitude = weight**0.5 * (ior - 1) / (ior + 1)
    clamped = 0.5 * (abs(amplitude + _MOST_AMPLITUDE) - abs(amplitude - _MOST_AMPLITUDE))
    return (1 + clamped) / (1 - clamped)


class OpenPBR(Material):
    """The OpenPBR Surface model, with the names and the defaults of its specification.

    Lengths are in metres, but `thin_film_thickness` is in micrometres. `emission_luminance` times `emission_color`
    sets `emission`, and `geometry_opacity` sets `opacity`. `normal_map` and `clearcoat_normal_map` give the normals of
    the base and of the coat. `anisotropy_rotation` turns the tangent of both.
    """

    model = "openpbr"
    switches = ("thin_walled", "has_subsurface", "is_solid")
    constants = ("dispersion", "inverse_depth", "transmission_scatter", "subsurface_scatter_anisotropy")
    shared_names: ClassVar[dict[str, str]] = {
        "base_metalness": "metallic",
        "specular_roughness": "roughness",
        "specular_roughness_anisotropy": "anisotropy",
        "transmission_weight": "transmission",
        "coat_weight": "clearcoat",
        "coat_roughness": "clearcoat_roughness",
        "thin_film_weight": "iridescence",
        "thin_film_ior": "iridescence_ior",
    }
    masking: ClassVar[str] = "correlated"
    positional = ("base_color",)

    base_weight: Fraction = 1.0
    base_color: Reflectance = (0.8, 0.8, 0.8)
    base_diffuse_roughness: Fraction = 0.0
    base_metalness: Fraction = 0.0
    specular_weight: _Weight = 1.0
    specular_color: _Tint = _WHITE
    specular_roughness: Fraction = 0.3
    specular_ior: Ior = 1.5
    specular_roughness_anisotropy: Fraction = 0.0
    transmission_weight: Fraction = 0.0
    transmission_color: Reflectance = _WHITE
    transmission_depth: Length = 0.0
    transmission_scatter: _Factors = _BLACK
    transmission_scatter_anisotropy: _Cosine = 0.0
    transmission_dispersion_scale: _Share = 0.0
    transmission_dispersion_abbe_number: Annotated[float, Field(ge=1, le=1e6)] = 20.0
    subsurface_weight: Fraction = 0.0
    subsurface_color: Reflectance = (0.8, 0.8, 0.8)
    subsurface_radius: Length = 1.0
    subsurface_radius_scale: Color = (1.0, 0.5, 0.25)
    subsurface_scatter_anisotropy: _Cosine = 0.0
    fuzz_weight: Fraction = 0.0
    fuzz_color: Reflectance = _WHITE
    fuzz_roughness: Fraction = 0.5
    coat_weight: Fraction = 0.0
    coat_color: Reflectance = _WHITE
    coat_roughness: Fraction = 0.0
    coat_roughness_anisotropy: Fraction = 0.0
    coat_ior: Ior = 1.6
    coat_darkening: Fraction = 1.0
    thin_film_weight: Fraction = 0.0
    thin_film_thickness: _Micrometres = 0.5
    thin_film_ior: Ior = 1.4
    emission_luminance: _Nits = 0.0
    emission_color: UnboundedColor = _WHITE
    geometry_opacity: Fraction = 1.0
    geometry_thin_walled: bool = False
    clearcoat_normal_map: Texture | None = None
    clearcoat_normal_scale: Strength = 1.0
    anisotropy_rotation: Degrees = 0.0

    @model_validator(mode="after")
    def _with_shared_fields(self) -> Self:
        """Sets `emission` and `opacity`. They do not count as given, so `replace` works them out anew.

        A thin wall emits from both sides, unless `double_sided` is given.
        """
        for name, sources in _DERIVED.items():
            if self._differs(sources[0]):
                if name in self.model_fields_set and self._differs(name):
                    raise ValueError(f"give {name} or {sources[0]}, not both")
                self.model_fields_set.discard(name)
                vars(self)[name] = self._radiance() if name == "emission" else self.geometry_opacity
        if self.thin_walled and self.emits and "double_sided" not in self.model_fields_set:
            vars(self)["double_sided"] = True
        return self

    def _differs(self, name: str) -> bool:
        value = getattr(self, name)
        return isinstance(value, BaseTexture) or value != type(self).model_fields[name].default

    def _radiance(self) -> Any:
        luminance, color = self.emission_luminance, self.emission_color
        if not isinstance(luminance, BaseTexture):
            return _scaled(color, luminance)
        peak = float(luminance.value_range()[1])
        if peak <= 0:
            return _BLACK
        return MixTexture(0, _scaled(color, peak), _scaled(luminance, 1 / peak))

    def replace(self, **changes: Any) -> Self:
        """Returns a validated copy with some fields changed.

        A new `emission` or `opacity` takes the place of OpenPBR's own field, unless that is given anew too.
        """
        for name, (source, *_) in _DERIVED.items():
            default = type(self).model_fields[source].default
            if changes.get(source, default) != default:
                changes[name] = type(self).model_fields[name].default
            elif name in changes:
                changes[source] = default
        return super().replace(**changes)

    @classmethod
    def kernel_parameters(cls) -> dict[str, Parameter]:
        sources = {source for sources in _DERIVED.values() for source in sources}
        return {name: mark for name, mark in cls.parameters().items() if name not in sources}

    def get(self, name: str, default: Any) -> Any:
        return super().get(_OWN_NAMES.get(name, name), default)

    @property
    def thin_walled(self) -> bool:
        return self.geometry_thin_walled

    @property
    def ior(self) -> float:
        return weighted_ior(self.mean_of("specular_ior"), self.mean_of("specular_weight"))

    @property
    def abbe(self) -> float | None:
        scale = self.transmission_dispersion_scale
        return self.transmission_dispersion_abbe_number / scale if scale and self.is_solid else None

    @property
    def transmits(self) -> bool:
        return self.transmission_weight != 0 and self.base_metalness != 1

    @property
    def inverse_depth(self) -> float:
        """Gives 1 over `transmission_depth`, or 0 if the glass has no medium."""
        return (
            1 / max(self.transmission_depth, _LEAST_DEPTH) if self.transmission_depth and self.is_solid else 0
        )

    @property
    def absorption(self) -> tuple[float, ...]:
        """Gives the glass's, per metre. If any channel would be negative, all are raised."""
        if not self.inverse_depth:
            return _BLACK
        left = (
            -np.log(np.maximum(self.mean_of("transmission_color"), LEAST_TRANSMITTANCE))
            - self.transmission_scatter
        )
        return tuple(((left - min(left.min(), 0)) * self.inverse_depth).tolist())

    @property
    def crossing_tint(self) -> np.ndarray:
        """Gives the mean factor on light that crosses the glass's surface head-on, besides its Fresnel terms."""
        coat = np.array(self.mean_of("coat_color")) ** (1 if self.thin_walled else 0.5)
        glass = 1 if self.inverse_depth else np.array(self.mean_of("transmission_color"))
        return glass * (1 + self.mean_of("coat_weight") * (coat - 1))

    @property
    def interior_medium(self) -> Medium | None:
        if not (self.inverse_depth and any(self.transmission_scatter)):
            return None
        return Medium(
            scattering=np.multiply(self.transmission_scatter, self.inverse_depth),
            anisotropy=_within_limits(self.transmission_scatter_anisotropy),
        )

    @property
    def shows_subsurface(self) -> bool:
        """Tells whether the subsurface slab has any weight in the mix."""
        return self.subsurface_weight != 0 and self.base_metalness != 1 and self.transmission_weight != 1

    @property
    def mean_free_path(self) -> tuple[float, ...] | None:
        """Is None if the subsurface slab is a sheet or diffuse. It is diffuse where glass fills the object."""
        if not self.shows_subsurface or self.thin_walled or self.transmits:
            return None
        radii = np.multiply(self.subsurface_radius_scale, self.subsurface_radius)
        least = max(_LEAST_RADIUS * radii.max(), 1 / MAX_EXTINCTION)
        return tuple(np.maximum(radii, least).tolist()) if radii.any() else None

    @property
    def subsurface_look(self) -> tuple[Any, float]:
        return self.subsurface_color, _within_limits(self.subsurface_scatter_anisotropy)

    def without_medium(self) -> Self:
        return self.replace(subsurface_radius=0, transmission_scatter=0)

    @property
    def is_translucent(self) -> bool:
        return self.has_subsurface or (self.thin_walled and self.shows_subsurface)

    def _any_surface(self, test: Callable[[Any], bool]) -> bool:
        """Tells whether the roughness of the coat or of the base passes the test, if that has a specular lobe."""
        has_base = self.specular_weight != 0 or self.transmits or self.has("thin_film_weight")
        return (self.has("coat_weight") and test(self.coat_roughness)) or (
            has_base and test(self.specular_roughness)
        )

    @property
    def is_smooth(self) -> bool:
        return self._any_surface(is_smooth)

    @property
    def has_delta(self) -> bool:
        return self._any_surface(is_mirror)

    @property
    def tangent_uv_set(self) -> int | None:
        own = super().tangent_uv_set
        return 0 if own is None and self.has("coat_weight") and self.has("coat_roughness_anisotropy") else own

    def features(self) -> set[str]:
        wanted = {
            "sheen": self.has("fuzz_weight"),
            "iridescent": self.has("thin_film_weight"),
            "coated_emitters": self.emits and self.has("coat_weight") and self.coat_color != _WHITE,
        }
        return super().features() | {"extended", "layered"} | {name for name in wanted if wanted[name]}


_OWN_NAMES = {shared: own for own, shared in OpenPBR.shared_names.items()}


def _within_limits(anisotropy: float) -> float:
    return min(max(anisotropy, -MAX_ANISOTROPY), MAX_ANISOTROPY)


def _scaled(value: Any, factor: float) -> Any:
    """Multiplies a colour or any texture by a number."""
    if isinstance(value, Coordinates):
        return Arithmetic("multiply", value, factor)
    if isinstance(value, Texture | Arithmetic):
        return value.replace(scale=np.multiply(value.scale, factor), offset=np.multiply(value.offset, factor))
    if isinstance(value, Ramp):
        return value.replace(colors=[_scaled(color, factor) for color in value.colors])
    if isinstance(value, Pattern):
        return value.replace(**{name: _scaled(getattr(value, name), factor) for name in value.color_inputs})
    return tuple(np.minimum(np.multiply(value, factor), MAX_RADIANCE).tolist())
