"""The materials of a TOML scene: its own, those of the files it includes, and the library's."""

from pathlib import Path
from typing import Any

from pathtracer.errors import InputError, located
from pathtracer.formats.reading import Images, find_file
from pathtracer.formats.toml.tables import Table, as_table, as_text, check_fields, read_document
from pathtracer.scene import library
from pathtracer.scene.base import suggestion
from pathtracer.scene.material import MAPS, Material
from pathtracer.scene.materials import CookTorrance, model_named
from pathtracer.scene.texture import Texture


class Materials:
    """Materials by name. A file's own definitions replace those it includes, which replace the library's."""

    def __init__(self, document: Table, path: Path, images: Images) -> None:
        self._folder = path.parent
        self._images = images
        self._named: dict[str, Material] = {}
        self._define(document, path, ())

    def find(self, value: Any) -> Material:
        """The material that an object's `material` key names or spells out."""
        if not isinstance(value, str):
            return self._material(as_table(value), self._folder)
        if value not in self._named:
            known = {*self._named, *library.material_names()}
            if value not in known:
                raise InputError(f"no material named '{value}'; {suggestion(value, known)}")
            self._named[value] = library.material(value)
        return self._named[value]

    def _define(self, document: Table, path: Path, includers: tuple[Path, ...]) -> None:
        if path.resolve() in includers:
            raise InputError("includes itself")
        names = document.get("include", [])
        for index, name in enumerate(names if isinstance(names, list) else [names]):
            with located(f"include[{index}]"):
                included = find_file(path.parent, as_text(name))
                with located(name):
                    content = read_document(included, ("include", "materials"))
                    self._define(content, included, (*includers, path.resolve()))
        with located("materials"):
            definitions = as_table(document.get("materials", {}))
        for name, definition in definitions.items():
            with located(f"materials.{name}"):
                self._named[name] = self._material({"name": name} | as_table(definition), path.parent)

    def _material(self, fields: Table, folder: Path) -> Material:
        if "base" in fields and "type" in fields:
            raise InputError("give `type` or `base`, not both")
        with located("base"):
            base = library.material(as_text(fields.pop("base"))) if "base" in fields else None
        model = type(base) if base else model_named(fields.pop("type", CookTorrance.model))
        check_fields(fields, model, "type", "base")
        for key in (*model.parameters(), *MAPS):
            if isinstance(fields.get(key), str | dict):
                with located(key):
                    fields[key] = self._texture(fields[key], folder)
        return base.replace(**fields) if base else model(**fields)

    def _texture(self, value: str | Table, folder: Path) -> Texture:
        fields: Table = {"image": value} if isinstance(value, str) else dict(value)
        check_fields(fields, Texture)
        if "image" in fields:
            fields["image"] = self._images.read(find_file(folder, as_text(fields["image"])))
        return Texture(**fields)
