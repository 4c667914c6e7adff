"""Finds a material by its name in the library, or by the name of its file."""

import os
from pathlib import Path
from typing import Any

from pathtracer.errors import InputError, collecting_warnings, located, printable, warn
from pathtracer.formats import omissions
from pathtracer.formats.reading import Images
from pathtracer.scene import library
from pathtracer.scene.material import Material
from pathtracer.util.confinement import Allow, Confinement, confined_to


def material(
    name: str | os.PathLike,
    /,
    *,
    strict: bool = False,
    confine: bool = False,
    allow: Allow = None,
    **changes: Any,
) -> Material:
    """Returns the library's material of that name, or that of a MaterialX file, with some parameters changed.

    "file.mtlx#Name" chooses one of several materials. `strict`, `confine` and `allow` apply to a file as in `load`.
    """
    name = os.fspath(name)
    if not (match := library.MATERIAL_FILE.fullmatch(name)):
        return library.material(name, **changes)
    path = Path(match["file"])
    with located(match["file"]):
        rule = Confinement(path, allow, confine)
        with confined_to(rule), omissions.collecting() as omitted, collecting_warnings() as repairs:
            found = read_material_file(path, match["name"], Images(as_viewed=False))
        messages = [*omitted.messages(), *repairs]
        if strict and messages:
            raise InputError(f"refused in strict mode: {'. Also, '.join(messages)}")
    for message in messages:
        warn(printable(f"{match['file']}: {message}"), stacklevel=3)
    return found.replace(**changes)


def read_material_file(path: Path, name: str | None, images: Images) -> Material:
    from pathtracer.formats.materialx.reader import read_materialx

    return read_materialx(path, name or "", images)
