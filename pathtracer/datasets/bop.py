"""The files of BOP, the Benchmark for 6D Object Pose Estimation, in its scenewise format. Lengths are millimetres."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pathtracer.datasets.entries import Entry, image_size
from pathtracer.datasets.models import MILLIMETRES
from pathtracer.film.image import Image
from pathtracer.film.layer_pictures import MAX_LEVEL, depth_levels
from pathtracer.scene.camera import Camera

FOLDER = "bop"
INFO_FILE, CAMERA_FILE, MODELS_FILE = "dataset_info.json", "camera.json", "models/models_info.json"
_NO_BOX = [-1, -1, -1, -1]


def holds(camera: Camera) -> bool:
    return camera.projection == "perspective" and not camera.is_distorted


def model_file(obj_id: int) -> str:
    return f"models/obj_{obj_id:06}.ply"


def scene_folder(scene: int) -> str:
    return f"train/{scene:06}"


def mask_files(number: int, index: int) -> list[str]:
    return [f"{kind}/{number:06}_{index:06}.png" for kind in ("mask", "mask_visib")]


def frame_files(number: int, things: int) -> list[str]:
    """Lists a frame's picture, its depth, and the whole and the visible mask of each thing, from its scene's folder."""
    masks = [name for index in range(things) for name in mask_files(number, index)]
    return [f"rgb/{number:06}.png", f"depth/{number:06}.png", *masks]


def pose(obj_id: int, to_camera: np.ndarray) -> dict[str, Any]:
    """Returns a record of `scene_gt.json`, for a rigid motion in metres."""
    return {"obj_id": obj_id} | _motion("m2c", to_camera)


def _motion(suffix: str, matrix: np.ndarray) -> dict[str, Any]:
    return {
        f"cam_R_{suffix}": matrix[:3, :3].ravel().tolist(),
        f"cam_t_{suffix}": (matrix[:3, 3] * MILLIMETRES).tolist(),
    }


def depth_scale(image: Image, ids: list[int]) -> float:
    """Returns the millimetres in a step of depth: 1, or the least power of ten at which those things fit 16 bits."""
    farthest = image.aovs["depth"][np.isin(image.aovs["object_id"], ids)].max(initial=1)
    return 10.0 ** max(0, int(np.ceil(np.log10(float(farthest) * MILLIMETRES / MAX_LEVEL))))


class FrameLabels:
    """Makes a frame's `depth` and masks, from an image that was rendered with `silhouettes`.

    `ids` are those of the wanted things that reach into the image, even if they are wholly hidden.
    """

    def __init__(self, image: Image, wanted: set[int]) -> None:
        self._shown = image.aovs["object_id"]
        self._things = [
            each for each in image.metadata["annotations"] if each["id"] in wanted and each["full_box"]
        ]
        self.ids = [thing["id"] for thing in self._things]
        self.scale = depth_scale(image, self.ids)
        self.depth = depth_levels(image.aovs["depth"], self.scale)

    def masks(self) -> Iterator[tuple[np.ndarray, np.ndarray, dict[str, Any]]]:
        """Yields each thing's whole mask, its visible mask, and its record of `scene_gt_info.json`."""
        height, width = self._shown.shape
        for thing in self._things:
            (left, top, _, tall), runs = thing["silhouette"]["window"], thing["silhouette"]["runs"]
            x, y = np.divmod(np.flatnonzero(np.repeat(np.arange(len(runs)) % 2, runs)), tall)
            x, y = x + left, y + top
            inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
            whole = np.zeros((height, width), bool)
            whole[y[inside], x[inside]] = True
            # BOP's tools measure a box between the centres of its outermost pixels, and give none to a hidden thing.
            box = [int(x.min()), int(y.min()), int(np.ptp(x)), int(np.ptp(y))]
            info = {
                "bbox_obj": box if thing["area"] else _NO_BOX,
                "bbox_visib": np.subtract(thing["box"], (0, 0, 1, 1)).tolist() if thing["area"] else _NO_BOX,
                "px_count_all": len(x),
                "px_count_valid": int(np.count_nonzero(self.depth[whole])),
                "px_count_visib": thing["area"],
                "visib_fract": thing["area"] / len(x),
            }
            yield whole, self._shown == thing["id"], info


def scene_documents(entries: list[Entry]) -> dict[str, dict[int, Any]]:
    """Returns the three lists of one scene, by the names of their files."""
    cameras = {
        entry["number"]: {
            "cam_K": np.ravel(entry["intrinsics"]).tolist(),
            "depth_scale": entry["bop"]["depth_scale"],
        }
        | _motion("w2c", np.array(entry["pose"]))
        for entry in entries
    }
    return {
        "scene_camera.json": cameras,
        "scene_gt.json": {entry["number"]: entry["bop"]["poses"] for entry in entries},
        "scene_gt_info.json": {entry["number"]: entry["bop"]["infos"] for entry in entries},
    }


def camera_document(entry: Entry) -> dict[str, Any]:
    ((fx, _, cx), (_, fy, cy), _), (width, height) = entry["intrinsics"], image_size(entry)
    lens = {"fx": fx, "fy": fy, "cx": cx, "cy": cy}
    return lens | {"width": width, "height": height, "depth_scale": entry["bop"]["depth_scale"]}
