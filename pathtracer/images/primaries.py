"""Reads the primaries that an image file names, and converts its colours to Rec. 709.

White is adapted to D65 by the Bradford transform (Lam, 1985), as ICC profiles and the ACES transforms do it.
"""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from pathtracer.errors import warn
from pathtracer.images.color import LUMINANCE, full_scale, in_gamut, linear_to_srgb, srgb_to_linear
from pathtracer.images.origins import made_once

_Rgb = tuple[float, float, float]
# Primaries are an image's pure red, green and blue, each as a linear Rec. 709 colour.
Primaries = tuple[_Rgb, _Rgb, _Rgb]

# Chromaticities list the x and y of red, green, blue and white.
_REC_709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
# A matrix this near the identity comes from Rec. 709's own numbers, written with few digits.
_ROUNDING = 0.01
_BAND_TEXELS = 2**18


def of_chromaticities(chromaticities: Sequence[Any] | None, neutral: Any = None) -> Primaries | None:
    """Returns None for Rec. 709. `neutral` is the x and y of the colour that should look grey, if white is not."""
    try:
        points = np.array(_REC_709 if chromaticities is None else chromaticities, float).reshape(4, 2)
        if chromaticities is None or not points.any():  # ImageMagick writes zeros where it knows none.
            return None
        if neutral is None:  # CIE XYZ is stored with equal energy as its white, but its values are absolute.
            neutral = _REC_709[6:] if np.array_equal(points[:3], np.eye(3, 2)) else points[3]
        with np.errstate(all="raise"):
            return _adapted(_to_xyz(points), _xyz(neutral) / neutral[1])
    except (ValueError, TypeError, FloatingPointError):
        warn("an image's chromaticities describe no colour space; its values are read as Rec. 709")
        return None


def icc_primaries(profile: bytes) -> Primaries | None:
    """Returns None for Rec. 709, for a profile without RGB colorants, and for a damaged one, as viewers ignore it."""
    from PIL import ImageCms

    try:
        parsed = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile
        colorants: list[Any] = [parsed.red_colorant, parsed.green_colorant, parsed.blue_colorant]
        to_xyz = np.transpose([colorant[0] for colorant in colorants])
        with np.errstate(all="raise"):
            return _adapted(to_xyz, to_xyz.sum(axis=1))
    except (OSError, ValueError, TypeError, FloatingPointError):
        return None


def chromaticities_of(primaries: Primaries | None) -> list[float]:
    """Undoes `of_chromaticities`, with no adaptation of white."""
    xyz = _to_xyz(np.reshape(_REC_709, (4, 2))) @ np.transpose(primaries or np.eye(3))
    points = np.vstack([xyz.T, xyz.sum(axis=1)])
    return (points[:, :2] / points.sum(axis=1, keepdims=True)).round(6).ravel().tolist()


def luminance_weights(primaries: Primaries | None, chromaticities: Sequence[float] | None) -> np.ndarray:
    """Returns the weights of red, green and blue in the Y of an EXR file that stores luminance and chroma."""
    if primaries is None or chromaticities is None:
        return LUMINANCE
    return _to_xyz(np.reshape(chromaticities, (4, 2)))[1]


def _xyz(point: Sequence[float]) -> np.ndarray:
    x, y = point
    return np.array([x, y, 1 - x - y])


def _to_xyz(points: np.ndarray) -> np.ndarray:
    """Returns the matrix from RGB to CIE XYZ that gives white a luminance of 1."""
    columns = np.transpose([_xyz(point) for point in points[:3]])
    return columns * np.linalg.solve(columns, _xyz(points[3]) / points[3, 1])


def _adapted(to_xyz: np.ndarray, white: np.ndarray) -> Primaries | None:
    ours = _to_xyz(np.reshape(_REC_709, (4, 2)))
    gains = (_BRADFORD @ ours.sum(axis=1)) / (_BRADFORD @ white)
    matrix = np.linalg.solve(_BRADFORD @ ours, gains[:, None] * (_BRADFORD @ to_xyz))
    if not np.abs(matrix).max() < 1e3:
        raise ValueError("the primaries are degenerate")
    return of_matrix(matrix, _ROUNDING)


def of_matrix(matrix: np.ndarray, tolerance: float) -> Primaries | None:
    """Returns the columns of a matrix that converts to Rec. 709, or None if it is that near the identity."""
    if np.abs(matrix - np.eye(3)).max() < tolerance:
        return None
    red, green, blue = map(tuple, matrix.T.round(6).tolist())  # The last bits vary between machines.
    return red, green, blue


def to_rec_709(rgb: np.ndarray, primaries: Primaries) -> np.ndarray:
    """Converts linear colours. Those outside the gamut get negative parts."""
    red, green, blue = np.array(primaries, np.float32)
    with np.errstate(all="ignore"):  # Pixels that are not finite are reported where the image is used.
        return rgb[..., :1] * red + rgb[..., 1:2] * green + rgb[..., 2:3] * blue


def converted(pixels: np.ndarray, primaries: Primaries | None, is_srgb: bool) -> np.ndarray:
    """Returns a read-only image in Rec. 709 and in the same encoding, clipped to the gamut."""
    if primaries is None or pixels.shape[2] < 3:
        return pixels

    def make() -> np.ndarray:
        result = pixels.copy()
        texels = result.reshape(-1, result.shape[2])[:, :3]
        for start in range(0, len(texels), _BAND_TEXELS):
            _convert(texels[start : start + _BAND_TEXELS], primaries, is_srgb)
        return result

    return made_once(pixels, (primaries, is_srgb), make)


def _convert(texels: np.ndarray, primaries: Primaries, is_srgb: bool) -> None:
    is_float = texels.dtype.kind == "f"
    one = full_scale(texels.dtype)
    values = texels / np.float32(one)
    values = to_rec_709(srgb_to_linear(values) if is_srgb else values, primaries)
    values = in_gamut(values, None if is_float else 1)
    values = linear_to_srgb(values) if is_srgb else values
    texels[...] = values if is_float else np.rint(values * one)
