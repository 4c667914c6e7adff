"""NeRF's `transforms.json`, which has the camera of each image."""

from typing import Any

import numpy as np

from pathtracer.datasets.entries import Entry, file_name, image_size
from pathtracer.scene.opengl import FROM_OPENCV

FILE = "transforms.json"
CAMERA_MODEL = "OPENCV"


def document(entries: list[Entry]) -> dict[str, Any]:
    """Each matrix takes an OpenGL camera to the world. Intrinsics that all frames share are given once too."""
    frames, lenses = [], []
    for entry in entries:
        (fx, _, cx), (_, fy, cy), _ = entry["intrinsics"]
        width, height = image_size(entry)
        lens = {"w": width, "h": height, "fl_x": fx, "fl_y": fy, "cx": cx + 0.5, "cy": cy + 0.5}
        lenses.append(lens | {"camera_angle_x": float(2 * np.arctan(width / 2 / fx))})
        matrix = np.linalg.inv(entry["pose"]) @ FROM_OPENCV
        frames.append({"file_path": file_name(entry), "transform_matrix": matrix.tolist()} | lenses[-1])
    shared = lenses[0] if lenses and all(lens == lenses[0] for lens in lenses) else {}
    return {"camera_model": CAMERA_MODEL, **shared, "frames": frames}
