"""Converts the colour layers of an image to the space in which an EXR file holds them, and back."""

import functools
from typing import Any, NamedTuple

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.images import ocio
from pathtracer.images.color_spaces import color_space
from pathtracer.images.primaries import Primaries, chromaticities_of
from pathtracer.images.stated_spaces import of_exr
from pathtracer.options.aovs import (
    AOV_CHANNELS,
    COLOR,
    COLOR_LAYERS,
    FACTOR_LAYERS,
    STDERR_CHANNELS,
    WORKING_STDERR_CHANNELS,
)

HEADER_KEY = "color_space"  # The header of a file that was converted has its `ExrSpace` under this key.
_Planes = dict[str, np.ndarray]
_CHANNELS = AOV_CHANNELS | {COLOR: ("R", "G", "B")}


class ExrSpace(NamedTuple):
    """A linear colour space, as the header of an EXR file states it."""

    name: str
    interop_id: str
    chromaticities: tuple[float, ...]

    @property
    def attributes(self) -> dict[str, Any]:
        return {"colorInteropID": self.interop_id, "chromaticities": self.chromaticities}

    @property
    def primaries(self) -> Primaries | None:
        """These are what a reader of the header finds, so that reading undoes writing."""
        return _primaries(self)

    def matrix(self, layer: str) -> np.ndarray:
        """Returns the matrix that takes a layer from Rec. 709. A factor of 1 stays 1, whatever the space's white is."""
        matrix = np.linalg.inv(_from(self.primaries))
        white = matrix.sum(axis=1, keepdims=True)
        return matrix / white if layer in FACTOR_LAYERS or np.allclose(white, 1, 0, 1e-5) else matrix


class Conversion(NamedTuple):
    """This is the space that an image is to be saved in, with the standard errors that its layers have there."""

    space: ExrSpace
    errors: dict[str, np.ndarray]


def exr_space(name: str | ExrSpace | None) -> ExrSpace | None:
    """Finds the named space, or refuses it if an EXR file cannot state it."""
    if name is None or isinstance(name, ExrSpace):
        return name
    with located("color_space"):
        found = color_space(name)
        if found.is_data or not found.is_linear:
            raise InputError(
                f"'{name}' is not a linear colour space, as that of an EXR should be, such as acescg"
            )
        interop_id = found.interop_id or "unknown"
        standard = ocio.config(ocio.BUILT_IN[0]).get_chromaticities(interop_id)
        chromaticities = np.array(standard or chromaticities_of(found.primaries), np.float32)
        space = ExrSpace(found.name, interop_id, tuple(chromaticities.tolist()))
        if not np.allclose(_from(space.primaries), _from(found.primaries), 0, 1e-3):
            raise InputError(f"'{name}' cannot be described by the chromaticities of an EXR")
        return space


def space_in(entry: Any) -> ExrSpace:
    """Reads the header's entry."""
    try:
        return ExrSpace(
            str(entry["name"]), str(entry["interop_id"]), tuple(map(float, entry["chromaticities"]))
        )
    except (TypeError, KeyError, ValueError):
        raise InputError("the header is damaged: its colour space cannot be read") from None


@functools.cache
def _primaries(space: ExrSpace) -> Primaries | None:
    return of_exr(space.attributes.get).primaries


def _from(primaries: Primaries | None) -> np.ndarray:
    return np.eye(3) if primaries is None else np.transpose(primaries)


def mixed(matrix: np.ndarray, planes: Any) -> list[np.ndarray]:
    """Multiplies three planes by a matrix, in float64. Unlike `@`, it rounds in the same way for any shape."""
    with np.errstate(invalid="ignore"):
        return [
            sum(weight * plane for weight, plane in zip(row, planes, strict=True) if weight)  # type: ignore[misc]
            for row in matrix
        ]


def to_file(channels: _Planes, conversion: Conversion) -> _Planes:
    """Converts the channels, and keeps the errors of Rec. 709 beside the new ones, which could not be converted back.

    An error that the `conversion` lacks becomes an upper bound, which holds however the channels are correlated.
    """
    channels = dict(channels)
    for layer in _layers_in(channels):
        matrix = conversion.space.matrix(layer)
        channels |= _converted(channels, _CHANNELS[layer], matrix)
        if (names := STDERR_CHANNELS.get(layer, ())) and names[0] in channels:
            errors = _converted(channels, names, np.abs(matrix))
            if (exact := conversion.errors.get(layer)) is not None:
                errors = {name: np.fmin(errors[name], exact[..., index]) for index, name in enumerate(names)}
            channels |= dict(
                zip(WORKING_STDERR_CHANNELS[layer], map(channels.__getitem__, names), strict=True)
            )
            channels |= errors
    return channels


def from_file(channels: _Planes, space: ExrSpace) -> tuple[_Planes, Conversion]:
    """Undoes `to_file`."""
    channels, errors = dict(channels), {}
    for layer in _layers_in(channels):
        matrix = np.linalg.inv(space.matrix(layer))
        channels |= _converted(channels, _CHANNELS[layer], matrix)
        if (names := STDERR_CHANNELS.get(layer, ())) and channels.keys() >= set(names):
            errors[layer] = np.dstack([channels[name] for name in names])
            if channels.keys() >= set(kept := WORKING_STDERR_CHANNELS[layer]):
                channels |= dict(zip(names, list(map(channels.pop, kept)), strict=True))
            else:
                channels |= _converted(channels, names, np.abs(matrix))
    return channels, Conversion(space, errors)


def _layers_in(channels: _Planes) -> list[str]:
    return [layer for layer in (*COLOR_LAYERS, *FACTOR_LAYERS) if channels.keys() >= set(_CHANNELS[layer])]


def _converted(channels: _Planes, names: tuple[str, ...], matrix: np.ndarray) -> _Planes:
    planes = mixed(matrix, [channels[name] for name in names])
    return {name: plane.astype(np.float32) for name, plane in zip(names, planes, strict=True)}
