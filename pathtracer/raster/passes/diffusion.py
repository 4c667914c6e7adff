"""Screen-space subsurface scattering: blurs the diffuse light of a surface over its own pixels.

The profile is that of Christensen and Burley, Approximate Reflectance Profiles for Efficient Subsurface Scattering
(2015), for a diffuse surface. The light is blurred without the surface's albedo, so that textures stay sharp
and what the layers above reflect is not counted twice.
"""

from typing import Any

import numpy as np

from pathtracer.analysis.volumes import Volume

_TAPS = 64
_LEAST_ALBEDO = 1e-3
_PIXELS_AT_ONCE = 2**12  # Their arrays fit in the processor's cache.


def _radii() -> np.ndarray:
    """Gives the radii of the taps, at even quantiles of the profile and in units of its width."""
    radii = np.linspace(0, 20, 4001)
    return np.interp(
        (np.arange(_TAPS) + 0.5) / _TAPS, 1 - np.exp(-radii) / 4 - 0.75 * np.exp(-radii / 3), radii
    )


def _profile(radius: Any) -> Any:
    wide = np.exp(radius * (-1 / 3))
    return (wide * wide + 1) * wide / radius


def mean_free_paths(volumes: list[Volume], object_count: int) -> np.ndarray:
    """Gives a row for each object id, which is 0 unless the object has a subsurface material."""
    paths = np.zeros((object_count + 1, 3), np.float32)
    for volume in volumes:
        if volume.is_subsurface and volume.object is not None:
            paths[volume.object + 1] = 1 / volume.medium.extinction
    return paths


def diffused(
    light: np.ndarray, albedos: np.ndarray, layers: np.ndarray, camera: Any, mean_free_paths: np.ndarray
) -> np.ndarray:
    """Blurs the `light` of the objects that have mean free paths. `layers` is the image of AOVS records."""
    ids, depths = layers["object_id"].ravel(), layers["depth"].ravel()
    height, width = layers.shape
    lights, albedos = (np.nan_to_num(image.reshape(-1, 3).T.copy()) for image in (light, albedos))
    albedos, result = np.maximum(albedos, _LEAST_ALBEDO), light.copy()
    chosen = np.flatnonzero(mean_free_paths[ids, 0])
    for pixels in np.array_split(chosen, len(chosen) // _PIXELS_AT_ONCE + 1):
        rows, columns = np.divmod(pixels, width)
        own_ids, own_depths = ids[pixels], depths[pixels]
        colors = layers["albedo"][rows, columns]
        widths = (mean_free_paths[own_ids] / (1.9 - colors + 3.5 * (colors - 0.8) ** 2)).T.copy()
        spans = widths / (camera["pixel_size"] * (1 if camera["orthographic"] else own_depths))
        starts = np.arange(3)[:, None] * len(ids)
        own_albedos = albedos[:, pixels]
        total, weights = 1e-6 * lights[:, pixels], 1e-6 * own_albedos
        across, down = columns.astype(np.float32), rows.astype(np.float32)
        # The taps lie on a spiral of golden angles, which the R2 sequence turns differently in each pixel.
        first_turns = (2 * np.pi * ((columns * 0.7548777 + rows * 0.5698403) % 1)).astype(np.float32)
        for tap, radius in enumerate(_radii().tolist()):
            turns = first_turns + 2.399963 * tap
            x = np.rint(across + spans * (radius * np.cos(turns)))
            y = np.rint(down + spans * (radius * np.sin(turns)))
            inner_x, inner_y = x.clip(0, width - 1), y.clip(0, height - 1)
            others = (inner_y.astype(np.int32) * width + inner_x.astype(np.int32)).astype(np.intp)
            is_there = (x == inner_x) & (y == inner_y) & (ids.take(others) == own_ids)
            behind = np.where(is_there, depths.take(others) - own_depths, 0) / widths
            weight = is_there * _profile(np.sqrt(radius**2 + behind * behind)) / float(_profile(radius))
            others += starts
            total += weight * lights.take(others)
            weights += weight * albedos.take(others)
        result[rows, columns] = (own_albedos * total / weights).T
    return result
