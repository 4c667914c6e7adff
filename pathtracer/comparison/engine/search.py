"""Finds the bugs that explain an engine's frame, by drawing them.

Each bug is first drawn on a sample of the pixels: alone, with a mistake of the whole image, and with each of the
likeliest other bugs. It is named only if the frame then passes.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pathtracer.comparison.diagnosis import Cause, Diagnosis
from pathtracer.comparison.engine import envelope
from pathtracer.comparison.engine.attribution import attribute, objects_with
from pathtracer.comparison.engine.bugs import BUGS, FITTED
from pathtracer.comparison.engine.envelope import MIPMAPPED, PLAIN, as_engine, misfit
from pathtracer.comparison.engine.expectation import Expectation
from pathtracer.comparison.engine.records import Edit, departing
from pathtracer.comparison.image_causes.diagnose import diagnose, image_mistakes
from pathtracer.comparison.image_causes.mistakes import Mistakes
from pathtracer.comparison.image_causes.wording import describe
from pathtracer.comparison.verdict.difference import excess
from pathtracer.comparison.verdict.pair import Pair
from pathtracer.film.accuracy import DARK
from pathtracer.scene.scene import Scene

_SAMPLED_PIXELS = 2**15
_TRIED = 4  # This many explanations of each size are judged against their envelopes.
_PARTNERS = 2  # This many of the likeliest bugs are drawn together with every other.
# An explanation that passes only at the loose tolerance must explain the fraction _NEARLY_ALL of the error.
_LOOSE_TOLERANCE, _NEARLY_ALL = 0.02, 0.95
_RIVAL = 1.2  # Another explanation fits as well if its misfit is at most this many times the best one's.
_LEAST_GAIN = 0.004
# A second cause that explains less is not sure, since it may only mend the fit of the first.
_LEAST_FRACTION = 0.2


class Form(NamedTuple):
    kind: str
    name: str
    edit: Edit


class Explanation(NamedTuple):
    forms: tuple[Form, ...]
    mistakes: Mistakes
    misfit: float

    @property
    def kinds(self) -> list[str]:
        return [*(form.kind for form in self.forms), *(name.replace("_", "-") for name in self.mistakes.made)]

    @property
    def edits(self) -> list[Edit]:
        return [form.edit for form in self.forms]


class _Search:
    def __init__(self, expectation: Expectation, found: Mistakes) -> None:
        self._expectation, self._trials = expectation, expectation.trials
        self.stride = max(1, round(math.sqrt(expectation.pair.valid.size / _SAMPLED_PIXELS)))
        # A curve that was found may only mimic a bug, so the bugs are also tried with none.
        self._layout = Mistakes(flip_y=found.flip_y, flip_x=found.flip_x, channel_order=found.channel_order)
        curves = [{name: getattr(found, name)} for name in ("gamma", "tonemap", "offset")]
        curves += [{"gamma": name} for name in ("missing", "doubled", "2.2-for-srgb")]
        self._tones = list(dict.fromkeys(replace(self._layout, **curve) for curve in [{}, *curves]))
        pair = expectation.unflipped(self._layout, self.stride)
        self._valid = pair.valid & ~expectation.edges[:: self.stride, :: self.stride]
        self._given = pair.candidate.rgb[self._valid]
        self._samplings = (PLAIN, MIPMAPPED) if self._trials.records().textures() else (PLAIN,)
        self._right = self._drawn(())
        self._envelopes: dict[tuple[Form, ...], list[np.ndarray]] = {}
        self.explanations = list(self._explain((), self._right))
        self._forms = list(self._visible_forms())

    def _drawn(self, forms: tuple[Form, ...]) -> list[np.ndarray]:
        records = self._trials.records([as_engine, *(form.edit for form in forms)])
        images = [self._trials.draw(records, sampling, self.stride) for sampling in self._samplings]
        return [self._expectation.expected(image, self.stride)[self._valid] for image in images]

    def _visible_forms(self) -> Iterator[Form]:
        """Yields the distinct forms of bugs that change the picture, and adds each one's explanations."""
        known = {self._trials.records().fingerprint()}
        forms = [Form(kind, *form) for kind, bug in BUGS.items() for form in bug.forms.items()]
        for form in [*forms, *self._fitted(())]:
            if (key := (self._trials.records([form.edit]).fingerprint())) not in known:
                known.add(key)
                images = self._drawn((form,))
                if not np.allclose(images[0], self._right[0], rtol=1e-3, atol=1e-4):
                    self.explanations += self._explain((form,), images)
                    yield form

    def _fitted(self, others: tuple[Form, ...]) -> Iterator[Form]:
        for kind, (field, text) in FITTED.items():
            images = [
                self._drawn((*others, Form(kind, "", departing(**{field: value}))))[-1] for value in (1, 2)
            ]
            value = _minimum_between(partial(self._misfit_along, images[0], images[1]), 0, 25)
            yield Form(kind, text.format(value), departing(**{field: value}))

    def _misfit_along(self, single: np.ndarray, doubled: np.ndarray, value: float) -> float:
        image = single[::3] + (value - 1) * (doubled[::3] - single[::3])
        return misfit(self._expectation.show(image, self._layout), self._given[::3])

    def _explain(self, forms: tuple[Form, ...], images: list[np.ndarray]) -> Iterator[Explanation]:
        """Yields explanations by those forms: alone, with a gain and, unless there are two, with each curve."""
        show = self._expectation.show
        image = min(images, key=lambda image: misfit(show(image, self._layout), self._given))
        tones = self._tones if len(forms) < 2 else self._tones[:1]
        for tone in tones:
            yield Explanation(forms, tone, misfit(show(image, tone), self._given))
        for tone in tones if not forms else tones[:1]:
            gained = self._with_gain(image, tone)
            if abs(gained.gain - 1) > _LEAST_GAIN:
                yield Explanation(forms, gained, misfit(show(image, gained), self._given))

    def _with_gain(self, image: np.ndarray, tone: Mistakes) -> Mistakes:
        """Fits a gain by the median ratio of the lit and unclipped pixels. It repeats, since a curve bends that."""
        image, given = image[::3], self._given[::3]
        ceiling = 0.98 if self._expectation.subject.tonemap else np.inf
        is_linear = tone == self._layout and self._expectation.subject.tonemap in (None, "none")
        for _ in range(2 if is_linear else 8):
            shown = self._expectation.show(image, tone)
            usable = (np.minimum(shown, given) > DARK / 5) & (given < ceiling)
            if not usable.any():
                break
            tone = replace(tone, gain=tone.gain * float(np.median(given[usable] / shown[usable])))
        return tone

    def add_pairs(self) -> None:
        singles = sorted(
            (each for each in self.explanations if len(each.forms) == 1), key=lambda each: each.misfit
        )
        firsts = list({each.forms[0].kind: each.forms[0] for each in reversed(singles)}.values())
        firsts.sort(key=lambda form: min(each.misfit for each in singles if each.forms == (form,)))
        for index, first in enumerate(firsts[:_PARTNERS]):
            for second in [*self._forms, *self._fitted((first,))]:
                if second.kind != first.kind and second not in firsts[:index]:
                    self.explanations += self._explain((first, second), self._drawn((first, second)))

    def likeliest(self, size: int) -> list[Explanation]:
        """Gives the best explanations that have `size` kinds of mistake besides the flips and the channels' order."""
        best: dict[frozenset[str], Explanation] = {}
        for each in sorted(self.explanations, key=lambda each: each.misfit):
            if len(each.kinds) == size + len(self._layout.made) and each.kinds:
                best.setdefault(frozenset(each.kinds), each)
        return list(best.values())[:_TRIED]

    def fractions(self, explanation: Explanation) -> np.ndarray:
        """Shares the error among the explanation's kinds, by how much of the misfit returns without each."""
        forms, mistakes, _ = explanation
        if len(explanation.kinds) == 1:
            return np.ones(1)
        rests = [(tuple(other for other in forms if other != form), mistakes) for form in forms]
        rests += [(forms, mistakes.without(name)) for name in mistakes.made]
        show = self._expectation.show
        losses = np.array(
            [min(misfit(show(image, rest), self._given) for image in self._drawn(own)) for own, rest in rests]
        )
        losses = np.maximum(losses - explanation.misfit, 1e-9)
        flips = [name in ("flip-x", "flip-y") for name in explanation.kinds]
        # The candidate's flips are undone already, so their loss cannot be measured.
        losses[flips] = 2 * losses.max()
        return losses / losses.sum()

    def holds(self, explanation: Explanation, error: float) -> Explanation | None:
        """If the sampled pixels pass with the explanation, gives it with the misfit of its nearest drawing."""
        if explanation.forms not in self._envelopes:
            self._envelopes[explanation.forms] = envelope.drawings(
                self._trials, explanation.edits, self.stride
            )
        arguments = self._envelopes[explanation.forms], explanation.edits, explanation.mistakes, self.stride
        pair, judgement = self._expectation.judge_drawings(*arguments)
        if judgement.verdict == "fail" and _error(pair) < (1 - _NEARLY_ALL) * error:
            judgement = self._expectation.judge_drawings(*arguments, _LOOSE_TOLERANCE)[1]
        if judgement.verdict == "fail":
            return None
        return explanation._replace(misfit=misfit(pair.reference.rgb[self._valid], self._given))


