"""Splits MTL files into the statements of each named material. `mtl_materials` gives them their meaning."""

import re
from pathlib import Path

from pathtracer.errors import InputError, as_name, located
from pathtracer.formats import omissions
from pathtracer.formats.obj.mtl_materials import convert
from pathtracer.formats.obj.mtl_statements import Statements
from pathtracer.formats.paths import find_exported_file
from pathtracer.formats.reading import Images, read_bytes, utf8_bytes
from pathtracer.scene.material import Material
from pathtracer.util.files import encoding_hint


def checked_text(data: bytes) -> bytes:
    """Returns an OBJ or MTL file as UTF-8, apart from any bytes of an older encoding. It may be padded with zeros."""
    text = utf8_bytes(data)
    if b"\0" in text.rstrip(b"\0"):
        raise InputError("has zero bytes, so it is not text")
    return text


def decode(line: bytes) -> str:
    """Keeps bytes that are not UTF-8 as surrogates. Files that were joined may have a byte-order mark on any line."""
    return line.decode(errors="surrogateescape").removeprefix("\ufeff")


def uncommented(name: str) -> str:
    """Removes a comment from a name. A `#` before a digit starts none, since 3ds Max writes "Material #25"."""
    return as_name(re.sub(r"\s+#(?!\d).*", "", name))


class Library:
    """Holds an OBJ file's materials. Each is interpreted, and its images are decoded, when a face first uses it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._images = folder, Images(as_viewed=False)
        self._files: set[Path] = set()
        self._definitions: dict[str, Statements] = {}
        self._materials: dict[str, Material] = {}

    def add(self, names: str) -> None:
        """Reads the files that follow `mtllib`: one name, which may have spaces, or several."""
        whole = find_exported_file(self._folder, names)
        several = [find_exported_file(self._folder, name) for name in names.partition(" #")[0].split()]
        for path in several if not whole.is_file() and any(map(Path.is_file, several)) else [whole]:
            if not path.is_file():
                message = f"a material file is missing, so its materials are left out{encoding_hint(path)}"
                omissions.add(message, path.name)
            elif path not in self._files:
                self._files.add(path)
                with located(path.name):
                    self._read(path)

    def find(self, name: str) -> Material | None:
        if name not in self._definitions:
            if name not in ("", "(null)", "None"):  # Blender writes these for no material.
                omissions.add(
                    "a material is not defined, so its faces have none; add it to the MTL file", name
                )
            return None
        if name not in self._materials:
            with located(self._definitions[name].path.name):
                self._materials[name] = convert(self._definitions[name])
        return self._materials[name]

    def _read(self, path: Path) -> None:
        text = checked_text(read_bytes(path))
        current = None
        for number, line in enumerate(text.rstrip(b"\0").splitlines(), 1):
            keyword, rest = [*decode(line).strip().split(maxsplit=1), "", ""][:2]
            if keyword.lower() == "newmtl":
                name = uncommented(rest)
                current = Statements(name, path, self._images)
                if self._definitions.setdefault(name, current) is not current:
                    omissions.add("a material is defined twice; the first definition is used", name)
            elif keyword and not keyword.startswith("#"):
                if current is None:
                    raise InputError(f"line {number}: {keyword[:40]!r} comes before any newmtl")
                current.add(keyword, rest, number)
