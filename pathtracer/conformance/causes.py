"""Finds the known mistakes that would give the values that were measured."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pathtracer.comparison.diagnosis import USUAL_GAINS
from pathtracer.conformance.case import Case
from pathtracer.conformance.measurement import Measurement
from pathtracer.film.tonemap import TONEMAPS
from pathtracer.images.color import linear_to_srgb, srgb_to_linear

_FIT = 0.02
_OTHER_GAIN = 1.25  # A gain is named only if the frame rules out those that differ from it by this factor.


class Cause(NamedTuple):
    """`kind` is one of `compare`'s, "scene" for a mistake that this scene is aimed at, or "convention"."""

    kind: str
    description: str


_Guess = tuple[Cause, np.ndarray]  # The array has the values that the mistake would give.


def likely_causes(
    case: Case, measurements: Iterable[Measurement], ruled_out: Collection[Cause] = ()
) -> list[Cause]:
    """Returns every mistake that fits all the regions, with the scene's own mistakes first.

    `measurements` are of one frame, under each encoding that it may have. The first that has a cause is taken.
    """
    return next(filter(None, (_causes(case, measured, ruled_out) for measured in measurements)), [])


def refuted_by(case: Case, measured: Measurement, tolerance: float) -> set[Cause]:
    """Returns the mistakes of a whole frame that this one, which passes, would have shown."""
    return {cause for cause, values in _frame_guesses(case) if not measured.agrees(values, tolerance).all()}


def _causes(case: Case, measured: Measurement, ruled_out: Collection[Cause]) -> list[Cause]:
    expected = case.expected
    own = [cause for cause, values in _scene_guesses(case) if _explains(measured, values, expected)]
    if not measured.found.any():
        return own or [
            Cause("blank", "The regions are black: the surface, the light or the camera is missing.")
        ]
    if (measured.found[expected > 0] >= measured.white).all():
        clipped = "The regions are clipped to white, which hides how bright they are; an EXR would show it."
        return own or [Cause("gain", clipped)]
    general = [
        cause
        for cause, values in _frame_guesses(case)
        if cause not in ruled_out and _explains(measured, values, expected)
    ]
    return [*own, *general, *_usual_gains(measured, expected)] or _any_gain(measured, expected)


def _explains(measured: Measurement, values: np.ndarray, expected: np.ndarray) -> bool:
    """Tells whether `values` fit the frame, relative to their own brightness, and far better than `expected` does."""
    return _fits(measured, values) and measured.misfit(values) < measured.misfit(expected) / 2


def _fits(measured: Measurement, values: np.ndarray) -> bool:
    shown = np.minimum(values, measured.white)
    allowed = _FIT * (shown + 0.01 * shown.max()) + measured.rounding + measured.noise
    return bool((np.abs(measured.found - shown) <= allowed).all())


def _has_gain(measured: Measurement, gain: float, expected: np.ndarray) -> bool:
    """Tells whether the frame shows this gain and no other. Clipping, rounding or noise can make many gains fit."""
    others = (gain * _OTHER_GAIN * expected, gain / _OTHER_GAIN * expected)
    return _explains(measured, gain * expected, expected) and not any(
        _fits(measured, each) for each in others
    )


def _usual_gains(measured: Measurement, expected: np.ndarray) -> Iterator[Cause]:
    for name, (gain, _) in USUAL_GAINS.items():
        for word, factor in ("bright", gain), ("dark", 1 / gain):
            if _has_gain(measured, factor, expected):
                yield Cause("gain", f"The frame is too {word} by a factor of {name}.")


def _any_gain(measured: Measurement, expected: np.ndarray) -> list[Cause]:
    """Fits a gain to the values that are not clipped. They must differ, because some gain fits any one value."""
    usable = (measured.found < measured.white) & (expected > 0)
    if not usable.any() or expected[usable].max() < _OTHER_GAIN * expected[usable].min():
        return []
    gain = float(measured.found[usable].sum() / expected[usable].sum())
    cause = Cause("gain", f"The regions are {gain:.3g} times as bright as they should be.")
    return [cause] if _has_gain(measured, gain, expected) else []


def _scene_guesses(case: Case) -> Iterator[_Guess]:
    for text, picture in case.mistakes.items():
        yield Cause("scene", text), case.means(picture)
    if case.rasterized:
        yield (
            Cause("scene", "Emissive surfaces light nothing, as in a rasterizer."),
            case.means(case.rasterized),
        )


def _frame_guesses(case: Case) -> Iterator[_Guess]:
    """Yields the mistakes that an engine would make in every frame alike."""
    expected = case.expected
    yield Cause("flip-y", "The frame is upside down."), case.means(lambda p: case.picture(p * (1, -1)))
    yield (
        Cause("flip-x", "The frame is mirrored left to right."),
        case.means(lambda p: case.picture(p * (-1, 1))),
    )
    yield Cause("channel-order", "The channels are in the order BGR."), expected[:, ::-1]
    yield Cause("gamma", "The frame was sRGB-encoded once too often."), linear_to_srgb(expected)
    yield (
        Cause("gamma", "The frame was not sRGB-encoded, or was decoded once too often."),
        srgb_to_linear(expected),
    )
    for name, curve in TONEMAPS.items():
        yield (
            Cause("tonemap", f"The frame went through the tone map '{name}'."),
            curve(expected).clip(0, None),
        )
