"""Writes scenes to files."""

import os
from pathlib import Path

from pathtracer.errors import InputError, located, warn
from pathtracer.formats import omissions
from pathtracer.scene.scene import Scene
from pathtracer.util.atomic import check_not_inputs, check_writable, replacing


def save(scene: Scene, path: str | os.PathLike[str], *, strict: bool = False) -> None:
    """Writes a scene as one `.glb` or `.gltf` file.

    What glTF cannot hold, or holds only approximately, is issued as a `PathtracerWarning` that says what was done. With
    `strict` it is an `InputError` instead, and nothing is written.
    """
    for message in write_scene(scene, path, strict):
        warn(message, stacklevel=3)


def write_scene(scene: Scene, path: str | os.PathLike[str], strict: bool) -> list[str]:
    """Does what `save` does, but returns the warnings."""
    from pathtracer.formats.gltf.writing.writer import gltf_document

    if not isinstance(scene, Scene):
        raise InputError(f"scene: should be a Scene, such as load() gives, got {repr(scene)[:60]}")
    scene, path = scene.with_origins(), check_scene_output(path)
    check_not_inputs([path], scene.files)
    with located(path):
        with omissions.collecting() as omitted:
            document = gltf_document(scene)
        messages = omitted.messages()
        if strict and (scene.warnings or messages):
            raise InputError(f"refused in strict mode: {'. Also, '.join(scene.warnings + messages)}")
        parts = document.as_glb() if path.suffix.lower() == ".glb" else document.as_gltf()
        with replacing(path) as temporary, temporary.open("wb") as file:
            file.writelines(parts)
    return [f"{path}: {message}" for message in messages]


def check_scene_output(path: str | os.PathLike[str]) -> Path:
    path = Path(path)
    with located(path):
        if path.suffix.lower() not in (".glb", ".gltf"):
            raise InputError("the output should end in .glb or .gltf")
        check_writable(path)
    return path
