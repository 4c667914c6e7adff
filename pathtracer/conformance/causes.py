"""Which known mistakes would give the values that were found."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pathtracer.conformance.case import Case
from pathtracer.conformance.measurement import Measurement
from pathtracer.film.tonemap import TONEMAPS
from pathtracer.images.color import linear_to_srgb, srgb_to_linear

_FIT = 0.02
_GAINS = {
    "pi": math.pi,
    "2 pi": 2 * math.pi,
    "4 pi": 4 * math.pi,
    "683": 683,
    "(683 / 4 pi)": 683 / (4 * math.pi),
}


class Cause(NamedTuple):
    """`kind` is one of `compare`'s, or "scene" for a mistake that this scene is aimed at."""

    kind: str
    description: str


def likely_causes(case: Case, measured: Measurement) -> list[Cause]:
    """Every mistake that fits all the regions, the scene's own first."""
    expected = case.expected
    if not measured.found.any():
        return [Cause("blank", "The regions are black: the surface, the light or the camera is missing.")]
    if (measured.found[expected > 0] >= measured.white).all():
        return [
            Cause(
                "gain", "The regions are clipped to white, as by a gain of 683; an EXR would show the gain."
            )
        ]
    guesses = [*_aimed_at(case), *_of_the_image(case), *_named_gains(expected)]
    causes = [cause for cause, values in guesses if _explains(measured, values, expected)]
    gain = float(measured.found.sum() / expected.sum())
    if not causes and _explains(measured, gain * expected, expected):
        return [Cause("gain", f"The frame is {gain:.4g} times as bright as it should be.")]
    return causes


def _explains(measured: Measurement, values: np.ndarray, expected: np.ndarray) -> bool:
    """It fits, and far better than the right answer does. The fit is judged at the frame's own brightness."""
    left = np.abs(measured.found - np.minimum(values, measured.white))
    allowed = _FIT * (values + 0.01 * values.max()) + measured.rounding + measured.noise
    return bool((left <= allowed).all() and left.max() < np.abs(measured.found - expected).max() / 2)


def _aimed_at(case: Case) -> Iterator[tuple[Cause, np.ndarray]]:
    for text, picture in case.mistakes.items():
        yield Cause("scene", text), case.means(picture)


def _of_the_image(case: Case) -> Iterator[tuple[Cause, np.ndarray]]:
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


def _named_gains(expected: np.ndarray) -> Iterator[tuple[Cause, np.ndarray]]:
    for name, gain in _GAINS.items():
        yield Cause("gain", f"The frame is too bright by a factor of {name}."), expected * gain
        yield Cause("gain", f"The frame is too dark by a factor of {name}."), expected / gain
