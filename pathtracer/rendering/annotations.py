"""Finds each object's boxes, and how much of it is seen. Objects that share an id count as one."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pathtracer.analysis.labels import object_labels
from pathtracer.analysis.things import things_of
from pathtracer.options.path import Options
from pathtracer.options.view import ViewOptions, Window
from pathtracer.rendering.silhouettes import silhouette
from pathtracer.scene.camera import image_places
from pathtracer.scene.scene import Object, Scene, outlines
from pathtracer.scene.transform import box_corners

# This takes a window and indices of objects, and returns the pixels that show them when no others are in the scene.
UnoccludedMask = Callable[[Window, list[int]], np.ndarray]
_EDGES = np.array([(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit])
_POINTS_ON_EDGE = 17


def annotations(
    scene: Scene, options: Options, shown: np.ndarray, unoccluded: UnoccludedMask
) -> Iterator[dict[str, Any]]:
    """Yields the annotation of each id that the camera could see. `shown` is the layer `object_id`."""
    things, labels = things_of(scene), object_labels(scene)
    has_classes = any(item.class_id or item.class_name for item in scene.objects)
    ids, corners, oriented = sorted(things), [], []
    for id_ in ids:
        parts = [scene.objects[index] for index in things[id_]]
        corners.append(_corners_along(np.eye(3), parts))
        oriented.append(_oriented_box(parts))
    windows = _windows_around(np.reshape(corners, (-1, 8, 3)), options)
    for id_, window, box_3d, box in zip(ids, windows, oriented, corners, strict=True):
        (left, top, width, height), indices = window, things[id_]
        x, y = left - options.window[0], top - options.window[1]
        seen = shown[y : y + height, x : x + width] == id_
        whole = unoccluded(window, indices) | seen if seen.size else seen
        first, area = scene.objects[indices[0]], int(np.count_nonzero(seen))
        outline = {}
        if options.silhouettes and (first.class_id or first.class_name or not has_classes):
            outline["silhouette"] = silhouette(options, box, window, whole, unoccluded, indices)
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
            **outline,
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


def _corners_along(axes: np.ndarray, parts: list[Object]) -> np.ndarray:
    """Returns the corners of the box around the parts, in the frame whose axes are those columns."""
    boxes = [box_corners(points @ axes) for item in parts for points in outlines([item])]
    return boxes[0] if len(boxes) == 1 else box_corners(np.concatenate(boxes))


def _oriented_box(parts: list[Object]) -> dict[str, Any]:
    """Returns the box around the parts whose axes are those of the first, or of its first copy."""
    left, _, right = np.linalg.svd(parts[0].placements(0)[:3, :3])
    rotation = left @ right
    rotation[:, 0] *= np.sign(np.linalg.det(rotation))
    low, high = _corners_along(rotation, parts)[[0, -1]]
    return {
        "center": (rotation @ (low + high) / 2).tolist(),
        "size": (high - low).tolist(),
        "rotation": rotation.tolist(),
    }
