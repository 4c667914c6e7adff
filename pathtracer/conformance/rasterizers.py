"""Excuses a rasterizer from the scenes that need light transport, and tells it from a path tracer with a fault."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pathtracer.conformance.case import Case, Need
from pathtracer.conformance.conventions import Latitude
from pathtracer.conformance.frames import Reading, read_frame
from pathtracer.conformance.pack import all_cases
from pathtracer.conformance.report import Result
from pathtracer.errors import InputError

_NEEDS: dict[Need, str] = {
    "emitters": "light from emissive surfaces",
    "bounces": "light that bounces between surfaces",
    "refraction": "rays that are traced through glass",
}
_TOLERANCE = 0.02  # It is fixed, so that the kind of an engine does not depend on how strictly it is graded.
# Rasterizers pass the other scenes of glass too often for those to tell anything.
_TRACED_GLASS = "glass-refraction"


def excusing_a_rasterizer(
    results: list[Result], paths: Mapping[str, Path], latitude: Latitude
) -> list[Result]:
    """Marks the scenes that the engine cannot draw. `paths` has all its frames, whichever scenes are graded."""
    is_inferred = latitude.engine is None and any(map(_unmet_need, results)) and _shows_a_rasterizer(paths)
    return [_excused(result, latitude, is_inferred) for result in results]


def _unmet_need(result: Result) -> Need | None:
    """Returns what the scene needs, unless it is accepted or has pixels that are not finite, which nothing excuses."""
    is_broken = any(cause.kind == "non-finite" for cause in result.causes)
    return None if result.is_accepted or is_broken else all_cases()[result.name].needs


def _excused(result: Result, latitude: Latitude, is_inferred: bool) -> Result:
    if not (need := _unmet_need(result)):
        return result
    case, needs, is_missing = (
        all_cases()[result.name],
        f"It needs {_NEEDS[need]}",
        result.verdict == "missing",
    )
    # A frame that is wrong where every plain rasterizer is right shows some other kind of engine.
    is_within_reach = case.rasterized is not None and not _tells_them_apart(case)
    if latitude.is_rasterizer or (is_inferred and (is_missing or not is_within_reach)):
        return replace(result, verdict="not-applicable", note=f"{needs}, which a rasterizer lacks.")
    if is_missing and latitude.engine is None:
        return replace(result, note=f"{needs}. A rasterizer may leave it out, if --engine names its profile.")
    return result


def _shows_a_rasterizer(paths: Mapping[str, Path]) -> bool:
    """Tells whether emissive surfaces light nothing in any frame, and no ray is traced through glass.

    One frame does not settle it: a tracer that stops a bounce early draws `bounces-1` as a rasterizer does. Nor do
    black frames alone, since an engine that draws nothing gives those.
    """
    witnesses = _readable(filter(_tells_them_apart, all_cases().values()), paths)
    if len(witnesses) < 2 or not any(reading.measured.found.any() for _, reading in witnesses):
        return False
    glass = _readable([all_cases()[_TRACED_GLASS]], paths)
    if any(_shows(reading, case.expected) for case, reading in glass):
        return False
    return all(
        case.rasterized and _shows(reading, case.means(case.rasterized)) for case, reading in witnesses
    )


def _tells_them_apart(case: Case) -> bool:
    return case.rasterized is not None and not np.allclose(case.means(case.rasterized), case.expected)


def _readable(cases: Iterable[Case], paths: Mapping[str, Path]) -> list[tuple[Case, Reading]]:
    """Leaves out the files that cannot be read. They are reported when their own scenes are graded."""
    readings = []
    for case in cases:
        if case.name in paths:
            with suppress(InputError):
                readings.append((case, read_frame(case, paths[case.name])))
    return readings


def _shows(reading: Reading, values: np.ndarray) -> bool:
    return any(
        each.verdict(values, _TOLERANCE, _TOLERANCE) == "pass" for each in reading.by_encoding.values()
    )
