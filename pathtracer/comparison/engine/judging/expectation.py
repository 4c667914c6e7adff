"""What an engine's frame should show, with no mistake or with some."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import ndimage

from pathtracer.comparison.engine.conventions.choices import is_prefiltered
from pathtracer.comparison.engine.drawing.freedoms import SKY_GAIN, Drawings, drawings
from pathtracer.comparison.engine.drawing.outline import Outline
from pathtracer.comparison.engine.drawing.records import Edit
from pathtracer.comparison.engine.drawing.style import PLAIN, Style
from pathtracer.comparison.engine.drawing.trials import Trials
from pathtracer.comparison.engine.judging import envelope
from pathtracer.comparison.engine.judging.envelope import Envelope
from pathtracer.comparison.image_causes.mistakes import Mistakes, Pixels, Subject
from pathtracer.comparison.verdict.frame import Frame, load_frame
from pathtracer.comparison.verdict.judgement import Judgement
from pathtracer.comparison.verdict.pair import Pair, make_pair
from pathtracer.film.accuracy import DARK, nearby_mean
from pathtracer.film.image import Image

NONE = Mistakes()
Place = Any  # This indexes some pixels of the whole frame.
_LEAST_COVERED, _WRONG_LEFT = 0.1, 0.25
_NOISE_LEFT = 0.4  # The local mean keeps at most this fraction of a pixel's standard error.
_BACKGROUND_TEXEL = 2 / 128  # A background may be resampled from texels of so many radians.
_OF_GLINTS = 0.5
_MOST_REACH, _CHECKED_PIXELS = 16, 2**14
# Cracks are at most this fraction of the frame wide, and cover at most this fraction of the shadows.
_CRACK, _CRACKED = 0.02, 0.04


class Expectation:
    """The truth is the path tracer's, or the rasterizer's own. The rasterizer says how an engine would change it.

    A frame that `is_real_time`, of direct light, may lie anywhere between the truth and the rasterizer's own
    approximations. Its emissive surfaces either light the scene or do not: nothing between.
    """

    def __init__(
        self, trials: Trials, outline: Outline, pair: Pair, truth: Image, is_real_time: bool
    ) -> None:
        self.trials, self.outline, self.pair, self.is_real_time = trials, outline, pair, is_real_time
        self.subject = Subject.of(pair)
        self.is_traced = truth.stderr is not None
        # These lead from the raster to the truth, at either end of the truth's noise.
        self.gaps: list[np.ndarray] = []
        # The frame is first judged with the first of these added to the drawings and, if it fails, with the next.
        self._additions: list[np.ndarray | None] = [None]
        if self.is_traced:
            self._heed(truth)
        # A small object on a plain background must not hide among the outliers of the whole image.
        background = truth.rgb[outline.is_background]
        is_plain = (background == background[:1]).all() or self.has_plain_background
        covered = max(1 - len(background) / truth.alpha.size, _LEAST_COVERED) if is_plain else 1
        self._most_outliers = self._outliers = pair.criteria.outliers
        self.pair = replace(self.pair, criteria=self.pair.criteria.replace(outliers=self._outliers * covered))

    def _heed(self, truth: Image) -> None:
        """The drawings lack the light of emissive surfaces, and what else only the tracer finds."""
        pair, exact = self.pair, self.trials.draw((), PLAIN)
        self._plain = self.trials.draw([Style().edit], PLAIN)
        emitted = exact - self._plain
        if not self.is_real_time:
            rest = np.dstack([truth.rgb, truth.alpha]) - exact
            has_emitters = self.trials.records().lighting.lamps["is_patch"].any()
            self._additions = [rest + emitted, rest] if has_emitters else [rest, rest + emitted]
        else:
            self._additions = [None, emitted]
            assert truth.stderr is not None
            noise = np.nan_to_num(truth.stderr, posinf=0)
            gap = envelope.without_noise(truth.rgb - exact[..., :3], noise)
            spread = _NOISE_LEFT * np.sqrt(nearby_mean(noise**2))
            self.gaps = [np.dstack([gap + side * spread, 0 * exact[..., 3]]) for side in (-1, 1)]
            image = replace(pair.reference.image, rgb=exact[..., :3], alpha=exact[..., 3], stderr=None)
            settled = replace(load_frame(image, "reference"), name=pair.reference.name)
            self.pair = replace(
                make_pair(settled, pair.candidate, pair.criteria.replace(silhouettes=True), None),
                valid=pair.valid,
                broken=pair.broken,
                notes=pair.notes,
            )
        del self._additions[1 + emitted.any() :]

    @cached_property
    def has_plain_background(self) -> bool:
        """Whether the frame has one colour wherever it should show the background, and some object besides."""
        is_seen = self.pair.valid & ~self.outline.edges
        frame, is_sky = self.pair.candidate, is_seen & self.outline.is_background
        colors = frame.rgb[is_sky][:: 1 + is_sky.sum() // _CHECKED_PIXELS]
        if not len(colors):
            return False
        is_alike = np.abs(colors - np.median(colors, axis=0)) <= 3 * np.median(frame.rounding[is_sky], axis=0)
        has_objects = (is_seen & ~self.outline.is_background).any()
        return bool(has_objects and is_alike.all(axis=1).mean() > 0.99)

    def with_background(self, style: Style) -> Style:
        """Gives the style with a plain background, if the frame has one in place of the sky."""
        if self.has_plain_background:
            sky, own = (frame.rgb[self.outline.is_background] for frame in self.pair.frames)
            if np.ptp(sky, axis=0).max() > DARK or not np.allclose(sky[0], np.median(own, axis=0), 0.1, 1e-3):
                return style.but(background="plain")
        return style

    def shown(self, drawing: np.ndarray, place: Place, style: Style, mistakes: Mistakes = NONE) -> np.ndarray:
        """Gives the colours that the frame would hold, with those mistakes but for the flips.

        The drawing has the pixels of the frame at `place`.
        """
        addition = self._additions[0]
        rgba = drawing if addition is None else drawing + addition[place]
        if style.conventions["encoding"] == "gamma-2.2" and not mistakes.gamma:
            mistakes = replace(mistakes, gamma="2.2-for-srgb")
        rgb = rgba[..., :3]
        if brightest := style.conventions["brightest"]:
            rgb = np.minimum(rgb, brightest)
        backdrop = self.subject.source.backdrop
        pixels = Pixels(rgb, rgba[..., 3:], rgb, rgba[..., 3:], None if backdrop is None else backdrop[place])
        return self.subject.predict(mistakes, pixels)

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

    def judge(self, style: Style) -> tuple[Pair, Judgement, Drawings]:
        """Judges the frame as one that has no mistake."""
        drawn, left_out = drawings(self.trials, style, (), 1), self.outline.left_out(style.conventions)
        left_out |= self._cracks(drawn.images[0], style)
        result = envelope.judged(self.pair, self.envelope(drawn, style, NONE, 1), left_out)
        if result[1].verdict == "fail" and len(self._additions) > 1:
            self._additions.reverse()
            other = envelope.judged(self.pair, self.envelope(drawn, style, NONE, 1), left_out)
            if other[1].verdict != "fail":
                return *other, drawn
            self._additions.reverse()
        # An explanation may leave as many outliers as the whole image may have, if it mends most wrong pixels.
        wrong = (result[1].significance > 1).mean()
        self._outliers = float(np.clip(_WRONG_LEFT * wrong, self.pair.criteria.outliers, self._most_outliers))
        return *result, drawn

    def _cracks(
        self, drawing: np.ndarray, style: Style, mistakes: Mistakes = NONE, stride: int = 1
    ) -> np.ndarray:
        """Finds thin streaks of light within shadows. A bias that shrinks the casters opens their seams."""
        place = np.s_[::stride, ::stride]
        is_lit = self.outline.shadows.is_shadowed[place]
        if is_lit.any():
            frame = mistakes.flipped(self.pair.candidate.rgb)[place]
            is_lit = is_lit & (frame > 1.1 * self.shown(drawing, place, style, mistakes) + 0.1 * DARK).all(
                axis=2
            )
            is_lit &= ~ndimage.grey_opening(is_lit, max(3, round(_CRACK * min(is_lit.shape))))
            is_lit &= is_lit.sum() < _CRACKED * self.outline.shadows.is_shadowed[place].sum()
        return is_lit

    def judge_mistaken(
        self, style: Style, edits: Sequence[Edit], mistakes: Mistakes, stride: int, least_tolerance: float = 0
    ) -> tuple[Pair, Judgement]:
        """Judges every `stride`-th pixel of the frame, as one that has those bugs and mistakes."""
        drawn = drawings(self.trials, style, edits, stride)
        pair = self.unflipped(mistakes, stride)
        tolerance = max(pair.criteria.tolerance, least_tolerance)
        pair = replace(pair, criteria=pair.criteria.replace(outliers=self._outliers, tolerance=tolerance))
        if edits and self._additions[0] is None:
            pair = replace(
                pair, reference=replace(pair.reference, alpha=drawn.images[0][..., 3:].astype(float))
            )
        left_out = self.outline.left_out(style.conventions, edits)[::stride, ::stride]
        left_out |= self._cracks(drawn.images[0], style, mistakes, stride)
        return envelope.judged(pair, self.envelope(drawn, style, mistakes, stride), left_out)

    def envelope(self, drawn: Drawings, style: Style, mistakes: Mistakes, stride: int) -> Envelope:
        place, first, offsets = np.s_[::stride, ::stride], drawn.images[0], drawn.offsets
        if self.gaps:  # A mistake scales the approximations with the light.
            gain = (np.abs(first) + DARK) / (np.abs(self._plain[place]) + DARK)
            offsets = [gap[place] * gain for gap in self.gaps]
        elif is_prefiltered(style.conventions) and offsets:
            offsets = [*offsets, *self._resampled_background(first, stride)]
        images, others = (
            [self.shown(image, place, style, mistakes) for image in group]
            for group in (drawn.images, [first + offset for offset in offsets])
        )
        bounds = Envelope(images, others, stride)
        # Where triangles are smaller than a pixel, MSAA's samples may catch a glint that ours find only nearby.
        glints = np.abs((images[-1] + images[-2]) / 2 - images[0])
        bounds.slack += _OF_GLINTS * ndimage.maximum_filter(
            glints * ~self.outline.edges[place][..., None], (3, 3, 1)
        )
        if style.conventions["dither"] and self.pair.candidate.levels:
            bounds.slack += (
                2 * style.conventions["dither"] * mistakes.flipped(self.pair.candidate.rounding)[place]
            )
        return bounds

    def _resampled_background(self, drawing: np.ndarray, stride: int) -> list[np.ndarray]:
        """Gives the offsets to the darkest and the brightest sky nearby. What lies behind an object may be anything."""
        is_sky = self.outline.is_background[::stride, ::stride, None]
        reach = min(int(np.ceil(1.5 * _BACKGROUND_TEXEL / (stride * self.trials.pixel_angle))), _MOST_REACH)
        size = (2 * reach + 1, 2 * reach + 1, 1)
        low = ndimage.minimum_filter(drawing * is_sky, size, mode="constant") * (1 - 2 * SKY_GAIN)
        high = ndimage.maximum_filter(drawing * is_sky, size) * (1 + 2 * SKY_GAIN)
        high *= np.where(ndimage.minimum_filter(is_sky, size, mode="constant"), 1, 4)
        return [(end - drawing) * is_sky * np.array([1, 1, 1, 0], np.float32) for end in (low, high)]
