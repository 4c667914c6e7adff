"""Holds the named values of one plugin or directive, and reports those that nothing asks for."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pathtracer.errors import InputError, located, suggestion
from pathtracer.formats import omissions
from pathtracer.formats.reading import read_bytes, utf8_text
from pathtracer.images import spectra

_Meaning = TypeVar("_Meaning")


@dataclass(eq=False)
class Properties:
    """Describes one plugin, whose `kind` may be "shape" and `type` "sphere". A value without a default is required."""

    kind: str
    type: str
    place: str
    values: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    is_old: bool = False  # It is set in a file for Mitsuba 0.5 or 0.6.
    _asked: set[str] = field(default_factory=set)

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def __str__(self) -> str:
        return f"{self.kind} '{self.type}'" if self.type else self.kind

    @contextmanager
    def reading(self) -> Iterator[None]:
        with located(self.place), located(self):
            yield
        for name in self.values:
            if name not in self._asked:
                omissions.add("parameters that are unknown or not supported are ignored", f"{name} of {self}")

    def skip(self, *names: str) -> None:
        """Marks values as read because they make no difference to the picture. With no names, it marks all."""
        self._asked.update(names or self.values)

    def unsupported(self, plural: str, outcome: str) -> None:
        """Reports the plugin's type and what is done about it, and not each of its values."""
        self.skip()
        omissions.add(f"{plural} that are unknown or not supported {outcome}", self.type)

    def get(self, name: str, default: Any = None) -> Any:
        self._asked.add(name)
        if name not in self.values and default is None:
            raise InputError(f"{name} is missing")
        return self.values.get(name, default)

    def nested(self, kind: str) -> list["Properties"]:
        found = {name: v for name, v in self.values.items() if isinstance(v, Properties) and v.kind == kind}
        self._asked.update(found)
        return list(found.values())

    def family(self) -> list["Properties"]:
        """Lists this plugin and all that are nested in it, each once."""
        found, seen = [self], {self}
        for member in found:
            for value in member.values.values():
                if isinstance(value, Properties) and value not in seen:
                    found.append(value)
                    seen.add(value)
        return found

    def only(self, kind: str) -> "Properties | None":
        if len(found := self.nested(kind)) > 1:
            raise InputError(f"has more than one {kind}")
        return found[0] if found else None

    def number(self, name: str, default: float | None = None) -> float:
        return float(self._typed(name, default, (int, float), "one number"))

    def positive(self, name: str, default: float | None = None) -> float:
        if (value := self.number(name, default)) <= 0:
            raise InputError(f"{name}: should be above zero, got {value:g}")
        return value

    def fov(self, default: float | None = None) -> float:
        if not 0 < (degrees := self.number("fov", default)) < 180:
            raise InputError(f"fov: should be between 0 and 180 degrees, got {degrees:g}")
        return degrees

    def integer(self, name: str, default: int | None = None) -> int:
        return self._typed(name, default, (int,), "one integer")

    def flag(self, name: str, default: bool) -> bool:
        return self._typed(name, default, (bool,), "true or false")

    def text(self, name: str, default: str | None = None) -> str:
        return self._typed(name, default, (str,), "a string")

    def choice(self, name: str, meanings: Mapping[str, _Meaning], default: str) -> _Meaning:
        word = self.text(name, default).lower()
        if word not in meanings:
            raise InputError(f"{name}: '{word}' is unknown; {suggestion(word, meanings)}")
        return meanings[word]

    def rows(self, name: str, width: int, default: Any = None) -> np.ndarray:
        numbers = np.asarray(self.get(name, default))
        if numbers.dtype.kind not in "if" or numbers.size % width or not numbers.size:
            raise InputError(f"{name}: should be numbers in groups of {width}")
        return numbers.reshape(-1, width)

    def vector(self, name: str, default: Any = None) -> np.ndarray:
        numbers = np.asarray(self.get(name, default))
        if numbers.dtype.kind not in "if" or numbers.size != 3:
            raise InputError(f"{name}: should be three numbers")
        return numbers.astype(float).ravel()

    def _typed(self, name: str, default: Any, types: tuple[Any, ...], expected: str) -> Any:
        value = self.get(name, default)
        if type(value) not in types:
            raise InputError(f"{name}: should be {expected}, got {str(value)[:40]}")
        return value


def finite_numbers(words: list[str], kind: type = float, allow_non_finite: bool = False) -> np.ndarray:
    try:
        numbers: np.ndarray = np.array(words, kind)
    except (ValueError, OverflowError) as error:
        expected = "integers" if kind is int else "numbers"
        raise InputError(
            f"should be {expected}: {str(error).partition(': ')[2][:40] or 'one is too large'}"
        ) from None
    if not allow_non_finite and not np.isfinite(numbers).all():
        raise InputError(f"{words[np.isfinite(numbers).argmin()]} is not a finite number")
    return numbers


def read_spectrum(path: Path) -> spectra.Spectrum:
    with located(path.name):
        return spectra.from_pairs(finite_numbers(re.sub("#.*", "", utf8_text(read_bytes(path))).split()))
