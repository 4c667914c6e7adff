"""Finds the pixels that an object would cover if nothing hid it, and if the image went on past its edges."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.options.view import ViewOptions, Window
from pathtracer.scene.camera import image_places


def silhouette(
    options: ViewOptions,
    corners: np.ndarray,
    window: Window,
    whole: np.ndarray,
    unoccluded: Callable[[Window, list[int]], np.ndarray],
    parts: list[int],
) -> dict[str, Any]:
    """Returns a `window` in the file's pixels, and `runs` that go down its columns, of which the first is outside.

    `whole` is the part that lies in the image, within `window`, and `corners` bound the `parts`. As in BOP's tools, the
    image of a pinhole is continued by its own size on each side.
    """
    if whole.any() and options.camera.projection == "perspective" and not options.camera.is_distorted:
        wide = _continued(options, corners, window)
        if wide != window:
            left, top = window[0] - wide[0], window[1] - wide[1]
            inside, whole = whole, unoccluded(wide, parts)
            whole[top : top + window[3], left : left + window[2]] = inside
            window = wide
    changes = np.flatnonzero(np.diff(whole.T.ravel(), prepend=False))
    return {
        "window": [window[0] - options.window[0], window[1] - options.window[1], *window[2:]],
        "runs": np.diff(changes, prepend=0, append=whole.size).tolist(),
    }


def _continued(options: ViewOptions, corners: np.ndarray, window: Window) -> Window:
    """Widens the window to where the corners lie. If one is behind the camera, that may be anywhere."""
    places = image_places(options.camera, options.size, corners[None] - options.camera.position)[0]
    start, size = np.array(options.window[:2]), np.array(options.window[2:])
    low, high = start - size, start + 2 * size
    if not np.isnan(places).any():
        low, high = np.floor(places.min(axis=0)).clip(low, high), np.ceil(places.max(axis=0)).clip(low, high)
    low, high = np.minimum(low, window[:2]), np.maximum(high, np.add(window[:2], window[2:]))
    return tuple(np.hstack([low, high - low]).astype(int).tolist())
