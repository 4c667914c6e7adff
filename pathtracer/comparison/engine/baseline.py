"""Judges a frame against a good one of the same engine, and explains only what has changed.

A bug is drawn as a change to the baseline, so whatever our drawing gets wrong about the engine mostly cancels.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pathtracer.comparison.diagnosis import Diagnosis
from pathtracer.comparison.engine.bugs.diagnose import find_bugs
from pathtracer.comparison.engine.conventions.profiles import Profile, permissive
from pathtracer.comparison.engine.drawing.freedoms import Drawings
from pathtracer.comparison.engine.drawing.style import Style
from pathtracer.comparison.engine.judging.envelope import Envelope
from pathtracer.comparison.engine.judging.expectation import NONE, Expectation, Place
from pathtracer.comparison.engine.judging.fitting import Fitter
from pathtracer.comparison.engine.judging.sample import Sample
from pathtracer.comparison.engine.judging.truths import Truths
from pathtracer.comparison.image_causes.diagnose import diagnose
from pathtracer.comparison.image_causes.mistakes import Mistakes
from pathtracer.comparison.result import Comparison
from pathtracer.comparison.verdict.frame import Frame
from pathtracer.comparison.verdict.judgement import judge
from pathtracer.comparison.verdict.pair import Pair, make_pair
from pathtracer.errors import InputError
from pathtracer.film.accuracy import DARK

_OF_CHANGE = 0.15  # The change that a bug makes in the engine may differ from ours by this fraction.


class _Changed(Expectation):
    """Expects the baseline, changed as our drawing is. `good` is the expectation of the baseline itself."""

    def __init__(self, good: Expectation, pair: Pair, style: Style) -> None:
        vars(self).update(vars(good), pair=pair)
        self.subject = replace(good.subject, target=pair.candidate)
        self._baseline = pair.reference.rgb.astype(np.float32)
        self._right = good.shown(good.trials.draw([style.edit], style.sampling), np.s_[:], style)

    def shown(self, drawing: np.ndarray, place: Place, style: Style, mistakes: Mistakes = NONE) -> np.ndarray:
        """What is added and what is multiplied are both tried by the envelope; this is the lesser correction."""
        own, right, baseline = (
            super().shown(drawing, place, style, mistakes),
            self._right[place],
            self._baseline[place],
        )
        return (own + (baseline - right) * np.minimum((np.abs(own) + DARK) / (np.abs(right) + DARK), 1)).clip(
            0
        )

    def envelope(self, drawn: Drawings, style: Style, mistakes: Mistakes, stride: int) -> Envelope:
        place = np.s_[::stride, ::stride]
        right, baseline = self._right[place], self._baseline[place]
        own, expected = (
            each(drawn.images[0], place, style, mistakes) for each in (super().shown, self.shown)
        )
        change, ratio = np.abs(own - right), (np.abs(own) + DARK) / (np.abs(right) + DARK)
        low, high = super().envelope(drawn, style, mistakes, stride).ends()
        doubt = np.abs(baseline - right) * (1 + ratio) + (high - low) / 2
        spread = _OF_CHANGE * change + np.minimum(doubt, change)
        return Envelope([expected], [expected - spread, expected + spread], stride)


def compare_with_baseline(
    truths: Truths, frame: Frame, baseline: Frame, profiles: Sequence[Profile], wants_causes: bool
) -> Comparison:
    if baseline.levels != frame.levels:
        raise InputError(f"baseline: {baseline.name} and {frame.name} should be stored in the same way")
    good = truths.rasterized(baseline) if baseline.broken.shape == frame.broken.shape else None
    pair = make_pair(baseline, frame, truths.criteria, truths.mask)
    assert good is not None
    ids = good.pair.reference.image
    labelled = replace(baseline.image, aovs=ids.aovs, metadata=ids.metadata | baseline.image.metadata)
    pair = replace(
        pair, reference=replace(pair.reference, image=labelled), criteria=good.pair.criteria, is_of_scene=True
    )
    judgement = judge(pair)
    if judgement.verdict != "fail" or not wants_causes:
        return Comparison(pair, judgement, Diagnosis())
    if (
        (usual := diagnose(pair)).causes
        and usual.causes[0].sure
        and not (truths.trials.scene.environment and usual.causes[0].kind == "gain")
    ):
        return Comparison(pair, judgement, usual)
    fitter = Fitter(Sample(good))
    fit = fitter.best(profiles)
    if len(profiles) > 1:
        fit = fitter.refined(permissive(), fit.style)
    fit = fit._replace(style=good.with_background(fit.style))
    return Comparison(pair, judgement, find_bugs(_Changed(good, pair, fit.style), pair, fit, ())[0])
