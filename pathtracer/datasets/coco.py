"""COCO's `annotations.json`, which has the classes, boxes and masks of the objects in each image."""

from itertools import count
from typing import Any

from pathtracer.analysis.classes import Label, categories
from pathtracer.datasets.entries import Entry, file_name, image_size
from pathtracer.datasets.masks import polygons

FILE = "annotations.json"
INFO = {"description": "Rendered by pathtracer"}
_EXTRA_KEYS = ("name", "visible_share", "full_box", "box_3d")


def labels_of(entries: list[Entry]) -> set[Label]:
    """Returns the classes of all objects in the frames' scenes, whether a camera sees them or not."""
    seen = {
        (each["class_id"], each["class_name"]) for entry in entries for each in entry.get("annotations", ())
    }
    listed = {(number, name) for entry in entries for number, name in entry.get("classes", ())}
    return (seen | listed) - {(0, "")}


def _image_ids(entries: list[Entry]) -> list[int]:
    """Gives each image its frame's number, unless an earlier frame with other files has that number too."""
    spare = count(max((entry["number"] for entry in entries), default=0) + 1)
    firsts = {entry["number"]: entry for entry in reversed(entries)}
    return [entry["number"] if firsts[entry["number"]] is entry else next(spare) for entry in entries]


def document(entries: list[Entry], numbers: dict[str, int]) -> dict[str, Any]:
    """Lists the objects that have a class. If none has one, each object's name is its class.

    `numbers` has the numbers that an earlier file gave to the names of classes, which are kept.
    """
    images = list(zip(_image_ids(entries), entries, strict=True))
    labels = labels_of(entries)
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
            "segmentation": polygons(thing["mask"], image_size(entry)[1], thing["box"]),
            "object_id": thing["id"],
        }
        | {name: thing[name] for name in _EXTRA_KEYS}
        for image_id, entry, thing, label in things
        if thing["area"] and label in complete
    ]
    return {
        "info": INFO,
        "licenses": [],
        "images": [
            {
                "id": image_id,
                "file_name": file_name(entry),
                "width": image_size(entry)[0],
                "height": image_size(entry)[1],
            }
            for image_id, entry in images
        ],
        "categories": [{"id": number, "name": name} for number, name in sorted(set(complete.values()))],
        "annotations": [{"id": number} | record for number, record in enumerate(records, 1)],
    }
