"""A launcher that gives each block of samples its photon maps."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pathtracer.compute.arrays import download, upload
from pathtracer.compute.records import Heap
from pathtracer.film.film import Film
from pathtracer.film.sums import BLOCK_DEPTH
from pathtracer.integrator.core.photon_records import HASH_FACTORS, PHOTON_MAP
from pathtracer.integrator.host.launcher import Launcher
from pathtracer.integrator.host.photons.source import PhotonSource
from pathtracer.integrator.host.sampling_plan import SamplingPlan
from pathtracer.options.path import Options
from pathtracer.packed.layout import PackedScene

_PHOTONS_A_PIXEL, _LEAST_PHOTONS, _MOST_IN_BLOCK = 16, 2**15, 2**22
_PILOT_PHOTONS = 2**16
_SHRINKING = 1 / 6  # The radius falls by this power of the blocks, so Knaus and Zwicker's alpha is 2 / 3.
_LEAST_PIXELS_ACROSS, _SPACINGS = 256, 2


class PhotonLauncher(Launcher):
    """All pixels finish a block before any begins the next, so the film must keep its sums."""

    def __init__(
        self,
        scene: PackedScene,
        job: np.ndarray,
        plan_for: Callable[[int], SamplingPlan],
        source: PhotonSource,
        options: Options,
    ) -> None:
        super().__init__(scene, job, self._plan_with_maps)
        self._guided, self._source, self._seed = plan_for, source, options.seed
        self._replicates = options.max_replicates
        wanted = max(_PHOTONS_A_PIXEL * math.prod(options.size), _LEAST_PHOTONS)
        self._count = 2 ** int(math.log2(min(wanted, _MOST_IN_BLOCK / self._replicates)))
        self._radius = _first_radius(source, self._count, options.size)
        self._check: Callable[[], None] = lambda: None
        self._plans: dict[tuple[int, int], SamplingPlan] = {}
        self._maps: tuple[int, list[np.ndarray]] = -1, []

    def advance(self, film: Film, goal: int, gained: Callable[[int], None]) -> None:
        self._check = lambda: gained(0)
        try:
            for end in film.block_ends(goal):
                super().advance(film, end, gained)
        finally:
            self._check = lambda: None

    def _plan_with_maps(self, sample: int) -> SamplingPlan:
        block, plan = sample // (BLOCK_DEPTH * self._replicates), self._guided(sample)
        if block != self._maps[0]:
            self._plans, self._maps = {}, (-1, [])
            self._maps = block, [self._photons(block, replicate) for replicate in range(self._replicates)]
        if (block, id(plan)) not in self._plans:
            radius = self._radius * (block + 1) ** -_SHRINKING
            self._plans[block, id(plan)] = _with_maps(plan, self._maps[1], radius)
        return self._plans[block, id(plan)]

    def _photons(self, block: int, replicate: int) -> np.ndarray:
        self._check()  # This lets Ctrl-C through.
        return self._source.photons(f"{self._seed} {self._replicates} {block} {replicate}", self._count)


def for_pilot(source: PhotonSource, size: tuple[int, int]) -> Callable[[SamplingPlan], SamplingPlan]:
    """Gives a plan a map that depends on no seed. Without one, the pilot would take caustics for shadows."""
    maps, radius = [source.photons("pilot", _PILOT_PHOTONS)], _first_radius(source, _PILOT_PHOTONS, size)
    return lambda plan: _with_maps(plan, maps, radius)


def _first_radius(source: PhotonSource, count: int, size: tuple[int, int]) -> float:
    pixel = source.view_size / max(*size, _LEAST_PIXELS_ACROSS)
    return max(
        pixel, _SPACINGS * source.spacing(count), 1e-6 * np.abs(source.receivers["key"][:, :3]).max(), 1e-12
    )


def _with_maps(plan: SamplingPlan, maps: list[np.ndarray], radius: float) -> SamplingPlan:
    heap, guide = Heap(first=download(plan.words)), plan.guide.copy()
    guide["photon_radius"] = radius
    grids = [_add_grid(heap, photons, guide["photon_radius"]) for photons in maps]
    guide["photon_maps"] = heap.add(np.array(grids, PHOTON_MAP))
    return replace(plan, words=upload(heap.words()), guide=guide)


def _add_grid(heap: Heap, photons: np.ndarray, radius: np.ndarray) -> tuple[int, int, int]:
    mask = 2 ** (len(photons) // 8).bit_length() - 1
    cells = np.floor(photons["position"] * (np.float32(0.5) / radius)).clip(-(2**30), 2**30).astype(np.int32)
    hashes = np.bitwise_xor.reduce((cells >> 1) * np.array(HASH_FACTORS, np.int32), axis=1)
    buckets = (hashes & mask) << 3 | (cells & 1) @ np.array([1, 2, 4], np.int32)
    starts = np.cumsum(np.bincount(buckets + 1, minlength=8 * mask + 9), dtype=np.int32)
    order = np.sort(buckets.astype(np.int64) << 32 | np.arange(len(buckets))) & 0xFFFFFFFF
    return heap.add(starts), heap.add(photons.take(order)), mask
