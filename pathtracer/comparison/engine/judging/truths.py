"""Makes the truths that a frame is held against: our raster's where that will do, and else the tracer's."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from pathtracer.analysis.volumes import volumes_of
from pathtracer.comparison.engine.drawing.outline import Outline
from pathtracer.comparison.engine.drawing.trials import Trials
from pathtracer.comparison.engine.judging.expectation import Expectation
from pathtracer.comparison.engine.judging.figures import SmallTruth
from pathtracer.comparison.engine.judging.optics import Optics
from pathtracer.comparison.verdict.criteria import Criteria
from pathtracer.comparison.verdict.frame import Frame, Source, load_frame
from pathtracer.comparison.verdict.pair import make_pair
from pathtracer.film.composite import Composite
from pathtracer.film.image import Image
from pathtracer.options.resolve import resolve_options, resolve_raster_options
from pathtracer.rendering.context import SceneContext
from pathtracer.rendering.session import RenderSession

_VIEW_KEYWORDS = ("camera", "size", "crop", "transparent", "shadows")
_SHADOWS = {"shadow_size": 1024, "shadow_filter": "hard"}  # The margins of shadows are many texels wide.
# The truth of direct light has so many samples a pixel, or fewer if that would make more than so many in all.
_DIRECT_SAMPLES, _LEAST_DIRECT_SAMPLES, _MOST_DIRECT_PATHS, _SMALL_SAMPLES = 32, 8, 2**21, 128


class Truths:
    """`given` has the options of `render`, and `name` is what the results call the scene."""

    def __init__(
        self,
        context: SceneContext,
        given: dict[str, Any],
        criteria: Criteria,
        mask: Source | None,
        name: str,
        progress: Callable[[float], None] | None,
    ) -> None:
        self._context, self._given, self.criteria, self.mask = context, given, criteria, mask
        self._name, self._progress = name, progress
        self.options = options = resolve_options(context.scene, given)
        composite = Composite.of(context.scene, options)
        is_more = options.shutter or options.clamp or composite.has_mattes or composite.has_backdrop
        # This says whether the options ask for direct light, and for nothing else that the trials do not draw.
        self._is_direct = options.max_bounces == 1 and options.integrator != "ao" and not is_more

    @cached_property
    def trials(self) -> Trials:
        view = {key: self._given[key] for key in _VIEW_KEYWORDS if key in self._given}
        return Trials(self._context.scene, resolve_raster_options(self._context.scene, view | _SHADOWS))

    @cached_property
    def _outline(self) -> Outline:
        return Outline(self.trials, self._is_direct)

    @cached_property
    def is_raster_exact(self) -> bool:
        """Whether our rasterizer gives the scene's direct light as the tracer would, but at the edges of shadows."""
        scene = self._context.scene
        materials = [item.material for item in scene.objects if item.material]
        has_sky = (
            scene.environment is not None and scene.environment.intensity * scene.environment.radiance.any()
        )
        is_approximated = any(m.emits or m.transmits or len(m.parts) > 1 or m.light_map for m in materials)
        return not (
            has_sky or is_approximated or volumes_of(scene) or any(light.has_size for light in scene.lights)
        )

    def is_real_time(self, optics: Optics) -> bool:
        return optics.is_rasterized and self._is_direct

    def rasterized(self, frame: Frame) -> Expectation:
        options = self.trials.options.replace(aovs=("object_id",))
        header = self._context.header(options, self._given.get("camera"), [], follows_light=False)
        return self._expectation(self.trials.image(header), frame, True)

    def traced(self, frame: Frame, optics: Optics) -> Expectation:
        keywords, is_real_time = self._keywords(optics), self.is_real_time(optics)
        if is_real_time:
            spp = min(max(_MOST_DIRECT_PATHS // frame.broken.size, _LEAST_DIRECT_SAMPLES), _DIRECT_SAMPLES)
            keywords = {"spp": spp, "pilot": False} | keywords
        return self._expectation(
            RenderSession.of(self._context, **keywords).run(self._progress), frame, is_real_time
        )

    @cached_property
    def small(self) -> SmallTruth:
        def trace(size: tuple[int, int]) -> Image:
            own: dict[str, Any] = {"size": size, "crop": None, "spp": _SMALL_SAMPLES, "pilot": False}
            keywords: dict[str, Any] = (
                self._keywords(Optics(False, "center")) | dict.fromkeys(("target_error", "time_limit")) | own
            )
            return RenderSession.of(self._context, **keywords).run(None)

        return SmallTruth(self.trials, trace)

    def _keywords(self, optics: Optics) -> dict[str, Any]:
        keywords = self._given | {"aovs": ("object_id",), "filter": optics.filter}
        if self.options.camera.lens_radius > 0 and not optics.has_lens:
            keywords["camera"] = self.options.camera.replace(lens_radius=0)
        return keywords

    def _expectation(self, truth: Image, frame: Frame, is_real_time: bool) -> Expectation:
        pair = make_pair(
            replace(load_frame(truth, "reference"), name=self._name), frame, self.criteria, self.mask
        )
        return Expectation(self.trials, self._outline, pair, truth, is_real_time)
