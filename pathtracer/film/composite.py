"""Puts the shadows of catchers, and a backdrop, into an image."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pathtracer.images.arrays import fitted
from pathtracer.options.aovs import BACKDROP, DENOISED, DENOISED_ALPHA, TRANSMITTANCE
from pathtracer.options.path import Options
from pathtracer.options.view import ViewOptions
from pathtracer.scene.scene import Scene


@dataclass(frozen=True)
class Composite:
    """Paths see a transparent background if it `is_clear`. With `has_mattes`, the film has the MATTE_CHANNELS."""

    is_clear: bool
    has_mattes: bool
    has_backdrop: bool

    @classmethod
    def of(cls, scene: Scene, options: ViewOptions) -> Self:
        is_clear = options.transparent or scene.backdrop is not None
        has_mattes = False
        if isinstance(options, Options) and options.integrator != "ao":
            has_mattes = any(item.shadow_catcher or item.holdout for item in scene.objects)
            has_mattes |= is_clear and bool(options.transparent_glass)
        return cls(is_clear, has_mattes, is_clear and not options.transparent)

    def with_shadows(self, rgb: np.ndarray, alpha: np.ndarray, mattes: np.ndarray) -> np.ndarray:
        """Changes the colour or the alpha, and returns how much of each colour of the background shows.

        The channels are what reaches the background directly, what reaches a catcher (times the background, unless
        that is clear), and the catcher's light with the other objects and without them.
        """
        if not self.has_mattes:
            return np.broadcast_to(1 - alpha[..., None], rgb.shape)
        through, behind, lit, unshadowed = np.split(mattes, [3, 6, 7], axis=2)
        kept = np.divide(lit, unshadowed, out=np.ones_like(lit), where=unshadowed > 0).clip(0, 1)
        if not self.is_clear:
            rgb += behind * kept
            return np.zeros_like(rgb)
        alpha[...] = (alpha + (behind * (1 - kept)).mean(axis=2)).clip(0, 1)
        return through + behind * kept


def add_backdrop(
    rgb: np.ndarray,
    alpha: np.ndarray,
    aovs: dict[str, np.ndarray],
    through: np.ndarray,
    scene: Scene,
    options: ViewOptions,
) -> None:
    assert scene.backdrop is not None
    left, top, width, height = options.window
    backdrop = fitted(scene.backdrop, options.size)[top : top + height, left : left + width].copy()
    aovs |= {BACKDROP: backdrop, TRANSMITTANCE: through.copy()}
    if DENOISED in aovs:
        aovs[DENOISED] = aovs[DENOISED] + shown_transmittance(aovs) * backdrop
    rgb += through * backdrop
    alpha[...] = 1


def shown_transmittance(aovs: dict[str, np.ndarray]) -> np.ndarray:
    """Of the denoised image, if there is one. Its alpha stays that of the objects and their shadows."""
    through = aovs[TRANSMITTANCE]
    if DENOISED_ALPHA not in aovs:
        return through
    return (through + (1 - aovs[DENOISED_ALPHA] - through.mean(axis=2))[..., None]).clip(0)
