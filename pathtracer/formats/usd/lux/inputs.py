"""Reads what all of UsdLux's lights share: their brightness, their colour, and the controls that we lack."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.usd.assets import Assets
from pathtracer.formats.usd.records import Asset, Prim
from pathtracer.images.color import LUMINANCE
from pathtracer.images.color_spaces import to_working
from pathtracer.images.spectra import blackbody
from pathtracer.scene.lights.environment import Environment

_WHITE_KELVIN, _KELVIN_RANGE = 6500, (1000, 10000)
_MOST_STOPS = 200
# Each control that departs from physics has the value at which it does nothing.
_CONTROLS = {
    "diffuse": 1,
    "specular": 1,
    "shadow:enable": 1,
    "shadow:color": 0,
    "shadow:distance": -1,
}


class Inputs:
    """A light's inputs, by their names without `inputs:`. Files from before USD 21.02 have no such prefix."""

    def __init__(self, prim: Prim) -> None:
        self.prim = prim

    def _key(self, name: str) -> str:
        new = f"inputs:{name}"
        is_old = new not in self.prim.values or (name in self.prim.authored and new not in self.prim.authored)
        return name if is_old and name in self.prim.values else new

    def _numbers(self, name: str, default: Any, shapes: tuple[tuple[int, ...], ...], what: str) -> np.ndarray:
        value = self.prim.values.get(self._key(name), default)
        numbers = np.asarray(value)
        if numbers.dtype.kind not in "biuf" or numbers.shape not in shapes or not np.isfinite(numbers).all():
            raise InputError(f"{self._key(name)}: should be {what}, got {value!r:.60}")
        return numbers.astype(float)

    def number(self, name: str, default: float) -> float:
        return float(self._numbers(name, default, ((),), "a finite number"))

    def color(self, name: str, default: float) -> np.ndarray:
        """Returns the colour in our working space."""
        color = self._numbers(name, default, ((), (3,)), "a finite colour") * np.ones(3)
        space = self.prim.color_spaces.get(self._key(name))
        with located(self._key(name)):
            return to_working(color, space) if space and self._key(name) in self.prim.authored else color

    def token(self, name: str, choices: tuple[str, ...]) -> str:
        """The first of the choices is the default."""
        value = self.prim.values.get(self._key(name), choices[0])
        if not isinstance(value, str) or value not in choices:
            raise InputError(f"{self._key(name)}: should be one of {', '.join(choices)}, got {value!r:.60}")
        return value

    def asset(self, name: str) -> Asset | None:
        value = self.prim.values.get(self._key(name))
        if value is not None and not isinstance(value, Asset):
            raise InputError(f"{self._key(name)}: should be an asset, got {value!r:.60}")
        return value

    def image(self, assets: Assets) -> np.ndarray | None:
        """Returns the light's texture as linear RGB, if it has one."""
        if (asset := self.asset("texture:file")) is None:
            return None
        with located("texture:file"):
            if (picture := assets.picture(asset)).tiles != (1, 1):
                raise InputError("UDIM tiles can be used only in a material's texture")
            space = self.prim.color_spaces.get(self._key("texture:file"), "auto")
            return Environment(picture.colors() if space == "auto" else picture, color_space=space).radiance

    def radiance(self, intensity: float = 1) -> np.ndarray:
        """Returns the colour times the luminance, before `normalize`. `intensity` is the default for that input."""
        stops = min(self.number("exposure", 0), _MOST_STOPS)
        radiance = self.color("color", 1) * self.number("intensity", intensity) * 2**stops
        if self.number("enableColorTemperature", 0):
            radiance *= _temperature_color(self.number("colorTemperature", _WHITE_KELVIN))
        if radiance.min() < 0:
            omissions.add("negative light is left out")
        return radiance.clip(0)

    def warn_of_controls(self) -> None:
        for name, neutral in _CONTROLS.items():
            if (self.color(name, neutral) != neutral).any():
                omissions.add(f"a light's {name} departs from physics, and is ignored")
        values = self.prim.values
        if values.get("light:filters") or values.get("filters"):
            omissions.add("light filters are ignored")
        for link, effect in ("lightLink", "lights"), ("shadowLink", "is shadowed by"):
            root, included, excluded = (
                values.get(f"collection:{link}:{name}") for name in ("includeRoot", "includes", "excludes")
            )
            has_all = root is None or root or "/" in (included or ())
            if excluded or not has_all or f"collection:{link}:membershipExpression" in self.prim.authored:
                omissions.add(f"a light's {link} is ignored, so it {effect} every object")


def color_and_intensity(light: np.ndarray) -> dict[str, Any]:
    """Splits a colour into those two fields of a `Light`."""
    peak = light.max()
    return {"color": light / peak if peak else 1, "intensity": peak}


def _temperature_color(kelvin: float) -> np.ndarray:
    """Returns a black body's colour at a luminance of 1. As UsdLux asks, it is balanced so that 6500 K is white."""
    valid = float(np.clip(kelvin, *_KELVIN_RANGE))
    omissions.repaired(valid != kelvin, "colour temperatures are outside 1000 to 10000 K, and are clamped")
    color = blackbody(valid).as_light() / blackbody(_WHITE_KELVIN).as_light()
    return color / (color @ LUMINANCE)
