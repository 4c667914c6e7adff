"""Looks up the bundled materials by name."""

import functools
import re
import tomllib
from typing import Any

from pathtracer.errors import InputError, suggestion
from pathtracer.scene.material import Material
from pathtracer.scene.materials import model_named
from pathtracer.util import bundled

MATERIAL_FILE = re.compile(r"(?P<file>.*\.mtlx)(?:#(?P<name>[^/\\]*))?", re.IGNORECASE)


@functools.cache
def _definitions() -> dict[str, dict[str, Any]]:
    files = sorted(bundled.MATERIALS.glob("*.toml"))
    tables = [tomllib.loads(file.read_text(encoding="utf-8"))["materials"] for file in files]
    return {name: definition for table in tables for name, definition in table.items()}


def material_names() -> list[str]:
    return sorted(_definitions())


def material(name: str, /, **changes: Any) -> Material:
    """Returns the library's material of that name, with some parameters changed."""
    if MATERIAL_FILE.fullmatch(name):
        raise InputError(f"'{name}' is a file, and not in the library; give pt.material({name!r})")
    if name not in _definitions():
        raise InputError(f"no material named '{name}' in the library; {suggestion(name, material_names())}")
    fields = {"name": name} | _definitions()[name]
    return model_named(fields.pop("type"))(**fields | changes)
