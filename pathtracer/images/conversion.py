"""Converts a scene's images from a named colour space."""

import numpy as np

from pathtracer.images.color import full_scale, in_gamut, linear_to_srgb
from pathtracer.images.color_spaces import ColorSpace
from pathtracer.images.origins import made_once

_BAND_TEXELS = 2**22
_WHITE_ROUNDING = 1e-3


def in_working_space(
    pixels: np.ndarray, space: ColorSpace, premultiplied: bool = False
) -> tuple[np.ndarray, bool]:
    """Returns a read-only image in Rec. 709, clipped to the gamut, and whether it has sRGB's curve.

    Integers become 16-bit sRGB, unless the space holds light above white, as a logarithmic one does.
    """
    if space.primaries is None and space.source is None:
        return pixels, space.is_srgb
    result = made_once(pixels, (space, premultiplied), lambda: _converted(pixels, space, premultiplied))
    return result, result.dtype.kind == "u"


def _converted(pixels: np.ndarray, space: ColorSpace, premultiplied: bool) -> np.ndarray:
    is_bounded = pixels.dtype.kind == "u" and space.decoded(np.ones(3))[1] < 1 + _WHITE_ROUNDING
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
