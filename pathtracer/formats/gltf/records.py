"""Defines the field types and the base records of glTF's JSON."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

_SLACK = 0.25  # A factor that is farther out of range than this may mean something else, such as a byte.


@dataclass
class Findings:
    """Collects what validation notices. `clamped` has the name of a field for each value that was clamped."""

    unknown_extensions: set[str] = field(default_factory=set)
    clamped: list[str] = field(default_factory=list)


def clamped(low: float, high: float = math.inf) -> BeforeValidator:
    def clamp(value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, float) or not 0 < max(low - value, value - high) <= _SLACK:
            return value
        _note_clamped(info)
        return float(min(max(value, low), high))

    return BeforeValidator(clamp)


def _none_for_zero(value: Any, info: ValidationInfo) -> Any:
    if value != 0 or isinstance(value, bool):
        return value
    _note_clamped(info)
    return None


def _note_clamped(info: ValidationInfo) -> None:
    if info.context is not None:
        info.context.clamped.append(to_camel(info.field_name or ""))


def whole(value: Any) -> Any:
    """The specification lets an integer be written as 2.0 or 2e0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Index = Annotated[int, Field(ge=0), BeforeValidator(whole)]
Count = Annotated[int, Field(ge=1), BeforeValidator(whole)]
Unit = Annotated[float, Field(ge=0, le=1), clamped(0, 1)]
Amount = Annotated[float, Field(ge=0), clamped(0)]
# Exporters write 0 for a distance without end.
Distance = Annotated[Annotated[float, Field(gt=0)] | None, BeforeValidator(_none_for_zero)]
Rgb = tuple[Amount, Amount, Amount]


class Record(BaseModel):
    model_config = ConfigDict(
        strict=True, frozen=True, allow_inf_nan=False, alias_generator=to_camel, defer_build=True
    )


class Extensions(Record):
    """Adds the names of the extensions it has no field for to the validation's context."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="after")
    def _note_unknown(self, info: ValidationInfo) -> Self:
        if info.context is not None:
            info.context.unknown_extensions.update(self.model_extra)
        return self


class Element(Record):
    name: str = ""
    extensions: Extensions | None = None
