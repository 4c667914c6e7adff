"""Converts a scene's images from a named colour space."""

import numpy as np

from pathtracer.images.color import full_scale, in_gamut, linear_to_srgb
from pathtracer.images.color_spaces import LINEAR, SRGB, ColorSpace
from pathtracer.images.origins import made_once

_BAND_TEXELS = 2**21


def in_working_space(pixels: np.ndarray, space: ColorSpace, premultiplied: bool = False) -> np.ndarray:
    """Returns a read-only image in Rec. 709, clipped to the gamut: sRGB if it has integers, and else linear.

    Integers get 16 bits, or become floats if the space holds light above white.
    """
    if space == (SRGB if pixels.dtype.kind == "u" else LINEAR):
        return pixels
    return made_once(pixels, (space, premultiplied), lambda: _converted(pixels, space, premultiplied))


def _converted(pixels: np.ndarray, space: ColorSpace, premultiplied: bool) -> np.ndarray:
    is_bounded = pixels.dtype.kind == "u" and not space.exceeds_white()
    result = np.empty(pixels.shape, np.uint16 if is_bounded else np.float32)
    given, texels = (array.reshape(-1, pixels.shape[2]) for array in (pixels, result))
    colors = 3 if pixels.shape[2] >= 3 else 1
    for start in range(0, len(texels), _BAND_TEXELS):
        band = slice(start, start + _BAND_TEXELS)
        values = given[band] / np.float32(full_scale(pixels.dtype))
        coverage = np.where(values[:, -1:] > 0, values[:, -1:], 1) if premultiplied else 1
        rgb = space.decoded(np.broadcast_to(values[:, :colors] / coverage, (len(values), 3)))
        rgb = in_gamut(rgb if colors == 3 else rgb[:, 1:2], 1 if is_bounded else None)
        values[:, :colors] = (linear_to_srgb(rgb) if is_bounded else rgb) * coverage
        texels[band] = np.rint(values * full_scale(result.dtype)) if is_bounded else values
    return result
