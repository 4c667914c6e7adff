"""The 8-bit pixels that show an image."""

import numpy as np

from pathtracer.film.composite import shown_transmittance
from pathtracer.film.tonemap import Exposure, bloomed, check_display, metered, tone_mapped
from pathtracer.options.aovs import BACKDROP, DENOISED, DENOISED_ALPHA, TRANSMITTANCE
from pathtracer.scene.color import linear_to_srgb


def _foreground(
    rgb: np.ndarray, alpha: np.ndarray, aovs: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Its premultiplied colour and its alpha, and what shows of a backdrop."""
    rgb = aovs.get(DENOISED, rgb)
    if not aovs.keys() >= {BACKDROP, TRANSMITTANCE}:
        return rgb, np.clip(aovs.get(DENOISED_ALPHA, alpha), 0, 1), None
    through = shown_transmittance(aovs)
    behind = through * aovs[BACKDROP]
    return rgb - behind, (1 - through.mean(axis=2)).clip(0, 1), behind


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
    """A backdrop is neither exposed nor tone-mapped, so that white stays white."""
    check_display(exposure, tonemap, bloom)
    rgb, alpha, behind = _foreground(rgb, alpha, aovs)
    stops = metered(rgb, alpha) if isinstance(exposure, str) else exposure
    rgb, alpha = bloomed(rgb, bloom) if bloom else rgb, alpha[..., None]
    if behind is not None:
        alpha = np.maximum(
            alpha, (rgb * 2.0**stops).max(axis=2, keepdims=True).clip(0, 1)
        )  # a glow has no alpha
    shown = tone_mapped(rgb / np.where(alpha > 0, alpha, 1), stops, tonemap)
    display = linear_to_srgb(shown if behind is None else (shown * alpha + behind).clip(0, 1))
    is_opaque = behind is not None or (alpha == 1).all()
    return np.rint(255 * (display if is_opaque else np.dstack([display, alpha]))).astype(np.uint8)
