"""From linear radiance to the values of a display.

Bloom spreads a share of the light by blurs of doubling width, and adds none. It follows Jimenez, Next Generation Post
Processing in Call of Duty: Advanced Warfare (2014), which has no threshold either.
"""

from collections.abc import Callable

import numpy as np

from pathtracer.errors import InputError
from pathtracer.scene.base import suggestion
from pathtracer.scene.color import linear_to_srgb

MAX_STOPS = 100
# Stephen Hill's fit of the ACES reference rendering and sRGB output transforms.
_TO_ACES = np.array([[0.59719, 0.35458, 0.04823], [0.07600, 0.90834, 0.01566], [0.02840, 0.13383, 0.83777]])
_FROM_ACES = np.array(
    [[1.60475, -0.53108, -0.07367], [-0.10208, 1.10813, -0.00605], [-0.00327, -0.07276, 1.07602]]
)
_WIDTHS = 2.0 ** np.arange(-9, -3)  # standard deviations, in image heights


def bloomed(rgb: np.ndarray, share: float) -> np.ndarray:
    """The image is mirrored at its edges, which makes a blur a product of cosine transforms."""
    from scipy import fft

    rgb, (height, width) = np.nan_to_num(rgb.astype(float)), rgb.shape[:2]
    # The discrete Gaussian: unlike a sampled one, it does not ring where it is narrower than a pixel.
    decay = 2 - np.cos(np.pi * np.arange(height) / height)[:, None] - np.cos(np.pi * np.arange(width) / width)
    response = np.mean([np.exp(-((sigma * height) ** 2) * decay) for sigma in _WIDTHS], axis=0)
    return rgb + share * (fft.idctn(fft.dctn(rgb, axes=(0, 1)) * response[..., None], axes=(0, 1)) - rgb)


def _reinhard(rgb: np.ndarray) -> np.ndarray:
    return rgb / (1 + rgb)


def _aces(rgb: np.ndarray) -> np.ndarray:
    x = rgb @ _TO_ACES.T
    return ((x * (x + 0.0245786) - 0.000090537) / (x * (0.983729 * x + 0.4329510) + 0.238081)) @ _FROM_ACES.T


def _pbr_neutral(rgb: np.ndarray) -> np.ndarray:
    """Khronos PBR Neutral: takes off the 4% that a dielectric reflects, and compresses only highlights."""
    reflected, knee, desaturation = 0.04, 0.76, 0.15
    least = np.minimum(rgb.min(axis=-1, keepdims=True), 2 * reflected)
    rgb = rgb - (least - least**2 / (4 * reflected))
    peak = np.maximum(rgb.max(axis=-1, keepdims=True), knee)
    new_peak = 1 - (1 - knee) ** 2 / (peak + 1 - 2 * knee)
    kept = 1 / (desaturation * (peak - new_peak) + 1)
    return rgb * (new_peak / peak) * kept + new_peak * (1 - kept)


TONEMAPS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda rgb: rgb,
    "reinhard": _reinhard,
    "aces": _aces,
    "pbr-neutral": _pbr_neutral,
}


def check_display(exposure: float, tonemap: str, bloom: float = 0) -> None:
    if not 0 <= bloom <= 1:
        raise InputError(f"bloom: should be from 0 to 1, got {bloom}")
    if tonemap not in TONEMAPS:
        raise InputError(f"unknown tone map '{tonemap}'; {suggestion(str(tonemap), TONEMAPS)}")
    if not abs(exposure) <= MAX_STOPS:
        raise InputError(f"exposure: should be from -{MAX_STOPS} to {MAX_STOPS} stops, got {exposure}")


def to_display(rgb: np.ndarray, exposure: float = 0, tonemap: str = "none") -> np.ndarray:
    """sRGB-encoded values from 0 to 1."""
    check_display(exposure, tonemap)
    exposed = np.clip(np.nan_to_num(rgb).astype(np.float64) * 2.0**exposure, 0, 1e30)
    return linear_to_srgb(np.clip(TONEMAPS[tonemap](exposed), 0, 1))
