"""Reads the cameras of a `transforms.json`, as NeRF, instant-ngp and nerfstudio write it."""

import json
import math
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from pathtracer.datasets.nerf import CAMERA_MODELS, COEFFICIENTS
from pathtracer.errors import InputError, located
from pathtracer.formats.reading import read_bytes, utf8_text
from pathtracer.options.resolve import DEFAULT_HEIGHT
from pathtracer.scene.base import Description
from pathtracer.scene.camera import Camera
from pathtracer.scene.opengl import FROM_OPENCV
from pathtracer.scene.settings import MAX_IMAGE_SIDE, Settings

_Side = Annotated[int, Field(ge=1, le=MAX_IMAGE_SIDE)]
_Focal = Annotated[float, Field(gt=0)]
_Angle = Annotated[float, Field(gt=1e-9, lt=math.pi)]
_Row = tuple[float, float, float, float]


class _Frame(Description):
    """Holds the keys of one frame, and those of the file that the frame lacks."""

    model_config = ConfigDict(extra="ignore")

    transform_matrix: Annotated[list[_Row], Field(min_length=3, max_length=4)]
    file_path: str = ""
    camera_model: Literal[
        "OPENCV", "OPENCV_FISHEYE", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL"
    ] = "OPENCV"
    is_fisheye: bool = False
    image_circle: float | None = None
    w: _Side | None = None
    h: _Side | None = None
    fl_x: _Focal | None = None
    fl_y: _Focal | None = None
    camera_angle_x: _Angle | None = None
    camera_angle_y: _Angle | None = None
    cx: float | None = None
    cy: float | None = None
    k1: float = 0
    k2: float = 0
    k3: float = 0
    k4: float = 0
    p1: float = 0
    p2: float = 0
    # This list of nerfstudio's has k1, k2, k3, k4, p1 and p2, and takes their place.
    distortion_params: tuple[float, float, float, float, float, float] | None = None


def read_transforms(
    path: str | os.PathLike[str], size: tuple[int, int] | None = None
) -> list[dict[str, Any]]:
    """Return a frame for `batch`, with a `camera` and a `size`, for each frame of a NeRF's `transforms.json`.

    `size` replaces the file's. If neither gives one, the images are 512 pixels square.
    """
    size = Settings(size=size).size
    with located(path):
        try:
            document = json.loads(utf8_text(read_bytes(Path(path))))
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"is not JSON: {error}") from None
        frames = document.get("frames") if isinstance(document, dict) else None
        if not (frames and isinstance(frames, list) and all(isinstance(frame, dict) for frame in frames)):
            raise InputError("should have a list of `frames`, each with a `transform_matrix`")
        found = []
        for index, frame in enumerate(frames):
            with located(f"frames[{index}]"):
                given = _Frame(**document | frame)
                if (given.w is None) != (given.h is None):
                    raise InputError("should have both w and h, or neither")
                own = (given.w, given.h) if given.w and given.h else size or (DEFAULT_HEIGHT, DEFAULT_HEIGHT)
                found.append({"camera": _camera(given, own), "size": size or own})
    return found


def _camera(frame: _Frame, size: tuple[int, int]) -> Camera:
    is_fisheye = frame.is_fisheye or frame.camera_model == CAMERA_MODELS["fisheye"]
    names = ("k1", "k2", "k3", "k4", "p1", "p2")
    values = dict(
        zip(names, frame.distortion_params or [getattr(frame, name) for name in names], strict=True)
    )
    distortion = [values.pop(name) for name in COEFFICIENTS["fisheye" if is_fisheye else "perspective"]]
    for name in filter(values.get, values):
        raise InputError(f"{name}: should be 0, since OpenCV's model of this camera has no such coefficient")
    camera_to_world = np.array(frame.transform_matrix) @ FROM_OPENCV
    rotation, position = camera_to_world[:3, :3].T, camera_to_world[:3, 3]
    if len(camera_to_world) == 4 and not np.allclose(camera_to_world[3], (0, 0, 0, 1)):
        raise InputError("transform_matrix: its last row should be 0, 0, 0, 1")
    fields: dict[str, Any] = {"name": Path(frame.file_path).stem}
    fields |= {"distortion": distortion} if any(distortion) else {}
    fields |= {"image_circle": frame.image_circle} if frame.image_circle is not None else {}
    # The camera is made at the origin and then moved, so that a rotation that was rounded cannot shift it.
    pose = np.column_stack([rotation, np.zeros(3)])
    camera = Camera.from_opencv(_intrinsics(frame, size), pose, size, fisheye=is_fisheye, **fields)
    return camera.replace(position=position, target=position + camera.target)


def _intrinsics(frame: _Frame, size: tuple[int, int]) -> list[list[float]]:
    if frame.w is None and any(value is not None for value in (frame.fl_x, frame.fl_y, frame.cx, frame.cy)):
        raise InputError("has lengths in pixels, and so should have w and h")
    fx, fy = (
        focal or (angle and side / 2 / math.tan(angle / 2))
        for focal, angle, side in zip(
            (frame.fl_x, frame.fl_y), (frame.camera_angle_x, frame.camera_angle_y), size, strict=True
        )
    )
    if not (either := fx or fy):
        raise InputError("should have fl_x or camera_angle_x")
    cx, cy = (side / 2 if at is None else at for at, side in zip((frame.cx, frame.cy), size, strict=True))
    return [[fx or either, 0, cx - 0.5], [0, fy or either, cy - 0.5], [0, 0, 1]]
