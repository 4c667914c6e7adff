"""Runs the pilot: a small render of the whole view, whose paths teach and are then thrown away.

It has its own seed and size, so nothing that it learns depends on the seed, crop or samples of the real render.
Its cost is bounded by the render's. In a large image it takes at most one path a pixel. In a small one, the samples
before EARLY_SAMPLES wait only for its first round, unless that finds so much noise that they would spoil the rest.
"""

import math
import time
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np

from pathtracer.compute import backend, driver_quirks
from pathtracer.integrator.core.job import seed_words
from pathtracer.integrator.host.launch import LaunchSize, launch_whole
from pathtracer.integrator.host.sampling_plan import EARLY_SAMPLES, SamplingPlan
from pathtracer.lights.pack import PackedLights
from pathtracer.packed.layout import PackedScene
from pathtracer.pilot.records import PILOT_VERTEX, RECORDED_VERTICES, SAMPLE_BUDGET
from pathtracer.pilot.sample_budget import early_budgets, sample_budgets, scales, typical_variance
from pathtracer.pilot.trainer import GuideTrainer

SEED = seed_words("pilot")
_ROUND_ENDS = (1, 4, 8, 16)  # These count a pixel's paths. Each round is guided by those before it.
_HARD_VARIANCE = 2  # Above this most light is rare, and a guide repays its paths within the early samples.
_PATHS_IN_LAUNCH_ON_CPU = 2**15
_MOST_PATHS, _MOST_PATHS_IF_LOOPS_ARE_CUT = 32, 2
_MOST_PATHS_WITH_PHOTONS = 2  # More paths do nothing against the noise of the light paths that they share.
_SEGMENT, _LIT_SEGMENT = 1, 3  # A ray in a medium costs this much, without and with a light sample.


def pilot_size(size: tuple[int, int]) -> tuple[int, int]:
    pixels = size[0] * size[1]
    shrink = min(1, np.clip(pixels / 16, 2**14, 2**16) / pixels) ** 0.5
    return max(1, round(size[0] * shrink)), max(1, round(size[1] * shrink))


def pilot_paths(size: tuple[int, int]) -> int:
    """Counts the paths that all rounds of the pilot take, for an image of that size."""
    return math.prod(pilot_size(size)) * _ROUND_ENDS[-1]


