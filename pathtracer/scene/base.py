"""Defines the validated, immutable record that every part of a scene is, and the field types that they share."""

from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from pathtracer.errors import InputError, suggestion

# Intersection multiplies three lengths in float32, which overflows not far above this.
MAX_COORDINATE = 1e10
MAX_RADIANCE = 1e30


def is_real(value: object) -> bool:
    """Tells whether the value is a real number of Python's or NumPy's. A boolean is not."""
    return isinstance(value, Real) and not isinstance(value, bool)


if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass

    class _Metaclass(ModelMetaclass):
        """Keeps type checkers from deriving `__init__` from the fields, which hold converted values."""
else:
    _Metaclass = type(BaseModel)


class Description(BaseModel, metaclass=_Metaclass):
    """All scene data derives from this. It refuses unknown keys and non-finite numbers with an `InputError`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
    )
    positional: ClassVar[tuple[str, ...]] = ()

    def __init__(self, /, *values: Any, **fields: Any) -> None:
        if len(values) > len(self.positional):
            raise TypeError(f"{type(self).__name__} takes {len(self.positional)} positional arguments")
        try:
            super().__init__(**dict(zip(self.positional, values, strict=False)), **fields)
        except ValidationError as error:
            raise InputError(explain(error, type(self))) from None

    def replace(self, **changes: Any) -> Self:
        """Returns a validated copy with some fields changed."""
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | changes)


def explain(error: ValidationError, owner: type[BaseModel]) -> str:
    """Words the first fault that validation found, as its place and its cause."""
    first = error.errors()[0]
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in first["loc"]).lstrip(".")
    if first["type"] == "extra_forbidden":
        return f"unknown key '{place}'; {suggestion(place, owner.model_fields)}"
    if first["type"] == "missing":
        return f"{place} is missing"
    if first["type"] == "value_error":
        cause = str(first["ctx"]["error"])
    else:
        cause = f"{first['msg'].replace('Input should', 'should')}, got {repr(first['input'])[:60]}"
    return f"{place}: {cause}" if place else cause


def _three(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple) or len(value) != 3:
        raise ValueError(f"should be three numbers, got {repr(value)[:60]}")
    return value


def grey_or_three(value: Any) -> Any:
    return (value,) * 3 if isinstance(value, Real) else _three(value)


def finite_array(value: Any, columns: tuple[int, ...], row_name: str) -> np.ndarray:
    """Returns a read-only (n, columns) copy, as float64 if given so and else float32. Refuses NaN and infinity."""
    try:
        given = np.asarray(value)
        array = given.astype(np.float64 if given.dtype == np.float64 else np.float32, order="C")
    except (TypeError, ValueError):
        raise ValueError("should be a rectangular array of numbers") from None
    if array.ndim != 2 or array.shape[1] not in columns:
        raise ValueError(f"should have shape (n, {' or '.join(map(str, columns))}), got {array.shape}")
    if not np.isfinite(array).all():
        row = int(np.argmin(np.isfinite(array).all(axis=1)))
        raise ValueError(f"{row_name} {row} is not finite: {array[row].tolist()}")
    array.flags.writeable = False
    return array


_Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Amount = Annotated[float, Field(ge=0, le=MAX_RADIANCE)]
Length = Annotated[float, Field(ge=0, le=MAX_COORDINATE)]
Vector = Annotated[tuple[_Coordinate, _Coordinate, _Coordinate], BeforeValidator(_three)]
Color = Annotated[tuple[Amount, Amount, Amount], BeforeValidator(grey_or_three)]
