"""Describes the OpenPBR Surface model, version 1.1."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from pathtracer.scene.base import MAX_COORDINATE, MAX_RADIANCE
from pathtracer.scene.material import Material, Strength
from pathtracer.scene.parameter import Degrees, Fraction, Ior, Parameter, Reflectance, UnboundedColor
from pathtracer.scene.patterns import MixTexture, Pattern, Ramp
from pathtracer.scene.texture import BaseTexture, Texture

_Weight = Annotated[float | BaseTexture, Parameter(1, 0.0, 1e3)]
_Metres = Annotated[float | BaseTexture, Parameter(1, 0.0, MAX_COORDINATE)]
_Micrometres = Annotated[float | BaseTexture, Parameter(1, 0.0, 100.0)]
_Cosine = Annotated[float | BaseTexture, Parameter(1, -1.0, 1.0)]
_Nits = Annotated[float | BaseTexture, Parameter(1, 0.0, MAX_RADIANCE)]
_WHITE, _BLACK = (1.0, 1.0, 1.0), (0.0, 0.0, 0.0)
# Each of these fields of `Material` is worked out from OpenPBR's, unless the first of those is at its default.
_DERIVED = {"emission": ("emission_luminance", "emission_color"), "opacity": ("geometry_opacity",)}


class OpenPBR(Material):
    """The OpenPBR Surface model, with the names and the defaults of its specification.

    Lengths are in metres, but `thin_film_thickness` is in micrometres. `emission_luminance` times `emission_color`
    sets `emission`, and `geometry_opacity` sets `opacity`. `normal_map` and `clearcoat_normal_map` give the normals of
    the base and of the coat. `anisotropy_rotation` turns the tangent of both.
    """

    model = "openpbr"
    positional = ("base_color",)

    base_weight: Fraction = 1.0
    base_color: Reflectance = (0.8, 0.8, 0.8)
    base_diffuse_roughness: Fraction = 0.0
    base_metalness: Fraction = 0.0
    specular_weight: _Weight = 1.0
    specular_color: Reflectance = _WHITE
    specular_roughness: Fraction = 0.3
    specular_ior: Ior = 1.5
    specular_roughness_anisotropy: Fraction = 0.0
    transmission_weight: Fraction = 0.0
    transmission_color: Reflectance = _WHITE
    transmission_depth: Annotated[float, Field(ge=0, le=MAX_COORDINATE)] = 0.0
    transmission_scatter: Reflectance = _BLACK
    transmission_scatter_anisotropy: _Cosine = 0.0
    transmission_dispersion_scale: Annotated[float, Field(ge=0, le=1)] = 0.0
    transmission_dispersion_abbe_number: Annotated[float, Field(ge=1, le=1e6)] = 20.0
    subsurface_weight: Fraction = 0.0
    subsurface_color: Reflectance = (0.8, 0.8, 0.8)
    subsurface_radius: _Metres = 1.0
    subsurface_radius_scale: Reflectance = (1.0, 0.5, 0.25)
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
        """Sets `emission` and `opacity`. They do not count as given, so `replace` works them out anew."""
        for name, sources in _DERIVED.items():
            if self._differs(sources[0]):
                if name in self.model_fields_set and self._differs(name):
                    raise ValueError(f"give {name} or {sources[0]}, not both")
                self.model_fields_set.discard(name)
                vars(self)[name] = self._radiance() if name == "emission" else self.geometry_opacity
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
        """Returns a validated copy with some fields changed. A new `emission` or `opacity` replaces OpenPBR's own."""
        for name, sources in _DERIVED.items():
            if name in changes and sources[0] not in changes:
                changes[sources[0]] = type(self).model_fields[sources[0]].default
        return super().replace(**changes)


def _scaled(value: Any, factor: float) -> Any:
    """Multiplies a colour or any texture by a number."""
    if isinstance(value, Texture):
        return value.replace(scale=np.multiply(value.scale, factor), offset=np.multiply(value.offset, factor))
    if isinstance(value, Ramp):
        return value.replace(colors=[_scaled(color, factor) for color in value.colors])
    if isinstance(value, Pattern):
        return value.replace(**{name: _scaled(getattr(value, name), factor) for name in value.color_inputs})
    return tuple(np.minimum(np.multiply(value, factor), MAX_RADIANCE).tolist())
