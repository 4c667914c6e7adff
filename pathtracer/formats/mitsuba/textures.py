"""Turns Mitsuba's textures and spectra into inputs of our materials."""

from copy import copy
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.foreign import inputs
from pathtracer.formats.foreign.inputs import Input
from pathtracer.formats.foreign.properties import Properties, finite_numbers
from pathtracer.formats.mitsuba import attributes
from pathtracer.formats.mitsuba.document import Document
from pathtracer.formats.reading import Images
from pathtracer.images import spectra
from pathtracer.images.color import LUMINANCE
from pathtracer.scene.texture import Texture

_FILTERS = {"bilinear": "bilinear", "nearest": "nearest", "trilinear": "bilinear", "ewa": "bilinear"}
_WRAPS = {mode: mode for mode in ("repeat", "mirror", "clamp")}
_CHANNELS = {"": None, "y": "r"} | {name: name for name in "rgba"}


def matrix_of(plugin: Properties, name: str = "to_world") -> np.ndarray:
    matrix = plugin.get(name, np.eye(4))
    if np.shape(matrix) != (4, 4):
        raise InputError(f"{name}: should be a <transform>")
    return matrix


class Textures:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._attributes: dict[str, Texture] = {}
        self._images = Images(as_viewed=False)
        self._made: dict[tuple[Properties, bool], Input] = {}
        self._scalars: dict[int, tuple[Texture, Input]] = {}
        self._checkers: dict[Properties, Input] = {}

    def of_mesh(self, baked: dict[str, Texture]) -> "Textures":
        """Returns a converter for one mesh, whose attributes are `baked`. Any other attribute is 1."""
        own = copy(self)
        own._attributes, own._made, own._checkers = baked, {}, {}
        return own

    def color(self, plugin: Properties, name: str, default: Any = None) -> Input:
        return inputs.not_negative(
            self.input(self._given(plugin, name, default), plugin.kind == "emitter"), name
        )

    def _given(self, plugin: Properties, name: str, default: float | None) -> Any:
        value = plugin.get(name, default)
        if not (
            type(value) in (int, float, spectra.Spectrum)
            or np.shape(value) == (3,)
            or getattr(value, "kind", "") == "texture"
        ):
            raise InputError(f"{name}: should be a number, a colour, a spectrum or a texture")
        return value

    def scalar(self, plugin: Properties, name: str, default: float | None = None) -> Input:
        return self.scalar_of(self._given(plugin, name, default))

    def scalar_of(self, given: Any) -> Input:
        """Asked for one number, Mitsuba 3's checkerboard gives `color0` where it otherwise gives `color1`."""
        if not (isinstance(given, Properties) and given.type == "checkerboard") or given.is_old:
            return self._as_scalar(self.input(given))
        if given not in self._checkers:
            with given.reading():
                even, odd = self.scalar(given, "color1", 0.2), self.scalar(given, "color0", 0.4)
                board = inputs.checkerboard(even, odd, _uv_transform(given))
                self._checkers[given] = self._as_scalar(board)
        return self._checkers[given]

    def image(self, plugin: Properties) -> np.ndarray:
        return self._images.read(self._document.find(plugin.text("filename")), not plugin.flag("raw", False))

    def _as_scalar(self, value: Input) -> Input:
        if not isinstance(value, Texture):
            return inputs.mean(value)
        if id(value) not in self._scalars:
            self._scalars[id(value)] = value, inputs.as_scalar(value, LUMINANCE)
        return self._scalars[id(value)][1]

    def input(self, value: Any, is_light: bool = False) -> Input:
        if isinstance(value, Properties):
            if (value, is_light) not in self._made:
                with value.reading():
                    self._made[value, is_light] = self.input(self._make(value), is_light)
            return self._made[value, is_light]
        if isinstance(value, spectra.Spectrum):
            omissions.add(inputs.REDUCED)
            return value.as_light() if is_light else value.as_surface()
        return value

    def _make(self, plugin: Properties) -> Any:
        match plugin.type:
            case "bitmap":
                return self._bitmap(plugin)
            case "checkerboard":
                even, odd = self.color(plugin, "color0", 0.4), self.color(plugin, "color1", 0.2)
                return inputs.checkerboard(even, odd, _uv_transform(plugin))
            case kind if kind in attributes.TYPES:
                values = self._attributes.get(attributes.name_of(plugin), 1.0)
                return inputs.multiplied(values, plugin.number("scale", 1))
            case "uniform":
                return plugin.number("value", 1)
            case "rgb" | "srgb":
                return self.color(plugin, "color")
            case "d65" | "scale":
                nested = [self.input(texture) for texture in plugin.nested("texture")]
                color = nested[0] if nested else self.color(plugin, "value" if plugin.is_old else "color", 1)
                return inputs.multiplied(color, self.color(plugin, "scale", 1))
            case "blackbody":
                return spectra.blackbody(plugin.number("temperature"))
            case "regular" | "irregular":
                return _sampled(plugin)
        plugin.unsupported("textures", "are replaced by 0.5")
        return 0.5

    def _bitmap(self, plugin: Properties) -> Texture:
        plugin.skip("accel", "format", "max_anisotropy", "cache")
        image = self.image(plugin)
        gamma = plugin.number("gamma", 0)  # In Mitsuba 0.6, 0 means the file's own, and -1 means sRGB.
        is_linear = plugin.flag("raw", False) or gamma > 0 or (image.dtype.kind == "f" and not gamma)
        wrap = plugin.choice("wrap_mode", _WRAPS, "repeat")
        texture = Texture(
            image,
            color_space="linear" if is_linear else "srgb",
            channel=plugin.choice("channel", _CHANNELS, ""),
            filter=plugin.choice("filter_type", _FILTERS, "bilinear"),
            wrap=[plugin.choice(f"wrap_mode_{axis}", _WRAPS, wrap) for axis in "uv"],
            uv_transform=_uv_transform(plugin).tolist(),
        )
        if gamma > 0 and gamma != 1 and texture.channel != "a":
            return inputs.mapped(texture, lambda texels: texels.clip(0) ** gamma)
        return texture


def _uv_transform(plugin: Properties) -> np.ndarray:
    return matrix_of(plugin, "to_uv")[:2, [0, 1, 3]]


def _sampled(plugin: Properties) -> spectra.Spectrum:
    def numbers(name: str) -> np.ndarray:
        return finite_numbers(plugin.text(name).replace(",", " ").split())

    values = numbers("values")
    if plugin.type == "regular":
        wavelengths = np.linspace(
            plugin.number("wavelength_min"), plugin.number("wavelength_max"), len(values)
        )
    elif len(wavelengths := numbers("wavelengths")) != len(values):
        raise InputError("there should be as many values as wavelengths")
    return spectra.from_pairs(np.column_stack([wavelengths, values]).ravel())
