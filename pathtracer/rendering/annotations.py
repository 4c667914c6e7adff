"""Each object's boxes, and how much of it is seen. Objects that share an id count as one."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pathtracer.options.view import ViewOptions, Window
from pathtracer.scene.labels import object_ids, object_labels
from pathtracer.scene.reprojection import image_places
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import box_corners, transform_points

# For a window of the image, the pixels that show one of those objects when there are no others.
Alone = Callable[[Window, list[int]], np.ndarray]


def annotations(
    scene: Scene, options: ViewOptions, shown: np.ndarray, alone: Alone
) -> Iterator[dict[str, Any]]:
    """`shown` is the layer `object_id`."""
    things, labels = defaultdict(list), object_labels(scene)
    for index, id_ in enumerate(object_ids(scene)):
        if scene.objects[index].is_subject:
            things[id_].append(index)
    for id_, indices in sorted(things.items()):
        parts = [scene.objects[index] for index in indices]
        points = np.concatenate([transform_points(item.transform, item.mesh.positions) for item in parts])
        left, top, width, height = window = _window_around(box_corners(points), options)
        x, y = left - options.window[0], top - options.window[1]
        seen = shown[y : y + height, x : x + width] == id_
        whole = alone(window, indices) | seen if seen.size else seen
        yield {
            "id": id_,
            "name": labels[indices[0]],
            "class_id": parts[0].class_id,
            "class_name": parts[0].class_name,
            "area": int(seen.sum()),
            "visible_share": float(seen.sum() / max(whole.sum(), 1)),
            "box": _box(seen, x, y),
            "full_box": _box(whole, x, y),
            "box_3d": _oriented_box(parts[0], points),
        }


def _window_around(corners: np.ndarray, options: ViewOptions) -> Window:
    places = image_places(options.camera, options.size, (corners - options.camera.position)[None])[0]
    if np.isnan(places).any() or options.camera.projection == "equirectangular":
        return options.window
    start = np.array(options.window[:2])
    low, high = np.clip(
        [places.min(axis=0) - 1, places.max(axis=0) + 2], start, start + options.window[2:]
    ).astype(int)
    return (*low.tolist(), *(high - low).tolist())


def _box(mask: np.ndarray, x: int, y: int) -> list[int] | None:
    if not mask.any():
        return None
    (left, right), (top, bottom) = (np.flatnonzero(mask.any(axis=axis))[[0, -1]].tolist() for axis in (0, 1))
    return [x + left, y + top, right - left + 1, bottom - top + 1]


def _oriented_box(first: Object, points: np.ndarray) -> dict[str, Any]:
    """Along the axes of the first part."""
    left, _, right = np.linalg.svd(first.transform[:3, :3])
    rotation = left @ right
    rotation[:, 0] *= np.sign(np.linalg.det(rotation))
    low, high = box_corners(points @ rotation)[[0, -1]]
    return {
        "center": (rotation @ (low + high) / 2).tolist(),
        "size": (high - low).tolist(),
        "rotation": rotation.tolist(),
    }