class Pilot:
    """Learns each plan when it is first asked for.

    `job` is for the whole view, at the pilot's size and with its seed. The real image has that many `pixels`.
    """

    def __init__(
        self,
        scene: PackedScene,
        job: np.ndarray,
        lights: PackedLights,
        plain: SamplingPlan,
        pixels: int,
        with_photons: Callable[[SamplingPlan], SamplingPlan] | None = None,
    ) -> None:
        self._scene = scene
        self._job = job.copy()
        self._lights = lights
        self._plain = plain
        self._with_photons = with_photons
        self._size = LaunchSize(backend.on_gpu())
        self._most = _MOST_PATHS_IF_LOOPS_ARE_CUT if driver_quirks.cuts_loops() else _MOST_PATHS
        self._most_for_indirect = _MOST_PATHS_WITH_PHOTONS if with_photons else self._most
        # A cheap pilot takes at most a path for each pixel, but for the rounding of its size.
        self._is_cheap = np.prod(job["last_pixel"] + 1) * _ROUND_ENDS[-1] <= 1.05 * pixels

    def plan_for(self, sample: int) -> SamplingPlan:
        return self._early if sample < EARLY_SAMPLES and not self._is_cheap else self._late

    @cached_property
    def _first_round(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        colours, vertices = self._round(self._plain, 0, _ROUND_ENDS[0])
        return colours, vertices, self._costs(colours, vertices)

    @cached_property
    def is_hard(self) -> bool:
        colours, vertices, _ = self._first_round
        values = colours.sum(axis=3)
        return typical_variance(values, _gathered(values, vertices, 0)) > _HARD_VARIANCE

    @cached_property
    def _early(self) -> SamplingPlan:
        colours, vertices, costs = self._first_round
        values = colours.sum(axis=3)
        seen = _gathered(values, vertices, 0)
        if self.is_hard:
            return self._late
        budgets = early_budgets(values, seen, costs, self._most)
        return SamplingPlan(self._plain.words, self._plain.guide, budgets)

    @cached_property
    def _late(self) -> SamplingPlan:
        colours, vertices, _ = self._first_round
        has_sky = self._scene.features.lights.environment_map
        trainer = GuideTrainer(vertices, _ROUND_ENDS[-1] // _ROUND_ENDS[0], self._lights, has_sky)
        values = colours.sum(axis=3)
        budgets = self._plain.budgets
        direct = _gathered(values, vertices, 1)
        for first, end in pairwise(_ROUND_ENDS):
            more, vertices = self._round(SamplingPlan.of(trainer, budgets), first, end)
            colours = np.concatenate([colours, more], axis=2)
            found = more.sum(axis=3)
            values, direct = np.dstack([values, found]), np.dstack([direct, _gathered(found, vertices, 1)])
            levels = scales(values)
            budgets = np.ones(values.shape[:2], SAMPLE_BUDGET)
            trainer.add(vertices, found, levels)
            budgets["importance"] = 1 / levels
        # Paths that had no portals to go by say little of the noise with them.
        guided = np.s_[:, :, _ROUND_ENDS[1] * has_sky :]
        costs = self._costs(more, vertices)
        return SamplingPlan.of(
            trainer,
            sample_budgets(colours[guided], direct[guided], costs, self._most, self._most_for_indirect),
            True,
        )

    def _round(self, plan: SamplingPlan, first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns what each path gathered, as (height, width, paths, 3), and the vertices that the paths recorded."""
        scene, job = self._scene, self._job
        plan = self._with_photons(plan) if self._with_photons else plan
        (width, height) = job["last_pixel"] + 1
        paths = end - first
        colours = np.zeros((3, height * width, paths))
        vertices = np.zeros((height * width, paths * RECORDED_VERTICES), PILOT_VERTEX)
        job["first_sample"] = first
        job["records_vertices"] = True
        most = self._size.paths if backend.on_gpu() else _PATHS_IN_LAUNCH_ON_CPU
        step = min(most // paths, height * width)
        slowest = 0.0
        for start in range(0, height * width, step):
            part = slice(start, start + step)
            started = time.perf_counter()
            colours[:, part] = launch_whole(
                scene, job, plan, start, colours[0, part].shape, vertices[part]
            ).light
            slowest = max(slowest, time.perf_counter() - started)
        self._size.record(step * paths, slowest)  # The next round covers the same pixels.
        colours = colours.reshape(3, height, width, paths)
        return np.moveaxis(colours, 0, 3), vertices.reshape(-1)

    def _costs(self, colours: np.ndarray, vertices: np.ndarray) -> np.ndarray:
        """Returns the cost of a path of each pixel in a round, in rays."""
        height, width, paths, _ = colours.shape
        return path_costs(self._scene, vertices.reshape(height * width, -1), paths).reshape(height, width)


def path_costs(scene: PackedScene, vertices: np.ndarray, paths: int) -> np.ndarray:
    """Returns the mean cost in rays, for each row of the records of so many paths."""
    segments = vertices["segments"].sum(axis=1) / paths
    costs = 1 + 2 * (vertices["cell"] > 0).sum(axis=1) / paths
    return costs + segments * (_LIT_SEGMENT if scene.features.media.lit else _SEGMENT)


def _gathered(values: np.ndarray, vertices: np.ndarray, bounces: int) -> np.ndarray:
    """Returns the part of each path's light that bounced at most so often."""
    recorded = vertices[bounces::RECORDED_VERTICES].reshape(values.shape)
    return np.where(recorded["cell"] > 0, recorded["before"], values)
