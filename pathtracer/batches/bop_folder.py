"""Keeps the folder `bop` of a batch up to date with its manifest."""

import json
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from pathtracer.analysis.classes import Label, categories
from pathtracer.analysis.digest import content_hash
from pathtracer.batches.files import BatchFiles, keep_as_old, write_json
from pathtracer.batches.manifest import Manifest
from pathtracer.batches.survey import Survey
from pathtracer.datasets import bop, coco
from pathtracer.datasets.entries import Entry, file_name
from pathtracer.datasets.models import Model, Shape, Thing, labelled_things
from pathtracer.errors import InputError, RefusedError, collecting_warnings, located, some_names, warn
from pathtracer.film.image import Image, picture
from pathtracer.formats.png import data_png_bytes, png_bytes
from pathtracer.options.path import Options
from pathtracer.rendering.outputs import Outputs
from pathtracer.scene.scene import Scene
from pathtracer.util.atomic import check_writable, replacing

Poses = dict[int, dict[str, Any]]  # It has records of `scene_gt.json`, by the ids of their things.
_ONE_MODEL = "BOP has one rigid model for a class, so give each shape and size a class of its own"


class _Stored(BaseModel):
    """Describes a model's file. A frame that was labelled for another `key` no longer fits it."""

    name: str
    key: str
    meshes: str
    corners: list[tuple[float, float, float]]
    centre: tuple[float, float, float]
    info: dict[str, float]

    def matches(self, shape: Shape) -> bool:
        return Shape(self.meshes, np.array(self.corners)).matches(shape)


class _Info(BaseModel):
    """This is `dataset_info.json`. `scenes` has the first output of each scene, and `images` the frames' own files."""

    description: str
    scenes: list[str] = Field(default_factory=list)
    objects: dict[int, _Stored] = Field(default_factory=dict)
    images: list[str] = Field(default_factory=list)


