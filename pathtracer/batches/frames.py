"""Applies what one frame of a batch changes: what is taken from the file, parts of the scene, and options."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.analysis.defaults import has_light, kept_dark
from pathtracer.analysis.labels import material_labels
from pathtracer.errors import InputError, located, suggestion
from pathtracer.formats.load import load
from pathtracer.formats.loading import posed
from pathtracer.formats.selection import Selection, chosen_index
from pathtracer.images.kept_pictures import KeptPictures
from pathtracer.options.path import PathKeywords
from pathtracer.options.resolve import Source, choose_camera, prepare
from pathtracer.scene.camera import Camera
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import Settings
from pathtracer.staging import Stage
from pathtracer.util.memory import resident_bytes

Frame = Mapping[str, Any]

MAX_FRAMES = 10**6
_KEPT_BYTES = 2**30
_OPTIONS = PathKeywords.options()
_PLAIN_KEYS = {*_OPTIONS, *Selection.model_fields, "number", "scene", "env", "turn", "confine", "allow"}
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


class _KeptScenes:
    """Keeps the scenes that the survey of a batch made, so that its frames do not make them again.

    An animation never returns to a time, so all are dropped when the time changes. Once the process has grown by
    `_KEPT_BYTES`, each new scene takes the place of the one before it.
    """

    def __init__(self) -> None:
        self._scenes: dict[tuple, tuple[Scene, tuple]] = {}
        self._time: Any = None
        self._pictures = KeptPictures()
        self._limit = resident_bytes() + _KEPT_BYTES

    def get(self, time: Any, inputs: tuple, make: Callable[[], Scene]) -> Scene:
        """Inputs other than texts and numbers are told apart by their `id`, and so are kept alive with the scene."""
        key = tuple(each if isinstance(each, str | Path | float) else (id(each),) for each in inputs)
        if key not in self._scenes:
            if not np.array_equal(time, self._time):
                self._scenes.clear()
            elif self._scenes and resident_bytes() > self._limit:
                self._scenes.popitem()
            with self._pictures.reading():
                self._time, self._scenes[key] = time, (make(), inputs)
        return self._scenes[key][0]


class SceneReader:
    """Loads or poses the scene of each frame, once for all the frames that select the same from it."""

    def __init__(self, source: Source, strict: bool) -> None:
        self._source, self._strict, self._kept = source, strict, _KeptScenes()

    def read(self, frame: Frame) -> Scene:
        source = frame.get("scene", self._source)
        selection: dict[str, Any] = {name: frame.get(name) for name in Selection.model_fields}
        selection["defines"] = {**(selection["defines"] or {}), **_under("defines", frame)} or None
        if isinstance(source, Scene):
            camera = frame.get("camera")
            if isinstance(camera, Camera) and camera.motion and not source.has_motion:
                selection["time"] = None
            make = partial(posed, source, Selection(**selection))
        else:
            selection |= {name: frame[name] for name in ("confine", "allow") if name in frame}
            make = partial(load, source, strict=self._strict, **selection)
        return self._kept.get(selection["time"], (source, repr(selection)), make)


class FrameBuilder:
    """Makes the scene of each frame. Frames that change nothing in it get the same `Scene`, which is packed once.

    `needs` has seen every scene that was built, and so after a batch's survey those of all its frames.
    """

    def __init__(self, source: Source | SceneReader, strict: bool, stage: Stage, fps: float) -> None:
        from pathtracer.batches.needs import Needs  # The commands start sooner without it.

        self.needs = Needs()
        self._reader = source if isinstance(source, SceneReader) else SceneReader(source, strict)
        self._strict, self._stage, self._interval = strict, stage, 1 / fps
        self._kept = _KeptScenes()
        self._framing: Camera | None = None

    def build(self, frame: Frame) -> tuple[Scene, dict[str, Any]]:
        """Returns the frame's prepared scene, and the keywords of its render."""
        inputs = self._reader.read(frame), frame.get("env")
        scene = self._kept.get(
            frame.get("time"), inputs, partial(prepare, *inputs, self._strict, self._stage)
        )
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
        if frame.get("turn") is not None:
            from pathtracer.batches.turntable import Turntable

            with located("turn"):
                table = Turntable(scene, frame["turn"])
            options["camera"] = table.camera(choose_camera(scene, options.get("camera"), size))
            if options.get("motion_camera") is not None:
                options["motion_camera"] = table.camera(choose_camera(scene, options["motion_camera"], size))
            scene = table.scene()
        self.needs.add(scene)
        return scene, options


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
