"""Turns spectra into linear Rec. 709 colours. `tools/bake_spectra.py` makes the tables and names their sources."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.errors import InputError

TABLE_FILE = Path(__file__).with_name("spectra.json")
TABULATED = np.arange(360, 831, 5)  # Wavelengths are in nanometres.
_WAVELENGTHS = np.arange(360, 830.25, 0.25)
_RGB_OF_XYZ = np.array(
    [[3.240479, -1.537150, -0.498535], [-0.969256, 1.875991, 0.041556], [0.055648, -0.204043, 1.057311]]
)


@functools.cache
def tables() -> dict[str, Any]:
    """Returns the `observer` and the `illuminants` at `TABULATED`, and the RGB eta and k of named conductors."""
    return json.loads(TABLE_FILE.read_bytes())


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A spectrum is linear between its wavelengths, which are in nanometres, and zero beyond them."""

    wavelengths: np.ndarray
    values: np.ndarray

    def at(self, wavelengths: Any) -> np.ndarray:
        return np.interp(wavelengths, self.wavelengths, self.values, 0, 0)

    def as_light(self) -> np.ndarray:
        """Returns the colour of a light with this spectrum. One that is 1 everywhere has a luminance of 1."""
        return self._color(1).clip(0)

    def as_surface(self) -> np.ndarray:
        """Returns the colour of a surface with this reflectance under D65, the white of Rec. 709."""
        return self._color(illuminant("D65").at(_WAVELENGTHS)).clip(0)

    def _color(self, light: Any) -> np.ndarray:
        weights = light * np.array([np.interp(_WAVELENGTHS, TABULATED, row) for row in tables()["observer"]])
        return _RGB_OF_XYZ @ weights @ self.at(_WAVELENGTHS) / weights[1].sum()


def colors_of_wavelengths() -> np.ndarray:
    """Returns the (3, wavelengths) colours of the pure wavelengths in `TABULATED`."""
    return _RGB_OF_XYZ @ tables()["observer"]


def flat(value: float) -> Spectrum:
    return Spectrum(TABULATED, np.full(len(TABULATED), value))


def illuminant(name: str) -> Spectrum:
    return Spectrum(TABULATED, np.array(tables()["illuminants"][name]))


def blackbody(kelvin: float) -> Spectrum:
    """Returns Planck's spectrum, in watts per square metre, steradian and nanometre."""
    if not 100 <= kelvin <= 1e9:
        raise InputError(f"a temperature should be from 100 to 1e9 kelvin, got {kelvin:g}")
    return Spectrum(_WAVELENGTHS, _planck(_WAVELENGTHS, kelvin))


def peak_one_blackbody(kelvin: float) -> np.ndarray:
    """Returns the colour of a black body whose spectrum is scaled to 1 at its peak, which Wien's law gives."""
    return blackbody(kelvin).as_light() / _planck(2.8977721e6 / kelvin, kelvin)


def _planck(wavelengths: Any, kelvin: float) -> Any:
    return 1.191042972e20 / wavelengths**5 / np.expm1(1.438776877e7 / wavelengths / kelvin)


def from_pairs(numbers: np.ndarray) -> Spectrum:
    if len(numbers) % 2 or len(numbers) < 4 or (np.diff(numbers[::2]) <= 0).any():
        raise InputError(
            "a spectrum should be two or more pairs of wavelength and value, with rising wavelengths"
        )
    return Spectrum(numbers[::2], numbers[1::2])
