"""Screen-space subsurface scattering: blurs the diffuse light of a surface over its own pixels.

The profile is that of Christensen and Burley, Approximate Reflectance Profiles for Efficient Subsurface Scattering
(2015), for a diffuse surface. The light is blurred without the surface's colour, so that textures stay sharp.
"""

from typing import Any

import numpy as np

from pathtracer.analysis.volumes import Volume

_TAPS = 64
_LEAST_COLOR = 1e-3


def _radii() -> np.ndarray:
    """Gives the radii of the taps, at even quantiles of the profile and in units of its width."""
    radii = np.linspace(0, 20, 4001)
    return np.interp(
        (np.arange(_TAPS) + 0.5) / _TAPS, 1 - np.exp(-radii) / 4 - 0.75 * np.exp(-radii / 3), radii
    )


def _profile(radius: Any) -> Any:
    return (np.exp(-radius) + np.exp(-radius / 3)) / radius


def mean_free_paths(volumes: list[Volume], object_count: int) -> np.ndarray:
    """Gives a row for each object id, which is 0 unless the object has a subsurface material."""
    paths = np.zeros((object_count + 1, 3), np.float32)
    for volume in volumes:
        if volume.is_subsurface and volume.object is not None:
            paths[volume.object + 1] = 1 / volume.medium.extinction
    return paths


def diffused(light: np.ndarray, layers: np.ndarray, camera: Any, mean_free_paths: np.ndarray) -> np.ndarray:
    """Blurs the `light` of the objects that have mean free paths. `layers` is the image of AOVS records."""
    ids, result = layers["object_id"].ravel(), light.copy()
    height, width = layers.shape
    pixels = np.flatnonzero(mean_free_paths[ids, 0])
    rows, columns = np.divmod(pixels, width)
    depths = layers["depth"].ravel()
    own_ids, own_depths = ids[pixels], depths[pixels]
    sizes = camera["pixel_size"] * (1 if camera["orthographic"] else own_depths)
    # The taps lie on a spiral of golden angles, which the R2 sequence turns differently in each pixel.
    first_turns = (2 * np.pi * ((columns * 0.7548777 + rows * 0.5698403) % 1)).astype(np.float32)
    for channel in range(3):
        colors = np.maximum(layers["albedo"][..., channel].ravel(), _LEAST_COLOR)
        irradiance, color = light[..., channel].ravel() / colors, colors[pixels]
        widths = mean_free_paths[own_ids, channel] / (1.9 - color + 3.5 * (color - 0.8) ** 2)
        weights = np.full(len(pixels), 1e-6, np.float32)
        total = weights * irradiance[pixels]
        for tap, radius in enumerate(_radii().tolist()):
            turns, reach = first_turns + 2.399963 * tap, radius * widths / sizes
            x, y = np.rint(columns + reach * np.cos(turns)), np.rint(rows + reach * np.sin(turns))
            is_there = (x >= 0) & (x < width) & (y >= 0) & (y < height)
            others = np.where(is_there, y * width + x, pixels).astype(np.intp)
            is_there &= ids[others] == own_ids
            behind = (np.where(is_there, depths[others], own_depths) - own_depths) / widths
            weight = is_there * _profile(np.hypot(radius, behind)) / _profile(radius)
            weights += weight
            total += weight * np.where(is_there, irradiance[others], 0)
        result[rows, columns, channel] = color * total / weights
    return result
