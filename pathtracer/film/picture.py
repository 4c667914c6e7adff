"""Makes the 8-bit sRGB pixels, with straight alpha, that show an image."""

from collections.abc import Callable

import numpy as np

from pathtracer.film.composite import shown_transmittance
from pathtracer.film.tonemap import MIDDLE_GREY, VIEW, Exposure, bloomed, check_display, metered, tone_mapped
from pathtracer.images.color import linear_to_srgb
from pathtracer.options.aovs import BACKDROP, DENOISED, DENOISED_ALPHA, SHADOW_CATCHER, TRANSMITTANCE

_FAINT = 0.5 / 255 / 12.92  # Less light than this rounds to black in 8-bit sRGB.
_OPAQUE = 0.99
_PIXELS_AT_ONCE = 2**13
_PIXELS_FOR_A_VIEW = 2**20  # Each use of a view loads its config anew.
# From either side of an edge, a window of so many pixels reaches across the widest filter.
_OUTLINE_WINDOW = 7
_OUTLINE_NOISE = 2  # Noise may make an outline so many times as bright as the object beside it.


def _foreground(
    rgb: np.ndarray, alpha: np.ndarray, aovs: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Returns the premultiplied colour and the alpha of the image without its backdrop, and what shows of that.

    The denoised layers are used if there are any.
    """
    rgb = aovs.get(DENOISED, rgb)
    if not aovs.keys() >= {BACKDROP, TRANSMITTANCE}:
        return rgb, np.clip(aovs.get(DENOISED_ALPHA, alpha), 0, 1), None
    transmittance = shown_transmittance(aovs)
    behind = transmittance * aovs[BACKDROP]
    return rgb - behind, (1 - transmittance.mean(axis=2)).clip(0, 1), behind


def auto_exposure(rgb: np.ndarray, alpha: np.ndarray, aovs: dict[str, np.ndarray]) -> float:
    return metered(*_foreground(rgb, alpha, aovs)[:2])


def picture_of(
    rgb: np.ndarray,
    alpha: np.ndarray,
    aovs: dict[str, np.ndarray],
    exposure: Exposure,
    tonemap: str,
    bloom: float,
) -> np.ndarray:
    """Returns RGB, or RGBA unless all is opaque. A backdrop is not exposed or tone-mapped, so white stays white."""
    check_display(exposure, tonemap, bloom)
    rgb, alpha, behind = _foreground(rgb, alpha, aovs)
    stops = metered(rgb, alpha) if isinstance(exposure, str) else exposure
    rgb, alpha = bloomed(rgb, bloom) if bloom else rgb, alpha[..., None]
    if behind is not None:
        return _in_bands(
            lambda rows: over_backdrop(rgb[rows], alpha[rows], behind[rows], stops, tonemap),
            rgb.shape,
            tonemap,
        )
    glows = _glows(rgb, alpha[..., 0], stops) if (alpha < 1).any() else np.zeros(rgb.shape[:2], bool)
    straight = alpha.copy()
    shadows = shown_transmittance(aovs) if aovs.keys() >= {SHADOW_CATCHER, TRANSMITTANCE} else None

    def shown(rows: slice) -> np.ndarray:
        light, coverage, glowing = rgb[rows], alpha[rows], glows[rows]
        colors = tone_mapped(light / np.where(coverage > 0, coverage, 1), stops, tonemap)
        if glowing.any():
            colors[glowing], straight[rows][glowing] = straight_glow(
                light[glowing], coverage[glowing], stops, tonemap
            )
        if shadows is not None:
            colors, straight[rows] = with_tint(colors, straight[rows], shadows[rows])
        return colors

    colors = _in_bands(shown, rgb.shape, tonemap)
    if (straight == 1).all():
        return colors
    return np.dstack([colors, np.rint(255 * straight.astype(np.float64)).astype(np.uint8)])


def with_tint(
    colors: np.ndarray, alpha: np.ndarray, transmittance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Adds to straight colours what their alpha leaves out of a caught shadow.

    Its tint is then exact over white. Light that objects add becomes a veil, which is exact over middle grey.
    """
    dimmed = transmittance.clip(0, 1)
    least = -_brightest(-dimmed)
    tinted = np.maximum(alpha, 1 - least)
    light = colors * alpha + np.minimum(dimmed - least, tinted - colors * alpha).clip(0)
    added = (transmittance - dimmed) * (MIDDLE_GREY / (1 - MIDDLE_GREY))
    veil = added.mean(axis=2, keepdims=True).clip(0, 1) * (1 - tinted)
    alpha = tinted + veil
    return ((light + veil) / np.where(alpha > 0, alpha, 1)).clip(0, 1), alpha


def _in_bands(linear: Callable[[slice], np.ndarray], shape: tuple[int, ...], tonemap: str) -> np.ndarray:
    """Encodes as 8-bit sRGB what `linear` gives for each few rows, which stay in the processor's cache."""
    at_once = _PIXELS_FOR_A_VIEW if tonemap.startswith(VIEW) else _PIXELS_AT_ONCE
    pixels, step = np.empty(shape, np.uint8), max(at_once // shape[1], 1)
    for top in range(0, shape[0], step):
        rows = slice(top, top + step)
        pixels[rows] = np.rint(255 * linear_to_srgb(linear(rows)))
    return pixels


def _peak(rgb: np.ndarray, stops: float) -> np.ndarray:
    return _brightest(np.nan_to_num(rgb)).astype(float) * 2.0**stops


def _brightest(rgb: np.ndarray) -> np.ndarray:
    """Returns the largest channel of each pixel. NumPy's `max` is slow along so short an axis."""
    return np.maximum(np.maximum(rgb[..., :1], rgb[..., 1:2]), rgb[..., 2:])


def _over_black(rgb: np.ndarray, alpha: np.ndarray, stops: float, tonemap: str) -> np.ndarray:
    """Tone-maps premultiplied colour. Where alpha is too small to carry the light, a larger one is used."""
    coverage = np.maximum(alpha, _brightest(rgb * 2.0**stops).clip(0, 1))
    return tone_mapped(rgb / np.where(coverage > 0, coverage, 1), stops, tonemap) * coverage


def over_backdrop(
    rgb: np.ndarray, alpha: np.ndarray, behind: np.ndarray, stops: float, tonemap: str
) -> np.ndarray:
    """Tone-maps a premultiplied foreground, and adds what shows of a backdrop as it is."""
    return (_over_black(rgb, alpha, stops, tonemap) + behind).clip(0, 1)


def _glows(rgb: np.ndarray, alpha: np.ndarray, stops: float) -> np.ndarray:
    """Finds the pixels with more light than their alpha can carry, except for the outlines of bright, opaque objects.

    An outline lies between such an object and a dark background. Its alpha is its coverage, which keeps it smooth.
    """
    peak = _peak(rgb, stops)[..., 0]
    glows = (peak > alpha + _FAINT) & (alpha < 1)
    if not glows.any():
        return glows
    from scipy import ndimage

    solid = ndimage.maximum_filter(np.where(alpha > _OPAQUE, peak, 0), _OUTLINE_WINDOW)
    is_by_background = ndimage.minimum_filter(peak, _OUTLINE_WINDOW) <= _FAINT
    return glows & ~(is_by_background & (peak <= _OUTLINE_NOISE * alpha * solid))


def straight_glow(
    rgb: np.ndarray, alpha: np.ndarray, stops: float, tonemap: str
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a straight colour, and the least 8-bit alpha with which that colour shows all the light over black.

    Where alpha is 0, the light is tone-mapped as in an opaque picture. As alpha grows to carry all of the light, that
    blends into the usual mapping, so that no contour shows.
    """
    covered = alpha / np.maximum(_peak(rgb, stops), np.maximum(alpha, _FAINT))
    light = covered * _over_black(rgb, alpha, stops, tonemap) + (1 - covered) * tone_mapped(
        rgb, stops, tonemap
    )
    needed = np.ceil(255 * light.max(axis=-1, keepdims=True)).clip(0, 255) / 255
    alpha = np.maximum(np.rint(255 * alpha) / 255, needed)
    return (light / np.where(alpha > 0, alpha, 1)).clip(0, 1), alpha
