"""Maps linear radiance to the values of a display, by exposure, bloom and a tone curve."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from pathtracer.errors import InputError, suggestion
from pathtracer.images.color import LUMINANCE, linear_to_srgb
from pathtracer.images.views import find_view

MAX_STOPS = 100
# These matrices and the curve in `_aces` are Stephen Hill's fit of the ACES rendering and sRGB output transforms.
_TO_ACES = np.array([[0.59719, 0.35458, 0.04823], [0.07600, 0.90834, 0.01566], [0.02840, 0.13383, 0.83777]])
_FROM_ACES = np.array(
    [[1.60475, -0.53108, -0.07367], [-0.10208, 1.10813, -0.00605], [-0.00327, -0.07276, 1.07602]]
)
_TO_REC_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0113], [0.0164, 0.0880, 0.8956]])
_AGX_INSET = np.array(
    [[0.856627, 0.095121, 0.048252], [0.137319, 0.761242, 0.101439], [0.111898, 0.076799, 0.811302]]
)
_AGX_OUTSET = np.array(
    [[1.127101, -0.110607, -0.016494], [-0.141330, 1.157824, -0.016494], [-0.141330, -0.110607, 1.251936]]
)
_AGX_CURVE = (15.5, -40.14, 31.96, -6.868, 0.4298, 0.1191, -0.00232)
MIDDLE_GREY = 0.18
# Metering clips luminance to these quantiles, so that deep shadows and lamps do not sway it.
_METERED = (0.1, 0.98)
AUTO = "auto"
VIEW = "view:"  # A view serves as a tone map, under its name after this.
Exposure = float | Literal["auto"]
_BLOOM_SIGMAS = 2.0 ** np.arange(-9, -3)  # These standard deviations are in image heights.


def bloomed(rgb: np.ndarray, fraction: float) -> np.ndarray:
    """Spreads a fraction of the light by blurs of doubling width, and adds none.

    This follows Jimenez, Next Generation Post Processing in Call of Duty: Advanced Warfare (2014), which has no
    threshold either. The image is mirrored at its edges, so a blur is a multiplication of its cosine transform.
    """
    from scipy import fft

    rgb, (height, width) = np.nan_to_num(rgb.astype(float)), rgb.shape[:2]
    # Unlike a sampled Gaussian, this discrete one does not ring where it is narrower than a pixel.
    decay = 2 - np.cos(np.pi * np.arange(height) / height)[:, None] - np.cos(np.pi * np.arange(width) / width)
    response = np.mean([np.exp(-((sigma * height) ** 2) * decay) for sigma in _BLOOM_SIGMAS], axis=0)
    return rgb + fraction * (fft.idctn(fft.dctn(rgb, axes=(0, 1)) * response[..., None], axes=(0, 1)) - rgb)


def _aces(rgb: np.ndarray) -> np.ndarray:
    x = rgb @ _TO_ACES.T
    return ((x * (x + 0.0245786) - 0.000090537) / (x * (0.983729 * x + 0.4329510) + 0.238081)) @ _FROM_ACES.T


def _pbr_neutral(rgb: np.ndarray) -> np.ndarray:
    """Khronos PBR Neutral subtracts the 4% that a dielectric reflects, and compresses only the highlights."""
    reflected, knee, desaturation = 0.04, 0.76, 0.15
    least = np.minimum(rgb.min(axis=-1, keepdims=True), 2 * reflected)
    rgb = rgb - (least - least**2 / (4 * reflected))
    peak = np.maximum(rgb.max(axis=-1, keepdims=True), knee)
    new_peak = 1 - (1 - knee) ** 2 / (peak + 1 - 2 * knee)
    kept = 1 / (desaturation * (peak - new_peak) + 1)
    return rgb * (new_peak / peak) * kept + new_peak * (1 - kept)


def _agx(rgb: np.ndarray) -> np.ndarray:
    """Applies Sobotka's AgX as Filament and three.js do: in Rec. 2020, with Wrensch's polynomial for the curve."""
    stops = np.log2(np.maximum(rgb @ _TO_REC_2020.T @ _AGX_INSET.T, 1e-10) / MIDDLE_GREY)
    curved = np.polyval(_AGX_CURVE, ((stops + 10) / 16.5).clip(0, 1))
    return (curved @ _AGX_OUTSET.T).clip(0) ** 2.2 @ np.linalg.inv(_TO_REC_2020).T


TONEMAPS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda rgb: rgb,
    "reinhard": lambda rgb: rgb / (1 + rgb),
    "aces": _aces,
    "pbr-neutral": _pbr_neutral,
    "agx": _agx,
}


def tonemap_or_view(tonemap: str, view: str | None) -> str:
    """Returns the one name that stands for either, wherever a tone map is asked for."""
    if view is None:
        return tonemap
    if tonemap != "none":
        raise InputError("give a tone map or a view, not both")
    return VIEW + find_view(str(view)).name


def tone_curve(tonemap: str) -> Callable[[np.ndarray], np.ndarray]:
    if str(tonemap).startswith(VIEW):
        return find_view(tonemap.removeprefix(VIEW)).shown
    if tonemap not in TONEMAPS:
        raise InputError(f"unknown tone map '{tonemap}'; {suggestion(str(tonemap), TONEMAPS)}")
    return TONEMAPS[tonemap]


def metered(rgb: np.ndarray, alpha: np.ndarray) -> float:
    """Returns the stops that bring the geometric mean of the covered pixels to middle grey. `rgb` is premultiplied."""
    luminance = np.nan_to_num(rgb, posinf=0) @ LUMINANCE
    lit = (luminance > 0) & (alpha > 0.5)
    if not lit.any():
        return 0
    stops = np.log2(luminance[lit] / alpha[lit])
    return float(
        np.clip(
            np.log2(MIDDLE_GREY) - stops.clip(*np.quantile(stops, _METERED)).mean(), -MAX_STOPS, MAX_STOPS
        )
    )


def check_display(exposure: Exposure, tonemap: str, bloom: float = 0) -> None:
    if not 0 <= bloom <= 1:
        raise InputError(f"bloom: should be from 0 to 1, got {bloom}")
    tone_curve(tonemap)
    if exposure != AUTO and (isinstance(exposure, str) or not abs(exposure) <= MAX_STOPS):
        raise InputError(
            f"exposure: should be from -{MAX_STOPS} to {MAX_STOPS} stops, or auto, got {exposure}"
        )


def to_display(rgb: np.ndarray, exposure: float = 0, tonemap: str = "none") -> np.ndarray:
    """Exposes and tone-maps radiance, and returns sRGB-encoded values from 0 to 1."""
    return linear_to_srgb(tone_mapped(rgb, exposure, tonemap))


def tone_mapped(rgb: np.ndarray, exposure: float, tonemap: str) -> np.ndarray:
    """Exposes and tone-maps radiance, and returns linear values from 0 to 1."""
    check_display(exposure, tonemap)
    exposed = np.clip(np.nan_to_num(rgb).astype(np.float64) * 2.0**exposure, 0, 1e30)
    return np.clip(tone_curve(tonemap)(exposed), 0, 1)
