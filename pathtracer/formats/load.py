"""Loads scenes from files and by their bundled names.

It imports little at first, so that a reader's child process can start while the rest is imported.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pathtracer.errors import InputError, located, printable, warn
from pathtracer.formats.models import SCENE_SUFFIXES, bundled_scenes, start_reader
from pathtracer.util import bundled
from pathtracer.util.confinement import Allow

if TYPE_CHECKING:
    from pathtracer.scene.scene import Scene


def is_scene_file(source: str | os.PathLike) -> bool:
    """Tells by the name alone whether `load` would take it. The file is not opened."""
    return os.fspath(source) in bundled_scenes() or Path(source).suffix.lower() in SCENE_SUFFIXES


def load(
    source: str | os.PathLike,
    *,
    strict: bool = False,
    confine: bool = False,
    allow: Allow = None,
    time: float | None = None,
    animation: int | str | None = None,
    variant: int | str | None = None,
    gltf_scene: int | str | None = None,
    subdivision: int | None = None,
    defines: Mapping[str, str | float] | None = None,
) -> "Scene":
    """Read a glTF, GLB, USD, FBX, OBJ, PLY, STL, Mitsuba XML, pbrt or TOML file, or the bundled scene of that name.

    What the file holds and the scene does not is listed in `Scene.warnings` and issued as a
    `PathtracerWarning`. With `strict` it is an `InputError` instead.

    The file may read from its own folder and the working folder, and from those in `allow` and in the variable
    `PATHTRACER_ALLOW`. With `confine`, only its own folder and `allow` count.

    A glTF, USD or TOML file is posed at `time` seconds. A glTF file's `animation`, material `variant` and scene are
    chosen by name or index. A USD file's `variant` is "NAME", "SET=NAME" or "/PRIM{SET=NAME}", or several with commas
    between them, and `subdivision` is the level of its subdivision surfaces. `defines` gives values to a Mitsuba file's
    `$name` parameters.
    """
    name = os.fspath(source)
    start_reader(name)
    from pathtracer.formats.loading import read_scene
    from pathtracer.formats.selection import Selection

    with located(name):
        selection = Selection(
            time=time,
            animation=animation,
            variant=variant,
            gltf_scene=gltf_scene,
            subdivision=subdivision,
            defines=defines,
        )
        path = bundled.SCENES / f"{name}.toml" if name in bundled_scenes() else Path(name)
        scene = read_scene(path, selection, allow, confine)
        if strict and scene.warnings:
            raise InputError(f"refused in strict mode: {'. Also, '.join(scene.warnings)}")
    scene = scene.replace(warnings=[printable(f"{name}: {message}") for message in scene.warnings])
    for message in scene.warnings:
        warn(message, stacklevel=3)
    return scene
