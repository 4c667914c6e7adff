"""Places each lamp's shadow maps, and draws them."""

from typing import Any

import numpy as np

from pathtracer.compute.arrays import filled
from pathtracer.compute.vectors import FAR
from pathtracer.errors import InputError
from pathtracer.packed.camera import CAMERA
from pathtracer.raster.visibility.depth_test import DITHER, EMPTY
from pathtracer.raster.visibility.draws import Models
from pathtracer.raster.visibility.nearest import Visibility
from pathtracer.raster.visibility.viewport import viewport_record
from pathtracer.scene.light import Light
from pathtracer.scene.lights import PointLight

# `half_width` is that of the view inside the border, at a depth of 1 if it has perspective. `taps` is the width of the
# filter. `start` is the map's place in the buffer of all maps.
SHADOW_MAP = np.dtype(
    [("camera", CAMERA), ("half_width", "f4"), ("size", "i4"), ("taps", "i4"), ("start", "i4")]
)
MAX_MAPS = 4096
_MAX_TEXELS = 2**26  # The maps all shrink if together they would have more texels than this.
_SINGLE, _CUBE_FACE, _PATCH_FACE = 2048, 1024, 256  # These are the sides of the maps, in texels.
# A map has a border of at least this many texels, so that the filter stays within one face of a cube.
_BORDER = 5
_WIDEST_SPOT = 60  # A spot gets a cube if its half angle is more than this many degrees.


def light_maps(light: Light, origin: np.ndarray, models: Models, slices: list[np.ndarray]) -> np.ndarray:
    """Gives a light's SHADOW_MAP records. A directional one has a map for each of the `slices`, if there are any."""
    axis, half_angle = light.cone
    if light.is_distant:
        axes = _axes_around(axis)
        boxes = [(corners @ axes.T)[:, :2] for corners in slices] or [np.array([[-np.inf], [np.inf]])]
        return np.concatenate([_directional_map(axes, models, box.min(0), box.max(0)) for box in boxes])
    assert isinstance(light, PointLight)
    position = light.position - origin
    if half_angle <= _WIDEST_SPOT:
        width = np.tan(np.radians(half_angle))
        return _maps([_axes_around(axis)], position, width, light.radius, _SINGLE)
    return _maps(_cube(np.eye(3)), position, 1, light.radius, _CUBE_FACE)


def patch_maps(eye: np.ndarray, near: float, facing: np.ndarray | None = None) -> np.ndarray:
    """Gives a patch of an emitter a small cube of maps, which has no back if the patch is `facing` one way."""
    faces = _cube(np.eye(3)) if facing is None else _cube(_axes_around(facing))[:5]
    return _maps(faces, eye, 1, near, _PATCH_FACE, taps=3)


def lay_out(maps: np.ndarray, largest: int, taps: int | None) -> None:
    """Settles the maps' sizes and their places in the buffer. `largest` is the side that is asked of a single map."""
    maps["taps"] = taps or maps["taps"]
    border = max(_BORDER, (taps or 0) // 2 + 3)
    sizes = maps["size"] * (largest / _SINGLE)
    sizes = np.maximum(sizes * min(1, np.sqrt(_MAX_TEXELS / max((sizes**2).sum(), 1))), 4 * border).astype(
        np.int64
    )
    maps["size"] = sizes
    maps["start"] = np.cumsum(sizes**2) - sizes**2
    maps["camera"]["centre"] = sizes[:, None] / 2
    maps["camera"]["pixel_size"] = maps["half_width"] / (sizes / 2 - border)


def draw_maps(
    maps: np.ndarray, models: Models, visibility: Visibility, casters: np.ndarray, cull_backs: bool = False
) -> Any:
    if len(maps) > MAX_MAPS:
        raise InputError(
            f"the lights need {len(maps)} shadow maps; the limit is {MAX_MAPS}. Use --no-shadows (shadows=False)"
        )
    depth = filled(max(1, int((maps["size"] ** 2).sum())), EMPTY)
    for record in maps:
        viewport = viewport_record(record["camera"], (0, 0, record["size"], record["size"]))
        draws = models.draw_list(viewport, casters, cull_backs, from_light=True)
        if draws.ids:
            visibility.depth_only(draws, DITHER, depth, record["start"])
    return depth


def _directional_map(axes: np.ndarray, models: Models, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Gives a map that covers the objects, as far as they lie between `least` and `most` across the light.

    The largest flat object need not be covered, since a floor has shadows only where something else lies above it.
    """
    low, high = models.reach(axes)
    covered = models.without_floor((high - low)[:, :2].prod(axis=1))
    if not covered.any():
        return np.zeros(0, SHADOW_MAP)
    start, end = low[covered, :2].min(axis=0), high[covered, :2].max(axis=0)
    lead = max((end - start).max() / 2, 1e-12)
    start, end = np.maximum(start, least), np.minimum(end, most)
    if (start > end).any():
        return np.zeros(0, SHADOW_MAP)
    position = np.append((start + end) / 2, low[:, 2].min() - lead) @ axes
    maps = _maps([axes], position, max((end - start).max() / 2, 1e-12), 0.9 * lead, _SINGLE)
    maps["camera"]["orthographic"] = True
    return maps


def _maps(
    axes: Any, position: np.ndarray, half_width: float, near: float, size: int, taps: int = 4
) -> np.ndarray:
    maps = np.zeros(len(axes), SHADOW_MAP)
    cameras = maps["camera"]
    cameras["axes"], cameras["position"], maps["half_width"] = axes, position, half_width
    cameras["pixel_aspect"] = 1
    cameras["near"] = near
    cameras["far"] = FAR
    maps["size"] = size
    maps["taps"] = taps
    return maps


def _axes_around(forward: Any) -> np.ndarray:
    right = np.cross(forward, np.eye(3)[np.argmin(np.abs(forward))])
    axes = np.array([right, np.cross(right, forward), forward], np.float64)
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def _cube(axes: np.ndarray) -> list[np.ndarray]:
    """Gives the axes of six faces. The last looks against the third of the given axes."""
    return [np.roll(axes, 2 - axis, axis=0) * sign for axis in range(3) for sign in (1, -1)]
