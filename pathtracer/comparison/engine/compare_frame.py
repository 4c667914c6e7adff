"""Judges an engine's frame against a scene, at the frame's size."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from pathtracer.analysis.labels import in_parts
from pathtracer.analysis.volumes import volumes_of
from pathtracer.comparison.diagnosis import Diagnosis
from pathtracer.comparison.engine.envelope import misfit
from pathtracer.comparison.engine.expectation import Expectation
from pathtracer.comparison.engine.optics import Optics, choices, notes_on_optics
from pathtracer.comparison.engine.search import find_bugs
from pathtracer.comparison.engine.trials import Trials
from pathtracer.comparison.result import Comparison
from pathtracer.comparison.verdict.criteria import Criteria
from pathtracer.comparison.verdict.frame import Frame, Source, load_frame
from pathtracer.comparison.verdict.judgement import Judgement, judge
from pathtracer.comparison.verdict.pair import Pair, make_pair
from pathtracer.comparison.verdict.selection import read_mask
from pathtracer.compute import backend, gpu_checks
from pathtracer.errors import InputError
from pathtracer.film.composite import Composite
from pathtracer.film.image import Image
from pathtracer.options.path import Options, PathKeywords
from pathtracer.options.resolve import Source as SceneSource
from pathtracer.options.resolve import resolve_options, resolve_raster_options
from pathtracer.rendering.context import SceneContext
from pathtracer.rendering.session import RenderSession
from pathtracer.scene.scene import Scene

_RENDERER_KEYWORDS = ("device", "threads", "env", "strict", "displace", "allow")
_VIEW_KEYWORDS = ("camera", "size", "crop", "transparent", "shadows")
_DIRECT_SAMPLES = 32
_LEAST_JUDGED = 0.25  # A pass needs this fraction of the objects' pixels to be judged.


class _Attempt(NamedTuple):
    """The frame, judged against the truth through one choice of optics."""

    optics: Optics
    expectation: Expectation
    judged: Pair
    judgement: Judgement

    def rank(self) -> tuple[bool, float]:
        """The best attempt has the lowest rank. Silhouettes count here, since a lens shows most there."""
        pair = self.expectation.pair
        return self.judgement.verdict == "fail", misfit(*(frame.rgb[pair.valid] for frame in pair.frames))


@gpu_checks.restartable
def compare_frame(
    source: SceneSource,
    frame: Frame,
    criteria: Criteria,
    mask: Source | None = None,
    name: str = "the scene",
    progress: Callable[[float], None] | None = None,
    **given: Any,
) -> Comparison:
    """`given` has options of `render`, and keywords of `Renderer`."""
    setup = {key: given.pop(key) for key in _RENDERER_KEYWORDS if key in given}
    PathKeywords.check_names(given)
    given = {key: value for key, value in given.items() if value is not None}
    height, width = frame.broken.shape
    mask = None if mask is None else read_mask(mask, (height, width))
    with closing(SceneContext(source, **setup)) as context, backend.using_device():
        # Errors are traced to materials through the objects' ids, so each material needs an object of its own.
        context.scene = in_parts(context.scene)
        given = {"size": (width, height)} | given
        options = resolve_options(context.scene, given)
        if tuple(options.window[2:]) != (width, height):
            raise InputError(
                "the sizes differ: {} is {}x{}, and the view {}x{}".format(
                    frame.name, width, height, *options.window[2:]
                )
            )
        view = resolve_raster_options(
            context.scene, {key: given[key] for key in _VIEW_KEYWORDS if key in given}
        )
        trials = Trials(context.scene, view)

        def attempt(optics: Optics) -> _Attempt:
            is_real_time = optics.is_rasterized and _is_real_time(context.scene, options)
            if is_real_time and _has_exact_raster(context.scene):
                header = context.header(
                    view.replace(aovs=("object_id",)), given.get("camera"), [], follows_light=False
                )
                truth = trials.image(header)
            else:
                truth = RenderSession.of(context, **_keywords(given, options, optics, is_real_time)).run(
                    progress
                )
            pair = make_pair(replace(load_frame(truth, "reference"), name=name), frame, criteria, mask)
            expectation = Expectation(trials, pair, truth, is_real_time)
            judged, judgement = _judged(expectation, truth)
            return _Attempt(optics, expectation, judged, judgement)

        attempts = []
        for filters in choices(options, "filter" in given):
            for optics in filters:
                attempts.append(attempt(optics))
                if attempts[-1].judgement.verdict != "fail":
                    break
        best, diagnosis = _diagnosed(sorted(attempts, key=_Attempt.rank), context.scene)
    notes = notes_on_optics(best.optics, options, "filter" in given, best.judgement.verdict == "fail")
    return Comparison(replace(best.judged, notes=(*best.judged.notes, *notes)), best.judgement, diagnosis)


def _keywords(given: dict[str, Any], options: Options, optics: Optics, is_real_time: bool) -> dict[str, Any]:
    """Gives the options with which the truth is rendered through those optics."""
    keywords = given | {"aovs": ("object_id",), "filter": optics.filter}
    if options.camera.lens_radius > 0 and not optics.has_lens:
        keywords["camera"] = options.camera.replace(lens_radius=0)
    return {"spp": _DIRECT_SAMPLES, "pilot": False} | keywords if is_real_time else keywords


def _judged(expectation: Expectation, truth: Image) -> tuple[Pair, Judgement]:
    judged, judgement = expectation.judge()
    shown = expectation.pair.valid & (truth.aovs["object_id"] > 0)
    fraction = judged.valid[shown].mean() if shown.any() else 1
    judged = replace(judged, is_of_scene=True, notes=(*judged.notes, *expectation.notes(judged, fraction)))
    if judgement.verdict == "pass":
        judgement = replace(judgement, reasons=["It lies within what a conforming rasterizer may draw."])
    if judgement.verdict == "pass" and fraction < _LEAST_JUDGED:
        reason = f"Nothing fails, but only {fraction:.0%} of the objects' pixels can be judged; draw a larger frame."
        judgement = replace(judgement, verdict="inconclusive", reasons=[reason])
    if judgement.verdict == "fail" and (plain := judge(judged)).verdict == "fail":
        judgement = plain  # Its figures count each pixel's error in full, where the envelope's are limited.
    return judged, judgement


def _diagnosed(attempts: list[_Attempt], scene: Scene) -> tuple[_Attempt, Diagnosis]:
    """Picks the first attempt or, if all have failed, the one whose causes leave the least of its error."""
    if attempts[0].judgement.verdict != "fail":
        return attempts[0], Diagnosis()
    diagnosed = [(each, find_bugs(each.expectation, each.judged, scene)) for each in attempts]
    return min(diagnosed, key=lambda each: 1 if each[1].unexplained is None else each[1].unexplained)


def _is_real_time(scene: Scene, options: Options) -> bool:
    """Whether the options ask for unshadowed direct light, and for nothing else that the trials do not draw."""
    composite = Composite.of(scene, options)
    is_direct = options.max_bounces == 1 and not options.shadows and options.integrator != "ao"
    return is_direct and not (
        options.shutter or options.clamp or composite.has_mattes or composite.has_backdrop
    )


def _has_exact_raster(scene: Scene) -> bool:
    """Whether our rasterizer gives the scene's unshadowed direct light as the tracer would, without noise."""
    materials = [item.material for item in scene.objects if item.material]
    has_sky = scene.environment is not None and scene.environment.intensity * scene.environment.radiance.any()
    is_approximated = any(m.emits or m.transmits or len(m.parts) > 1 or m.light_map for m in materials)
    return not (
        has_sky or is_approximated or volumes_of(scene) or any(light.has_size for light in scene.lights)
    )
