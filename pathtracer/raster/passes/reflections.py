"""Finds what smooth surfaces reflect, in the depth buffer or by drawing the scene again behind a planar mirror.

The march through the depth buffer follows McGuire and Mara, Efficient GPU Screen-Space Ray Tracing (2014).
"""

from typing import Any

import numpy as np

from pathtracer.raster.visibility.draws import view_matrix
from pathtracer.raster.visibility.spans import nearness_of

SMOOTH = 0.1  # A surface reflects the scene if its roughness is at most this.
MOST_MIRRORS = 16
_THICKNESS = 0.04  # What the depth buffer shows is taken to be as thick as this fraction of its depth.
_FLAT = 1e-5  # A mirror may depart from its plane by this fraction of its size.


def march(
    layers: np.ndarray, wanted: np.ndarray, viewport: Any, steps: int
) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    """Returns the `wanted` pixels whose reflection is found in the image of AOVS, and the pixels that they reflect."""
    camera, size = viewport["camera"], viewport["extent"]
    pixels, own = np.argwhere(wanted), layers[wanted]
    directions = own["position"].astype(float) - camera["position"]
    start = directions @ view_matrix(camera).T
    directions = camera["axes"][2] if camera["orthographic"] else directions
    directions = directions - 2 * (directions * own["normal"]).sum(axis=1, keepdims=True) * own["normal"]
    in_clip = directions @ view_matrix(camera).T
    # In the image, the ray is a line along which the column, the row and the nearness are all linear.
    slope = in_clip * (1, 1, -1)
    if not camera["orthographic"]:
        slope = np.column_stack(
            [in_clip[:, :2] * start[:, 2:] - start[:, :2] * in_clip[:, 2:], -in_clip[:, 2]]
        )
    place = np.column_stack([pixels[:, ::-1] + 0.5, nearness_of(start[:, 2], viewport)])
    depths = np.where(layers["object_id"] > 0, layers["depth"], np.nan)
    nearness = nearness_of(depths, viewport)
    low = np.array([0, 0, np.nanmin(nearness) - 1e-3 * abs(np.nanmin(nearness))])
    high = np.array([*size, nearness_of(float(camera["near"]), viewport)])
    with np.errstate(divide="ignore", invalid="ignore"):
        lengths = np.where(slope == 0, np.inf, (np.where(slope > 0, high, low) - place) / slope).min(axis=1)
    stride = slope * lengths[:, None] / (steps + 0.01)
    found, waiting = np.full(pixels.shape, -1), np.arange(len(pixels))
    for step in range(1, steps + 1):
        ahead = place[waiting] + step * stride[waiting]
        x, y = ahead[:, :2].astype(int).clip(0, size - 1).T
        behind = nearness_of(ahead[:, 2], viewport) - depths[y, x]
        # A surface that the ray leaves is not one that it hits.
        is_facing = (layers["geometric_normal"][y, x] * directions[waiting]).sum(axis=1) < 0
        hits = (behind > 0) & (behind < _THICKNESS * depths[y, x]) & is_facing
        found[waiting[hits]] = np.column_stack([y, x])[hits]
        waiting = waiting[~hits]
    return tuple(pixels[found[:, 0] >= 0].T), tuple(found[found[:, 0] >= 0].T)


def plane_of(corners: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Gives the normal of the triangles' plane and its height along that, or None if they lie in no one plane."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normal = normals[np.square(normals).sum(axis=1).argmax()]
    normal = normal / np.linalg.norm(normal)
    heights = corners @ normal
    return (normal, heights.mean()) if np.ptp(heights) <= _FLAT * np.ptp(corners, axis=(0, 1)).max() else None


def mirrored(viewport: Any, normal: np.ndarray, height: float) -> Any:
    """Reflects the viewport's camera in a plane, so that each pixel sees what the mirror shows there."""
    viewport = viewport.copy()
    camera, viewport["is_mirrored"] = viewport["camera"], True
    camera["position"] -= 2 * (camera["position"] @ normal - height) * normal
    camera["axes"] -= 2 * np.outer(camera["axes"] @ normal, normal)
    return viewport
