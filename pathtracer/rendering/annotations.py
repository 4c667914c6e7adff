"""Finds each object's boxes, and how much of it is seen. Objects that share an id count as one."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pathtracer.analysis.labels import object_ids, object_labels
from pathtracer.options.view import ViewOptions, Window
from pathtracer.scene.camera import image_places
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import box_corners, transform_points

# This takes a window and indices of objects, and returns the pixels that show them when no others are in the scene.
UnoccludedMask = Callable[[Window, list[int]], np.ndarray]
_EDGES = np.array([(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit])
_POINTS_ON_EDGE = 17


def annotations(
    scene: Scene, options: ViewOptions, shown: np.ndarray, unoccluded: UnoccludedMask
) -> Iterator[dict[str, Any]]:
    """Yields the annotation of each id that the camera could see. `shown` is the layer `object_id`."""
    things, labels = defaultdict(list), object_labels(scene)
    for index, id_ in enumerate(object_ids(scene)):
        if scene.objects[index].is_subject:
            things[id_].append(index)
    ids, corners, oriented = sorted(things), [], []
    for id_ in ids:
        parts = [scene.objects[index] for index in things[id_]]
        points = np.concatenate([transform_points(item.transform, item.mesh.positions) for item in parts])
        corners.append(box_corners(points))
        oriented.append(_oriented_box(parts[0], points))
    windows = _windows_around(np.reshape(corners, (-1, 8, 3)), options)
    for id_, window, box_3d in zip(ids, windows, oriented, strict=True):
        (left, top, width, height), indices = window, things[id_]
        x, y = left - options.window[0], top - options.window[1]
        seen = shown[y : y + height, x : x + width] == id_
        whole = unoccluded(window, indices) | seen if seen.size else seen
        first, area = scene.objects[indices[0]], int(np.count_nonzero(seen))
        yield {
            "id": id_,
            "name": labels[indices[0]],
            "class_id": first.class_id,
            "class_name": first.class_name,
            "area": area,
            "visible_share": area / max(int(np.count_nonzero(whole)), 1),
            "box": _box(seen, x, y),
            "full_box": _box(whole, x, y),
            "box_3d": box_3d,
        }


def _windows_around(corners: np.ndarray, options: ViewOptions) -> list[Window]:
    """Bounds (boxes, 8, 3) corners in the image. A box that reaches behind the camera gets the whole window."""
    camera = options.camera
    offsets = corners - camera.position
    places = (
        _around_bent_edges(offsets, options)
        if camera.is_distorted
        else image_places(camera, options.size, offsets)
    )
    start = np.array(options.window[:2])
    end = start + options.window[2:]
    is_whole = np.isnan(places).any(axis=(1, 2))[:, None] | (camera.projection == "equirectangular")
    low = np.where(is_whole, start, places.min(axis=1) - 1).clip(start, end).astype(int)
    high = np.where(is_whole, end, places.max(axis=1) + 2).clip(start, end).astype(int)
    return list(map(tuple, np.hstack([low, high - low]).tolist()))


def _around_bent_edges(offsets: np.ndarray, options: ViewOptions) -> np.ndarray:
    """Returns two corners around each box in a distorted image, where its edges may bulge past its own corners."""
    points = np.linspace(offsets[:, _EDGES[:, 0]], offsets[:, _EDGES[:, 1]], _POINTS_ON_EDGE, axis=2)
    points[points @ options.camera.axes()[2] <= 0] = np.nan
    places = image_places(options.camera, options.size, points.reshape(1, -1, 3)).reshape(
        *points.shape[:3], 2
    )
    gaps = np.linalg.norm(np.diff(places, axis=2), axis=3).max(axis=(1, 2))[:, None]
    return np.stack([places.min(axis=(1, 2)) - gaps, places.max(axis=(1, 2)) + gaps], axis=1)


def _box(mask: np.ndarray, x: int, y: int) -> list[int] | None:
    if not mask.any():
        return None
    (left, right), (top, bottom) = (np.flatnonzero(mask.any(axis=axis))[[0, -1]].tolist() for axis in (0, 1))
    return [x + left, y + top, right - left + 1, bottom - top + 1]


def _oriented_box(first: Object, points: np.ndarray) -> dict[str, Any]:
    """Returns the box around the points whose axes are those of the object `first`."""
    left, _, right = np.linalg.svd(first.transform[:3, :3])
    rotation = left @ right
    rotation[:, 0] *= np.sign(np.linalg.det(rotation))
    low, high = box_corners(points @ rotation)[[0, -1]]
    return {
        "center": (rotation @ (low + high) / 2).tolist(),
        "size": (high - low).tolist(),
        "rotation": rotation.tolist(),
    }