def _minimum_between(function: Callable[[float], float], low: float, high: float) -> float:
    """Searches on grids that narrow, since the misfit has many shallow dips that would trap a solver."""
    for _ in range(4):
        places = np.linspace(math.sqrt(low), math.sqrt(high), 11) ** 2
        best = int(np.argmin(list(map(function, places))))
        low, high = places[max(best - 1, 0)], places[min(best + 1, 10)]
    return float(places[best])


def _error(pair: Pair) -> float:
    """Gives the mean squared excess, limited in each pixel so that a few glints do not outweigh the shading."""
    return float(np.square(excess(pair)).clip(max=0.01).mean())


def find_bugs(expectation: Expectation, judged: Pair, scene: Scene) -> Diagnosis:
    pair = expectation.pair
    if pair.broken.any() or not pair.candidate.rgb[pair.valid].any():
        return diagnose(pair)
    found = image_mistakes(replace(pair, valid=pair.valid & ~expectation.edges))
    if {"shift", "alpha"} & set(found.made) and (usual := diagnose(judged)).causes and usual.causes[0].sure:
        return usual
    # A bug may move textures or colours so that they look like a flip, or like another order of the channels.
    for start in dict.fromkeys([found, found.without("flip_y", "flip_x", "channel_order")]):
        search = _Search(expectation, start)
        if diagnosis := _simplest(expectation, judged, search):
            return diagnosis
    known = attribute(expectation, judged, scene, search.stride)
    return Diagnosis([], 1, " ".join(["None of the usual bugs explains the difference.", *known]))


