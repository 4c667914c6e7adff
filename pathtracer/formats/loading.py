"""Reads a scene's file under the rule on which files it may read, and gathers its warnings."""

import re
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from pathtracer.errors import (
    InputError,
    RefusedError,
    collecting_warnings,
    suggestion,
)
from pathtracer.formats import omissions
from pathtracer.formats.models import MODEL_READERS, SCENE_SUFFIXES, bundled_scenes, read_model
from pathtracer.formats.reading import PictureError, listing_picture_faults
from pathtracer.formats.selection import Selection
from pathtracer.scene.scene import Scene
from pathtracer.util.confinement import Allow, Confinement, OutsideError, confined_to, recording_files

# For the `id` of each live mesh that may have been cut from polygons, this has a function that reads its scene again.
mesh_readers: dict[int, Callable[[], Scene]] = {}


def read_scene(path: Path, selection: Selection, allow: Allow, confine: bool) -> Scene:
    defined = (
        folder / value for value in (selection.defines or {}).values() for folder in (path.parent, Path())
    )
    confinement = Confinement(path, allow, confine, defined)
    scene = _read_within(confinement, path, selection)
    _note_reader(scene, partial(_read_within, confinement, path.absolute(), selection))
    return scene


def posed(scene: Scene, selection: Selection) -> Scene:
    """Applies a selection to a TOML or Python scene, which has nothing to select but a time."""
    selection.replace(time=None).check()
    if selection.time and not scene.has_motion:
        raise InputError(
            "time: applies only to a glTF or USD file, or to a scene in which something has a motion"
        )
    return scene if selection.time is None else scene.at(selection.time)


def _note_reader(scene: Scene, read: Callable[[], Scene]) -> None:
    if any(re.search(r"\.(obj|ply)\b", file.name, re.IGNORECASE) for file in scene.files):
        for item in scene.objects:
            if mesh_readers.setdefault(id(item.mesh), read) is read:
                weakref.finalize(item.mesh, mesh_readers.pop, id(item.mesh), None)


def _read_within(confinement: Confinement, path: Path, selection: Selection) -> Scene:
    """Reads the scene. If a picture is missing or refused, it reads again so that the error can name all of them."""
    try:
        with recording_files() as files:
            scene, warnings = _read_with_warnings(confinement, path, selection)
        return scene.replace(files=list(files), warnings=warnings)
    except (PictureError, RefusedError) as error:
        first = error
    with listing_picture_faults() as faults, suppress(InputError):
        _read_with_warnings(confinement, path, selection)
    if outside := [fault.args[0] for fault in faults if isinstance(fault, OutsideError)]:
        raise confinement.refusal(list(dict.fromkeys(outside)))
    others = dict.fromkeys(str(fault) for fault in faults if not str(first).endswith(str(fault)))
    raise type(first)(". Also, ".join([str(first), *others]))


def _read_with_warnings(
    confinement: Confinement, path: Path, selection: Selection
) -> tuple[Scene, list[str]]:
    with confined_to(confinement), omissions.collecting() as omitted, collecting_warnings() as repairs:
        return _read(path, selection), [*omitted.messages(), *repairs]


def _read(path: Path, selection: Selection) -> Scene:
    suffix = path.suffix.lower()
    if suffix == ".toml":
        from pathtracer.formats.toml.reader import read_toml

        return posed(read_toml(path), selection)
    if suffix in MODEL_READERS:
        return read_model(path, selection)
    if not suffix and not path.exists():
        raise InputError(f"no such file or bundled scene; {suggestion(str(path), bundled_scenes())}")
    raise InputError(f"is not a scene file; the name of one ends in {', '.join(SCENE_SUFFIXES)}")
