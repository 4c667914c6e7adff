"""What a batch tells training code: COCO's annotations, and the `transforms.json` of NeRF."""

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.analysis.classes import Label, categories
from pathtracer.batches.manifest import Entry, Manifest
from pathtracer.batches.masks import polygons
from pathtracer.errors import InputError, collecting_warnings, located, some_names, warn
from pathtracer.scene.opengl import FROM_OPENCV
from pathtracer.util.atomic import check_writable, replacing

COCO_FILE, TRANSFORMS_FILE = "annotations.json", "transforms.json"
_INFO = {"description": "Rendered by pathtracer"}
_KEPT = ("name", "visible_share", "full_box", "box_3d")
_MALFORMED = (OSError, ValueError, LookupError, TypeError, RecursionError)


class Datasets:
    """The lists of labels in a batch's folder. One that an earlier batch wrote is kept up to date, asked for or not."""

    def __init__(self, folder: Path, manifest: Manifest, coco: bool, transforms: bool) -> None:
        self._folder, self._manifest = folder, manifest
        self._numbers: dict[str, int] = {}
        self._ours: set[str] = set()
        with suppress(*_MALFORMED):
            earlier = json.loads((folder / COCO_FILE).read_bytes())
            if {image["file_name"] for image in earlier["images"]} <= manifest.names():
                self._numbers = {str(each["name"]): int(each["id"]) for each in earlier["categories"]}
                self._ours |= {COCO_FILE} if earlier["info"] == _INFO else set()
        with suppress(*_MALFORMED):
            earlier = json.loads((folder / TRANSFORMS_FILE).read_bytes())
            if {frame["file_path"] for frame in earlier["frames"]} <= manifest.names():
                self._ours |= {TRANSFORMS_FILE} if earlier["camera_model"] == "OPENCV" else set()
        self._asked = {COCO_FILE: coco, TRANSFORMS_FILE: transforms}
        self._names = [name for name, is_asked in self._asked.items() if is_asked or name in self._ours]
        self.needs_annotations = COCO_FILE in self._names

    def check(self, labels: set[Label], projections: set[str], replaced: Iterable[Path]) -> None:
        """Refuses what these files could not hold. The frames whose files are `replaced` no longer count."""
        for name in self._names:
            with located(self._folder / name):
                check_writable(self._folder / name)
        if self._asked[TRANSFORMS_FILE] and projections - {"perspective"}:
            raise InputError(f"{TRANSFORMS_FILE} holds only perspective cameras")
        if self.needs_annotations:
            with collecting_warnings():  # They are given when the file is written.
                categories(labels | _labels_of(self._manifest.others(replaced)), self._numbers)

    def write(self, has_new_frames: bool) -> None:
        names = [name for name in self._names if has_new_frames or self._asked[name]]
        frames = self._manifest.frames() if names else []
        for name in names if frames else []:
            path, needed = self._folder / name, "annotations" if name == COCO_FILE else "intrinsics"
            if lacking := [_file_name(entry) for entry in frames if needed not in entry]:
                cause = "were rendered without --coco" if name == COCO_FILE else "have no perspective camera"
                warn(f"{path} leaves out {some_names(lacking)}, which {cause}")
            entries = [entry for entry in frames if needed in entry]
            document = _coco(entries, self._numbers) if name == COCO_FILE else _transforms(entries)
            with located(path):
                if name not in self._ours and path.exists():
                    kept = next(
                        p for n in count(1) if not (p := path.with_stem(f"{path.stem}.old-{n}")).exists()
                    )
                    warn(
                        f"{path} did not describe the frames of this manifest, and is now {path.rename(kept)}"
                    )
                with replacing(path) as temporary:
                    temporary.write_text(json.dumps(document), encoding="utf-8")


def _file_name(entry: Entry) -> str:
    """A picture if there is one, since few readers take EXR."""
    return min(entry["files"], key=lambda name: name.lower().endswith(".exr"))


def _size(entry: Entry) -> list[int]:
    return list(entry["crop"] or entry["size"])[-2:]


def _labels_of(entries: list[Entry]) -> set[Label]:
    """The classes of all objects in the frames' scenes, whether a camera sees them or not."""
    seen = {
        (each["class_id"], each["class_name"]) for entry in entries for each in entry.get("annotations", ())
    }
    return (seen | {(number, name) for entry in entries for number, name in entry.get("classes", ())}) - {
        (0, "")
    }


def _image_ids(entries: list[Entry]) -> list[int]:
    """A frame's number, unless a frame with other files has taken that."""
    spare = count(max((entry["number"] for entry in entries), default=0) + 1)
    firsts = {entry["number"]: entry for entry in reversed(entries)}
    return [entry["number"] if firsts[entry["number"]] is entry else next(spare) for entry in entries]


def _coco(entries: list[Entry], numbers: dict[str, int]) -> dict[str, Any]:
    """Objects without a class are left out. If none has one, each object's name is its class."""
    images = list(zip(_image_ids(entries), entries, strict=True))
    labels = _labels_of(entries)
    things = [
        (image_id, entry, thing, (thing["class_id"], thing["class_name" if labels else "name"]))
        for image_id, entry in images
        for thing in entry["annotations"]
    ]
    complete = categories(labels or {label for *_, label in things} - {(0, "")}, numbers)
    records = [
        {
            "image_id": image_id,
            "category_id": complete[label][0],
            "bbox": thing["box"],
            "area": thing["area"],
            "iscrowd": 0,
            "segmentation": polygons(thing["mask"], _size(entry)[1], thing["box"]),
            "object_id": thing["id"],
        }
        | {name: thing[name] for name in _KEPT}
        for image_id, entry, thing, label in things
        if thing["area"] and label in complete
    ]
    return {
        "info": _INFO,
        "licenses": [],
        "images": [
            {
                "id": image_id,
                "file_name": _file_name(entry),
                "width": _size(entry)[0],
                "height": _size(entry)[1],
            }
            for image_id, entry in images
        ],
        "categories": [{"id": number, "name": name} for number, name in sorted(set(complete.values()))],
        "annotations": [{"id": number} | record for number, record in enumerate(records, 1)],
    }


def _transforms(entries: list[Entry]) -> dict[str, Any]:
    """Each matrix takes an OpenGL camera to the world. Intrinsics that all frames share are given once too."""
    frames, lenses = [], []
    for entry in entries:
        (fx, _, cx), (_, fy, cy), _ = entry["intrinsics"]
        width, height = _size(entry)
        lens = {"w": width, "h": height, "fl_x": fx, "fl_y": fy, "cx": cx + 0.5, "cy": cy + 0.5}
        lenses.append(lens | {"camera_angle_x": float(2 * np.arctan(width / 2 / fx))})
        matrix = np.linalg.inv(entry["pose"]) @ FROM_OPENCV
        frames.append({"file_path": _file_name(entry), "transform_matrix": matrix.tolist()} | lenses[-1])
    shared = lenses[0] if lenses and all(lens == lenses[0] for lens in lenses) else {}
    return {"camera_model": "OPENCV", **shared, "frames": frames}