def _simplest(expectation: Expectation, judged: Pair, search: _Search) -> Diagnosis | None:
    error = _error(judged)
    for size in range(4):
        if size == 2:
            search.add_pairs()
        passing = [held for each in search.likeliest(size) if (held := search.holds(each, error))]
        passing.sort(key=lambda each: each.misfit)
        for index, best in enumerate(passing[:2]):
            if diagnosis := _confirmed(expectation, judged, best, passing[index + 1 :], search):
                return diagnosis
    return None


def _confirmed(
    expectation: Expectation, judged: Pair, best: Explanation, others: list[Explanation], search: _Search
) -> Diagnosis | None:
    """Judges the best explanation on all the pixels. Gives its diagnosis, or None if the frame still fails."""
    drawings = envelope.drawings(expectation.trials, best.edits, 1)
    judge = partial(expectation.judge_drawings, drawings, best.edits, best.mistakes, 1)
    after, judgement = judge()
    fails, error = judgement.verdict == "fail", _error(judged)
    left = min(_error(after) / max(error, 1e-30), 1) * (fails or error > 0)
    if fails and (left > 1 - _NEARLY_ALL or judge(_LOOSE_TOLERANCE)[1].verdict == "fail"):
        return None
    rivals = [each for each in others if each.misfit <= _RIVAL * best.misfit + 1e-4]
    doubted = {kind for rival in rivals for kind in set(best.kinds) ^ set(rival.kinds)}
    places = objects_with(judged, np.square(excess(judged)).sum(axis=2))
    causes = list(_causes(expectation, best, search.fractions(best) * (1 - left), places))
    causes.sort(key=lambda cause: -cause.explained)
    for rival in rivals:
        for cause in _causes(expectation, rival, search.fractions(rival) * (1 - left), places):
            if cause.kind not in [known.kind for known in causes]:
                causes.append(replace(cause, description=f"Or, about as well: {cause.description}"))
    remainder = "Allowing for this, the frame passes."
    if fails:
        remainder = (
            f"{left:.1%} of the error is left, and the frame passes at a tolerance of {_LOOSE_TOLERANCE:.0%}."
        )
    if doubted:
        cases = [f"'{BUGS[kind].case}' shows {kind}" for kind in sorted(doubted) if kind in BUGS]
        remainder += f" This scene cannot tell {' from '.join(sorted(doubted))}."
        remainder += f" In the conformance pack, {', and '.join(cases)}." * bool(cases)
    causes = [
        replace(cause, sure=cause.kind not in doubted and (not index or cause.explained > _LEAST_FRACTION))
        for index, cause in enumerate(causes)
    ]
    return Diagnosis(causes, left, remainder, best.mistakes.flipped(after.reference.rgb))


def _causes(
    expectation: Expectation, explanation: Explanation, fractions: np.ndarray, objects: list[str]
) -> Iterator[Cause]:
    where = f" Most of the error is on {', '.join(map(repr, objects))}." * bool(objects)
    for form, fraction in zip(explanation.forms, fractions.tolist(), strict=False):
        bug = BUGS[form.kind]
        text = bug.description.removesuffix(".") + f" ({form.name})" * bool(form.name)
        parameters = {"form": form.name, "objects": objects, "conformance": bug.case}
        yield Cause(form.kind, fraction, f"{text}.{where} Check the shader: {bug.advice}.", parameters)
    for name, fraction in zip(
        explanation.mistakes.made, fractions[len(explanation.forms) :].tolist(), strict=True
    ):
        yield describe(name, explanation.mistakes, expectation.subject, fraction)
