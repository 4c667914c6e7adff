"""A launcher that gives each few samples their sets of light vertices."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from pathtracer.compute.arrays import download, upload
from pathtracer.compute.records import Heap
from pathtracer.film.film import Film
from pathtracer.integrator.core.job import seed_words
from pathtracer.integrator.host.launcher import Launcher
from pathtracer.integrator.host.light_paths.effort import RELUCTANCE, Effort, Forecast, set_depth
from pathtracer.integrator.host.light_paths.sets import LightPaths, SetHeap, add_set
from pathtracer.integrator.host.light_paths.source import Aim, LightPathSource
from pathtracer.integrator.host.sampling_plan import SamplingPlan
from pathtracer.options.path import Options
from pathtracer.packed.layout import PackedScene
from pathtracer.pilot.records import TECHNIQUES

_PILOT_PATHS, _COUNTED_PATHS = 2**15, 2**11
_CACHED_VERTICES = 2**16
_MOST_STORED = 2  # A set has at most about so many vertices for each of its paths.
# The radii on surfaces and in media fall by these powers of the sets, so alpha is 2 / 3 in Knaus and Zwicker,
# Progressive Photon Mapping: A Probabilistic Approach (2011).
_SHRINKING = np.array([1 / 6, 1 / 9])


class SetMaker:
    """Makes the sets for an effort. `job` and `options` are those of the real image."""

    def __init__(
        self, source: LightPathSource, forecast: Forecast, effort: Effort, job: np.ndarray, options: Options
    ) -> None:
        self._source, self._forecast, self._effort, self._options = source, forecast, effort, options
        self._heap = SetHeap()
        self._radii, self._job = forecast.radii(effort.paths), source.aim.job.copy()
        self._job["camera"], self._job["last_pixel"], self._job["width"] = job["camera"], job["last_pixel"], 1
        self._job["usual_score"], self._job["kept_vertices"] = forecast.usual_score(effort), 1
        self._job["cached_paths"] = 0
        stored = len(source.trace(self._aim(0), "count", _COUNTED_PATHS)[0]) / _COUNTED_PATHS
        self._job["kept_vertices"] = _MOST_STORED / max(stored, _MOST_STORED)
        if effort.connections:
            self._job["cached_paths"] = min(
                2 ** int(np.log2(_CACHED_VERTICES / forecast.vertices_of_path)), effort.paths
            )

    def _radii_of(self, number: int) -> np.ndarray:
        return self._radii * (number + 1) ** -_SHRINKING

    def _techniques(self, number: int) -> np.ndarray:
        forecast, effort, record = self._forecast, self._effort, np.zeros((), TECHNIQUES)
        record["thinning"] = effort.thinning
        record["depth"], record["connections"] = forecast.depth, effort.connections
        record["connecting"] = forecast.connecting
        record["splatting"] = effort.splats * effort.paths / forecast.depth
        record["merging"] = (
            effort.merges * RELUCTANCE * forecast.merging(effort.paths, self._radii_of(number))
        )
        return record

    def _aim(self, number: int) -> Aim:
        aim, techniques = self._source.aim, self._techniques(number)
        guide = aim.plan.guide.copy()
        for name in "targets", "emitting":
            techniques[name] = guide["techniques"][name]
        guide["techniques"] = techniques
        return Aim(aim.pmf, replace(aim.plan, guide=guide), self._job)

    def trace(self, number: int, seed: str) -> LightPaths:
        aim, phase = self._aim(number), (int(seed_words(seed)[0]) % 2**12 + 0.5) / 2**12
        aim.job["light_times"] = times = self._forecast.slices, phase
        traced, order = self._source.trace(aim, seed, self._effort.paths)
        return LightPaths(traced, order, self._effort.paths, int(aim.job["cached_paths"]), times, seed)

    def with_sets(self, plan: SamplingPlan, number: int, sets: Iterable[LightPaths]) -> SamplingPlan:
        """Adds the sets with that number to a plan, one for each replicate. That ends the use of the last plan."""
        first, heap, guide = Heap(first=download(plan.words)), self._heap, plan.guide.copy()
        guide["techniques"] = self._techniques(number)
        self._source.add_densities(first, guide["techniques"], self._source.aim.pmf)
        heap.clear()
        heap.add(first.words())
        options = self._options if self._effort.splats else None
        records = [add_set(heap, paths, self._radii_of(number), options) for paths in sets]
        guide["techniques"]["sets"] = heap.add(np.array(records))
        return replace(plan, words=upload(heap.words()), guide=guide)


def for_pilot(
    source: LightPathSource, forecast: Forecast, job: np.ndarray, options: Options
) -> Callable[[SamplingPlan], SamplingPlan]:
    """Gives a plan photons that depend on no seed. Without them, the pilot would take caustics for shadows."""
    maker = SetMaker(source, forecast, Effort(_PILOT_PATHS, merges=True), job, options)
    paths = maker.trace(0, "pilot")
    paths = paths._replace(traced=paths.traced.copy())
    return lambda plan: maker.with_sets(plan, 0, [paths])


class _Plans:
    """Gives the plan of a sample, with its sets. `check` is called before each set is traced, and may raise."""

    def __init__(self, guided: SamplingPlan, maker: SetMaker, options: Options) -> None:
        self._guided, self._maker, self._options = guided, maker, options
        self.samples = set_depth(options) * options.max_replicates
        self.check: Callable[[int], None] = lambda _: None
        self._last: dict[int, SamplingPlan] = {}

    def __call__(self, sample: int) -> SamplingPlan:
        if (number := sample // self.samples) not in self._last:
            self._last.clear()
            self._last[number] = self._maker.with_sets(self._guided, number, self._traced(number))
        return self._last[number]

    def _traced(self, number: int) -> Iterator[LightPaths]:
        for replicate in range(replicates := self._options.max_replicates):
            self.check(0)
            yield self._maker.trace(number, f"{self._options.seed} {replicates} {number} {replicate}")


class BidirectionalLauncher(Launcher):
    """All pixels finish a set's samples before any begins the next, so the film must keep its sums."""

    def __init__(
        self, scene: PackedScene, job: np.ndarray, guided: SamplingPlan, maker: SetMaker, options: Options
    ) -> None:
        self._plans = _Plans(guided, maker, options)
        super().__init__(scene, job, self._plans)

    def advance(self, film: Film, goal: int, gained: Callable[[int], None]) -> None:
        idle, self._plans.check = self._plans.check, gained  # This lets Ctrl-C through.
        try:
            for end in film.step_ends(goal, self._plans.samples):
                super().advance(film, end, gained)
        finally:
            self._plans.check = idle
