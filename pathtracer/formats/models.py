"""Chooses the reader of a model file by its suffix. A reader is imported when a file first needs it."""

import pkgutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pathtracer.errors import InputError
from pathtracer.util import bundled

if TYPE_CHECKING:
    from pathtracer.formats.selection import Selection
    from pathtracer.scene.scene import Scene

_USD = (".usd", ".usda", ".usdc", ".usdz")
MODEL_READERS = {
    ".gltf": "pathtracer.formats.gltf.reader:read_gltf",
    ".glb": "pathtracer.formats.gltf.reader:read_gltf",
    ".obj": "pathtracer.formats.obj.reader:read_obj",
    ".ply": "pathtracer.formats.ply.reader:read_ply",
    ".stl": "pathtracer.formats.stl:read_stl",
    ".fbx": "pathtracer.formats.fbx.reader:read_fbx",
    ".xml": "pathtracer.formats.mitsuba.reader:read_mitsuba",
    ".pbrt": "pathtracer.formats.pbrt.reader:read_pbrt",
    **dict.fromkeys(_USD, "pathtracer.formats.usd.reader:read_usd"),
}
SCENE_SUFFIXES = (*MODEL_READERS, ".toml")
_SELECTABLE = {".gltf": "glTF", ".glb": "glTF", ".xml": "Mitsuba"} | dict.fromkeys(_USD, "USD")


def bundled_scenes() -> list[str]:
    """Returns the names that `load` takes in place of a file."""
    return sorted(path.stem for path in bundled.SCENES.glob("*.toml"))


def start_reader(name: str) -> None:
    """If that is a USD file's name, starts the child process, so that it imports usd-core while we go on."""
    if name.lower().endswith(_USD):
        from pathtracer.formats.usd.calls import start_stage

        with suppress(OSError):  # The reader reports that.
            start_stage()


def read_model(path: Path, selection: "Selection") -> "Scene":
    """Reads the scene in a model file. The caller collects its omissions, and adds its name to them and to errors."""
    if (suffix := path.suffix.lower()) not in MODEL_READERS:
        raise InputError(f"is not a model file; the name of one ends in {', '.join(MODEL_READERS)}")
    selection.check(_SELECTABLE.get(suffix, ""))
    read = pkgutil.resolve_name(MODEL_READERS[suffix])
    return read(path, selection) if suffix in _SELECTABLE else read(path)
