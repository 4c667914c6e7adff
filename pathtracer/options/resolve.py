"""Joins the options that a caller gives with the scene's own settings."""

import math
import os
from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypeVar

from pathtracer.analysis.defaults import framing_camera
from pathtracer.errors import InputError, located, suggestion
from pathtracer.formats.load import load
from pathtracer.options.path import Options
from pathtracer.options.raster import RasterOptions
from pathtracer.options.view import ViewOptions
from pathtracer.scene.camera import Camera
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import MAX_SAMPLES, Settings
from pathtracer.staging import RELEASED_STUDIO, Stage, is_studio, key_shadow, released_studio_lighting
from pathtracer.util.confinement import Allow

Source = Scene | str | os.PathLike[str]
DEFAULT_HEIGHT = 512
_Kind = TypeVar("_Kind", bound=ViewOptions)


def prepare(source: Source, env: Any, strict: bool, stage: Stage | None = None, allow: Allow = None) -> Scene:
    """Loads the scene, puts the stage and `env` around it, and adds the files of images that were read in Python."""
    scene = source if isinstance(source, Scene) else load(source, strict=strict, allow=allow)
    scene = stage.around(scene) if stage else scene
    if isinstance(env, str | os.PathLike):
        with located("env"):
            env = (
                released_studio_lighting()
                if os.fspath(env) == RELEASED_STUDIO
                else Environment.linear_rgb(env)
            )
    scene = (scene if env is None else scene.replace(environment=env)).with_origins()
    if strict and scene.warnings:
        raise InputError(scene.warnings[0])
    return scene


def resolve_options(scene: Scene, given: Mapping[str, Any]) -> Options:
    """Validates the keywords of a render. One that is missing or None takes the scene's value, or its default."""
    implied: dict[str, Any] = {"strategy": "bsdf"} if given.get("integrator") == "naive" else {}
    if given.get("target_error") is not None or given.get("time_limit") is not None:
        # The scene's own `spp` does not cap such a render. A wrong `first_sample` is left for `Options` to refuse.
        first = given.get("first_sample")
        implied["spp"] = max(1, MAX_SAMPLES - (max(int(first), 0) if isinstance(first, Integral) else 0))
    has_glass = scene.backdrop is not None and any(
        item.material and item.material.transmits for item in scene.objects
    )
    implied |= {"transparent_glass": True} if has_glass else {}
    implied["smooth_terminator"] = is_studio(scene)
    options = _resolve(
        Options, scene, dict(given) | {k: v for k, v in implied.items() if given.get(k) is None}
    )
    if options.silhouettes:
        options = options.replace(annotate=True, aovs=tuple(dict.fromkeys([*options.aovs, "depth"])))
    if options.annotate and "object_id" not in options.aovs:
        options = options.replace(aovs=(*options.aovs, "object_id"))
    return options.replace(camera=options.camera.at(0)) if options.shutter else options


def resolve_raster_options(scene: Scene, given: Mapping[str, Any]) -> RasterOptions:
    return _resolve(RasterOptions, scene, given)


def _resolve(kind: type[_Kind], scene: Scene, given: Mapping[str, Any]) -> _Kind:
    values = scene.settings.model_dump(include=set(kind.model_fields))
    values |= {name: value for name, value in given.items() if value is not None}
    camera = values.pop("camera", None)
    size = Settings(size=values["size"]).size
    chosen = choose_camera(scene, camera, size)
    aspect = 2 if chosen.projection == "equirectangular" else chosen.aspect
    values["size"] = size or (max(1, round(DEFAULT_HEIGHT * aspect)), DEFAULT_HEIGHT)
    for name in values.keys() & {"motion_camera", "previous_camera"}:
        values[name] = choose_camera(scene, values[name], size)
    return kind(camera=_focused(scene, chosen), **values)


def _focused(scene: Scene, camera: Camera) -> Camera:
    if camera.focus_on is None:
        return camera
    named = [item for item in scene.objects if camera.focus_on in (item.name, item.name.partition("/")[0])]
    if not named:
        known = {item.name for item in scene.objects} - {""}
        advice = suggestion(camera.focus_on, known) if known else "none has a name"
        raise InputError(f"focus_on: no object '{camera.focus_on}'; {advice}")
    offset = scene.replace(objects=named).bounds.mean(axis=0) - camera.position
    depth = math.hypot(*offset) if camera.projection == "fisheye" else offset @ camera.axes()[2]
    if depth <= 0:
        raise InputError(f"focus_on: '{camera.focus_on}' is not in front of the camera")
    return camera.replace(focus_distance=depth)


def choose_camera(scene: Scene, wanted: Camera | str | int | None, size: tuple[int, int] | None) -> Camera:
    """Finds a camera by its name or index. A scene without cameras is framed for an image of the given size."""
    if isinstance(wanted, Camera):
        return wanted
    if wanted is None:
        aspect = size[0] / size[1] if size else 1
        return scene.cameras[0] if scene.cameras else framing_camera(scene, aspect, more=key_shadow(scene))
    by_key = {str(index): camera for index, camera in enumerate(scene.cameras)}
    by_key |= {
        camera.name: camera for camera in reversed(scene.cameras) if camera.name and isinstance(wanted, str)
    }
    if str(wanted) not in by_key:
        known = suggestion(str(wanted), by_key) if by_key else "the scene has none"
        raise InputError(f"no camera '{wanted}'; {known}")
    return by_key[str(wanted)]
