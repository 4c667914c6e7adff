"""Reads the `[[objects]]` of a TOML scene: shapes, model files and inline meshes, each with its placement."""

import inspect
from contextlib import suppress
from pathlib import Path

import numpy as np

from pathtracer.analysis.defaults import is_kept_dark
from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.models import read_model
from pathtracer.formats.paths import find_file
from pathtracer.formats.repairs import finite_rows
from pathtracer.formats.selection import Selection
from pathtracer.formats.toml.materials import Materials
from pathtracer.formats.toml.media import Media
from pathtracer.formats.toml.tables import Table, as_table, as_text, check_fields, check_keys, one_of
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.motion import Motion
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import affine_matrix, look_at, transform
from pathtracer.shapes import SHAPES

_SOURCES = ("shape", "file", "positions")
_STEPS = ("translate", "rotate", "scale", "look_at")
_FIELDS = ("id", "class_id", "class_name", "shadow_catcher", "holdout", "visible_to_camera", "casts_shadows")
_COMMON = ("name", "material", "medium", "movable", "motion", "matrix", *_STEPS, *_FIELDS)


class Objects:
    """Turns entries into objects and lights. Equal shapes, and equal files, share their meshes."""

    def __init__(self, folder: Path, materials: Materials, media: Media, has_cameras: bool) -> None:
        self._folder, self._has_cameras = folder, has_cameras
        self._materials, self._media = materials, media
        self._shapes: dict[str, Mesh] = {}
        self._models: dict[tuple[Path, str], Scene] = {}

    def place(self, entry: Table) -> Scene:
        content = self._content({key: value for key, value in entry.items() if key not in _COMMON})
        matrix = _placement(entry)
        with located("name"):
            name = as_text(entry.get("name", ""))
        with located("material"):
            material = self._materials.find(entry["material"]) if "material" in entry else None
        with located("medium"):
            medium = self._media.find(entry["medium"]) if "medium" in entry else None
        own = {key: entry[key] for key in _FIELDS if key in entry} | read_motion(entry)
        if own.get("motion") and any(part.motion for part in content.objects):
            omissions.add("a `motion` replaces the animation of its placed file", name)
        objects = [
            part.replace(
                material=material or part.material,
                medium=medium or part.medium,
                transform=matrix @ part.transform,
                name=_part_name(name, part.name, len(content.objects)),
                movable=entry.get("movable", False),
                **{"id": None} | own,
            )
            for part in content.objects
        ]
        lights = [
            light.placed(matrix).replace(
                motion=own.get("motion") or (light.motion and light.motion.following(matrix))
            )
            for light in content.lights
        ]
        return Scene(objects, lights=lights, environment=0 if is_kept_dark(content) else None)

    def _content(self, fields: Table) -> Scene:
        sources = [key for key in _SOURCES if key in fields]
        if not sources:
            check_keys(fields, [*_SOURCES, *_COMMON, *Mesh.model_fields])
        if len(sources) != 1:
            raise InputError("give exactly one of `shape`, `file`, or `positions` with `triangles`")
        if "file" in fields:
            check_keys(fields, ["file", *Selection.model_fields, *_COMMON])
            return self._model(as_text(fields.pop("file")), Selection(**fields))
        if "shape" in fields:
            return Scene([Object(self._shape(fields))])
        check_keys(fields, [*Mesh.model_fields, *_COMMON])
        for name in fields.keys() & {"normals", "uvs", "colors"}:
            with suppress(ValueError, TypeError):  # `Mesh` reports what is wrong with it.
                if (rows := np.array(fields[name])).ndim == 2 and rows.dtype.kind == "f":
                    fields[name] = finite_rows(name, rows)
        return Scene([Object(Mesh(**fields))])

    def _shape(self, fields: Table) -> Mesh:
        make = one_of(fields.pop("shape"), SHAPES, "shape")
        defaults = {name: parameter.default for name, parameter in inspect.signature(make).parameters.items()}
        check_keys(fields, ["shape", *defaults, *_COMMON])
        key = repr((make.__name__, defaults | fields))
        if key not in self._shapes:
            self._shapes[key] = make(**fields)
        return self._shapes[key]

    def _model(self, name: str, selection: Selection) -> Scene:
        path = find_file(self._folder, name)
        key = path.resolve() if path.is_file() else path, repr(selection)
        if key not in self._models:
            with located(name), omissions.collecting() as omitted:
                self._models[key] = model = read_model(path, selection)
            for message in omitted.messages():
                omissions.add(f"{name}: {message}")
            if model.cameras and not self._has_cameras:
                omissions.add("add [[cameras]]: the cameras of a placed file are left out", name)
            if model.medium:
                omissions.add("the medium that fills the whole of a placed file is left out", name)
            if model.environment and not is_kept_dark(model):
                omissions.add("the environment of a placed file is left out", name)
        return self._models[key]


def read_motion(entry: Table) -> Table:
    """Returns an entry's `motion` as a keyword, if it has one. Its `transforms` have an object's keys of placement."""
    if "motion" not in entry:
        return {}
    with located("motion"):
        fields = as_table(entry["motion"])
        check_fields(fields, Motion)
        if isinstance(keys := fields.get("transforms"), list):
            fields["transforms"] = []
            for index, key in enumerate(keys):
                with located(f"transforms[{index}]"):
                    check_keys(as_table(key), ["matrix", *_STEPS])
                    fields["transforms"].append(_placement(key))
        return {"motion": Motion(**fields)}


def _part_name(name: str, part: str, part_count: int) -> str:
    return f"{name}/{part}" if name and part and part_count > 1 else name or part


def _placement(entry: Table) -> np.ndarray:
    steps = {key: entry[key] for key in _STEPS if key in entry}
    if "look_at" in steps and "matrix" not in entry:
        if "rotate" in steps:
            raise InputError("give `look_at` or `rotate`, not both")
        with located("look_at"):
            aimed = look_at(steps.get("translate", (0, 0, 0)), steps["look_at"])
        return aimed @ transform(scale=steps.get("scale", 1))
    if "matrix" not in entry:
        return transform(**steps)
    if steps:
        raise InputError(f"give `matrix` or `{next(iter(steps))}`, not both")
    try:
        return affine_matrix(entry["matrix"])
    except ValueError as error:
        raise InputError(f"matrix: {error}") from None
