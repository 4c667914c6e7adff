"""Judges an engine's frame against a scene, at the frame's size."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from pathtracer.analysis.labels import in_parts
from pathtracer.comparison.diagnosis import Diagnosis
from pathtracer.comparison.engine.baseline import compare_with_baseline
from pathtracer.comparison.engine.bugs.diagnose import find_bugs, resembled_bugs
from pathtracer.comparison.engine.conventions.choices import is_prefiltered
from pathtracer.comparison.engine.conventions.profiles import Profile, load_profile, shipped
from pathtracer.comparison.engine.drawing.style import Style
from pathtracer.comparison.engine.judging.attempt import Attempt, best_attempt, with_mixed_conventions
from pathtracer.comparison.engine.judging.expectation import NONE
from pathtracer.comparison.engine.judging.figures import found_conventions
from pathtracer.comparison.engine.judging.optics import Optics, choices, notes_on_optics
from pathtracer.comparison.engine.judging.truths import Truths
from pathtracer.comparison.result import Comparison
from pathtracer.comparison.verdict.criteria import Criteria
from pathtracer.comparison.verdict.frame import Frame, Source
from pathtracer.comparison.verdict.selection import read_mask
from pathtracer.compute import backend, gpu_checks
from pathtracer.errors import InputError
from pathtracer.options.path import PathKeywords
from pathtracer.options.resolve import Source as SceneSource
from pathtracer.rendering.context import SceneContext

_RENDERER_KEYWORDS = ("device", "threads", "env", "strict", "displace", "allow")
# A frame that fails as an engine's is called inconclusive only if it is this many times nearer to the truth.
_CLEAR_ADVANTAGE = 2


@gpu_checks.restartable
def compare_frame(
    source: SceneSource,
    frame: Frame,
    criteria: Criteria,
    mask: Source | None = None,
    name: str = "the scene",
    progress: Callable[[float], None] | None = None,
    engine: str | os.PathLike[str] | None = None,
    baseline: Frame | None = None,
    diagnosis: bool = True,
    **given: Any,
) -> Comparison:
    """`given` has options of `render`, and keywords of `Renderer`."""
    setup = {key: given.pop(key) for key in _RENDERER_KEYWORDS if key in given}
    PathKeywords.check_names(given)
    profile = None if engine is None else load_profile(engine)
    height, width = frame.broken.shape
    implied: dict[str, Any] = {"size": (width, height)}
    if baseline or (profile and is_prefiltered(profile.usual)):
        implied["max_bounces"] = 1
    given = implied | {key: value for key, value in given.items() if value is not None}
    mask = None if mask is None else read_mask(mask, (height, width))
    with closing(SceneContext(source, **setup)) as context, backend.using_device():
        # Errors are traced to materials through the objects' ids, so each material needs an object of its own.
        context.scene = in_parts(context.scene)
        truths = Truths(context, given, criteria, mask, name, progress)
        if tuple(view := truths.options.window[2:]) != (width, height):
            raise InputError(
                "the sizes differ: {} is {}x{}, and the view {}x{}".format(frame.name, width, height, *view)
            )
        profiles = [profile] if profile else list(shipped().values())
        if baseline:
            return compare_with_baseline(truths, frame, baseline, profiles, diagnosis)
        tried = []
        for filters in choices(truths.options, "filter" in given):
            for optics in filters:
                tried += [(optics, each) for each in _attempts(truths, frame, optics, profiles)]
                if not tried[-1][1].fails:
                    break
        tried.sort(key=lambda each: each[1].rank() if len(tried) > 1 else 0)
        optics, best, found = _concluded(tried, profile, diagnosis)
        if diagnosis:
            truth = truths.small if truths.is_real_time(optics) else None
            conventions = found_conventions(best.sample, best.fit.style, profile, truth)
            found = replace(found, engine=best.fit.profile.name, conventions=conventions)
    notes = notes_on_optics(optics, truths.options, "filter" in given, best.fails)
    return Comparison(replace(best.judged, notes=(*best.judged.notes, *notes)), best.judgement, found)


def _attempts(truths: Truths, frame: Frame, optics: Optics, profiles: Sequence[Profile]) -> Iterator[Attempt]:
    """Yields attempts until one does not fail. The tracer is called only for a frame that may hold its light."""
    exact = [profile for profile in profiles if not is_prefiltered(profile.usual)]
    engines = [profile for profile in profiles if profile not in exact]
    if not truths.is_real_time(optics):
        expectation = truths.traced(frame, optics)
        for allowed in filter(None, [exact, engines]):
            yield (last := best_attempt(expectation, allowed))
            if not last.fails:
                return
    elif truths.is_raster_exact:
        yield best_attempt(truths.rasterized(frame), profiles)
    elif not engines:
        yield best_attempt(truths.traced(frame, optics), exact)
    else:
        yield (last := best_attempt(truths.rasterized(frame), engines))
        if last.fails and exact and (advantage := _advantage_of_truth(truths, last)) > 1:
            traced = best_attempt(truths.traced(frame, optics), profiles)
            if traced.judgement.verdict != "inconclusive" or advantage > _CLEAR_ADVANTAGE:
                yield traced


def _advantage_of_truth(truths: Truths, failed: Attempt) -> float:
    """Gives the misfit of an engine's drawing over that of the letter's, as we draw it or as the tracer does."""
    sample, style = failed.sample, failed.fit.style
    letter = Style(sampling=style.sampling).but(encoding=style.conventions["encoding"])
    drawn = sample.drawn(letter)
    least = min(sample.misfit(each, letter, NONE) for each in (drawn, drawn + truths.small.gap[sample.place]))
    return sample.misfit(sample.drawn(style), style, NONE) / max(least, 1e-9)


def _concluded(
    tried: list[tuple[Optics, Attempt]], profile: Profile | None, wants_causes: bool
) -> tuple[Optics, Attempt, Diagnosis]:
    """Settles the verdict of the best attempt, which is the first, and finds what explains a failure."""
    optics, best = tried[0]
    profiles = [profile] if profile else list(shipped().values())
    if not best.fails:
        return optics, *resembled_bugs(best, profiles if wants_causes else ())
    if profile is None and (mixed := with_mixed_conventions(best)) and not mixed.fails:
        if not resembled_bugs(mixed, start=best)[0].fails:
            return optics, mixed, Diagnosis()
    if not wants_causes:
        return optics, best, Diagnosis()
    if profile and (other := _of_other_conventions(best)):
        remainder = f"It passes with conventions that '{profile.name}' does not have, so no bug is named."
        return optics, best._replace(fit=other.fit), Diagnosis([], 0, remainder)
    diagnosed: list[tuple[Optics, Attempt, Diagnosis]] = []
    for optics, each in tried:
        if any(each.expectation is done[1].expectation for done in diagnosed):
            continue
        diagnosis, fit = find_bugs(each.expectation, each.judged, each.fit, profiles)
        diagnosed.append((optics, each._replace(fit=fit), diagnosis))
        if diagnosis.causes and diagnosis.causes[0].sure:
            break
    return min(diagnosed, key=lambda each: 1 if each[2].unexplained is None else each[2].unexplained)


def _of_other_conventions(failed: Attempt) -> Attempt | None:
    """Gives an attempt that passes with the conventions of other profiles than the one that was named, if any does."""
    other = best_attempt(failed.expectation, list(shipped().values()))
    if other.fit.score < 0.8 * failed.fit.score:
        failed = other
        if not failed.fails:
            return failed
    mixed = with_mixed_conventions(failed)
    return mixed if mixed and not mixed.fails and not resembled_bugs(mixed, start=failed)[0].fails else None
