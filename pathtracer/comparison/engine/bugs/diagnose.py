"""Says which bugs explain a frame that has failed, and how sure that is.

A cause is sure if the frame passes once it is allowed for, and nothing else fits about as well.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pathtracer.comparison.diagnosis import Cause, Diagnosis
from pathtracer.comparison.engine.bugs.attribution import attribute, objects_with
from pathtracer.comparison.engine.bugs.catalogue import BUGS
from pathtracer.comparison.engine.bugs.search import Explanation, Search
from pathtracer.comparison.engine.bugs.shadow_bias import wrong_biases
from pathtracer.comparison.engine.conventions.profiles import Profile, shipped
from pathtracer.comparison.engine.judging import envelope
from pathtracer.comparison.engine.judging.attempt import Attempt
from pathtracer.comparison.engine.judging.expectation import NONE, Expectation
from pathtracer.comparison.engine.judging.fitting import Fit
from pathtracer.comparison.image_causes.diagnose import diagnose, image_mistakes
from pathtracer.comparison.image_causes.wording import describe
from pathtracer.comparison.verdict.difference import excess
from pathtracer.comparison.verdict.pair import Pair

# An explanation is judged on about this many pixels of a large frame. It is first tried on a quarter of them, and
# that trial stands if it leaves the fraction `_CLEARLY_LEFT` of the error.
_JUDGED_PIXELS, _CLEARLY_LEFT = 2**16, 0.05
_TRIED = 2  # At most this many explanations of each size are judged.
_RIVAL = 1.2  # Another explanation fits as well if its misfit is at most this many times the best one's.
# An explanation is not sure if its misfit is this many times that of one with a further mistake.
_SIMPLER = 1.6
_MOST, _NEARLY_ALL = 0.5, 0.95
# A frame resembles a bug that leaves this fraction of its misfit, and mends at least this much of what is not allowed.
_RESEMBLES, _LEAST_EXCESS = 0.75, 0.04
_LEAST_SHOWING = 60  # A bug that changes only a part of the sample must change so many of its pixels.
# A second cause that explains less is not sure, since it may only mend the fit of the first.
_LEAST_FRACTION = 0.2


class _Trial(NamedTuple):
    """An explanation that has been judged. It leaves the fraction `left` of the error."""

    explanation: Explanation
    passes: bool
    left: float


def find_bugs(
    expectation: Expectation, judged: Pair, fit: Fit, profiles: Sequence[Profile]
) -> tuple[Diagnosis, Fit]:
    """Also gives the fit of the conventions once the bugs are allowed for. `judged` is the pair with the first fit."""
    pair = expectation.pair
    if pair.broken.any() or not pair.candidate.rgb[pair.valid].any():
        return diagnose(pair), fit
    found = image_mistakes(replace(pair, valid=pair.valid & ~expectation.outline.edges))
    if {"shift", "alpha"} & set(found.made) and (usual := diagnose(judged)).causes and usual.causes[0].sure:
        return usual, fit
    tried = []
    # A bug may move textures or colours so that they look like a flip, or like another order of the channels.
    for start in dict.fromkeys([found, found.without("flip_y", "flip_x", "channel_order")]):
        search = Search(expectation, fit, start, profiles)
        for trial in _trials(search, judged):
            if trial.passes:
                return described(search, judged, trial), search.fit
            tried.append((trial, search))
    if tried:  # A further mistake always mends a little, so the simpler explanation is preferred.
        trial, search = min(tried, key=lambda each: each[0].left + 0.15 * len(each[0].explanation.kinds))
        if trial.left < _MOST:
            return described(search, judged, trial), search.fit
    known = attribute(search.sample, search.fit.style, judged)
    return Diagnosis([], 1, " ".join(["None of the usual bugs explains the difference.", *known])), search.fit


def _trials(search: Search, judged: Pair) -> Iterator[_Trial]:
    """Judges the likeliest explanations, from the simplest on."""
    for size in range(4):
        if size == 2:
            yield from _bias_trials(search, judged)
            search.add_pairs()
        likeliest = search.likeliest(size)
        for each in likeliest[: 1 if size > 1 else _TRIED]:
            if each.misfit <= _RIVAL * likeliest[0].misfit and (size < 3 or each is search.likeliest()[0]):
                yield _judged(search, judged, each)


def _bias_trials(search: Search, judged: Pair) -> Iterator[_Trial]:
    """A wrong bias is only bounded, and so fits many errors. A drawn bug that mends most of the misfit comes first."""
    drawn = [each for each in search.likeliest(1) if each.forms and each.kinds != ["shadows-missing"]]
    is_mended = bool(drawn) and drawn[0].misfit < _MOST * search.explanations[0].misfit
    for form, explained in wrong_biases(search.expectation, search.fit.style, judged):
        if explained > _NEARLY_ALL or not is_mended:
            yield _Trial(Explanation((form,), search.layout, 0), explained > _NEARLY_ALL, 1 - explained)


def _judged(search: Search, judged: Pair, explanation: Explanation) -> _Trial:
    stride = max(1, round(math.sqrt(judged.valid.size / _JUDGED_PIXELS)))
    if stride > 1 and (rough := _trial(search, judged, explanation, 2 * stride)).left > _CLEARLY_LEFT:
        return rough
    return _trial(search, judged, explanation, stride)


def _trial(search: Search, judged: Pair, explanation: Explanation, stride: int) -> _Trial:
    after, judgement = search.expectation.judge_mistaken(
        search.fit.style, explanation.edits, explanation.mistakes, stride
    )
    if judgement.verdict != "fail":
        return _Trial(explanation, True, 0)
    before = explanation.mistakes.flipped(excess(judged))[::stride, ::stride]
    return _Trial(explanation, False, min(_error(excess(after)) / max(_error(before), 1e-30), 1))


def _error(errors: np.ndarray) -> float:
    """Gives the mean square, limited in each pixel so that a few glints do not outweigh the shading."""
    return float(np.square(errors).clip(max=0.01).mean())


def described(search: Search, judged: Pair, trial: _Trial) -> Diagnosis:
    best, passes, left = trial
    size = len(best.kinds) - len(search.layout.made)
    # A rival must also mend at least half as much as the best one does, beyond any simpler explanation.
    simpler = min(
        (each.misfit for each in search.explanations if len(each.kinds) < len(best.kinds)), default=np.inf
    )
    most = min(_RIVAL * best.misfit, max((best.misfit + simpler) / 2, best.misfit)) + 1e-4
    rivals = [
        each for each in search.likeliest(size) if set(each.kinds) != set(best.kinds) and each.misfit <= most
    ][:3]
    doubted = {kind for rival in rivals for kind in set(best.kinds) ^ set(rival.kinds)}
    is_beaten = any(
        _SIMPLER * each.misfit < best.misfit and not set(best.kinds) <= set(each.kinds)
        for each in search.likeliest()
    )
    places = objects_with(judged, np.square(excess(judged)).sum(axis=2))
    causes = sorted(_causes(search, best, 1 - left, places), key=lambda cause: -cause.explained)
    for rival in rivals:
        for cause in _causes(search, rival, 1 - left, places):
            if cause.kind not in [known.kind for known in causes]:
                causes.append(replace(cause, description=f"Or, about as well: {cause.description}"))
    remainder = "Allowing for this, the frame passes."
    if not passes:
        remainder = f"This leaves {left:.1%} of the error, and the frame would still fail."
    elif best.kinds == ["shadow-bias-wrong"]:
        remainder = f"{left:.1%} of the error lies beyond what a wrong bias can do."
    if doubted:
        cases = [f"'{BUGS[kind].case}' shows {kind}" for kind in sorted(doubted) if kind in BUGS]
        remainder += f" This scene cannot tell {' from '.join(sorted(doubted))}."
        remainder += f" In the conformance pack, {', and '.join(cases)}." * bool(cases)
    is_sure = passes and not is_beaten
    causes = [
        replace(
            cause,
            sure=is_sure and cause.kind not in doubted and (not index or cause.explained > _LEAST_FRACTION),
        )
        for index, cause in enumerate(causes)
    ]
    return Diagnosis(
        causes, left, remainder, None if best.kinds == ["shadow-bias-wrong"] else _picture(search, best)
    )


def _picture(search: Search, explanation: Explanation) -> np.ndarray:
    expectation, style = search.expectation, search.fit.style
    drawn = expectation.trials.draw([style.edit, *explanation.edits], style.sampling)
    return explanation.mistakes.flipped(expectation.shown(drawn, np.s_[:], style, explanation.mistakes))


def _causes(
    search: Search, explanation: Explanation, explained: float, objects: list[str]
) -> Iterator[Cause]:
    fractions = (explained * search.fractions(explanation)).tolist()
    where = f" Most of the error is on {', '.join(map(repr, objects))}." * bool(objects)
    for form, fraction in zip(explanation.forms, fractions, strict=False):
        bug = BUGS[form.kind]
        text = bug.description.removesuffix(".") + f" ({form.name})" * bool(form.name)
        parameters = {"form": form.name, "objects": objects, "conformance": bug.case}
        yield Cause(form.kind, fraction, f"{text}.{where} Check the shader: {bug.advice}.", parameters)
    for name, fraction in zip(explanation.mistakes.made, fractions[len(explanation.forms) :], strict=True):
        yield describe(name, explanation.mistakes, search.expectation.subject, fraction)


def _fits_where_it_shows(passed: Attempt, bug: Explanation) -> bool:
    """Tells whether the pixels that the bug would change are far more like its drawing than like any right one."""
    sample, style = passed.sample, passed.fit.style
    wrong = sample.shown(sample.drawn(style, bug.edits), style, bug.mistakes)
    rights = [sample.shown(drawn, style, NONE) for drawn in passed.drawings]
    shows = (np.abs(wrong - rights[0]) > sample.allowed).any(axis=1)
    if shows.sum() < _LEAST_SHOWING:
        return False
    of_bug, *of_rights = (envelope.misfit(each[shows], sample.given[shows]) for each in (wrong, *rights))
    return of_bug < _RESEMBLES * min(of_rights)


def resembled_bugs(
    passed: Attempt, profiles: Sequence[Profile] = (), start: Attempt | None = None
) -> tuple[Attempt, Diagnosis]:
    """Fails a frame within its envelope that is far more like a bug's drawing than like the right one.

    Causes are sought only if there are `profiles` to draw them with.
    If the attempt that `passed` mixes conventions, they may only mimic a bug. So the bugs are then drawn with single
    profiles, first that of its `start`, and need only fit as well.
    """
    sample, style = passed.sample, passed.fit.style
    if passed.judgement.verdict != "pass" or passed.expectation.is_traced:
        return passed, Diagnosis()
    misfit, excess_of_right = (
        min(measure(drawn, style, NONE) for drawn in passed.drawings)
        for measure in (sample.misfit, sample.excess)
    )
    if start is None and excess_of_right < _LEAST_EXCESS:
        return passed, Diagnosis()
    single = list(shipped().values()) if start else []
    search = Search(passed.expectation, (start or passed).fit, NONE, single, is_quick=start is None)
    likeliest = [each for each in search.likeliest(1) if each.forms or start]
    if not likeliest:
        return passed, Diagnosis()
    best = likeliest[0]
    if start:
        resembles = best.misfit < _RIVAL * misfit
    else:
        mended = excess_of_right - sample.excess(sample.drawn(style, best.edits), style, best.mistakes)
        resembles = best.misfit < _RESEMBLES * misfit and mended >= max(
            _LEAST_EXCESS, (1 - _RESEMBLES) * excess_of_right
        )
        resembles = resembles or any(_fits_where_it_shows(passed, each) for each in likeliest[:_TRIED])
    if not resembles:
        return passed, Diagnosis()
    reason = "Each part alone could be right, but the frame as a whole is far more like a drawing with a bug."
    failed = passed._replace(judgement=replace(passed.judgement, verdict="fail", reasons=[reason]))
    if not profiles:
        return failed, Diagnosis()
    search = Search(passed.expectation, passed.fit, NONE, profiles)
    best = next(each for each in search.likeliest(1) if each.forms)
    diagnosis = described(search, passed.judged, _Trial(best, True, 0))
    # The envelope holds the frame with or without the bug, so only a much closer fit makes the cause sure.
    if best.misfit > _MOST * misfit:
        diagnosis = replace(diagnosis, causes=[replace(cause, sure=False) for cause in diagnosis.causes])
    return failed._replace(fit=search.fit), diagnosis
