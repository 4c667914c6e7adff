"""The usual mistakes of a whole image, and what each does to a correct one."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from pathtracer.comparison.verdict.frame import Frame, straight, tone_mapped, tone_mapped_over
from pathtracer.comparison.verdict.pair import Pair
from pathtracer.images.color import linear_to_srgb, srgb_to_linear

ORDERS = list(itertools.permutations(range(3)))
ALPHAS = ("doubled", "doubled-encoded", "straight", "background")
GAMMAS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "missing": srgb_to_linear,
    "doubled": linear_to_srgb,
    "missing-2.2": lambda colour: colour**2.2,
    "doubled-2.2": lambda colour: colour ** (1 / 2.2),
    "2.2-for-srgb": lambda colour: srgb_to_linear(colour ** (1 / 2.2)),
    "srgb-for-2.2": lambda colour: linear_to_srgb(colour) ** 2.2,
}


@dataclass(frozen=True)
class Mistakes:
    """The mistakes are made in the order of the fields. A field at its default is no mistake."""

    flip_y: bool = False
    flip_x: bool = False
    shift: tuple[float, float] = (0, 0)  # This is in pixels, to the right and down.
    channel_order: tuple[int, ...] = ORDERS[0]
    gain: float = 1
    tonemap: str | None = None  # This takes the place of the expected tone map.
    gamma: str | None = None
    offset: float = 0
    alpha: str | None = None

    @property
    def made(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) != field.default]

    def without(self, *names: str) -> "Mistakes":
        defaults: dict[str, Any] = {name: getattr(Mistakes, name) for name in names}
        return replace(self, **defaults)

    def flipped(self, image: np.ndarray) -> np.ndarray:
        """Makes the flips, or undoes them."""
        return image[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]

    def source_position(
        self, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]
    ) -> list[np.ndarray]:
        """Gives the rows and the columns of the correct image that these pixels come from."""
        y, x = rows - self.shift[1], columns - self.shift[0]
        return [shape[0] - 1 - y if self.flip_y else y, shape[1] - 1 - x if self.flip_x else x]


@dataclass(frozen=True)
class Pixels:
    """Some pixels of the target, and those of the source that they come from."""

    rgb: np.ndarray
    alpha: np.ndarray
    target: np.ndarray
    target_alpha: np.ndarray
    backdrop: np.ndarray | None  # These are of the source's `backdrop`.


@dataclass(frozen=True)
class Subject:
    """Mistakes turn `source` into `target`. A tone map cannot be undone, so a linear frame is always the source."""

    source: Frame
    target: Frame
    exposure: float
    tonemap: str | None  # It is None between two linear frames.
    swapped: bool  # This is true if the source is the candidate.

    @classmethod
    def of(cls, pair: Pair) -> "Subject":
        if pair.unmapped is None:
            return cls(pair.reference, pair.candidate, 0, "none" if pair.display_referred else None, False)
        swapped = pair.reference.levels is not None
        target = pair.reference if swapped else pair.candidate
        return cls(pair.unmapped, target, pair.criteria.exposure, pair.criteria.tonemap, swapped)

    @cached_property
    def _is_flattened(self) -> bool:
        return self.tonemap is not None and not self.target.transparent

    def predict(self, mistakes: Mistakes, pixels: Pixels) -> np.ndarray:
        """Gives what the target's pixels would hold if those mistakes had been made."""
        is_opaque = (self._is_flattened and mistakes.alpha is None) or (pixels.alpha == 1).all()
        alpha = np.ones(1) if is_opaque else pixels.alpha.clip(0, 1)
        source = pixels.rgb if is_opaque else straight(pixels.rgb, alpha)
        backdrop = pixels.backdrop
        if mistakes.channel_order != ORDERS[0]:
            source = source[..., mistakes.channel_order]
            backdrop = None if backdrop is None else backdrop[..., (*mistakes.channel_order, 3)]
        colour = self._toned(mistakes, source, backdrop)
        predicted = _with_alpha(
            mistakes.alpha, colour, alpha if self.tonemap else np.where(alpha > 0, alpha, 1)
        )
        if mistakes.alpha == "background":
            return np.where(np.abs(pixels.alpha - pixels.target_alpha) > 0.01, pixels.target, predicted)
        if self.source.levels:  # A clipped source may stand for any brighter value.
            return np.where(source >= 0.999, np.maximum(predicted, pixels.target), predicted)
        return predicted

    def _toned(self, mistakes: Mistakes, colour: np.ndarray, backdrop: np.ndarray | None) -> np.ndarray:
        gain, tonemap = mistakes.gain * 2.0**self.exposure, mistakes.tonemap or self.tonemap
        if not tonemap:
            colour = colour * gain
        elif backdrop is None:
            colour = tone_mapped(colour * gain, tonemap)
        else:
            colour = tone_mapped_over(colour, backdrop, gain, tonemap)
        if mistakes.gamma:
            colour = GAMMAS[mistakes.gamma](colour.clip(0, 1e20))
        if mistakes.offset:
            colour = np.minimum(colour + mistakes.offset, 1 if self.tonemap else np.inf)
        return colour


def resample(values: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Interpolates bilinearly, clamped at the border. The positions must all have the same fractional parts."""

    def taps(position: np.ndarray, side: int) -> list[tuple[np.ndarray, float]]:
        first = np.floor(position).astype(int)
        fraction = float(position.flat[0] % 1)
        return [((first + step).clip(0, side - 1), w) for step, w in enumerate((1 - fraction, fraction)) if w]

    corners = itertools.product(taps(y, values.shape[0]), taps(x, values.shape[1]))
    return np.sum([values[rows, columns] * (wy * wx) for (rows, wy), (columns, wx) in corners], axis=0)


def _with_alpha(mistake: str | None, colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    if mistake == "doubled":
        return colour * alpha**2
    if mistake == "doubled-encoded":
        return srgb_to_linear(linear_to_srgb(colour) * alpha) * alpha
    return colour if mistake == "straight" else colour * alpha
