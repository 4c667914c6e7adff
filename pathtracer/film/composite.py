"""Puts the shadows of catchers, and a backdrop, into an image."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pathtracer.film.channels import BACKGROUND, BEHIND_CATCHER, SHADOWED, UNSHADOWED, Layers
from pathtracer.images.arrays import fitted
from pathtracer.options.aovs import (
    ALPHA,
    BACKDROP,
    CATCHER_WEIGHT,
    COLOR,
    DENOISED,
    DENOISED_ALPHA,
    DENOISED_TRANSMITTANCE,
    SHADOW_CATCHER,
    TRANSMITTANCE,
    WITH_OBJECTS,
    WITHOUT_OBJECTS,
)
from pathtracer.options.path import Options
from pathtracer.options.view import ViewOptions, within
from pathtracer.scene.scene import Scene

# Each colour gets this fraction of the others, so that one which the light lacks is still shadowed.
_GREY = 1e-6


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


class Compositor:
    """Makes the layers of a render from the means of its channels. Each layer is a (pixels, channels) array."""

    def __init__(self, scene: Scene, options: Options) -> None:
        self.composite = composite = Composite.of(scene, options)
        self._backdrop = _backdrop(scene, options).reshape(-1, 3) if composite.has_backdrop else None
        self._kept = _kept_shadow(options) if composite.has_catchers and options.shadow_fade else None

    def foreground(self, means: Layers, pixels: slice = slice(None)) -> Layers:
        """Returns the layers without the backdrop. Where objects add light to a catcher, alpha is below 0.

        The transmittance is the fraction of each colour of a clear background that shows.
        """
        composite, color, alpha = self.composite, means[COLOR], means[ALPHA]
        layers = {}
        transmittance = means[BACKGROUND] if composite.has_mattes else (1 - alpha).repeat(3, axis=1)
        if composite.has_catchers:
            weight = means[BEHIND_CATCHER]
            lit, bare = (each + _GREY * _mean(each) for each in (means[SHADOWED], means[UNSHADOWED]))
            if self._kept is not None:
                lit = bare + self._kept[pixels] * (lit - bare)
            shadow = shadow_of(lit, bare)
            layers = {
                SHADOW_CATCHER: shadow,
                WITH_OBJECTS: lit,
                WITHOUT_OBJECTS: bare,
                CATCHER_WEIGHT: weight,
            }
            if composite.is_clear:
                alpha, transmittance = alpha + _mean(weight * (1 - shadow)), transmittance + weight * shadow
            else:
                color = color + weight * shadow
        return (
            layers
            | {COLOR: color, ALPHA: alpha}
            | ({TRANSMITTANCE: transmittance} if composite.is_clear else {})
        )

    def noisy(self, means: Layers, pixels: slice = slice(None)) -> Layers:
        """Returns the layers whose errors are wanted, with the backdrop in the colour."""
        layers = self.foreground(means, pixels)
        if self._backdrop is not None:
            layers[COLOR] = layers[COLOR] + layers[TRANSMITTANCE] * self._backdrop[pixels]
        names = (
            COLOR,
            TRANSMITTANCE,
            SHADOW_CATCHER,
            *[ALPHA] * (self.composite.is_clear and self._backdrop is None),
        )
        return {name: layers[name] for name in names if name in layers}


def _mean(colors: np.ndarray) -> np.ndarray:
    return (colors[:, :1] + colors[:, 1:2] + colors[:, 2:]) / 3


def shadow_of(lit: np.ndarray, bare: np.ndarray) -> np.ndarray:
    """Divides a catcher's light with the objects by that without them. Where there is none, nothing changes."""
    return np.divide(lit, bare, out=np.ones_like(lit), where=bare != 0)


def _kept_shadow(options: Options) -> np.ndarray:
    """Returns for each pixel the fraction of the shadow that is left, which falls smoothly to 0 at the frame's edge."""
    reach = options.shadow_fade * min(options.size)
    ramps = [
        (np.minimum(np.arange(side), np.arange(side)[::-1]) / reach).clip(0, 1) for side in options.size[::-1]
    ]
    kept = np.outer(*(ramp * ramp * (3 - 2 * ramp) for ramp in ramps))
    return within(kept, options.window).reshape(-1, 1).astype(np.float32)


def _backdrop(scene: Scene, options: ViewOptions) -> np.ndarray:
    assert scene.backdrop is not None
    return within(fitted(scene.backdrop, options.size), options.window).copy()


def add_backdrop(
    rgb: np.ndarray,
    alpha: np.ndarray,
    aovs: dict[str, np.ndarray],
    transmittance: np.ndarray,
    scene: Scene,
    options: ViewOptions,
) -> None:
    """Lays the scene's backdrop behind the image and its denoised layer, in place, and adds its layers to `aovs`."""
    backdrop = _backdrop(scene, options)
    aovs |= {BACKDROP: backdrop, TRANSMITTANCE: transmittance}
    if DENOISED in aovs:
        aovs[DENOISED] = aovs[DENOISED] + shown_transmittance(aovs) * backdrop
    rgb += transmittance * backdrop
    alpha[...] = 1


def shown_transmittance(aovs: dict[str, np.ndarray]) -> np.ndarray:
    """Returns the denoised transmittance, or else the layer `transmittance`, shifted to agree with a denoised alpha.

    Unlike the image's own alpha, the denoised one is not made opaque by a backdrop.
    """
    transmittance = aovs.get(DENOISED_TRANSMITTANCE, aovs[TRANSMITTANCE])
    if DENOISED_ALPHA not in aovs or DENOISED_TRANSMITTANCE in aovs:
        return transmittance
    return (transmittance + (1 - aovs[DENOISED_ALPHA] - transmittance.mean(axis=2))[..., None]).clip(0)
