"""Grades another engine's frames against the pack."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace

from pathtracer.conformance.case import Case
from pathtracer.conformance.conventions import Latitude, fit, latitude_of
from pathtracer.conformance.expected_failures import ExpectedFailures, read_expected_failures
from pathtracer.conformance.explaining import with_causes
from pathtracer.conformance.frames import Reading, find_frames, read_frame
from pathtracer.conformance.pack import select
from pathtracer.conformance.rasterizers import excusing_a_rasterizer
from pathtracer.conformance.report import Report, Result, judge, not_finite
from pathtracer.errors import InputError, located

TOLERANCE = 0.02
_MAX_TOLERANCE = 0.5


def grade(
    folder: str | os.PathLike[str],
    scenes: Iterable[str] = (),
    *,
    tolerance: float = TOLERANCE,
    engine: str | os.PathLike[str] | None = None,
    expected_failures: ExpectedFailures | None = None,
) -> Report:
    """Judge the frames NAME.exr, NAME.hdr or NAME.png in a folder, for the named scenes or for all.

    `engine` is a profile's name or file; without it the conventions are fitted. `expected_failures` is a file that
    lists the scenes which are known not to pass, or a list of their names.
    """
    cases = select(scenes)
    if not 0 < tolerance <= _MAX_TOLERANCE:
        raise InputError(f"tolerance: should be above 0 and at most {_MAX_TOLERANCE}, got {tolerance}")
    latitude = latitude_of(engine)
    listed = read_expected_failures(() if expected_failures is None else expected_failures)
    paths = find_frames(folder)
    readings = {case.name: read_frame(case, paths[case.name]) for case in cases if case.name in paths}
    results = [_grade_case(case, readings.get(case.name), latitude, tolerance) for case in cases]
    results = excusing_a_rasterizer(results, paths, latitude)
    results = with_causes(results, readings, latitude, tolerance)
    stale = [result.name for result in results if result.name in listed and result.is_accepted]
    results = [_as_expected(result, listed) for result in results]
    if not paths or all(result.verdict == "missing" for result in results):
        with located(folder):
            raise InputError(f"holds no frame, such as {cases[0].name}.exr, .hdr or .png")
    return Report(results, tolerance, engine=latitude.engine, no_longer_failing=stale)


def _grade_case(case: Case, reading: Reading | None, latitude: Latitude, tolerance: float) -> Result:
    if reading is None:
        return Result(case.name, "missing", case.failure)
    if reading.broken_pixels:
        return not_finite(case, reading.broken_pixels, "pixels", str(reading.path))
    result = judge(case, reading.measured, tolerance, tolerance, str(reading.path))
    if result.verdict != "fail" or not (found := fit(case, reading.by_encoding, latitude, tolerance)):
        return result
    if not found.is_sharp:
        return replace(result, verdict="inconclusive")
    return replace(result, verdict="permitted", conventions=found.departures)


def _as_expected(result: Result, listed: Mapping[str, str]) -> Result:
    if result.name not in listed or result.is_accepted:
        return result
    return replace(result, verdict="expected-failure", note=listed[result.name] or None)
