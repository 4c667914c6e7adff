"""Parses the values of a directive's parameters, by their declared types."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.errors import InputError, suggestion
from pathtracer.formats.foreign.properties import finite_numbers, read_spectrum
from pathtracer.formats.paths import find_file
from pathtracer.images import spectra
from pathtracer.util.files import encoding_hint

_NUMERIC = (
    "float",
    "integer",
    "point",
    "point2",
    "point3",
    "vector",
    "vector2",
    "vector3",
    "normal",
    "normal3",
)
_REPAIRABLE = ("N", "uv", "S")  # A mesh's reader repairs values in these that are not finite.
_TYPES = (*_NUMERIC, "rgb", "bool", "string", "texture", "spectrum", "blackbody")
# These are indices of refraction at 587.6 nm.
_GLASSES = {
    "BK7": 1.5168,
    "BAF10": 1.67,
    "FK51A": 1.4866,
    "LASF9": 1.8503,
    "F5": 1.6727,
    "F10": 1.7283,
    "F11": 1.7847,
}
UPGRADE = "is pbrt-v3's; convert the file with `pbrt --upgrade`"


@dataclass(frozen=True)
class TextureName:
    name: str


@dataclass(frozen=True)
class Reduced:
    """Holds the number or the colour that stands for a named or constant spectrum."""

    value: Any


def unquoted(word: str) -> str:
    if not word.startswith('"'):
        raise InputError(f"should be a quoted string, got {word[:40]}")
    return re.sub(r"""\\(["'\\])""", r"\1", word[1:-1])


def value_of(kind: str, name: str, words: list[str], folder: Path) -> Any:
    if kind not in _TYPES:
        raise InputError(
            f"the type '{kind}' "
            + (UPGRADE if kind == "color" else f"is unknown; {suggestion(kind, _TYPES)}")
        )
    if not words:
        raise InputError("has no value")
    if kind == "string":
        return unquoted(words[0]) if len(words) == 1 else list(map(unquoted, words))
    if kind == "texture":
        return TextureName(unquoted(words[0]))
    if kind == "bool":
        if len(words) > 1 or words[0].strip('"') not in ("true", "false"):
            raise InputError(f"should be true or false, got {words[0][:40]}")
        return words[0].strip('"') == "true"
    if kind == "spectrum" and words[0].startswith('"'):
        return _named_spectrum(unquoted(words[0]), folder)
    if name in _REPAIRABLE and kind != "integer":
        words = ["nan" if "#" in word else word for word in words]
    numbers = finite_numbers(words, int if kind == "integer" else float, allow_non_finite=name in _REPAIRABLE)
    if kind == "spectrum":
        return Reduced(float(numbers[1])) if len(numbers) == 2 else spectra.from_pairs(numbers)
    if kind == "blackbody":
        if len(numbers) > 1:
            raise InputError(f"a temperature with a scale {UPGRADE}")
        return spectra.blackbody(numbers[0])
    if kind == "rgb" and len(numbers) % 3:
        raise InputError(f"should be three numbers for each colour, got {len(numbers)}")
    return numbers.item() if len(numbers) == 1 else numbers


def _named_spectrum(name: str, folder: Path) -> Any:
    known: dict[str, Any] = {f"glass-{glass}": Reduced(index) for glass, index in _GLASSES.items()}
    for metal, (eta, k) in spectra.tables()["pbrt conductors"].items():
        known |= {f"metal-{metal}-eta": Reduced(np.array(eta)), f"metal-{metal}-k": Reduced(np.array(k))}
    for light in spectra.tables()["illuminants"]:
        known["illum-acesD60" if light == "D60" else f"stdillum-{light}"] = spectra.illuminant(light)
    if name in known:
        return known[name]
    if not (path := find_file(folder, name)).exists():
        advice = encoding_hint(path) or f"; {suggestion(name, known)}"
        raise InputError(f"'{name}' is neither a file nor a named spectrum{advice}")
    return read_spectrum(path)
