"""How the paths of a render are steered and shared among its pixels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pathtracer.compute.arrays import upload
from pathtracer.lights.pack import PackedLights
from pathtracer.pilot.records import PILOT_VERTEX, PLAIN_IMPORTANCE, SAMPLE_BUDGET
from pathtracer.pilot.trainer import GuideTrainer

EARLY_SAMPLES = 16  # A pixel's samples before this index may have another plan than the rest.


@dataclass(frozen=True)
class SamplingPlan:
    words: Any  # These hold the guide, on the device.
    guide: np.ndarray
    budgets: np.ndarray  # This is an image of the whole view, of any size.

    @classmethod
    def of(cls, trainer: GuideTrainer, budgets: np.ndarray, final: bool = False) -> Self:
        words, guide = trainer.guide(final)
        return cls(upload(words), guide, budgets)

    @classmethod
    def plain(cls, lights: PackedLights) -> Self:
        return cls.of(
            GuideTrainer(np.zeros(0, PILOT_VERTEX), 1, lights, False),
            np.array([[(1, PLAIN_IMPORTANCE, 0)]], SAMPLE_BUDGET),
        )

    def budget(self, job: np.ndarray, first: int, count: int) -> np.ndarray:
        """Returns the budgets of `count` pixels of the job's window, from the one numbered `first`."""
        (left, top) = job["corner"]
        (width, height) = job["last_pixel"] + 1
        row, skipped = divmod(first, across := int(job["width"]))
        rows = top + row + np.arange(-(-(skipped + count) // across))
        rows = (2 * rows + 1) * self.budgets.shape[0] // (2 * height)
        columns = (2 * (left + np.arange(across)) + 1) * self.budgets.shape[1] // (2 * width)
        # `take` copies whole records, which is several times as fast as indexing with an array.
        return self.budgets.take(rows, 0).take(columns, 1).reshape(-1)[skipped : skipped + count]
