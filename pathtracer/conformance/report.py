"""The results of a check or a grading, as text and as JSON."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pathtracer.conformance.case import Case
from pathtracer.conformance.causes import Cause
from pathtracer.conformance.conventions import Departure
from pathtracer.conformance.measurement import Measurement, Verdict
from pathtracer.conformance.pack import FORMAT_VERSION

_ACCEPTED = {"pass", "permitted", "not-applicable", "expected-failure"}
_WORDS = {"not-applicable": "not applicable", "expected-failure": "expected to fail"}


@dataclass(frozen=True)
class Result:
    """The verdict on one scene. `frame` is the file that was graded, and `regions` are as in the JSON.

    `conventions` are those by which the frame is permitted. `note` says why a scene that does not pass is accepted,
    or how it could be.
    """

    name: str
    verdict: Verdict
    failure: str
    frame: str | None = None
    regions: list[dict[str, Any]] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    conventions: list[Departure] = field(default_factory=list)
    note: str | None = None

    @property
    def is_accepted(self) -> bool:
        return self.verdict in _ACCEPTED

    def __str__(self) -> str:
        words = _WORDS.get(self.verdict, self.verdict)
        return "\n".join([f"{words:<12} {self.name}", *(f"    {line}" for line in self.details())])

    def details(self) -> Iterator[str]:
        if self.verdict == "inconclusive":
            yield "The frame is too noisy to judge; give it more samples."
        if self.verdict == "fail":
            yield self.failure
            for region in self.regions:
                if not region["agrees"]:
                    expected, found = rgb_text(region["expected"]), rgb_text(region["found"])
                    yield f"{region['name']}: expected {expected}, found {found}"
            yield from (f"Likely cause: {cause.description}" for cause in self.causes)
        yield from (departure.description for departure in self.conventions)
        if self.note:
            yield self.note

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "causes": [cause._asdict() for cause in self.causes],
            "conventions": [departure._asdict() for departure in self.conventions],
        }


@dataclass(frozen=True)
class Report:
    """The verdicts on all scenes. It is true only if none failed, is missing or is too noisy.

    `device` is None for frames from elsewhere, and `engine` is None unless a profile was named. `no_longer_failing`
    has the scenes that were expected to fail and did not.
    """

    scenes: list[Result]
    tolerance: float
    device: str | None = None
    engine: str | None = None
    no_longer_failing: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        verdicts = {result.verdict for result in self.scenes}
        return "fail" if "fail" in verdicts else "pass" if verdicts <= _ACCEPTED else "inconclusive"

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __str__(self) -> str:
        counts = Counter(result.verdict for result in self.scenes)
        tally = ", ".join(
            f"{count} {_WORDS.get(verdict, verdict)}" for verdict, count in counts.most_common()
        )
        where = f" on {self.device}" if self.device else f" as {self.engine}" if self.engine else ""
        summary = f"{self.verdict.upper()}{where}, at a tolerance of {100 * self.tolerance:g}%: {tally}"
        stale = [
            f"{name} no longer fails; take it off the expected failures." for name in self.no_longer_failing
        ]
        return "\n".join([*map(str, self.scenes), *stale, summary])

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "verdict": self.verdict,
            "tolerance": self.tolerance,
            "device": self.device,
            "engine": self.engine,
            "no_longer_failing": self.no_longer_failing,
            "scenes": [result.to_dict() for result in self.scenes],
        }


def judge(
    case: Case, measured: Measurement, tolerance: float, resolution: float, frame: str | None = None
) -> Result:
    expected = case.expected
    verdict = measured.verdict(expected, tolerance, resolution)
    columns = {
        "found": measured.found,
        "allowed": measured.allowed(expected, tolerance),
        "agrees": measured.agrees(expected, tolerance),
    }
    regions = [
        region | {name: column[row].tolist() for name, column in columns.items()}
        for row, region in enumerate(expectations(case))
    ]
    return Result(case.name, verdict, case.failure, frame, regions)


def not_finite(case: Case, count: int, unit: str, frame: str | None = None) -> Result:
    cause = Cause("non-finite", f"{count} of the {unit} held NaN or infinity.")
    return Result(case.name, "fail", case.failure, frame, causes=[cause])


def expectations(case: Case) -> list[dict[str, Any]]:
    return [
        {"name": name, "window": list(window), "expected": expected.round(7).tolist()}
        for name, window, expected in zip(case.places, case.regions, case.expected, strict=True)
    ]


def rgb_text(values: Iterable[float]) -> str:
    return f"({', '.join(f'{value:.4g}' for value in values)})"
