"""Puts the shadows of catchers, and a backdrop, into an image."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pathtracer.film.channels import BACKGROUND, BEHIND_CATCHER, SHADOWED, UNSHADOWED
from pathtracer.images.arrays import fitted
from pathtracer.options.aovs import BACKDROP, DENOISED, DENOISED_ALPHA, TRANSMITTANCE
from pathtracer.options.path import Options
from pathtracer.options.view import ViewOptions, within
from pathtracer.scene.scene import Scene


@dataclass(frozen=True)
class Composite:
    """Says how a render's image is put together from the channels of its film."""

    is_clear: bool  # Paths see a transparent background.
    has_backdrop: bool  # The scene's backdrop is then laid behind the image.
    has_mattes: bool  # The film has the channels of holdouts, shadow catchers and transparent glass.
    has_catchers: bool

    @classmethod
    def of(cls, scene: Scene, options: ViewOptions) -> Self:
        is_clear = options.transparent or scene.backdrop is not None
        has_mattes = has_catchers = False
        if isinstance(options, Options) and options.integrator != "ao":
            has_catchers = any(item.shadow_catcher for item in scene.objects)
            has_holdouts = any(item.holdout for item in scene.objects)
            has_mattes = has_catchers or has_holdouts or (is_clear and bool(options.transparent_glass))
        return cls(is_clear, is_clear and not options.transparent, has_mattes, has_catchers)

    @property
    def keeps_alpha(self) -> bool:
        """Whether the image's alpha is the mean of samples that vary, and so has the film's standard error."""
        return self.is_clear and not (self.has_backdrop or self.has_catchers)

    def add_shadows(self, rgb: np.ndarray, alpha: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Adds what the catchers show to `rgb`, or their shadows to `alpha`, from the film's records `means`.

        Returns the transmittance, which is the fraction of each colour of a clear background that shows.
        """
        if not self.has_mattes:
            return np.broadcast_to(1 - alpha[..., None], rgb.shape)
        behind, unshadowed = means[BEHIND_CATCHER], means[UNSHADOWED]
        ratio = np.divide(means[SHADOWED], unshadowed, out=np.ones_like(alpha), where=unshadowed > 0)
        lit = ratio.clip(0, 1)[..., None]
        if not self.is_clear:
            rgb += behind * lit
            return np.zeros_like(rgb)
        alpha[...] = (alpha + (behind * (1 - lit)).mean(axis=2)).clip(0, 1)
        return means[BACKGROUND] + behind * lit


def add_backdrop(
    rgb: np.ndarray,
    alpha: np.ndarray,
    aovs: dict[str, np.ndarray],
    transmittance: np.ndarray,
    scene: Scene,
    options: ViewOptions,
) -> None:
    """Lays the scene's backdrop behind the image and its denoised layer, in place, and adds its layers to `aovs`."""
    assert scene.backdrop is not None
    backdrop = within(fitted(scene.backdrop, options.size), options.window).copy()
    aovs |= {BACKDROP: backdrop, TRANSMITTANCE: transmittance.copy()}
    if DENOISED in aovs:
        aovs[DENOISED] = aovs[DENOISED] + shown_transmittance(aovs) * backdrop
    rgb += transmittance * backdrop
    alpha[...] = 1


def shown_transmittance(aovs: dict[str, np.ndarray]) -> np.ndarray:
    """Returns the layer `transmittance`, shifted to agree with the denoised alpha if there is one.

    Unlike the image's own alpha, the denoised one is not made opaque by a backdrop.
    """
    transmittance = aovs[TRANSMITTANCE]
    if DENOISED_ALPHA not in aovs:
        return transmittance
    return (transmittance + (1 - aovs[DENOISED_ALPHA] - transmittance.mean(axis=2))[..., None]).clip(0)
