"""Judges a frame against one truth, with the conventions that suit it best."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pathtracer.comparison.engine.conventions.choices import OF_CUBES, is_prefiltered
from pathtracer.comparison.engine.conventions.profiles import Profile, permissive
from pathtracer.comparison.engine.drawing.freedoms import SKY_GAIN
from pathtracer.comparison.engine.judging.envelope import misfit
from pathtracer.comparison.engine.judging.expectation import Expectation
from pathtracer.comparison.engine.judging.fitting import Fit, Fitter
from pathtracer.comparison.engine.judging.hidden_gain import hidden_gain
from pathtracer.comparison.engine.judging.sample import Sample
from pathtracer.comparison.verdict.judgement import Judgement, judge, percent
from pathtracer.comparison.verdict.pair import Pair
from pathtracer.film.accuracy import DARK

_LEAST_JUDGED = 0.25  # A pass needs this fraction of the objects' pixels to be judged.
_LEAST_GAIN = 0.008  # A gain that the range hides must be this far past the tolerance.
# Conventions of several profiles are worth judging if they leave this fraction of the score.
_MIXED_LEAVES = 0.8
_HOPELESS = 2  # With such a score the typical pixel is off by over 2%, and a runner-up would fail too.


class Attempt(NamedTuple):
    sample: Sample
    fit: Fit
    judged: Pair
    judgement: Judgement
    drawings: list[np.ndarray]  # These have the sample's pixels.

    @property
    def expectation(self) -> Expectation:
        return self.sample.expectation

    @property
    def fails(self) -> bool:
        return self.judgement.verdict == "fail"

    def rank(self) -> tuple[bool, float]:
        """The best attempt has the lowest rank. Silhouettes count here, since a lens shows most there."""
        pair = self.expectation.pair
        reference = (
            pair.reference
            if self.expectation.is_traced and not self.expectation.gaps
            else self.judged.reference
        )
        return self.fails, misfit(reference.rgb[pair.valid], pair.candidate.rgb[pair.valid])


def best_attempt(expectation: Expectation, profiles: Sequence[Profile]) -> Attempt:
    """Judges the frame with the best fit. If that fails, a runner-up that fits about as well may pass it."""
    sample = Sample(expectation)
    fits = Fitter(sample).contenders(profiles)[:2]
    if any("plain" in profile.options["background"] for profile in profiles):
        fits = [fit._replace(style=expectation.with_background(fit.style)) for fit in fits]
    best = attempt(sample, fits[0])
    for fit in fits[1:] if best.fails and best.fit.score < _HOPELESS else ():
        if not (other := attempt(sample, fit)).fails:
            return other
    return best


def attempt(sample: Sample, fit: Fit) -> Attempt:
    expectation = sample.expectation
    judged, judgement, drawn = expectation.judge(fit.style)
    is_shown = expectation.pair.valid & ~expectation.outline.is_background
    fraction = judged.valid[is_shown].mean() if is_shown.any() else 1
    judged = replace(
        judged, is_of_scene=True, notes=(*judged.notes, *_notes(expectation, fit, judged, fraction))
    )
    if judgement.verdict == "fail" and (plain := judge(judged)).verdict == "fail":
        judgement = plain  # Its figures count each pixel's error in full, where the envelope's are limited.
    images = [image[sample.place] for image in drawn.images]
    if judgement.verdict == "pass":
        judgement = replace(judgement, reasons=["It lies within what a conforming rasterizer may draw."])
        if gain := _hidden_gain(sample, fit, images):
            reason = f"Each part alone could be right, but the frame as a whole is off by {percent(gain - 1, '+')}."
            judgement = replace(judgement, verdict="fail", reasons=[reason])
        elif fraction < _LEAST_JUDGED:
            reason = f"Nothing fails, but only {fraction:.0%} of the objects' pixels can be judged; draw it larger."
            judgement = replace(judgement, verdict="inconclusive", reasons=[reason])
    return Attempt(sample, fit, judged, judgement, images)


def with_mixed_conventions(failed: Attempt) -> Attempt | None:
    """Tries the conventions of all shipped profiles in any mix, if some mix fits much better.

    The sky's levels stay those of one profile, since a mix of them can mimic a wrong level.
    """
    style, anything = failed.fit.style, permissive()
    kept = {name: failed.fit.profile.options[name] for name in OF_CUBES}
    profile = anything._replace(
        options=anything.options | kept | {"sky_turn": (style.conventions["sky_turn"],)}
    )
    fitter = Fitter(failed.sample)
    fit = fitter.refined(profile, style)
    return attempt(failed.sample, fit) if fit.score < _MIXED_LEAVES * failed.fit.score else None


def _hidden_gain(sample: Sample, fit: Fit, images: list[np.ndarray]) -> float | None:
    expectation = sample.expectation
    if expectation.is_traced:
        return None
    allowed = expectation.pair.criteria.tolerance + _LEAST_GAIN
    allowed += 2 * SKY_GAIN * (expectation.trials.scene.environment is not None)
    return hidden_gain(sample, fit.style, images, allowed)


def _notes(expectation: Expectation, fit: Fit, judged: Pair, fraction_of_objects: float) -> Iterator[str]:
    outline = expectation.outline
    places = (
        "on silhouettes or at the edges of shadows" if outline.shadows.is_doubtful.any() else "on silhouettes"
    )
    yield (
        f"{judged.valid.mean():.1%} of the pixels are judged, and {fraction_of_objects:.1%} of those on objects. "
        f"The others lie {places}, or depend too much on a rasterizer's sampling."
    )
    if is_prefiltered(fit.style.conventions) and outline.is_improvised.any():
        yield (
            f"{outline.is_improvised.mean():.1%} of the pixels show blended, transmitting or iridescent surfaces. "
            "Each engine has its own method for those, and they are not judged."
        )
    if expectation.gaps and judged.valid.any():
        gaps = np.abs(np.add(*expectation.gaps))[..., :3] / 2
        fraction = (gaps > 0.02 * (judged.reference.rgb + DARK)).any(axis=2)[judged.valid].mean()
        if fraction > 0.01:
            yield (
                f"In {fraction:.0%} of the judged pixels, real-time shading departs from the truth by over 2%, "
                "as by the split sum. The frame may do either."
            )
