"""Finds the known mistakes that would give the values that were measured."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pathtracer.comparison.diagnosis import USUAL_GAINS
from pathtracer.conformance.case import Case
from pathtracer.conformance.measurement import Measurement
from pathtracer.film.tonemap import TONEMAPS
from pathtracer.images.color import linear_to_srgb, srgb_to_linear

_FIT = 0.02


class Cause(NamedTuple):
    """`kind` is one of `compare`'s, or "scene" for a mistake that this scene is aimed at."""

    kind: str
    description: str


def likely_causes(case: Case, measured: Measurement) -> list[Cause]:
    """Returns every mistake that fits all the regions, with the scene's own mistakes first."""
    expected = case.expected
    if not measured.found.any():
        return [Cause("blank", "The regions are black: the surface, the light or the camera is missing.")]
    if (measured.found[expected > 0] >= measured.white).all():
        clipped = "The regions are clipped to white, as by a gain of 683; an EXR would show the gain."
        return [Cause("gain", clipped)]
    guesses = _guesses(case, expected)
    causes = [Cause(kind, text) for kind, text, values in guesses if _explains(measured, values, expected)]
    gain = float(measured.found.sum() / expected.sum())
    if not causes and _explains(measured, gain * expected, expected):
        return [Cause("gain", f"The frame is {gain:.4g} times as bright as it should be.")]
    return causes


def _explains(measured: Measurement, values: np.ndarray, expected: np.ndarray) -> bool:
    """Tells whether `values` fit the frame, relative to their own brightness, and far better than `expected` does."""
    left = np.abs(measured.found - np.minimum(values, measured.white))
    allowed = _FIT * (values + 0.01 * values.max()) + measured.rounding + measured.noise
    return bool((left <= allowed).all() and left.max() < np.abs(measured.found - expected).max() / 2)


def _guesses(case: Case, expected: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yields the kind and the description of each known mistake, with the values that it would give."""
    for text, picture in case.mistakes.items():
        yield "scene", text, case.means(picture)
    yield "flip-y", "The frame is upside down.", case.means(lambda p: case.picture(p * (1, -1)))
    yield "flip-x", "The frame is mirrored left to right.", case.means(lambda p: case.picture(p * (-1, 1)))
    yield "channel-order", "The channels are in the order BGR.", expected[:, ::-1]
    yield "gamma", "The frame was sRGB-encoded once too often.", linear_to_srgb(expected)
    yield "gamma", "The frame was not sRGB-encoded, or was decoded once too often.", srgb_to_linear(expected)
    for name, curve in TONEMAPS.items():
        yield "tonemap", f"The frame went through the tone map '{name}'.", curve(expected).clip(0, None)
    for name, (gain, _) in USUAL_GAINS.items():
        yield "gain", f"The frame is too bright by a factor of {name}.", expected * gain
        yield "gain", f"The frame is too dark by a factor of {name}.", expected / gain
