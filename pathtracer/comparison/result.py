"""The result of a comparison, and its figures."""

import math
import os
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from pathtracer.comparison.diagnosis import Cause, Convention, Diagnosis
from pathtracer.comparison.report.summary import summary
from pathtracer.comparison.verdict.difference import worst_region
from pathtracer.comparison.verdict.judgement import Judgement, Verdict
from pathtracer.comparison.verdict.metrics import Maps
from pathtracer.comparison.verdict.notes import notes_on
from pathtracer.comparison.verdict.pair import Pair


class Comparison:
    """The result of `compare`. It is true if the verdict is "pass", and `str` gives a short summary."""

    verdict: Verdict
    causes: list[Cause]  # The likeliest is first. There are none unless the verdict is "fail".
    conventions: list[Convention]  # These are what an engine's frame does in place of glTF's formulas.
    engine: str | None  # This names the profile that fits, or is "any" for a mix of several.
    # This is the smallest relative bias that would be seen in the "mean", in a "tile" and in a "pixel".
    detectable: dict[str, float]
    samples_needed: int | None  # Each noisy image needs this many to settle an inconclusive verdict.
    notes: list[str]

    def __init__(self, pair: Pair, judgement: Judgement, diagnosis: Diagnosis) -> None:
        self._pair, self._judgement, self._diagnosis = pair, judgement, diagnosis
        self.verdict = judgement.verdict
        self.causes, self.conventions, self.engine = (
            diagnosis.causes,
            list(diagnosis.conventions),
            diagnosis.engine,
        )
        self.detectable, self.samples_needed = judgement.detectable, judgement.samples_needed
        self.notes = notes_on(pair, judgement, explained=bool(diagnosis.causes))

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        return f"<Comparison {self.verdict}, causes={[cause.kind for cause in self.causes]}>"

    def __str__(self) -> str:
        return summary(self._figures(Maps(self._pair, perceptual=False)))

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The keys are `bias`, `rmse`, `relative_mse`, `psnr`, `ssim` and `flip`. They are computed on first use."""
        return self._maps.overall()

    @cached_property
    def _maps(self) -> Maps:
        return Maps(self._pair, perceptual=True)

    @cached_property
    def _worst_region(self) -> list[int] | None:
        return worst_region(self._pair)

    def to_dict(self) -> dict[str, Any]:
        """Return every figure, as `--json` prints it. None stands for a number that is infinite or undefined."""
        worst = self._worst_region if self.verdict == "fail" else None
        return self._figures(self._maps) | {"worst_region": worst}

    def _figures(self, maps: Maps) -> dict[str, Any]:
        pair = self._pair
        figures = {
            "verdict": self.verdict,
            "reasons": self._judgement.reasons,
            "causes": [asdict(cause) for cause in self.causes],
            "engine": self.engine,
            "conventions": [asdict(each) for each in self.conventions],
            "unexplained": self._diagnosis.unexplained,
            "remainder": self._diagnosis.remainder,
            "metrics": maps.overall(),
            "detectable": self.detectable,
            "samples_needed": self.samples_needed,
            "notes": self.notes,
            "reference": pair.reference.name,
            "candidate": pair.candidate.name,
            "size": pair.valid.shape[::-1],
            "pixels": int(pair.valid.sum()),
            "judged": float(pair.valid.mean()),
            "display_referred": pair.display_referred,
            "options": pair.criteria.model_dump(),
            "ladder": [step.figures() for step in self._diagnosis.steps],
        }
        return _finite(figures | maps.regions())

    def write_report(self, directory: str | os.PathLike[str], title: str = "") -> Path:
        """Write `index.html`, which needs no other file, and return its path. The folder is made if need be."""
        from pathtracer.comparison.report.page import write_page

        figures = self.to_dict() | {"title": title}
        return write_page(Path(directory), figures, self._pair, self._judgement, self._diagnosis)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
