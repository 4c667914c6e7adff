"""Judges an engine's frame against a scene, at the frame's size."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

from pathtracer import backend
from pathtracer.comparison.diagnosis import Diagnosis
from pathtracer.comparison.expectation import Expectation
from pathtracer.comparison.frame import Frame, Source, load_frame
from pathtracer.comparison.options import Criteria
from pathtracer.comparison.pair import make_pair
from pathtracer.comparison.result import Comparison
from pathtracer.comparison.selection import read_mask
from pathtracer.comparison.shader_bugs import find_bugs
from pathtracer.comparison.verdict import judge
from pathtracer.errors import InputError
from pathtracer.film.composite import Composite
from pathtracer.options.path import PathKeywords
from pathtracer.options.resolve import Source as SceneSource
from pathtracer.options.resolve import resolve_options, resolve_raster_options
from pathtracer.rendering.context import SceneContext
from pathtracer.rendering.session import RenderSession
from pathtracer.rendering.trials import Trials
from pathtracer.scene.labels import in_parts
from pathtracer.scene.scene import Scene
from pathtracer.scene.volumes import volumes_of

_OF_RENDERER = ("device", "threads", "env", "strict", "displace", "allow")
_OF_VIEW = ("camera", "size", "crop", "transparent", "shadows")
_DIRECT_SAMPLES = 32
_LEAST_JUDGED = 0.25  # of the pixels that show an object


def compare_frame(
    source: SceneSource,
    frame: Frame,
    criteria: Criteria,
    mask: Source | None = None,
    name: str = "the scene",
    progress: Callable[[float], None] | None = None,
    **given: Any,
) -> Comparison:
    """`given` are options of `render`."""
    setup = {key: given.pop(key) for key in _OF_RENDERER if key in given}
    PathKeywords.check_names(given)
    given = {key: value for key, value in given.items() if value is not None}
    height, width = frame.broken.shape
    mask = None if mask is None else read_mask(mask, (height, width))
    with closing(SceneContext(source, **setup)) as context, backend.using_device():
        context.scene = in_parts(context.scene)  # errors are traced to materials by way of the ids
        given = {"size": (width, height), "filter": "center"} | given
        options = resolve_options(context.scene, given)
        if tuple(options.window[2:]) != (width, height):
            raise InputError(
                "the sizes differ: {} is {}x{}, and the view {}x{}".format(
                    frame.name, width, height, *options.window[2:]
                )
            )
        view = resolve_raster_options(context.scene, {key: given[key] for key in _OF_VIEW if key in given})
        is_real_time = options.max_bounces == 1 and not options.shadows and not options.shutter
        composite = Composite.of(context.scene, options)
        is_real_time &= not (composite.has_mattes or composite.has_backdrop)  # the trials draw neither
        trials = Trials(context.scene, view)
        if is_real_time and _has_exact_raster(context.scene):
            header = context.header(
                view.replace(aovs=("object_id",)), given.get("camera"), [], follows_light=False
            )
            truth = trials.image(header)
        else:
            given |= {"aovs": ("object_id",)}
            given = {"spp": _DIRECT_SAMPLES, "pilot": False} | given if is_real_time else given
            truth = RenderSession.of(context, **given).run(progress)
        pair = make_pair(replace(load_frame(truth, "reference"), name=name), frame, criteria, mask)
        expectation = Expectation(trials, pair, truth, is_real_time)
        judged, judgement = expectation.judge()
        shown = pair.valid & (truth.aovs["object_id"] > 0)
        share = judged.valid[shown].mean() if shown.any() else 1
        judged = replace(judged, is_of_scene=True, notes=(*judged.notes, *expectation.notes(judged, share)))
        if judgement.verdict == "pass":
            judgement = replace(judgement, reasons=["It lies within what a conforming rasterizer may draw."])
        if judgement.verdict == "pass" and share < _LEAST_JUDGED:
            reason = f"Nothing fails, but only {share:.0%} of the objects' pixels can be judged; draw a larger frame."
            judgement = replace(judgement, verdict="inconclusive", reasons=[reason])
        if judgement.verdict == "fail" and (plain := judge(judged)).verdict == "fail":
            judgement = plain  # its figures count each pixel in full
        diagnosis = (
            find_bugs(expectation, judged, context.scene) if judgement.verdict == "fail" else Diagnosis()
        )
    return Comparison(judged, judgement, diagnosis)


def _has_exact_raster(scene: Scene) -> bool:
    """Whether our rasterizer gives its unshadowed direct light as the tracer would, and without noise."""
    materials = [item.material for item in scene.objects if item.material]
    has_sky = scene.environment is not None and scene.environment.intensity * scene.environment.radiance.any()
    is_approximated = any(m.emits or m.transmits or len(m.parts) > 1 or m.light_map for m in materials)
    return not (
        has_sky or is_approximated or volumes_of(scene) or any(light.has_size for light in scene.lights)
    )
