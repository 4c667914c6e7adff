"""Reads an engine's profile: a TOML file that gives each choice a value, or a list of those that it may have."""

import functools
import os
from pathlib import Path
from typing import Any, NamedTuple

from pathtracer.comparison.engine.conventions.choices import CHOICES, LETTER, Conventions, Number
from pathtracer.errors import InputError, located, suggestion
from pathtracer.formats.toml.tables import one_of, read_document
from pathtracer.scene.base import is_real

_FOLDER = Path(__file__).with_name("profiles")
SHIPPED = ("gltf", "three.js", "babylon", "filament", "khronos")


class Profile(NamedTuple):
    """`options` has the values that each choice may have. The first is the usual one."""

    name: str
    options: dict[str, tuple[Any, ...]]

    @property
    def usual(self) -> Conventions:
        return {name: values[0] for name, values in self.options.items()}


def load_profile(engine: str | os.PathLike[str]) -> Profile:
    """`engine` is the name of a shipped profile, or a TOML file."""
    if not isinstance(engine, str | os.PathLike):
        raise InputError(f"engine: should be a name or a TOML file, got {repr(engine)[:60]}")
    if engine in SHIPPED:
        return shipped()[str(engine)]
    if Path(engine).suffix.lower() != ".toml":
        raise InputError(
            f"unknown engine '{engine}'; {suggestion(str(engine), SHIPPED)} A file ends in .toml"
        )
    return _read(Path(engine), os.fspath(engine))


@functools.cache
def shipped() -> dict[str, Profile]:
    return {name: _read(_FOLDER / f"{name}.toml", name) for name in SHIPPED}


def permissive() -> Profile:
    """Gives the profile that permits whatever any shipped one does."""
    profiles = shipped().values()
    options = {name: [value for each in profiles for value in each.options[name]] for name in CHOICES}
    return Profile("any", {name: tuple(dict.fromkeys(values)) for name, values in options.items()})


def _read(path: Path, name: str) -> Profile:
    with located(path):
        document = read_document(path, ["based_on", *CHOICES])
        options: dict[str, tuple[Any, ...]] = {key: (value,) for key, value in LETTER.items()}
        if "based_on" in document:
            with located("based_on"):
                options = dict(one_of(document.pop("based_on"), shipped(), "engine").options)
        for key, given in document.items():
            with located(key):
                if given == []:
                    raise InputError("should have at least one value")
                values = given if isinstance(given, list) else [given]
                options[key] = tuple(_checked(CHOICES[key], value) for value in values)
    return Profile(name, options)


def _checked(choice: dict[str, str] | Number, value: Any) -> Any:
    if not isinstance(choice, Number):
        one_of(value, choice, "value")
        return value
    low, high = choice.limits
    if not is_real(value) or not (low <= value <= high or value == choice.default):
        raise InputError(f"should be a number from {low:g} to {high:g}, got {repr(value)[:60]}")
    if isinstance(low, int) and (value % 1 or int(value).bit_count() > 1):
        raise InputError(f"should be a power of two, got {value}")
    return type(low)(value)
