"""Finds the conventions, among those of some profiles, with which our drawing is most like a frame."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pathtracer.comparison.engine.conventions.choices import LETTER, SKY, is_prefiltered
from pathtracer.comparison.engine.conventions.profiles import Profile
from pathtracer.comparison.engine.drawing.records import Edit
from pathtracer.comparison.engine.drawing.style import MIPMAPPED, Style
from pathtracer.comparison.engine.judging.sample import Sample
from pathtracer.comparison.engine.shading.normals import QUADS
from pathtracer.comparison.image_causes.mistakes import Mistakes

# These are a Sampling's `probes` and `is_coarse`.
_FILTERS = ((0, False), (1, False), (1, True), (4, False), (16, False))
# A score is mostly the misfit that is left after the best gain, so that no convention is chosen to mimic a gain.
_OF_LEVEL = 0.1
_BETTER = 0.97  # A change must bring the score below this fraction. So the earlier option wins a tie.
_CONTENDING = 1.5  # A profile is worth fitting if its score is within this factor of the best.
_GOOD = 0.7  # With a score below this, a fit is not likely to be beaten by a profile that started far behind.
_CLOSE = 1.15  # A frame cannot tell two fits apart if their scores are within this factor.
_GAINED = 1.5  # A frame seems to have a gain if its misfit is this many times what the best gain leaves.
_FLOOR = 1e-3


class Fit(NamedTuple):
    score: float
    profile: Profile
    style: Style


class Fitter:
    """Fits to a frame that is taken to have those `edits` and `mistakes`."""

    def __init__(self, sample: Sample, edits: Sequence[Edit] = (), mistakes: Mistakes | None = None) -> None:
        self._sample, self._edits, self._mistakes = sample, edits, mistakes or sample.layout
        self._known: dict[Any, tuple[float, float]] = {}
        expectation = sample.expectation
        sky = expectation.trials.scene.environment
        self._has_textures = bool(expectation.trials.records().textures())
        self._fixed: dict[str, Any] = {"background": LETTER["background"]}
        if not expectation.pair.candidate.levels:
            self._fixed["encoding"] = LETTER["encoding"]
        if expectation.is_traced:
            self._fixed["sky"] = LETTER["sky"]
        self._has_sky_map = sky is not None and sky.radiance.size > 3

    def start(self, profile: Profile) -> Style:
        return Style(profile.usual | self._fixed, MIPMAPPED)

    def best(self, profiles: Sequence[Profile]) -> Fit:
        return self.contenders(profiles)[0]

    def contenders(self, profiles: Sequence[Profile]) -> list[Fit]:
        """Gives the best fit, and then those of other profiles that the frame can hardly tell from it."""
        starts = [self.scored(each, self.start(each)) for each in profiles]
        best, fits = None, []
        for start in sorted(starts, key=lambda fit: fit.score / _BETTER ** profiles.index(fit.profile)):
            is_far = best is not None and start.score > _CONTENDING * min(fit.score for fit in starts)
            has_options = any(len(values) > 1 for _, values in self._options(start.profile, start.style))
            if best is None or not is_far or (has_options and best.score > _GOOD):
                fits.append(fit := self.refined(start.profile, start.style))
                best = fit if best is None or fit.score < _BETTER * best.score else best
        assert best is not None
        close = [fit for fit in fits if fit is not best and fit.score < _CLOSE * best.score]
        level, shape = self._misfits(best.style)
        # Another engine's profile may then be close only by mimicking the gain. The letter needs no such excuse.
        if level > _GAINED * shape:
            close = [
                fit
                for fit in close
                if not is_prefiltered(fit.profile.usual) or _BETTER * self._misfits(fit.style)[1] < shape
            ]
        return [best, *sorted(close, key=lambda fit: fit.score)]

    def refined(self, profile: Profile, style: Style) -> Fit:
        """Changes one choice at a time, until none helps."""
        before = None
        while before != style:
            before = style
            for name, values in self._options(profile, style):
                style = self._better(style, [style.but(**{name: value}) for value in values])
            sampling = style.sampling
            if self._has_textures:
                filters = [
                    sampling._replace(probes=probes, is_coarse=is_coarse) for probes, is_coarse in _FILTERS
                ]
                style = self._better(style, [style._replace(sampling=each) for each in filters])
            sampling = style.sampling
            if style.conventions["curvature"] != "none":
                style = self._better(
                    style, [style._replace(sampling=sampling._replace(quad=each)) for each in QUADS]
                )
        return self.scored(profile, style)

    def scored(self, profile: Profile, style: Style) -> Fit:
        return Fit(self._score(style), profile, style)

    def _options(self, profile: Profile, style: Style) -> Iterator[tuple[str, tuple[Any, ...]]]:
        """Yields the choices that can change this frame. The sky's turn comes first, since nothing fits without it."""
        has_cube = self._has_sky_map and is_prefiltered(style.conventions)
        for name in sorted(profile.options, key=lambda name: (name != "sky_turn", name != "encoding")):
            if name not in self._fixed and (has_cube or name not in SKY):
                yield name, profile.options[name]

    def _better(self, style: Style, others: list[Style]) -> Style:
        best = min(others, key=self._score)
        return best if self._score(best) < _BETTER * self._score(style) else style

    def _score(self, style: Style) -> float:
        level, shape = self._misfits(style)
        return _FLOOR + _OF_LEVEL * level + (1 - _OF_LEVEL) * shape

    def _misfits(self, style: Style) -> tuple[float, float]:
        """Gives the misfit as it is, and after the best gain."""
        key = *style.conventions.values(), style.sampling
        if key not in self._known:
            sample = self._sample
            drawn = sample.drawn(style, self._edits)
            gained = sample.with_gain(drawn, style, self._mistakes)
            level, shape = (sample.misfit(drawn, style, each) for each in (self._mistakes, gained))
            self._known[key] = level, min(shape, level)
        return self._known[key]
