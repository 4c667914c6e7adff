"""Traces photons for one view. Like the pilot, it first learns from paths with a seed of their own."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from pathtracer.compute.arrays import download, upload
from pathtracer.compute.records import Heap
from pathtracer.integrator.core.job import seed_words
from pathtracer.integrator.core.photon_records import PHOTON
from pathtracer.integrator.host.launch import launch_whole
from pathtracer.integrator.host.photons.receivers import NEIGHBOURS, Receivers, tree_of
from pathtracer.integrator.host.photons.targets import find_targets
from pathtracer.integrator.host.sampling_plan import SamplingPlan
from pathtracer.packed.layout import PackedScene
from pathtracer.packed.pack_bvh import Traceable
from pathtracer.pilot.records import PILOT_VERTEX, RECORDED_VERTICES
from pathtracer.sampling.discrete import cumulative

SURVEY_PIXELS, _SURVEY_PATHS = 2**10, 8
_TRIAL_PHOTONS, _IN_LAUNCH, _GROUPS = 2**15, 2**16, 512
_BY_AREA, _BY_GUESS = 0.05, 0.2  # These fractions of the photons do not follow what was learned.


class PhotonSource:
    """Surveys the view with a few paths from the camera, whose vertices are the receivers that photons serve.

    `job` is for the whole view, at about SURVEY_PIXELS. `scene` has the features of those paths, and `for_photons` is
    the same scene with the features of light paths.
    """

    def __init__(
        self,
        scene: PackedScene,
        for_photons: PackedScene,
        job: np.ndarray,
        plain: SamplingPlan,
        packed: Traceable,
        open_media: list[int],
    ) -> None:
        self._job, self._plain = job.copy(), plain
        self.values, (vertices, collisions) = self._survey(scene)
        is_rough = (vertices["light"] > 0) | (vertices["bin"] > 0) | (vertices["direct"] > 0)
        self._receivers = (
            Receivers.among(vertices, is_rough, 2),
            Receivers.among(collisions, collisions["weight"] > 0, 3),
        )
        self.places = np.concatenate([each.positions for each in self._receivers])
        self.moves = scene.features.moves
        if not len(self.places):
            return
        self._scene, self._tree = for_photons, tree_of(self.places)
        depths = np.concatenate([each.depths for each in self._receivers])
        low, high = np.quantile(self.places[depths == depths.min()], [0.1, 0.9], axis=0)
        self.view_size = float(np.linalg.norm(high - low))
        self._targets, self._guess = find_targets(packed, open_media, self._nearness)

    @property
    def is_needed(self) -> bool:
        return len(self.places) > 0 and len(self._targets) > 0

    def compile(self) -> None:
        if self.is_needed:
            self._trace(self._packed(self._guess), "", 1)

    def _survey(self, scene: PackedScene) -> tuple[np.ndarray, np.ndarray]:
        """Returns the light that each path of each pixel gathered, and its records on surfaces and in media."""
        pixels = int(np.prod(self._job["last_pixel"] + 1))
        vertices = np.zeros((2, pixels * _SURVEY_PATHS, RECORDED_VERTICES), PILOT_VERTEX)
        job = self._job.copy()
        job["records_vertices"], job["collision_records"] = True, vertices[0].size
        values = launch_whole(scene, job, self._plain, 0, (pixels, _SURVEY_PATHS), vertices)
        return values.mean(axis=0), vertices

    def _nearness(self, points: np.ndarray, sizes: np.ndarray | float = 0) -> np.ndarray:
        distances = self._tree.query(points, eps=1)[0] if len(points) else np.zeros(0)
        return 1 / (
            np.maximum(distances - sizes, 0) ** 2 + (self.view_size / 8) ** 2 + np.square(sizes) / 64 + 1e-20
        )

    @cached_property
    def _aim(self) -> tuple[SamplingPlan, np.ndarray]:
        """Gives each run of targets the probability that would make the least noise near the receivers."""
        areas = self._targets["area"].astype(np.float64)
        pmf = (1 - _BY_AREA) * self._guess + _BY_AREA * areas / areas.sum()
        groups = np.minimum((np.cumsum(pmf) - pmf) * _GROUPS, _GROUPS - 1).astype(int)
        for trial in range(2):
            photons = self._trace(self._packed(pmf), f"trial {trial}", _TRIAL_PHOTONS)
            worth = photons["flux"].sum(axis=1, dtype=np.float64) * self._nearness(photons["position"])
            squares = np.convolve(
                np.bincount(groups[photons["target"].astype(int)], worth**2, _GROUPS), [1, 2, 1], "same"
            )
            fractions = np.bincount(groups, pmf, _GROUPS)[groups]
            if (learned := pmf * np.sqrt(squares[groups] / fractions)).any():
                pmf = (1 - _BY_AREA - _BY_GUESS) * learned / learned.sum()
                pmf += _BY_GUESS * self._guess + _BY_AREA * areas / areas.sum()
        return self._packed(pmf)

    def _packed(self, pmf: np.ndarray) -> tuple[SamplingPlan, np.ndarray]:
        heap, job = Heap(first=download(self._plain.words)), self._job.copy()
        job["targets"], job["target_sums"] = heap.add(self._targets), heap.add(cumulative(pmf))
        job["target_count"] = len(pmf)
        return replace(self._plain, words=upload(heap.words())), job

    def photons(self, seed: str, count: int, times: tuple[int, float] = (0, 0)) -> np.ndarray:
        """Traces `count` photons and returns those that were stored. Their flux is already divided by `count`.

        With `times`, which are the fields of TIME_SLICES, those of each slice have the flux of the whole light.
        """
        photons = self._trace(self._aim, seed, count, times)
        photons["flux"] *= max(times[0], 1)
        return photons

    def _trace(
        self, aim: tuple[SamplingPlan, np.ndarray], seed: str, count: int, times: tuple[int, float] = (0, 0)
    ) -> np.ndarray:
        plan, job = aim
        job["photon_times"] = times
        job["seed"] = seed_words(f"photons {seed}")
        parts = []
        for first in range(0, count, _IN_LAUNCH):
            job["first_sample"] = first
            traced = np.zeros(min(_IN_LAUNCH, count - first), PHOTON)
            launch_whole(self._scene, job, plan, 0, (1, len(traced)), traced)
            flux = traced["flux"] @ np.ones(3, np.float32)
            parts.append(traced[(flux > 0) & (flux < np.inf)])
        photons = np.concatenate(parts)
        photons["flux"] /= count
        return photons

    @cached_property
    def sample(self) -> np.ndarray:
        """Gives a set of photons that does not depend on the render's seed."""
        return self.photons("sample", _TRIAL_PHOTONS)

    def spacings(self, count: int) -> Iterator[float]:
        """Yields the radius that holds about one photon if `count` are traced: on surfaces, and then in media.

        It is that of the places where the first receivers get most of their light.
        """
        for each in self._receivers:
            light, radii = each.light(self.sample, np.ones(len(self.sample)), int(self._job["max_bounces"]))
            order = np.argsort(radii)
            sums = np.cumsum((light * (each.depths == each.depths.min(initial=RECORDED_VERTICES)))[order])
            typical = radii[order][np.searchsorted(sums, sums[-1] / 2)] if sums.any() else 0
            yield float(typical * (_TRIAL_PHOTONS / count / NEIGHBOURS) ** (1 / each.dimensions))

    def light_of_pixels(self, fractions: np.ndarray) -> np.ndarray:
        """Estimates what each pixel of the survey gets from the `sample`, if each photon counts by its fraction."""
        total = np.zeros(len(self.values))
        for each in self._receivers:
            light, _ = each.light(self.sample, fractions, int(self._job["max_bounces"]))
            total += np.bincount(each.paths // _SURVEY_PATHS, light, len(total))
        return total / _SURVEY_PATHS
