"""Traces light paths for one view. Like the pilot, it first learns from paths with a seed of their own."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pathtracer.analysis.panes import THIN
from pathtracer.compute.arrays import download, upload
from pathtracer.compute.records import Heap
from pathtracer.integrator.core.job import seed_words
from pathtracer.integrator.core.light_vertices import TRACED, TRACED_WORDS
from pathtracer.integrator.host.launch import launch_whole
from pathtracer.integrator.host.light_paths.survey import Survey
from pathtracer.integrator.host.light_paths.targets import Stage, Targets, behind_open_meshes
from pathtracer.integrator.host.sampling_plan import SamplingPlan
from pathtracer.packed.layout import PackedScene
from pathtracer.sampling.discrete import cumulative, probabilities

SAMPLE_PATHS, _TRIAL_PATHS, _TRIALS = 2**14, 2**13, 3
_IN_LAUNCH, _GROUPS = 2**15, 1024
_OF_CAUSTICS = 4  # Their flux counts so many times, since paths from the camera help with the rest.
_BY_GUESS = 0.2  # This fraction of the paths does not follow what was learned.


class Aim(NamedTuple):
    """`pmf` has the probability of each target, and last that of emission. `plan` and `job` are for light paths."""

    pmf: np.ndarray
    plan: SamplingPlan
    job: np.ndarray


def _emitting_lights(stage: Stage) -> tuple[np.ndarray, np.ndarray]:
    """Returns the flux of each near light, and the address of the open mesh's INTERIOR that it lies in, or 0.

    No light emits paths if that is in doubt. Nor does one where there are thin panes, which only aimed paths pass.
    """
    fluxes = stage.lights.near_fluxes.astype(float)
    interiors, in_doubt = np.zeros(len(fluxes), np.int32), stage.has_open_solids
    if stage.open_media and len(fluxes):
        interiors[:], is_beside = behind_open_meshes(stage, stage.lights.near_centres)
        in_doubt |= bool(is_beside.any())
    return fluxes * (not in_doubt and THIN not in stage.packed.surfaces.objects["pane"]), interiors


class LightPathSource:
    """`scene` has the features of light paths, and `job` is the survey's."""

    def __init__(
        self, scene: PackedScene, job: np.ndarray, plain: SamplingPlan, stage: Stage, survey: Survey
    ) -> None:
        self._scene, self._job, self._plain, self.survey = scene, job.copy(), plain, survey
        self.moves, self.max_bounces = scene.features.moves, int(job["max_bounces"])
        self._words = np.zeros((0, TRACED_WORDS), np.float32)
        self._room = 6.0  # A launch has room for so many vertices of each path.
        self.is_needed = len(survey.receivers.pixels) > 0
        if self.is_needed:
            self.targets = Targets(stage, survey.nearness)
            self._fluxes, self._interiors = _emitting_lights(stage)
            guess = np.append(self.targets.guess, self._fluxes.any())
            self.is_needed, self._guess = bool(guess.any()), guess / max(guess.sum(), 1)

    def compile(self) -> None:
        if self.is_needed:
            self.trace(self._packed(self._guess), "", 1)

    @cached_property
    def aim(self) -> Aim:
        """Shares the paths between aiming and emission, by the noise that each would make alone near the receivers."""
        if not len(self.targets.guess):
            return self._packed(self._guess)
        aimed, of_aimed = self._learn_targets()
        share = 0.0
        if self._fluxes.any():
            _, of_emitted = self._trial(np.append(0 * aimed, 1), "emitted")
            noises = [np.square(each).sum() / max(each.sum() ** 2, 1e-300) for each in (of_aimed, of_emitted)]
            unreached = 1 - of_aimed.sum() / max(of_emitted.sum(), 1e-300)
            share = np.clip(max(noises[0] / (sum(noises) or 1), unreached), _BY_GUESS / 2, 1 - _BY_GUESS)
        return self._packed(np.append((1 - share) * aimed, share))

    def _learn_targets(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the probabilities that would make the least noise, and the worth of the last trial's vertices."""
        pmf = guess = self.targets.guess
        groups = np.minimum((np.cumsum(pmf) - pmf) * _GROUPS, _GROUPS - 1).astype(int)
        squares, sizes = np.zeros(_GROUPS), np.bincount(groups, guess, _GROUPS) + 1e-300
        for trial in range(_TRIALS):
            targets, worth = self._trial(np.append(pmf, 0), f"trial {trial}")
            moments = np.bincount(groups[targets], worth**2, _GROUPS) * np.bincount(groups, pmf, _GROUPS)
            squares += np.convolve(moments, [1, 4, 1], "same")
            if (learned := guess * (np.sqrt(squares) / sizes)[groups]).any():
                pmf = (1 - _BY_GUESS) * learned / learned.sum() + _BY_GUESS * guess
        return pmf, worth

    def _trial(self, pmf: np.ndarray, seed: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns the target of each vertex after a path's first, and how much its light matters."""
        traced = self._in_order(self._packed(pmf), seed, _TRIAL_PATHS)
        traced = traced[traced["splat"]["vertex"]["direct"] == 0]
        vertices = traced["splat"]["vertex"]
        worth = np.abs(vertices["flux"]).sum(axis=1, dtype=float) * self.survey.nearness(vertices["position"])
        return traced["target"].astype(int), worth * np.where(traced["is_caustic"], _OF_CAUSTICS, 1)

    def _packed(self, pmf: np.ndarray) -> Aim:
        """By this aim, paths store all their vertices, with the score of path tracing alone."""
        heap, job, guide = Heap(first=download(self._plain.words)), self._job.copy(), self._plain.guide.copy()
        sums = cumulative(pmf)
        job["targets"], job["target_sums"] = heap.add(self.targets.records), heap.add(sums)
        job["target_count"], job["cached_paths"] = len(pmf) - 1, np.iinfo(np.int32).max
        if self._fluxes.any():
            job["lamp_sums"], job["lamp_count"] = heap.add(cumulative(self._fluxes)), len(self._fluxes)
            job["lamp_interiors"] = heap.add(self._interiors) if self._interiors.any() else 0
        pmf = probabilities(sums)
        self.add_densities(heap, guide["techniques"], pmf)
        return Aim(pmf, replace(self._plain, words=upload(heap.words()), guide=guide), job)

    def add_densities(self, heap: Heap, techniques: np.ndarray, pmf: np.ndarray) -> None:
        """Sets the fields of TECHNIQUES that say where paths start."""
        techniques["targets"] = self.targets.add_densities(heap, pmf[:-1])
        techniques["emitting"] = pmf[-1] / (self._fluxes.sum() or 1)

    def trace(self, aim: Aim, seed: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Traces `count` paths. Returns their TRACED records, and the order of those by path.

        The records' memory is used again by the next call, since fresh pages cost more than the paths do.
        """
        aim.job["seed"], aim.job["share"] = seed_words(f"light paths {seed}"), 1 / count
        orders, used = [], 0
        for first in range(0, count, _IN_LAUNCH):
            stored = self._launch(aim, first, min(_IN_LAUNCH, count - first), used)
            numbers = (stored["path"] - (first + 1)).astype(np.int16)  # NumPy sorts 16 bits by radix.
            orders.append(used + np.argsort(numbers, kind="stable"))
            used += len(stored)
        return self._words[:used].view(TRACED)[:, 0], np.concatenate(orders)

    def _launch(self, aim: Aim, first: int, count: int, used: int) -> np.ndarray:
        while True:
            end = used + math.ceil(self._room * count)
            if end > len(self._words):
                self._words = np.concatenate(
                    [self._words[:used], np.empty((2 * end - used, TRACED_WORDS), np.float32)]
                )
            aim.job["first_sample"], aim.job["most_stored"] = first, end - used
            stored = launch_whole(self._scene, aim.job, aim.plan, 0, (1, count), self._words[used:end]).stored
            if used + stored <= end:
                return self._words[used : used + stored].view(TRACED)[:, 0]
            self._room = 1.25 * stored / count

    def _in_order(self, aim: Aim, seed: str, count: int) -> np.ndarray:
        traced, order = self.trace(aim, seed, count)
        return traced.take(order)

    @cached_property
    def sample(self) -> np.ndarray:
        """Gives all vertices of a few paths that do not depend on the render's seed."""
        return self._in_order(self.aim, "sample", SAMPLE_PATHS)
