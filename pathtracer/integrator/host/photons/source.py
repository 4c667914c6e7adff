"""Traces photons for one view. Like the pilot, it first learns from paths with a seed of their own."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pathtracer.compute.arrays import download, upload
from pathtracer.compute.records import Heap
from pathtracer.integrator.core.job import seed_words
from pathtracer.integrator.core.photon_records import PHOTON
from pathtracer.integrator.host.launch import launch_whole
from pathtracer.integrator.host.photons.targets import find_targets
from pathtracer.integrator.host.sampling_plan import SamplingPlan
from pathtracer.packed.layout import PackedScene
from pathtracer.packed.pack import Surfaces
from pathtracer.pilot.records import PILOT_VERTEX, RECORDED_VERTICES
from pathtracer.sampling.discrete import cumulative

SURVEY_PIXELS, _SURVEY_PATHS = 2**10, 8
_TRIAL_PHOTONS, _IN_LAUNCH, _GROUPS = 2**15, 2**16, 512
_BY_AREA, _BY_GUESS = 0.05, 0.2  # These fractions of the photons do not follow what was learned.
_NEIGHBOURS = 8


def _tree_of(points: np.ndarray) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points)


class PhotonSource:
    """Surveys the view with a few paths from the camera, whose rough vertices are the receivers that photons serve.

    `job` is for the whole view, at about SURVEY_PIXELS. `scene` has the features of those paths, and `for_photons` is
    the same scene with the features of light paths.
    """

    def __init__(
        self,
        scene: PackedScene,
        for_photons: PackedScene,
        job: np.ndarray,
        plain: SamplingPlan,
        surfaces: Surfaces,
    ) -> None:
        self._job, self._plain = job.copy(), plain
        self.values, vertices = self._survey(scene)
        is_rough = (vertices["light"] > 0) | (vertices["bin"] > 0) | (vertices["direct"] > 0)
        self.receivers, self._paths, self._depths = vertices[is_rough], *np.nonzero(is_rough)
        if not len(self.receivers):
            return
        self._scene = for_photons
        places = self.receivers["key"][:, :3]
        self._tree = _tree_of(places)
        self.view_size = float(
            np.linalg.norm(
                np.diff(np.quantile(places[self._depths == self._depths.min()], [0.1, 0.9], axis=0), axis=0)
            )
        )
        self._targets, self._guess = find_targets(surfaces, self._nearness)

    @property
    def is_needed(self) -> bool:
        return len(self.receivers) > 0 and len(self._targets) > 0

    def compile(self) -> None:
        if self.is_needed:
            self._trace(self._packed(self._guess), "", 1)

    def _survey(self, scene: PackedScene) -> tuple[np.ndarray, np.ndarray]:
        """Returns the light that each path of each pixel gathered, and a row of recorded vertices for each path."""
        pixels = int(np.prod(self._job["last_pixel"] + 1))
        vertices = np.zeros((pixels * _SURVEY_PATHS, RECORDED_VERTICES), PILOT_VERTEX)
        job = self._job.copy()
        job["records_vertices"] = True
        return launch_whole(scene, job, self._plain, 0, (pixels, _SURVEY_PATHS), vertices).mean(
            axis=0
        ), vertices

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

    def photons(self, seed: str, count: int) -> np.ndarray:
        """Traces `count` photons and returns those that were stored. Their flux is already divided by `count`."""
        return self._trace(self._aim, seed, count)

    def _trace(self, aim: tuple[SamplingPlan, np.ndarray], seed: str, count: int) -> np.ndarray:
        plan, job = aim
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

    def spacing(self, count: int) -> float:
        """Returns the radius that holds about one photon if `count` are traced, where the receivers get most of their
        light.
        """
        flux, distances = self._around_receivers(np.ones(len(self.sample)))
        order = np.argsort(distances)
        light = np.cumsum((flux / distances**2 * (self._depths == self._depths.min()))[order])
        typical = distances[order][np.searchsorted(light, light[-1] / 2)] if light[-1] > 0 else 0
        return float(typical * np.sqrt(_TRIAL_PHOTONS / count / _NEIGHBOURS))

    def light_of_pixels(self, fractions: np.ndarray) -> np.ndarray:
        """Estimates what each pixel of the survey gets from the `sample`, if each photon counts by its fraction."""
        flux, distances = self._around_receivers(fractions)
        radiance = self.receivers["weight"] * flux / (np.pi * distances) ** 2
        return np.bincount(self._paths // _SURVEY_PATHS, radiance, len(self.values)) / _SURVEY_PATHS

    def _around_receivers(self, fractions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each receiver, returns the flux of the nearest photons on a like surface, and a radius around them."""
        photons, places = self.sample, self.receivers["key"]
        if len(photons) <= _NEIGHBOURS:
            return np.zeros(len(places)), np.ones(len(places))
        distances, nearest = _tree_of(photons["position"]).query(places[:, :3], _NEIGHBOURS + 1)
        near, radii = photons[nearest[:, :-1]], np.maximum(distances[:, -1], 1e-20)
        heights = np.abs(np.einsum("nkj,nj->nk", near["position"] - places[:, None, :3], places[:, 3:]))
        counts = (np.einsum("nkj,nj->nk", near["normal"], places[:, 3:]) > 0.5) & (
            heights < 0.3 * radii[:, None]
        )
        counts &= near["bounces"] + self._depths[:, None] < self._job["max_bounces"]
        return (near["flux"].mean(axis=2) * fractions[nearest[:, :-1]] * counts).sum(axis=1), radii
