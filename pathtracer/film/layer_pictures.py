"""Turns the layers that have a natural range into the integers of a PNG file."""

from collections.abc import Callable

import numpy as np

from pathtracer.errors import InputError, warn
from pathtracer.images.color import linear_to_srgb

MAX_LEVEL = 2**16 - 1


def depth_levels(metres: np.ndarray, millimetres: float = 1) -> np.ndarray:
    """Counts a depth in steps of so many millimetres. As in a sensor's image, 0 is a miss or is out of range."""
    levels = np.rint(metres.astype(np.float64) * (1000 / millimetres))
    return np.where((levels >= 0) & (levels <= MAX_LEVEL), levels.clip(1), 0).astype(np.uint16)


def _lengths(metres: np.ndarray) -> np.ndarray:
    levels = depth_levels(metres)
    if np.isfinite(metres[levels == 0]).any():
        warn(
            "a PNG holds depths and distances from 0 to 65.535 m, and has 0 for others; an EXR holds them all"
        )
    return levels


def _bytes(fractions: np.ndarray) -> np.ndarray:
    return np.rint(255 * fractions.clip(0, 1)).astype(np.uint8)


def _normals(vectors: np.ndarray) -> np.ndarray:
    return _bytes((vectors + 1) / 2 * vectors.any(axis=2, keepdims=True))


def _ids(ids: np.ndarray) -> np.ndarray:
    if ids.max() > MAX_LEVEL:
        raise InputError(f"a PNG holds ids up to {MAX_LEVEL}, and one is {ids.max()}; use an .exr output")
    return ids.astype(np.uint16)


PNG_LAYERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **dict.fromkeys(("depth", "distance"), _lengths),
    **dict.fromkeys(("normal", "geometric_normal", "camera_normal"), _normals),
    **dict.fromkeys(("object_id", "material_id", "class_id"), _ids),
    **dict.fromkeys(("motion_occluded", "motion_backward_occluded"), _bytes),
    "albedo": lambda colors: _bytes(linear_to_srgb(colors)),
}
