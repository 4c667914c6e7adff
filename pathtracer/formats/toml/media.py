"""Reads the media of a TOML scene."""

import functools
from pathlib import Path
from typing import Any

from pathtracer.errors import InputError, located, suggestion
from pathtracer.formats.paths import find_file
from pathtracer.formats.toml.tables import Table, as_table, check_fields
from pathtracer.images.grids import read_named_grid
from pathtracer.scene.medium import GRIDS, Medium


class Media:
    def __init__(self, document: Table, folder: Path) -> None:
        self._read_grid = functools.cache(
            functools.partial(read_named_grid, find=functools.partial(find_file, folder))
        )
        self._named = {}
        with located("media"):
            definitions = as_table(document.get("media", {}))
        for name, fields in definitions.items():
            with located(f"media.{name}"):
                self._named[name] = self._medium({"name": name} | as_table(fields))

    def find(self, value: Any) -> Medium:
        """Returns the medium that a `medium` key names or spells out."""
        if not isinstance(value, str):
            return self._medium(as_table(value))
        if value not in self._named:
            advice = suggestion(value, self._named) if self._named else f"define it as [media.{value}]"
            raise InputError(f"no medium named '{value}'; {advice}")
        return self._named[value]

    def _medium(self, fields: Table) -> Medium:
        check_fields(fields, Medium)
        for name in GRIDS:
            with located(name):
                if isinstance(fields.get(name), int | float):
                    raise InputError(
                        "should be a grid or its file; for an even medium, scale the coefficients"
                    )
                if isinstance(fields.get(name), str):
                    fields[name] = self._read_grid(fields[name], name)
        return Medium(**fields)
