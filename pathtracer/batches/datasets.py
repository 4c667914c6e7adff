"""What a batch tells training code: COCO's annotations, and the `transforms.json` of NeRF."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.batches.manifest import Entry
from pathtracer.errors import InputError, located
from pathtracer.film.image import Image
from pathtracer.formats.atomic import replacing
from pathtracer.scene.opengl import FROM_OPENCV

_KEPT = ("name", "visible_share", "full_box", "box_3d")


def with_masks(image: Image) -> list[dict[str, Any]]:
    """The image's annotations, each with the lengths of its runs down the columns, starting outside it."""
    ids = image.aovs["object_id"].T.ravel()
    edges = np.append(np.flatnonzero(np.diff(ids, prepend=ids[:1] + 1)), len(ids))

    def runs(id_: int) -> list[int]:
        own = np.flatnonzero(ids[edges[:-1]] == id_)
        lengths = np.diff([0, *np.column_stack([edges[own], edges[own + 1]]).ravel(), len(ids)]).tolist()
        return lengths if lengths[-1] else lengths[:-1]

    return [thing | {"mask": runs(thing["id"])} for thing in image.metadata["annotations"]]


def _file_name(entry: Entry) -> str:
    """A picture if there is one, since few readers take EXR."""
    return min(entry["files"], key=lambda name: name.lower().endswith(".exr"))


def _size(entry: Entry) -> list[int]:
    return list(entry["crop"] or entry["size"])[-2:]


def coco(entries: list[Entry]) -> dict[str, Any]:
    """Objects without a class are left out. If none has a class id, each class name or else each name gets one."""
    things = [(entry, thing) for entry in entries for thing in entry["annotations"]]
    if any(thing["class_id"] for _, thing in things):
        names = {thing["class_id"]: thing["class_name"] for _, thing in things[::-1] if thing["class_name"]}
        ids = (thing["class_id"] for _, thing in things)
        labels = [(number, names.get(number, f"class {number}")) for number in ids]
    else:
        key = "class_name" if any(thing["class_name"] for _, thing in things) else "name"
        numbers = {
            name: number for number, name in enumerate(sorted({"", *(thing[key] for _, thing in things)}))
        }
        labels = [(numbers[thing[key]], thing[key]) for _, thing in things]
    records = [
        {
            "image_id": entry["number"],
            "category_id": category,
            "bbox": thing["box"],
            "area": thing["area"],
            "iscrowd": 0,
            "segmentation": {"size": _size(entry)[::-1], "counts": thing["mask"]},
            "object_id": thing["id"],
        }
        | {name: thing[name] for name in _KEPT}
        for (entry, thing), (category, _) in zip(things, labels, strict=True)
        if thing["area"] and category
    ]
    return {
        "info": {"description": "Rendered by pathtracer"},
        "licenses": [],
        "images": [
            {
                "id": entry["number"],
                "file_name": _file_name(entry),
                "width": _size(entry)[0],
                "height": _size(entry)[1],
            }
            for entry in entries
        ],
        "categories": [
            {"id": number, "name": name} for number, name in sorted(dict(labels).items()) if number
        ],
        "annotations": [{"id": number} | record for number, record in enumerate(records, 1)],
    }


def transforms(entries: list[Entry]) -> dict[str, Any]:
    """Each matrix takes an OpenGL camera to the world. Intrinsics that all frames share are given once too."""
    frames, lenses = [], []
    for entry in entries:
        if "intrinsics" not in entry:
            raise InputError(f"frame {entry['number']}: transforms.json holds only perspective cameras")
        (fx, _, cx), (_, fy, cy), _ = entry["intrinsics"]
        width, height = _size(entry)
        lens = {"w": width, "h": height, "fl_x": fx, "fl_y": fy, "cx": cx + 0.5, "cy": cy + 0.5}
        lenses.append(lens | {"camera_angle_x": float(2 * np.arctan(width / 2 / fx))})
        matrix = np.linalg.inv(entry["pose"]) @ FROM_OPENCV
        frames.append({"file_path": _file_name(entry), "transform_matrix": matrix.tolist()} | lenses[-1])
    shared = lenses[0] if lenses and all(lens == lenses[0] for lens in lenses) else {}
    return {"camera_model": "OPENCV", **shared, "frames": frames}


def write_json(path: Path, document: dict[str, Any]) -> None:
    with located(path), replacing(path) as temporary:
        temporary.write_text(json.dumps(document), encoding="utf-8")
