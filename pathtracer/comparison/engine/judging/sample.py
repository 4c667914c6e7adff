"""Some pixels of a frame, on which conventions and bugs are tried quickly."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pathtracer.comparison.engine.drawing.records import Edit
from pathtracer.comparison.engine.drawing.style import Style
from pathtracer.comparison.engine.judging.envelope import misfit
from pathtracer.comparison.engine.judging.expectation import NONE, Expectation
from pathtracer.comparison.image_causes.mistakes import Mistakes
from pathtracer.film.accuracy import DARK

_MOST_DRAWN = 6  # A drawing has at most about this many times the pixels that are wanted on objects.
_OF_BACKGROUND = 8  # One in so many of the background's pixels counts.


class Sample:
    """Has about so many `pixels` on objects. `layout` has the frame's flips and the order of its channels."""

    def __init__(self, expectation: Expectation, layout: Mistakes = NONE, pixels: int = 4000) -> None:
        self.expectation, self.layout = expectation, layout
        outline, valid = expectation.outline, layout.flipped(expectation.pair.valid)
        usable = valid & ~outline.left_out(Style().conventions)
        if (opaque := usable & ~outline.is_improvised)[~outline.is_background].sum() > pixels / 16:
            usable = opaque
        on_objects = usable & ~outline.is_background
        self.stride = max(1, round(math.sqrt(max(on_objects.sum(), valid.size / _MOST_DRAWN) / pixels)))
        self._chosen = on_objects[:: self.stride, :: self.stride].copy()
        if not expectation.has_plain_background:
            sky = np.flatnonzero((usable & outline.is_background)[:: self.stride, :: self.stride])
            self._chosen.ravel()[sky[:: _OF_BACKGROUND if self._chosen.any() else 1]] = True
        self._indices = np.flatnonzero(self._chosen)
        self.place = tuple(self.stride * axis for axis in np.nonzero(self._chosen))
        frame, tolerance = expectation.pair.candidate, expectation.pair.criteria.tolerance
        self.given = layout.flipped(frame.rgb)[self.place].astype(np.float32)
        self.rounding = layout.flipped(frame.rounding)[self.place]
        self.allowed = self.rounding + tolerance * (np.abs(self.given) + DARK)

    def drawn(self, style: Style, edits: Sequence[Edit] = ()) -> np.ndarray:
        image = self.expectation.trials.draw([style.edit, *edits], style.sampling, self.stride)
        return image.reshape(-1, 4).take(self._indices, axis=0)

    def shown(self, drawn: np.ndarray, style: Style, mistakes: Mistakes) -> np.ndarray:
        return self.expectation.shown(drawn, self.place, style, mistakes)

    def misfit(self, drawn: np.ndarray, style: Style, mistakes: Mistakes) -> float:
        return misfit(self.shown(drawn, style, mistakes), self.given)

    def excess(self, drawn: np.ndarray, style: Style, mistakes: Mistakes) -> float:
        """Gives the misfit beyond rounding and the tolerance. On an even surface, rounding alone can favour a bug."""
        shown = self.shown(drawn, style, mistakes)
        return misfit(shown, self.given + (shown - self.given).clip(-self.allowed, self.allowed))

    def with_gain(self, drawn: np.ndarray, style: Style, tone: Mistakes) -> Mistakes:
        """Fits a gain by the median ratio of the lit and unclipped pixels. It repeats, since a curve bends that."""
        tonemap, place = self.expectation.subject.tonemap, tuple(axis[::3] for axis in self.place)
        drawn, given = drawn[::3], self.given[::3]
        for _ in range(2 if tone == self.layout and tonemap in (None, "none") else 8):
            shown = self.expectation.shown(drawn, place, style, tone)
            usable = (np.minimum(shown, given) > DARK / 5) & (given < (0.98 if tonemap else np.inf))
            if not usable.any():
                break
            tone = replace(tone, gain=tone.gain * float(np.median(given[usable] / shown[usable])))
        return tone