class BopFolder:
    """Each name of a first output, such as `####.png`, is a scene of its own, since its numbers may be another's."""

    def __init__(self, written: BatchFiles, manifest: Manifest) -> None:
        self._path, self._pattern, self._manifest = written.folder / bop.FOLDER, written.name, manifest
        earlier = _read(self._path / bop.INFO_FILE)
        self.is_ours = bool(earlier and set(earlier.images) <= manifest.names())
        self._info = earlier if earlier and self.is_ours else _Info(description=coco.INFO["description"])
        self._numbers: dict[Label, Label] = {}
        self._by_name = False
        self._labels: set[Label] = set()
        self._earlier_numbers: dict[str, int] = {}
        self._needed: set[tuple[int, str]] = set()  # Frames that stay have these models, by id and key.
        self._settled: set[int] = set()  # This batch has verified or written these models.

    @property
    def class_numbers(self) -> dict[str, int]:
        return {stored.name: number for number, stored in self._info.objects.items()}

    def check(self, found: Survey, staying: list[Entry], numbers: dict[str, int]) -> None:
        """Refuses classes with several shapes. `numbers` are those that names of classes had before."""
        folder = self._path.resolve()
        for path in found.inputs:
            if path.resolve().is_relative_to(folder):
                raise RefusedError(f"{self._path}: the output would overwrite a folder that holds {path}")
        with located(self._path):
            if self._path.is_dir():
                check_writable(self._path / bop.INFO_FILE)
        labels = found.labels | coco.labels_of(staying)
        self._by_name = not labels
        shapes = found.shapes_by_name if self._by_name else found.shapes
        with collecting_warnings():  # These warnings are given when the first frame is labelled.
            complete = categories(labels | set(shapes), numbers)
        self._labels, self._earlier_numbers = set(complete), dict(numbers)
        self._needed = {model for entry in staying for model in _models_of(entry)}
        firsts: dict[int, Shape] = {}
        for label in shapes:
            number, name = complete[label]
            if not all(map(firsts.setdefault(number, shapes[label][0]).matches, shapes[label])):
                raise InputError(f"the class '{name}' has things of several shapes; {_ONE_MODEL}")
            self._check_replaceable(number, firsts[number])

    def _check_replaceable(self, number: int, shape: Shape) -> None:
        stored = self._info.objects.get(number)
        if stored and self._is_needed(number) and not stored.matches(shape):
            raise InputError(f"the class '{stored.name}' has another shape in other frames; {_ONE_MODEL}")

    def _is_needed(self, number: int) -> bool:
        return number in self._settled or (number, self._info.objects[number].key) in self._needed

    def open(self) -> None:
        with located(self._path):
            if (
                not self.is_ours
                and self._path.exists()
                and (self._path.is_file() or any(self._path.iterdir()))
            ):
                keep_as_old(self._path)
            if self._pattern not in self._info.scenes:
                self._info.scenes.append(self._pattern)
            self._scene = self._info.scenes.index(self._pattern)
            self._folder = self._path / bop.scene_folder(self._scene)
            self._path.mkdir(exist_ok=True)
            self._save_info()
            for name in bop.frame_files(0, 1):
                (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._path / bop.MODELS_FILE).parent.mkdir(exist_ok=True)

    def poses(self, scene: Scene, options: Options) -> Poses | None:
        """Returns the pose of each thing, and writes any model that is new. BOP may be unable to hold the camera."""
        if not (options.silhouettes and bop.holds(options.camera)):
            return None
        poses, view = {}, options.camera.view_matrix("opencv")
        for thing in labelled_things(scene, self._by_name):
            number = self._settle(thing)
            to_camera = view @ thing.frame
            to_camera[:3, 3] += to_camera[:3, :3] @ self._info.objects[number].centre
            poses[thing.id] = bop.pose(number, to_camera)
        return poses

    def _settle(self, thing: Thing) -> int:
        """Returns the number of a thing's model. Its file is written anew, unless other frames depend on it."""
        if thing.label not in self._numbers:
            self._labels.add(thing.label)
            self._earlier_numbers |= {name: number for number, name in self._numbers.values()}
            self._numbers = categories(self._labels, self._earlier_numbers)
        (number, name), shape = self._numbers[thing.label], thing.shape
        self._check_replaceable(number, shape)
        stored, path = self._info.objects.get(number), self._path / bop.model_file(number)
        if not (stored and self._is_needed(number) and path.is_file()):
            model = Model.of(thing)
            is_same = stored and stored.matches(shape)
            if stored and not is_same:
                del self._info.objects[number]
                self._save_info()  # If the batch is killed now, no record claims the wrong file.
            with located(path), replacing(path) as temporary:
                temporary.write_bytes(model.ply())
            self._info.objects[number] = _Stored(
                name=name,
                key=stored.key if stored and is_same else content_hash([shape.meshes, shape.corners])[:16],
                meshes=shape.meshes,
                corners=shape.corners.tolist(),
                centre=model.centre.tolist(),
                info=model.info(),
            )
            self._save_info()
        self._settled.add(number)
        return number

    def has(self, entry: Entry, poses: Poses | None = None) -> bool:
        """Tells whether a finished frame's labels are all there, and are for the present models and these `poses`."""
        if "bop" not in entry or entry["bop"]["scene"] >= len(self._info.scenes):
            return False
        record, objects = entry["bop"], self._info.objects
        if poses is not None:
            numbers = {id_: pose["obj_id"] for id_, pose in poses.items()}
            shown = [
                numbers[each["id"]]
                for each in entry["annotations"]
                if each["full_box"] and each["id"] in numbers
            ]
            if record["scene"] != self._scene or shown != [pose["obj_id"] for pose in record["poses"]]:
                return False
        folder = self._path / bop.scene_folder(record["scene"])
        paths = [folder / name for name in bop.frame_files(entry["number"], len(record["poses"]))]
        fits = all(number in objects and objects[number].key == key for number, key in _models_of(entry))
        return fits and self._manifest.has_intact(entry, paths)

    def add(self, entry: Entry, poses: Poses, image: Image, outputs: Outputs) -> tuple[Entry, list[Path]]:
        """Writes a frame's images once its `outputs` are saved. Returns its entry with its labels, and the paths."""
        number, labels = entry["number"], bop.FrameLabels(image, set(poses))
        contents, infos = [_picture(image, outputs), data_png_bytes(labels.depth)], []
        for whole, visible, info in labels.masks():
            contents += [data_png_bytes(mask * np.uint8(255)) for mask in (whole, visible)]
            infos.append(info)
        paths = [self._folder / name for name in bop.frame_files(number, len(infos))]
        with located(self._folder):
            # The manifest's hashes tell if one of these many small files is cut short, so none waits for the disk.
            for path, content in zip(paths, contents, strict=True):
                path.unlink(missing_ok=True)
                path.write_bytes(content)
            for index in count(len(infos)):
                stale = [
                    path for name in bop.mask_files(number, index) if (path := self._folder / name).exists()
                ]
                if not stale:
                    break
                for path in stale:
                    path.unlink()
        listed = [poses[id_] for id_ in labels.ids]
        record = {"scene": self._scene, "depth_scale": labels.scale, "poses": listed, "infos": infos}
        return entry | {
            "bop": record | {"models": [self._info.objects[each["obj_id"]].key for each in listed]}
        }, paths

    def write(self, frames: list[Entry]) -> None:
        held = [self.has(entry) for entry in frames]
        entries = [entry for entry, is_held in zip(frames, held, strict=True) if is_held]
        if lacking := [file_name(entry) for entry, is_held in zip(frames, held, strict=True) if not is_held]:
            warn(
                f"{self._path} leaves out {some_names(lacking)}, which have no pinhole camera, were rendered "
                "without --bop or with other models, or have lost their masks"
            )
        self._info.images = [file_name(entry) for entry in entries]
        self._save_info()
        for scene in range(len(self._info.scenes)):
            folder = self._path / bop.scene_folder(scene)
            documents = bop.scene_documents([entry for entry in entries if entry["bop"]["scene"] == scene])
            for name in documents if folder.is_dir() else ():
                write_json(folder / name, documents[name])
        infos = {number: stored.info for number, stored in sorted(self._info.objects.items())}
        write_json(self._path / bop.MODELS_FILE, _with_additions(infos, self._path / bop.MODELS_FILE))
        if entries:
            write_json(self._path / bop.CAMERA_FILE, bop.camera_document(entries[0]))

    def _save_info(self) -> None:
        write_json(self._path / bop.INFO_FILE, self._info.model_dump())


def _read(path: Path) -> _Info | None:
    try:
        info = _Info.model_validate(json.loads(path.read_bytes()))
    except (OSError, ValueError, RecursionError):
        return None
    return info if info.description == coco.INFO["description"] else None


def _with_additions(infos: dict[int, dict[str, float]], path: Path) -> dict[int, Any]:
    """Keeps what a user has added to the records of `models_info.json`, such as a model's symmetries."""
    try:
        earlier = json.loads(path.read_bytes())
        return {number: {**earlier.get(str(number), {}), **info} for number, info in infos.items()}
    except (OSError, ValueError, TypeError, AttributeError, RecursionError):
        if path.exists():
            keep_as_old(path)
        return infos


def _models_of(entry: Entry) -> Iterable[tuple[int, str]]:
    record = entry.get("bop", {})
    return zip((pose["obj_id"] for pose in record.get("poses", ())), record.get("models", ()), strict=True)


def _picture(image: Image, outputs: Outputs) -> bytes:
    for path in outputs.paths:
        if path.suffix.lower() == ".png":
            with located(path):
                return path.read_bytes()
    return png_bytes(*picture(image, *outputs.look))
