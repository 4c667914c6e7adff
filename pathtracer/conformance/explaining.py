"""Gives each failure its likely causes, in the light of the engine's other frames."""

from collections.abc import Mapping
from dataclasses import replace

from pathtracer.conformance.case import Case
from pathtracer.conformance.causes import Cause, likely_causes, refuted_by
from pathtracer.conformance.conventions import Latitude, fit, latitude_of
from pathtracer.conformance.frames import Reading
from pathtracer.conformance.pack import all_cases
from pathtracer.conformance.report import Result


def with_causes(
    results: list[Result], readings: Mapping[str, Reading], latitude: Latitude, tolerance: float
) -> list[Result]:
    unexplained = {result.name for result in results if result.verdict == "fail" and not result.causes}
    if not unexplained:
        return results
    cases = all_cases()
    # An engine may tone-map its PNG files and not its EXR files, so a frame speaks only for those of its format.
    refuted: dict[str, set[Cause]] = {reading.path.suffix.lower(): set() for reading in readings.values()}
    for name in (result.name for result in results if result.verdict == "pass"):
        reading = readings[name]
        refuted[reading.path.suffix.lower()] |= refuted_by(cases[name], reading.measured, tolerance)

    def causes(case: Case, reading: Reading) -> list[Cause]:
        measurements = latitude.measurements(reading.by_encoding)
        return _foreign_conventions(case, reading, latitude, tolerance) or likely_causes(
            case, measurements, refuted[reading.path.suffix.lower()]
        )

    return [
        replace(r, causes=causes(cases[r.name], readings[r.name])) if r.name in unexplained else r
        for r in results
    ]


def _foreign_conventions(case: Case, reading: Reading, latitude: Latitude, tolerance: float) -> list[Cause]:
    """Names the conventions that explain a frame, but that the engine's profile does not have."""
    found = latitude.engine and fit(case, reading.by_encoding, latitude_of(None), tolerance)
    if not found or not found.is_sharp:
        return []
    return [
        Cause("convention", f"{description} glTF allows that, but the profile '{latitude.engine}' does not.")
        for name, values, description in found.departures
        if not set(values) & set(latitude.options[name])
    ]
