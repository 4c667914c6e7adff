"""What an engine's frame should show, with no mistake or with some."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pathtracer.comparison.engine import envelope
from pathtracer.comparison.engine.envelope import PLAIN, Envelope, as_engine
from pathtracer.comparison.engine.records import Edit
from pathtracer.comparison.engine.trials import Trials
from pathtracer.comparison.image_causes.mistakes import Mistakes, Pixels, Subject
from pathtracer.comparison.verdict.frame import Frame, load_frame
from pathtracer.comparison.verdict.judgement import Judgement
from pathtracer.comparison.verdict.pair import Pair, make_pair
from pathtracer.film.accuracy import DARK, nearby_mean
from pathtracer.film.image import Image

NONE = Mistakes()
_LEAST_COVERED, _WRONG_LEFT = 0.1, 0.25
_NOISE_LEFT = 0.4  # The local mean keeps at most this fraction of a pixel's standard error.


class Expectation:
    """The truth is the path tracer's. The rasterizer says how sampling and mistakes would change it.

    A frame that `is_real_time`, of direct light without shadows, may also lie anywhere between the truth and the
    rasterizer's own approximations. Its emissive surfaces either light the scene or do not: nothing between.
    """

    def __init__(self, trials: Trials, pair: Pair, truth: Image, is_real_time: bool) -> None:
        self.trials, self.pair, self._is_real_time = trials, pair, is_real_time
        self.subject = Subject.of(pair)
        right = trials.records()
        self.edges = envelope.silhouettes(trials, ())
        self._edges = {right.fronts.tobytes(): self.edges}
        exact = trials.draw(right, PLAIN)
        self._engine = trials.draw(trials.records([as_engine]), PLAIN)
        self._truth = np.dstack([truth.rgb, truth.alpha])
        # These lead from the raster to the truth, at either end of the truth's noise.
        self._gaps: list[np.ndarray] = []
        # The drawings lack the light of emissive surfaces. The frame is first judged with `_emitted` added to them and,
        # if it fails, with `_other_emitted`. One of the two is that light, and the other is 0.
        self._emitted, self._other_emitted = np.zeros_like(exact), exact - self._engine
        if not is_real_time and right.lighting.lamps["is_patch"].any():
            self._emitted, self._other_emitted = self._other_emitted, self._emitted
        if is_real_time and truth.stderr is not None:
            noise = np.nan_to_num(truth.stderr, posinf=0)
            gap = envelope.without_noise(truth.rgb - exact[..., :3], noise)
            spread = _NOISE_LEFT * np.sqrt(nearby_mean(noise**2))
            self._gaps = [np.dstack([gap + side * spread, 0 * exact[..., 3]]) for side in (-1, 1)]
            image = replace(pair.reference.image, rgb=exact[..., :3], alpha=exact[..., 3], stderr=None)
            settled = replace(load_frame(image, "reference"), name=pair.reference.name)
            self.pair = replace(
                make_pair(settled, pair.candidate, pair.criteria.replace(silhouettes=True), None),
                valid=pair.valid,
                broken=pair.broken,
                notes=pair.notes,
            )
        self._exact = exact
        # A small object on a plain background must not hide among the outliers of the whole image.
        background = truth.rgb[truth.aovs["object_id"] == 0]
        is_plain = (background == background[:1]).all()
        covered = max(1 - len(background) / truth.alpha.size, _LEAST_COVERED) if is_plain else 1
        self._outliers = pair.criteria.outliers
        self.pair = replace(self.pair, criteria=self.pair.criteria.replace(outliers=self._outliers * covered))

    def expected(self, drawing: np.ndarray, stride: int) -> np.ndarray:
        """Adds to a drawing the light that only the tracer finds."""
        lit = drawing + self._emitted[::stride, ::stride]
        return lit if self._is_real_time else lit + (self._truth - self._exact)[::stride, ::stride]

    def show(self, rgba: np.ndarray, mistakes: Mistakes = NONE) -> np.ndarray:
        """Gives the colours as the candidate would hold them, with those mistakes but for the flips."""
        rgb = rgba[..., :3].astype(float)
        return self.subject.predict(mistakes, Pixels(rgb, rgba[..., 3:], rgb, rgba[..., 3:]))

    def unflipped(self, mistakes: Mistakes, stride: int) -> Pair:
        """Gives the pair at every `stride`-th pixel, with the candidate's flips undone."""

        def part(frame: Frame, flips: Mistakes) -> Frame:
            names = ("rgb", "alpha", "noise", "rounding", "broken", "unknown_noise")
            parts: dict[str, Any] = {
                name: flips.flipped(getattr(frame, name))[::stride, ::stride] for name in names
            }
            return replace(frame, **parts)

        pair = self.pair
        valid = mistakes.flipped(pair.valid)[::stride, ::stride]
        frames = part(pair.reference, NONE), part(pair.candidate, mistakes)
        return replace(
            pair, reference=frames[0], candidate=frames[1], unmapped=None, valid=valid, broken=valid & False
        )

    def judge(self) -> tuple[Pair, Judgement]:
        """Judges the frame as one that has no mistake."""
        drawings = envelope.drawings(self.trials, (), 1)
        result = self.judge_drawings(drawings, (), NONE, 1)
        if result[1].verdict == "fail" and (self._exact != self._engine).any():
            expected, self._emitted = self._emitted, self._other_emitted
            other = self.judge_drawings(drawings, (), NONE, 1)
            if other[1].verdict != "fail":
                return other
            self._emitted = expected
        # An explanation may leave as many outliers as the whole image may have, if it mends most wrong pixels.
        wrong = (result[1].significance > 1).mean()
        self._outliers = float(np.clip(_WRONG_LEFT * wrong, self.pair.criteria.outliers, self._outliers))
        return result

    def judge_drawings(
        self,
        drawings: list[np.ndarray],
        edits: Sequence[Edit],
        mistakes: Mistakes,
        stride: int,
        least_tolerance: float = 0,
    ) -> tuple[Pair, Judgement]:
        pair = self.pair
        if edits or mistakes != NONE or stride != 1:
            pair = self.unflipped(mistakes, stride)
            pair = replace(pair, criteria=pair.criteria.replace(outliers=self._outliers))
        if least_tolerance > pair.criteria.tolerance:
            pair = replace(pair, criteria=pair.criteria.replace(tolerance=least_tolerance))
        # A mistake scales the approximations with the light.
        right = self._engine[::stride, ::stride]
        gain = (np.abs(drawings[0]) + DARK) / (np.abs(right) + DARK)
        images = [self.expected(drawing, stride) for drawing in drawings]
        others = [images[0] + gap[::stride, ::stride] * gain for gap in self._gaps]
        if edits:
            alpha = images[0][..., 3:].astype(float)
            pair = replace(pair, reference=replace(pair.reference, alpha=alpha))
        show = partial(self.show, mistakes=mistakes)
        bounds = Envelope(list(map(show, images)), list(map(show, others)), stride)
        left_out = self._edges_with(edits)[::stride, ::stride] | envelope.grazing(self.trials, edits, stride)
        return envelope.judged(pair, bounds, left_out)

    def _edges_with(self, edits: Sequence[Edit]) -> np.ndarray:
        """Finds the silhouettes after those edits. Only culling moves them, so they are kept for each way of it."""
        key = self.trials.records(edits).fronts.tobytes()
        if key not in self._edges:
            self._edges[key] = envelope.silhouettes(self.trials, edits)
        return self._edges[key]

    def notes(self, judged: Pair, fraction_of_objects: float) -> Iterator[str]:
        yield (
            f"{judged.valid.mean():.1%} of the pixels are judged, and {fraction_of_objects:.1%} of those on objects. "
            "The others lie on silhouettes, or depend too much on a rasterizer's sampling."
        )
        if self._gaps and judged.valid.any():
            gaps = np.abs(np.add(*self._gaps))[..., :3] / 2
            fraction = (gaps > 0.02 * (self._engine[..., :3] + DARK)).any(axis=2)[judged.valid].mean()
            if fraction > 0.01:
                yield (
                    f"In {fraction:.0%} of the judged pixels, real-time shading departs from the truth by over 2%, "
                    "as by the split sum. The frame may do either."
                )
