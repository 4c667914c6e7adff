"""NeRF's `transforms.json`, which has the camera of each image, and the file of each split."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from numbers import Integral
from typing import Any

import numpy as np

from pathtracer.datasets.entries import Entry, file_name, image_size
from pathtracer.errors import InputError
from pathtracer.scene.opengl import FROM_OPENCV

FILE = "transforms.json"
SPLIT_FILES = {f"transforms_{split}.json": split for split in ("train", "val", "test")}
DEFAULT_SPLITS = (8, 1, 1)
# These are nerfstudio's names for each projection, and for its coefficients of distortion in OpenCV's order.
CAMERA_MODELS = {"perspective": "OPENCV", "fisheye": "OPENCV_FISHEYE"}
COEFFICIENTS = {"perspective": ("k1", "k2", "p1", "p2", "k3"), "fisheye": ("k1", "k2", "k3", "k4")}
_IMPLIED_SUFFIX = ".png"


def checked_splits(splits: Any) -> tuple[int, ...]:
    counts = list(splits) if isinstance(splits, Sequence | np.ndarray) else []
    if (
        len(counts) != 3
        or not all(isinstance(n, Integral) and int(n) >= 0 for n in counts)
        or not any(counts)
    ):
        raise InputError(
            f"splits: should be three whole numbers of frames, such as 8,1,1, got {splits!r:.60}"
        )
    return tuple(map(int, counts))


def projection_of(entry: Entry) -> str:
    return entry["camera"]["projection"]


def document(name: str, entries: list[Entry], splits: Sequence[int]) -> dict[str, Any]:
    """Returns the file of that name. Each matrix takes an OpenGL camera to the world.

    The frames must have one projection. Intrinsics that they all share are given once too.
    """
    lenses = [_lens(entry, name in SPLIT_FILES) for entry in entries]
    shared = lenses[0] if lenses and all(lens == lenses[0] for lens in lenses) else {}
    head = {"camera_model": CAMERA_MODELS[projection_of(entries[0]) if entries else "perspective"], **shared}
    frames = [
        {
            "file_path": file_name(entry),
            "transform_matrix": (np.linalg.inv(entry["pose"]) @ FROM_OPENCV).tolist(),
        }
        | lens
        for entry, lens in zip(entries, lenses, strict=True)
    ]
    ends, groups = list(accumulate(splits)), {split: list[Any]() for split in SPLIT_FILES.values()}
    for entry, frame in zip(entries, frames, strict=True):
        list(groups.values())[bisect(ends, entry["number"] % ends[-1])].append(frame)
    if split := SPLIT_FILES.get(name):
        stems = [
            frame | {"file_path": frame["file_path"].removesuffix(_IMPLIED_SUFFIX)} for frame in groups[split]
        ]
        return head | {"split": split, "frames": stems}
    lists = {f"{split}_filenames": [frame["file_path"] for frame in groups[split]] for split in groups}
    return head | {"splits": list(splits), **lists, "frames": frames}


def is_ours(name: str, earlier: dict[str, Any], images: set[str]) -> bool:
    """Tells whether a file of that name could have been written for these images."""
    paths = {frame["file_path"] for frame in earlier["frames"]}
    if name in SPLIT_FILES:
        paths = {path if path in images else path + _IMPLIED_SUFFIX for path in paths}
    is_marked = earlier["camera_model"] in CAMERA_MODELS.values() and earlier.get("split") == SPLIT_FILES.get(
        name
    )
    return is_marked and paths <= images


def _lens(entry: Entry, is_split: bool) -> dict[str, Any]:
    """NeRF's own loader reads only `camera_angle_x`, so a split's file has that only if it says everything."""
    (fx, _, cx), (_, fy, cy), _ = entry["intrinsics"]
    (width, height), projection = image_size(entry), projection_of(entry)
    lens = {"w": width, "h": height, "fl_x": fx, "fl_y": fy, "cx": cx + 0.5, "cy": cy + 0.5}
    distortion = entry["camera"].get("distortion", [])
    if projection == "fisheye" or any(distortion):
        names = COEFFICIENTS[projection]
        lens |= dict.fromkeys(names, 0.0) | dict(zip(names, distortion, strict=False))
        # The second key is instant-ngp's, and the third is ours.
        fisheye = {"is_fisheye": True, "image_circle": entry["camera"]["image_circle"]}
        return lens | fisheye if projection == "fisheye" else lens
    is_plain = np.allclose([fy, 2 * cx + 1, 2 * cy + 1], [fx, width, height], rtol=1e-6)
    return lens | (
        {"camera_angle_x": float(2 * np.arctan(width / 2 / fx))} if is_plain or not is_split else {}
    )
