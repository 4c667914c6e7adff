"""Reads the materials of a TOML scene: its own, those that it includes, MaterialX files', and the library's."""

from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from pathtracer.errors import InputError, located, suggestion
from pathtracer.formats.foreign.includes import MAX_NESTING
from pathtracer.formats.material_files import read_material_file
from pathtracer.formats.paths import find_file
from pathtracer.formats.reading import Images
from pathtracer.formats.toml.tables import (
    Table,
    as_table,
    as_text,
    check_fields,
    one_of,
    read_document,
    within_range,
)
from pathtracer.scene import library
from pathtracer.scene.material import MAPS, Material
from pathtracer.scene.materials import CookTorrance, Mix, model_named
from pathtracer.scene.patterns import MAX_DEPTH, PATTERNS
from pathtracer.scene.texture import BaseTexture, Texture


class Materials:
    """Finds materials by name. A file's own definitions replace those that it includes, and those the library's."""

    def __init__(self, document: Table, path: Path, images: Images) -> None:
        self._folder = path.parent
        self._images = images
        self._included: dict[Path, dict[str, Material]] = {}
        self._from_files: dict[tuple[Path, str | None], Material] = {}
        self._file_images = Images(as_viewed=False)
        self._named = self._defined(document, path, ())

    def find(self, value: Any) -> Material:
        """Returns the material that an object's `material` key names or spells out."""
        return self._find(value, self._folder, self._named)

    def _find(self, value: Any, folder: Path, named: dict[str, Material]) -> Material:
        if not isinstance(value, str):
            return self._material(as_table(value), folder, named)
        if value not in named and library.MATERIAL_FILE.fullmatch(value):
            return self._outside(value, folder)
        if value not in named:
            known = {*named, *library.material_names()}
            if value not in known:
                raise InputError(f"no material named '{value}'; {suggestion(value, known)}")
            named[value] = library.material(value)
        return named[value]

    def _outside(self, name: str, folder: Path) -> Material:
        """Returns the material of a file, which is read once, or else the library's."""
        if not (match := library.MATERIAL_FILE.fullmatch(name)):
            return library.material(name)
        path = find_file(folder, match["file"])
        if (key := (path, match["name"])) not in self._from_files:
            with located(match["file"]):
                self._from_files[key] = read_material_file(*key, self._file_images)
        return self._from_files[key]

    def _defined(self, document: Table, path: Path, includers: tuple[Path, ...]) -> dict[str, Material]:
        if path.resolve() in includers:
            raise InputError("includes itself")
        if len(includers) > MAX_NESTING:
            raise InputError(f"includes are nested over {MAX_NESTING} deep")
        named: dict[str, Material] = {}
        names = document.get("include", [])
        for index, name in enumerate(names if isinstance(names, list) else [names]):
            with located(f"include[{index}]"):
                included = find_file(path.parent, as_text(name))
                with located(name):
                    if (key := included.parent.resolve() / included.name) not in self._included:
                        content = read_document(included, ("include", "materials"))
                        self._included[key] = self._defined(content, included, (*includers, path.resolve()))
                named |= self._included[key]
        with located("materials"):
            definitions = as_table(document.get("materials", {}))
        for name in _parts_first(definitions):
            with located(f"materials.{name}"):
                fields = {"name": name} | as_table(definitions[name])
                named[name] = self._material(fields, path.parent, named)
        return named

    def _material(self, fields: Table, folder: Path, named: dict[str, Material]) -> Material:
        if "base" in fields and "type" in fields:
            raise InputError("give `type` or `base`, not both")
        with located("base"):
            base = self._outside(as_text(fields.pop("base")), folder) if "base" in fields else None
        model = type(base) if base else model_named(fields.pop("type", CookTorrance.model))
        check_fields(fields, model, "type", "base")
        for key in (*model.parameters(), *MAPS):
            if isinstance(fields.get(key), str | dict):
                with located(key):
                    fields[key] = self._texture(fields[key], folder)
        for key, mark in model.parameters().items():
            if key in fields:
                fields[key] = within_range(fields[key], mark.low, mark.high, key)
        if model is Mix and isinstance(fields.get("materials"), list):
            with located("materials"):
                fields["materials"] = [self._find(part, folder, dict(named)) for part in fields["materials"]]
        return base.replace(**fields) if base else model(**fields)

    def _texture(self, value: str | Table, folder: Path, depth: int = 0) -> BaseTexture:
        if depth > MAX_DEPTH:
            raise InputError(f"procedural textures are nested over {MAX_DEPTH} deep")
        fields: Table = {"image": value} if isinstance(value, str) else dict(value)
        kind = one_of(fields.pop("type", "image"), {"image": Texture} | PATTERNS, "type of texture")
        check_fields(fields, kind, "type")
        if "image" in fields:
            fields["image"] = self._images.picture(find_file(folder, as_text(fields["image"])))
        for key in () if kind is Texture else (*kind.color_inputs, *kind.weight_inputs):
            if isinstance(fields.get(key), str | dict):
                with located(key):
                    fields[key] = self._texture(fields[key], folder, depth + 1)
        return kind(**fields)


def _parts_first(definitions: Table) -> list[str]:
    """Orders the materials so that a mix comes after its parts. A mix that names itself means the one it replaces."""

    def names_in(value: Any) -> list[str]:
        parts = value.get("materials") if isinstance(value, dict) else None
        if not isinstance(parts, list):
            return []
        return [name for part in parts for name in ([part] if isinstance(part, str) else names_in(part))]

    needs = {
        name: [part for part in names_in(value) if part != name and part in definitions]
        for name, value in definitions.items()
    }
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise InputError(f"materials.{error.args[1][0]}: is mixed from itself") from None
