"""Reads TOML documents, and checks the shape of their tables."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pathtracer.errors import InputError, suggestion
from pathtracer.formats import omissions
from pathtracer.formats.reading import read_bytes, utf8_text
from pathtracer.scene.base import Description

FORMAT_VERSION = 1
_ROUNDING = 1e-3
Table = dict[str, Any]


def read_document(path: Path, keys: Collection[str]) -> Table:
    """Returns the top table of a file of our own format, which may hold only `version` and `keys`."""
    text = utf8_text(read_bytes(path))
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid TOML: {error}") from None
    version = document.pop("version", FORMAT_VERSION)
    if type(version) is not int or version < 1:
        raise InputError(f"version: should be a whole number from 1, got {version!r}")
    if version > FORMAT_VERSION:
        raise InputError(f"has format version {version}, newer than {FORMAT_VERSION}; upgrade pathtracer")
    check_keys(document, ["version", *keys])
    for key, value in document.items():
        _check_numbers(value, key)
    return document


def _check_numbers(value: Any, place: str) -> None:
    """Refuses booleans in lists and integers past 64 bits, which Python would take for numbers."""
    if isinstance(value, dict):
        for key, item in value.items():
            _check_numbers(item, f"{place}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if isinstance(item, bool):
                raise InputError(f"{place}[{index}]: should not be true or false")
            _check_numbers(item, f"{place}[{index}]")
    elif isinstance(value, int) and abs(value) >= 2**63:
        raise InputError(f"{place}: the whole number does not fit in 64 bits")


def check_fields(table: Table, kind: type[Description], *other_keys: str) -> None:
    """Checks the keys ahead of validation, so that a misspelt key is not reported as a missing one."""
    check_keys(table, [*kind.model_fields, *other_keys])
    for key, field in kind.model_fields.items():
        if isinstance(table.get(key), bool) and field.annotation is not bool:
            raise InputError(f"{key}: should not be true or false")


def check_keys(table: Table, known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            raise InputError(f"unknown key '{key}'; {suggestion(key, known)}")


def as_table(value: Any) -> Table:
    """Returns a copy, from which the caller may remove keys."""
    if not isinstance(value, dict):
        raise InputError(f"should be a table, got {repr(value)[:60]}")
    return dict(value)


def as_text(value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"should be a string, got {repr(value)[:60]}")
    return value


def one_of(value: Any, choices: dict[str, Any], what: str) -> Any:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {what} {value!r}; {suggestion(str(value), choices)}")
    return choices[value]


def within_range(value: Any, low: float, high: float, key: str) -> Any:
    """Clamps a value that rounding took just past a limit. A larger fault is left for validation to refuse."""
    if isinstance(value, list):
        return [within_range(part, low, high, key) for part in value]
    if not isinstance(value, float) or not 0 < max(low - value, value - high) <= _ROUNDING:
        return value
    omissions.repaired(1, "values are just outside their range, and are clamped", key)
    return min(max(value, low), high)
