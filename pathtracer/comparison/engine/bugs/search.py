"""Ranks the bugs that might explain an engine's frame, by drawing each on a sample of the pixels.

Each is drawn alone, with a mistake of the whole image, and if need be with each of the likeliest other bugs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pathtracer.comparison.engine.bugs.forms import Form, fitted_forms, listed_forms, turned_forms
from pathtracer.comparison.engine.conventions.profiles import Profile
from pathtracer.comparison.engine.drawing.records import Edit
from pathtracer.comparison.engine.judging.expectation import Expectation
from pathtracer.comparison.engine.judging.fitting import Fit, Fitter
from pathtracer.comparison.engine.judging.sample import Sample
from pathtracer.comparison.image_causes.mistakes import Mistakes

_COARSE_PIXELS = 800
_PARTNERS = 2  # This many of the likeliest bugs are drawn together with every other.
_REFITTED = 2  # The conventions are fitted anew for this many of the likeliest bugs.
# An explanation mends little if it leaves the first fraction of the misfit, and nearly all if it leaves the second.
_STUCK, _MENDED = 0.7, 0.2
_LEAST_GAIN = 0.004
_CURVED = 8  # This many of the likeliest bugs are also tried with each curve.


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


class Search:
    """`found` are the mistakes that the whole image suggests.

    A bug can spoil the `fit`, so that is made again among the `profiles`.
    A search that `is_quick` leaves out the bugs that take many drawings to fit.
    """

    def __init__(
        self,
        expectation: Expectation,
        fit: Fit,
        found: Mistakes,
        profiles: Sequence[Profile],
        is_quick: bool = False,
    ) -> None:
        self.expectation, self.fit = expectation, fit
        # A curve that was found may only mimic a bug, so the bugs are also tried with none.
        self.layout = Mistakes(flip_y=found.flip_y, flip_x=found.flip_x, channel_order=found.channel_order)
        curves = [
            {name: getattr(found, name)} for name in ("gamma", "tonemap", "offset") if name in found.made
        ]
        curves += [{"gamma": name} for name in ("missing", "doubled", "2.2-for-srgb")]
        tones = dict.fromkeys(replace(self.layout, **curve) for curve in curves)
        self._tones = [
            tone for tone in tones if tone.gamma != "2.2-for-srgb" or not expectation.pair.candidate.levels
        ]
        self.sample = Sample(expectation, self.layout)
        self._coarse = None if is_quick else Sample(expectation, self.layout, _COARSE_PIXELS)
        self._was_stuck = self._were_turns_tried = False
        self._rank()
        for _ in range(2 * bool(profiles)):
            if not self._refit(profiles):
                break
            self._rank()

    def _rank(self) -> None:
        style, trials = self.fit.style, self.expectation.trials
        right = self.sample.drawn(style)
        self.explanations = list(self._explain((), right, [self.layout, *self._tones]))
        known, self._forms, drawings = {trials.records([style.edit]).fingerprint()}, [], []
        for form in [
            *listed_forms(self.sample, style),
            *fitted_forms(self.sample, self._coarse, style),
        ]:
            if (key := trials.records([style.edit, form.edit]).fingerprint()) not in known:
                known.add(key)
                drawn = self.sample.drawn(style, [form.edit])
                if not np.allclose(drawn, right, rtol=1e-3, atol=1e-4):
                    self._forms.append(form)
                    self.explanations += (own := list(self._explain((form,), drawn, [self.layout])))
                    drawings.append((min(each.misfit for each in own), form, drawn))
        is_curved = (
            min(self.explanations, key=lambda each: each.misfit).mistakes.without("gain") != self.layout
        )
        for _, form, drawn in sorted(drawings, key=lambda each: each[0])[: None if is_curved else _CURVED]:
            self.explanations += [
                Explanation((form,), tone, self.sample.misfit(drawn, style, tone)) for tone in self._tones
            ]

    def _refit(self, profiles: Sequence[Profile]) -> bool:
        """Tells whether the likeliest explanations call for other conventions."""
        fits: list[Fit] = []
        likeliest = self.likeliest()[:_REFITTED]
        for each in likeliest:
            fitter = Fitter(self.sample, each.edits, each.mistakes.without("gain"))
            fits += fitter.refined(self.fit.profile, self.fit.style), fitter.best(profiles)
        if likeliest and len(profiles) > 1:
            fits += self._with_own_bugs(likeliest[0], profiles)
        best = min(fits, key=lambda fit: fit.score, default=self.fit)
        best = best._replace(style=best.style.but(background=self.fit.style.conventions["background"]))
        is_new, self.fit = best.style != self.fit.style, best
        return is_new

    def _with_own_bugs(self, best: Explanation, profiles: Sequence[Profile]) -> Iterator[Fit]:
        """Scores each profile with the bug that suits it, since a bug may fit only with the right conventions.

        That is the `best` one with a factor of its own. If the best mends little, or is no bug, it is any, once.
        A turned sky misleads the first fit most, so each profile also gets its own turn, once.
        """
        coarse, refitted = self._coarse or self.sample, best.forms[0].refitted if best.forms else None
        mends_little = best.misfit > _STUCK * self.explanations[0].misfit
        is_stuck = not self._was_stuck and (mends_little or not best.forms)
        self._was_stuck |= is_stuck
        tries_turns = not self._were_turns_tried and best.misfit > _MENDED * self.explanations[0].misfit
        self._were_turns_tried |= tries_turns
        kept = {name: self.fit.style.conventions[name] for name in ("encoding", "sky_turn")}
        for profile in profiles:
            style = Fitter(coarse).start(profile)._replace(sampling=self.fit.style.sampling)
            style = style.but(
                **{name: value for name, value in kept.items() if value in profile.options[name]}
            )
            edits = [refitted(style)] if refitted else []
            if is_stuck and profile.name != self.fit.profile.name:
                edits += [form.edit for form in self._forms]
            if tries_turns and profile.name != self.fit.profile.name:
                edits += [form.edit for form in turned_forms(coarse, style, may_mirror=False)]
            if edits:
                edit = min(
                    edits, key=lambda edit: coarse.misfit(coarse.drawn(style, [edit]), style, self.layout)
                )
                yield Fitter(self.sample, [edit]).scored(profile, style)

    def _explain(
        self, forms: tuple[Form, ...], drawn: np.ndarray, tones: list[Mistakes]
    ) -> Iterator[Explanation]:
        """Yields explanations by those forms with each tone: as it is, and with a gain."""
        sample, style = self.sample, self.fit.style
        for tone in tones:
            yield Explanation(forms, tone, sample.misfit(drawn, style, tone))
            gained = sample.with_gain(drawn, style, tone)
            if abs(gained.gain - 1) > _LEAST_GAIN:
                yield Explanation(forms, gained, sample.misfit(drawn, style, gained))

    def add_pairs(self) -> None:
        style = self.fit.style
        singles = [each.forms[0] for each in self.likeliest() if len(each.forms) == 1]
        firsts = list(dict.fromkeys(singles))[:_PARTNERS]
        for index, first in enumerate(firsts):
            for second in [*self._forms, *fitted_forms(self.sample, None, style, [first.edit])]:
                if second.kind != first.kind and second not in firsts[:index]:
                    drawn = self.sample.drawn(style, [first.edit, second.edit])
                    self.explanations += self._explain((first, second), drawn, [self.layout])

    def likeliest(self, size: int | None = None) -> list[Explanation]:
        """Gives the best explanation for each set of kinds. `size` counts those that are not of the `layout`."""
        best: dict[frozenset[str], Explanation] = {}
        for each in sorted(self.explanations, key=lambda each: each.misfit):
            if each.kinds and size in (None, len(each.kinds) - len(self.layout.made)):
                best.setdefault(frozenset(each.kinds), each)
        return list(best.values())

    def fractions(self, explanation: Explanation) -> np.ndarray:
        """Shares the error among the explanation's kinds, by how much of the misfit returns without each."""
        forms, mistakes, _ = explanation
        if len(explanation.kinds) == 1:
            return np.ones(1)
        rests = [([other.edit for other in forms if other != form], mistakes) for form in forms]
        rests += [(explanation.edits, mistakes.without(name)) for name in mistakes.made]
        sample, style = self.sample, self.fit.style
        losses = np.array([sample.misfit(sample.drawn(style, edits), style, rest) for edits, rest in rests])
        losses = np.maximum(losses - explanation.misfit, 1e-9)
        flips = [name in ("flip-x", "flip-y") for name in explanation.kinds]
        # The candidate's flips are undone already, so their loss cannot be measured.
        losses[flips] = 2 * losses.max()
        return losses / losses.sum()
