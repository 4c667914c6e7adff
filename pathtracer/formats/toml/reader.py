"""Reads our own scene files, which docs/scene-files.md describes."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pathtracer.analysis.defaults import is_kept_dark, kept_dark
from pathtracer.errors import InputError, located
from pathtracer.formats.ies import Profiles
from pathtracer.formats.paths import find_file
from pathtracer.formats.reading import Images
from pathtracer.formats.toml.materials import Materials
from pathtracer.formats.toml.media import Media
from pathtracer.formats.toml.objects import Objects, read_motion
from pathtracer.formats.toml.tables import (
    Table,
    as_table,
    as_text,
    check_fields,
    check_keys,
    one_of,
    read_document,
    within_range,
)
from pathtracer.images.color import css_color
from pathtracer.scene.base import Description
from pathtracer.scene.camera import Camera
from pathtracer.scene.light import Light
from pathtracer.scene.lights import LIGHT_KINDS
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.lights.sky import Sky
from pathtracer.scene.opencv import camera_fields
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.settings import Settings
from pathtracer.staging import area_light

_SECTIONS = (
    "include",
    "settings",
    "environment",
    "sky",
    "backdrop",
    "materials",
    "media",
    "medium",
    "objects",
    "lights",
    "cameras",
)

_LIGHT_LIMITS = {"color": math.inf, "radiance": math.inf, "intensity": math.inf, "albedo": 1}
_OF_AREA_LIGHT = (
    "position",
    "target",
    "size",
    "intensity",
    "color",
    "name",
    "motion",
    "visible_to_camera",
    "casts_shadows",
)
_CALIBRATION = ("intrinsics", "pose", "size")
_Entry = TypeVar("_Entry")
_Record = TypeVar("_Record", bound=Description)


def read_toml(path: Path) -> Scene:
    document = read_document(path, _SECTIONS)
    if not document.keys() & {"objects", "environment", "sky", "lights", "cameras"}:
        raise InputError("holds no [[objects]], [[lights]], [[cameras]] or [environment]")
    images, profiles = Images(), Profiles()
    _clamp_lights(document)
    with located("settings"):
        settings = _record(Settings, as_table(document.get("settings", {})))
    cameras = _each(document, "cameras", _camera)
    sources = _each(document, "lights", lambda fields: _light(fields, path.parent, images, profiles))
    lights = [source for source in sources if isinstance(source, Light)]
    lamps = [source for source in sources if isinstance(source, Object)]
    media = Media(document, path.parent)
    with located("medium"):
        medium = media.find(document["medium"]) if "medium" in document else None
    objects = Objects(path.parent, Materials(document, path, images), media, bool(cameras))
    parts = _each(document, "objects", objects.place)
    with located("environment"):
        environment = _environment(document, path.parent, images)
    if "sky" in document:
        if environment:
            raise InputError("give [sky] or [environment], not both")
        with located("sky"):
            sky = _record(Sky, as_table(document["sky"]))
        environment, lights = sky.environment(), [*lights, *sky.lights()]
    scene = Scene(
        objects=[placed for part in parts for placed in part.objects] + lamps,
        lights=lights + [light for part in parts for light in part.lights],
        cameras=cameras,
        environment=environment,
        medium=medium,
        backdrop=_backdrop(document.get("backdrop"), path.parent, images),
        settings=settings,
    )
    return kept_dark(scene) if any(map(is_kept_dark, parts)) else scene


def _clamp_lights(document: Table) -> None:
    lights = document.get("lights")
    tables = lights if isinstance(lights, list) else []
    for table in document.get("environment"), document.get("sky"), *tables:
        for key, high in _LIGHT_LIMITS.items():
            if isinstance(table, dict) and key in table:
                table[key] = within_range(table[key], 0, high, key)


def _each(document: Table, section: str, read: Callable[[Table], _Entry]) -> list[_Entry]:
    entries = document.get(section, [])
    if not isinstance(entries, list):
        raise InputError(f"{section}: should be a list of tables; head each one [[{section}]]")
    results = []
    for index, entry in enumerate(entries):
        with located(f"{section}[{index}]"):
            results.append(read(as_table(entry)))
    return results


def _record(kind: type[_Record], fields: Table) -> _Record:
    check_fields(fields, kind)
    return kind(**fields)


def _backdrop(value: Any, folder: Path, images: Images) -> Any:
    if isinstance(value, str) and not css_color(value):
        with located("backdrop"):
            return images.read(find_file(folder, value))
    if isinstance(value, dict) and isinstance(value.get("image"), str):
        with located("backdrop"):
            return value | {"image": _light_image(value["image"], value, folder, images)}
    if isinstance(value, bool | dict):
        raise InputError("backdrop: should be a colour or the name of an image")
    return value


def _light_image(name: str, fields: Table, folder: Path, images: Images) -> Any:
    """Reads an image of light. If the `fields` name its colour space, the light is left to convert it."""
    path = find_file(folder, name)
    return images.read(path) if fields.get("color_space", "auto") == "auto" else images.picture(path)


def _camera(fields: Table) -> Camera:
    fields |= read_motion(fields)
    if fields.keys() & {"intrinsics", "pose"}:
        for name in _CALIBRATION:
            if name not in fields:
                raise InputError(f"{name} is missing")
        intrinsics, pose, size = map(fields.pop, _CALIBRATION)
        calibrated = camera_fields(intrinsics, pose, size, fields.get("projection") == "fisheye")
        for name in sorted(fields.keys() & calibrated.keys()):
            raise InputError(f"{name}: follows from intrinsics and pose, so leave it out")
        fields |= calibrated
    return _record(Camera, fields)


def _light(fields: Table, folder: Path, images: Images, profiles: Profiles) -> Light | Object:
    if "type" not in fields:
        raise InputError(f"type is missing; expected one of: {', '.join(LIGHT_KINDS)}, area")
    fields |= read_motion(fields)
    if isinstance(fields.get("image"), str):
        with located("image"):
            fields["image"] = _light_image(fields["image"], fields, folder, images)
    if isinstance(fields.get("profile"), str):
        with located("profile"):
            fields["profile"] = profiles.read(find_file(folder, fields["profile"]))
    if kind := one_of(fields.pop("type"), {**LIGHT_KINDS, "area": None}, "light type"):
        return _record(kind, fields)
    if "profile" in fields:
        raise InputError('profile: an area light has none; use type = "panel"')
    check_keys(fields, _OF_AREA_LIGHT)
    if "position" not in fields:
        raise InputError("position is missing")
    return area_light(**fields)


def _environment(document: Table, folder: Path, images: Images) -> Environment | None:
    if "environment" not in document:
        return None
    fields = as_table(document["environment"])
    if "cube" in fields and "radiance" not in fields:
        names = fields.pop("cube")
        names = names if isinstance(names, list) else []  # `from_cube` refuses any count but six.
        check_fields(fields, Environment)
        with located("cube"):
            faces = [_light_image(as_text(name), fields, folder, images) for name in names]
            return Environment.from_cube(faces, **fields)
    if isinstance(fields.get("radiance"), str):
        with located("radiance"):
            fields["radiance"] = _light_image(fields["radiance"], fields, folder, images)
    return _record(Environment, fields)
