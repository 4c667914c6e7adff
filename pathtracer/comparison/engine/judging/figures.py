"""Measures how far each of a frame's conventions takes it from the truth, on a small drawing of the view."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from PIL import Image as Picture

from pathtracer.comparison.diagnosis import Convention, Distance
from pathtracer.comparison.engine.conventions.choices import (
    CHOICES,
    LETTER,
    OF_CUBES,
    SKY,
    is_prefiltered,
    words_for,
)
from pathtracer.comparison.engine.conventions.profiles import Profile
from pathtracer.comparison.engine.drawing.style import PLAIN, Style
from pathtracer.comparison.engine.drawing.trials import Trials
from pathtracer.comparison.engine.judging.expectation import Expectation
from pathtracer.comparison.engine.judging.sample import Sample
from pathtracer.film.accuracy import DARK
from pathtracer.film.image import Image

_SMALL_PIXELS = 2**12
_LEAST_SHOWN = 5e-4  # A convention that changes the objects by less than this is not listed.


class SmallTruth:
    """The truth of the whole view at a small size, which is traced only when it is needed."""

    def __init__(self, trials: Trials, trace: Callable[[tuple[int, int]], Image]) -> None:
        self._whole = trials.options
        shrink = min(1, math.sqrt(_SMALL_PIXELS / math.prod(trials.options.size)))
        width, height = (max(1, round(side * shrink)) for side in trials.options.size)
        self._trials, self._trace = trials.resized((width, height)), trace

    @cached_property
    def _images(self) -> tuple[np.ndarray, np.ndarray]:
        return self._trace(self._trials.options.size).rgb, self._trials.draw([Style().edit], PLAIN)[..., :3]

    @cached_property
    def gap(self) -> np.ndarray:
        """Is the RGBA that the tracer adds to our drawing of the letter, at the frame's size."""
        left, top, width, height = self._whole.window
        planes = [
            np.asarray(Picture.fromarray(plane).resize(self._whole.size, Picture.Resampling.BILINEAR))
            for plane in np.moveaxis(np.subtract(*self._images), 2, 0)
        ]
        return np.dstack([*planes, 0 * planes[0]])[top : top + height, left : left + width]

    def distance(self, style: Style) -> Distance:
        """Compares the style's drawing with the truth. Curvature is left out, since it depends on the size."""
        is_object = self._trials.layers()["object_id"] > 0
        drawn = self._trials.draw([style.but(curvature="none").edit], PLAIN)[..., :3]
        return _distance(drawn[is_object], self._images[0][is_object])


def _distance(drawn: np.ndarray, right: np.ndarray) -> Distance:
    level = float(np.abs(right).sum() + DARK * right.size) or 1
    return Distance(float((drawn - right).sum()) / level, float(np.abs(drawn - right).sum()) / level)


def found_conventions(
    sample: Sample, style: Style, profile: Profile | None, truth: SmallTruth | None
) -> list[Convention]:
    """Lists those that change this frame, the largest first. Each is measured by taking it alone out of the style.

    A prefiltered sky and its levels are measured against the `truth`, with the letter's material.
    Without a profile all are permitted.
    """
    expectation: Expectation = sample.expectation
    is_object = ~expectation.outline.is_background[sample.place]

    def shown(style: Style) -> np.ndarray:
        return sample.shown(sample.drawn(style), style, sample.layout)[is_object]

    own, found = shown(style), []
    has_sky = expectation.trials.scene.environment is not None and is_prefiltered(style.conventions)
    for name in CHOICES:
        value = style.conventions[name]
        if value == LETTER[name] or (not has_sky and name in (*SKY, "sky")):
            continue
        distance = None
        if name == "sky" and truth:
            distance = truth.distance(
                Style().but(sky=value, **{key: style.conventions[key] for key in OF_CUBES})
            )
        elif name not in (*OF_CUBES, "sky", "dither", "background"):
            distance = _distance(own, shown(style.but(**{name: LETTER[name]})))
        is_permitted = profile is None or value in profile.options[name]
        if distance is None or distance.error > _LEAST_SHOWN:
            bias, error = distance or (None, None)
            found.append(Convention(name, value, words_for(name, value), bias, error, is_permitted))
    return sorted(found, key=lambda each: -(each.error or 0))
