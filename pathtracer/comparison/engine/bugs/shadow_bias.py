"""Recognises acne and detached shadows. They follow the engine's own map, so they are bounded and not drawn."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from pathtracer.comparison.engine.bugs.forms import Form
from pathtracer.comparison.engine.drawing.records import Records, departing
from pathtracer.comparison.engine.drawing.style import Style
from pathtracer.comparison.engine.judging.expectation import Expectation
from pathtracer.comparison.verdict.difference import excess
from pathtracer.comparison.verdict.pair import Pair
from pathtracer.film.accuracy import DARK

_KIND = "shadow-bias-wrong"
_SLACK = 0.05  # The frame may pass a bound by this fraction.
# Acne is patchy: the light that a pixel lacks differs from its neighbours' by this fraction of it, or it lacks all.
_LEAST_PATCHINESS, _NEARLY_ALL = 0.03, 0.97


def _without_lamps(records: Records) -> None:
    records.lighting.lamps["source"]["intensity"] = 0


def wrong_biases(expectation: Expectation, style: Style, judged: Pair) -> Iterator[tuple[Form, float]]:
    """Yields the forms that the frame may have, each with the fraction of the error that it explains."""
    if not (
        expectation.trials.options.shadows and expectation.is_real_time and expectation.trials.scene.lights
    ):
        return
    errors, frame = excess(judged), judged.candidate.rgb
    weights = np.square(errors).clip(max=0.01)
    if not weights.any():
        return
    unlit, unshadowed = (
        expectation.shown(expectation.trials.draw([style.edit, edit], style.sampling), np.s_[:], style)
        for edit in (_without_lamps, departing(has_shadows=False))
    )
    is_wrong, is_shadowed = errors.any(axis=2), expectation.outline.shadows.is_shadowed
    is_lighter = (errors >= 0).all(axis=2) & (frame < unshadowed * (1 + _SLACK) + _SLACK * DARK).all(axis=2)
    detached = weights[is_shadowed & is_lighter].sum() / weights.sum()
    yield Form(_KIND, "it is too large, and shadows leave their casters", lambda _: None), float(detached)
    is_darker = (
        is_wrong & (errors <= 0).all(axis=2) & (frame > unlit * (1 - _SLACK) - _SLACK * DARK).all(axis=2)
    )
    direct = (judged.reference.rgb - unlit).sum(axis=2)
    lack = ((judged.reference.rgb - frame).sum(axis=2) / np.maximum(direct, DARK)).clip(0, 1)
    is_inner = is_darker & ndimage.minimum_filter(judged.valid & (direct > 5 * DARK), 3)
    if is_inner.any():
        patchiness = np.median(
            np.abs(lack - ndimage.uniform_filter(lack, 3))[is_inner] / (lack[is_inner] + 1e-9)
        )
        if patchiness > _LEAST_PATCHINESS or np.median(lack[is_inner]) > _NEARLY_ALL:
            acne = weights[is_darker].sum() / weights.sum()
            yield (
                Form(_KIND, "it is too small, and lit surfaces shadow themselves", lambda _: None),
                float(acne),
            )
