"""What one frame of a batch changes: how the file is read, parts of the scene, and options."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from pathtracer.analysis.defaults import has_light, kept_dark
from pathtracer.analysis.labels import material_labels
from pathtracer.errors import InputError, located, suggestion
from pathtracer.formats.load import load, posed
from pathtracer.formats.selection import Selection, chosen_index
from pathtracer.images.kept_pictures import KeptPictures
from pathtracer.options.path import PathKeywords
from pathtracer.options.resolve import Source, choose_camera, prepare
from pathtracer.scene.camera import Camera
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import Settings
from pathtracer.staging import Stage

Frame = Mapping[str, Any]

MAX_FRAMES = 10**6
_OPTIONS = PathKeywords.options()
_PLAIN_KEYS = {*_OPTIONS, *Selection.model_fields, "number", "scene", "env", "confine", "allow"}
_DOTTED = ["camera.FIELD", "defines.NAME", "environment.FIELD"]
_DOTTED += [f"{kind}.NAME.FIELD" for kind in ("lights", "materials", "objects")]


def check_keys(frame: Frame) -> None:
    for key in frame:
        kind, dot, rest = str(key).partition(".")
        forms = [form for form in _DOTTED if form.startswith(kind + dot)] if dot else []
        if key not in _PLAIN_KEYS and not (forms and rest and str(key).count(".") >= forms[0].count(".")):
            raise InputError(
                f"unknown key '{key}'; {suggestion(str(key), forms or [*_PLAIN_KEYS, *_DOTTED])}"
            )


class FrameBuilder:
    """Reads a file again only when a frame takes something else from it."""

    def __init__(self, source: Source, strict: bool, stage: Stage, fps: float) -> None:
        self._stage, self._interval = stage, 1 / fps
        self._source, self._strict = source, strict
        self._loaded: tuple[object, Scene] | None = None
        self._prepared: tuple[Scene, object, Scene] | None = None
        self._scene_pictures, self._sky_pictures = KeptPictures(), KeptPictures()
        self._framing: Camera | None = None

    def build(self, frame: Frame) -> tuple[Scene, dict[str, Any]]:
        """The scene, and the keywords of its render."""
        scene = self._prepare(frame)
        options = {key: value for key, value in frame.items() if key in _OPTIONS}
        if frame.get("time") is not None and isinstance(options.get("camera"), Camera):
            options["camera"] = options["camera"].at(frame["time"])
        if "motion" in str(options.get("aovs")) and options.get("motion_camera") is None:
            options.setdefault("motion_interval", self._interval)
        was_lit = has_light(scene)
        for key, value in frame.items():
            kind, _, rest = key.partition(".")
            if rest and kind not in ("camera", "defines"):
                with located(key):
                    scene = scene.replace(**_changes(scene, kind, rest, value)).with_origins()
        scene = kept_dark(scene) if was_lit else scene
        size = Settings(size=options.get("size") or scene.settings.size).size
        if options.get("camera") is None and not scene.cameras and "scene" not in frame:
            # The first frame's framing serves all, so that the camera holds still.
            options["camera"] = self._framing = self._framing or choose_camera(scene, None, size)
        if changes := _under("camera", frame):
            with located("camera"):
                options["camera"] = choose_camera(scene, options.get("camera"), size).replace(**changes)
        return scene, options

    def _prepare(self, frame: Frame) -> Scene:
        """Frames with the same scene and sky get the same `Scene`, which is then hashed and packed only once."""
        loaded, env = self._load(frame), frame.get("env")
        if self._prepared is None or self._prepared[0] is not loaded or not _is_same(self._prepared[1], env):
            with self._sky_pictures.reading():
                self._prepared = loaded, env, prepare(loaded, env, self._strict, self._stage)
        return self._prepared[2]

    def _load(self, frame: Frame) -> Scene:
        source = frame.get("scene", self._source)
        selection: dict[str, Any] = {name: frame.get(name) for name in Selection.model_fields}
        selection["defines"] = {**(selection["defines"] or {}), **_under("defines", frame)} or None
        if isinstance(source, Scene):
            camera = frame.get("camera")
            if isinstance(camera, Camera) and camera.motion and not source.has_motion:
                selection["time"] = None
            return posed(source, Selection(**selection))
        selection |= {name: frame[name] for name in ("confine", "allow") if name in frame}
        if self._loaded is None or self._loaded[0] != (source, selection):
            with self._scene_pictures.reading():
                self._loaded = (source, selection), load(source, strict=self._strict, **selection)
        return self._loaded[1]


def _is_same(first: object, second: object) -> bool:
    is_plain = type(first) is type(second) and isinstance(first, str | os.PathLike | float)
    return first is second or (is_plain and first == second)


def _under(kind: str, frame: Frame) -> dict[str, Any]:
    return {key.removeprefix(kind + "."): value for key, value in frame.items() if key.startswith(kind + ".")}


def _changes(scene: Scene, kind: str, rest: str, value: Any) -> dict[str, Any]:
    name, _, field = rest.rpartition(".")
    if kind == "environment":
        if scene.environment is None:
            raise InputError("the scene has no environment")
        return {"environment": scene.environment.replace(**{rest: value})}
    if kind == "materials":
        return {"objects": _with_material_changed(scene, name, {field: value})}
    items: list[Any] = list(getattr(scene, kind))
    for index in _indices(name, items, kind.removesuffix("s")):
        items[index] = items[index].replace(**{field: value})
    return {kind: items}


def _indices(name: str, items: Sequence[Any], kind: str) -> list[int]:
    return [index for index, item in enumerate(items) if item.name == name] or [
        chosen_index(name, items, kind)
    ]


def _with_material_changed(scene: Scene, name: str, changes: dict[str, Any]) -> list[Any]:
    labels = material_labels(scene)
    named = {
        id(o.material): o.material for o, label in zip(scene.objects, labels, strict=True) if label == name
    }
    changed = {key: material.replace(**changes) for key, material in named.items() if material}
    if not changed:
        raise InputError(f"no material '{name}'; {suggestion(name, set(filter(None, labels)))}")
    return [
        o.replace(material=changed[id(o.material)]) if id(o.material) in changed else o for o in scene.objects
    ]
