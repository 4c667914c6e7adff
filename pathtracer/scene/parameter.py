"""Defines the types and the ranges of material parameters."""

from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from pathtracer.scene.base import MAX_COORDINATE, MAX_RADIANCE, grey_or_three
from pathtracer.scene.medium import MAX_EXTINCTION
from pathtracer.scene.texture import BaseTexture


@dataclass(frozen=True)
class Parameter:
    """Marks a field that a texture may drive, and validates it. Texture values are clamped to the range."""

    width: int
    low: float
    high: float
    is_color: bool = False

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self._validate)

    def _validate(self, value: Any) -> Any:
        if isinstance(value, BaseTexture):
            return value
        numbers = grey_or_three(value) if self.width == 3 else [value]
        for number in numbers:
            if not isinstance(number, Real) or not self.low <= float(number) <= self.high:
                limit = f"from {self.low:g} to {self.high:g}"
                raise ValueError(f"should be a texture or a number {limit}, got {repr(number)[:60]}")
        return tuple(map(float, numbers)) if self.width == 3 else float(value)


_Rgb = tuple[float, float, float] | float | BaseTexture
Fraction = Annotated[float | BaseTexture, Parameter(1, 0.0, 1.0)]
Ior = Annotated[float | BaseTexture, Parameter(1, 0.1, 10.0)]
# This continues Burley's anisotropy past his 1, an aspect of 10, to an aspect of 1000.
Stretch = Annotated[float | BaseTexture, Parameter(1, 0.0, 1.11)]
Degrees = Annotated[float | BaseTexture, Parameter(1, -360.0, 360.0)]
Exponent = Annotated[float | BaseTexture, Parameter(1, 1.0, 1e4)]
Thickness = Annotated[float | BaseTexture, Parameter(1, 0.0, 100.0)]  # It is an optical thickness.
Nanometres = Annotated[float | BaseTexture, Parameter(1, 0.0, 1e5)]
Reflectance = Annotated[_Rgb, Parameter(3, 0.0, 1.0, is_color=True)]
UnboundedColor = Annotated[_Rgb, Parameter(3, 0.0, MAX_RADIANCE, is_color=True)]
Coefficient = Annotated[_Rgb, Parameter(3, 0.0, 1e8)]

_Distance = Annotated[float, Field(ge=1 / MAX_EXTINCTION, le=MAX_COORDINATE)]
MeanFreePath = Annotated[tuple[_Distance, _Distance, _Distance], BeforeValidator(grey_or_three)] | None
