"""Finds colour spaces by name, and converts colours from them to the working space, which is linear Rec. 709.

A scene's colour that lies outside Rec. 709 is clipped a channel at a time, with no warning. `in_gamut` is that rule.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from pathtracer.errors import InputError, suggestion
from pathtracer.images import ocio
from pathtracer.images.color import in_gamut, linear_to_srgb, srgb_to_linear
from pathtracer.images.primaries import Primaries, of_matrix, to_rec_709


class ColorSpace(NamedTuple):
    """A space is linear, or has sRGB's curve or a `power`, with `primaries` that are None for Rec. 709.

    For any other space, `source` is the config that converts it. Data is in no space, and is never converted.
    """

    name: str
    interop_id: str = ""
    primaries: Primaries | None = None
    is_srgb: bool = False
    source: str | None = None
    power: float | None = None

    @property
    def is_data(self) -> bool:
        return self.interop_id == "data"

    @property
    def is_linear(self) -> bool:
        return not (self.is_srgb or self.source or self.power)

    @property
    def is_working(self) -> bool:
        """Tells whether values in this space are used as they are."""
        return self.is_linear and self.primaries is None

    def decoded(self, rgb: np.ndarray) -> np.ndarray:
        """Returns (..., 3) colours in linear Rec. 709. Those outside its gamut get negative parts."""
        if self.source:
            return ocio.decode(rgb, self.source, self.name)
        linear = srgb_to_linear(rgb) if self.is_srgb else rgb
        if self.power:
            linear = _raised(rgb, self.power)
        return linear if self.primaries is None else to_rec_709(linear, self.primaries)

    def encoded(self, rgb: np.ndarray) -> np.ndarray:
        """Undoes `decoded`."""
        if self.source:
            return ocio.encode(rgb, self.source, self.name)
        linear = rgb if self.primaries is None else rgb @ np.linalg.inv(self.primaries)
        if self.power:
            return _raised(linear, 1 / self.power)
        return linear_to_srgb(linear) if self.is_srgb else linear

    def exceeds_white(self) -> bool:
        """Tells whether values up to 1 hold light above white, as they do in a logarithmic space."""
        return bool(self.decoded(np.ones(3))[1] > 1.001)


LINEAR = ColorSpace(ocio.WORKING, ocio.WORKING)
SRGB = ColorSpace("srgb_rec709_scene", "srgb_rec709_scene", is_srgb=True)
DATA = ColorSpace("data", "data")
# These names mean the same under every config, so none is loaded for them.
_FIXED = {
    **dict.fromkeys(("linear", "lin_rec709", "lin_srgb", LINEAR.name), LINEAR),
    **dict.fromkeys(("srgb", "srgb_texture", SRGB.name), SRGB),
    **dict.fromkeys(("data", "raw", "none", "identity", "unknown"), DATA),
}
# USD and older MaterialX documents have these names, which the built-in config lacks.
_ALIASES = {
    "g24_rec709_scene": "g24_rec709",
    "gamma18": "g18_rec709",
    "gamma22": "g22_rec709",
    "gamma24": "g24_rec709",
}
# A space is linear if its primaries, which are the first three of these, predict what becomes of the others.
_PROBES = np.vstack([np.eye(3), [(0.002, 0.001, 0.003), (0.18, 0.5, 0.05), (40, 9, 20), (-0.2, 0.6, -0.1)]])


def _raised(rgb: np.ndarray, power: float) -> np.ndarray:
    return np.copysign(np.abs(rgb) ** power, rgb)


def to_working(rgb: Any, space: str, most: float | None = None) -> np.ndarray:
    """Converts a colour, or an array of shape (..., 3), from the named space to linear Rec. 709.

    The result is clipped to the gamut, and to `most`, which is 1 for a reflectance. Values that need no conversion,
    such as data, are returned as they are.
    """
    found, values = color_space(space), np.asarray(rgb)
    values = values if values.dtype == np.float32 else values.astype(np.float64)
    if values.shape[-1:] != (3,):
        raise InputError(f"a colour should have three numbers, got the shape {values.shape}")
    return values if found.is_working else in_gamut(found.decoded(values), most)


def color_space(name: str) -> ColorSpace:
    """Finds a space by a name, an alias or a role: in `$OCIO`, or else in OpenColorIO's own config for ACES."""
    if not isinstance(name, str):
        raise InputError(f"should be the name of a colour space, got {repr(name)[:60]}")
    found = looked_up(name, ocio.sources())
    if found is None:
        raise InputError(f"unknown colour space '{name}'; {suggestion(name, _known_names())}")
    return found


@functools.cache
def looked_up(name: str, sources: tuple[str, ...]) -> ColorSpace | None:
    """Returns the space from the first of the configs that has it."""
    if name.lower() in _FIXED:
        return _FIXED[name.lower()]
    for source in sources if name.isprintable() else ():
        config = ocio.config(source)
        index = config.getColorSpaceIndex(_ALIASES.get(name, name) if source in ocio.BUILT_IN else name)
        if index >= 0:
            return _described(config.getColorSpaceNameByIndex(index), source)
    return None


def _described(name: str, source: str) -> ColorSpace:
    config = ocio.config(source)
    if config.isData(name):
        return DATA
    interop_id = config.get_color_interop_id(name)
    if interop_id.startswith("srgb_rec709_"):
        return SRGB
    probed = ocio.decode(_PROBES, source, name).astype(np.float64)
    predicted = _PROBES @ probed[:3]
    if (np.abs(probed - predicted).max(axis=1) <= 1e-4 * np.abs(predicted).max(axis=1)).all():
        return ColorSpace(name, interop_id, of_matrix(probed[:3].T, 1e-4))
    return ColorSpace(name, interop_id, source=source)


def _known_names() -> set[str]:
    """Lists the names of the first config, and the short ones that stand for the usual spaces."""
    return {
        "acescg",
        "lin_rec709",
        "srgb_texture",
        "data",
        *ocio.config(ocio.sources()[0]).getColorSpaceNames(),
    }
