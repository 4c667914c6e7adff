"""A launcher that gives each block of samples its photon maps."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pathtracer.compute.arrays import download, upload
from pathtracer.compute.records import Heap
from pathtracer.film.film import Film
from pathtracer.film.sums import BLOCK_DEPTH
from pathtracer.integrator.core.job import seed_words
from pathtracer.integrator.core.photon_records import HASH_FACTORS, PHOTON_MAPS, TIME_FACTOR
from pathtracer.integrator.host.launcher import Launcher
from pathtracer.integrator.host.photons.receivers import is_in_medium
from pathtracer.integrator.host.photons.source import PhotonSource
from pathtracer.integrator.host.sampling_plan import SamplingPlan
from pathtracer.options.path import Options
from pathtracer.packed.layout import PackedScene

_PHOTONS_A_PIXEL, _LEAST_PHOTONS, _MOST_IN_BLOCK = 16, 2**15, 2**22
_PILOT_PHOTONS = 2**16
# The radii on surfaces and in media fall by these powers of the blocks, so Knaus and Zwicker's alpha is 2 / 3.
_SHRINKING = np.array([1 / 6, 1 / 9])
_TIMES_IN_BLOCK = 64  # Where things move, the replicates of a block have about so many times among them.
_LEAST_PIXELS_ACROSS, _SPACINGS = 256, 2


class _Photons(NamedTuple):
    """`times` are the fields of TIME_SLICES."""

    records: np.ndarray
    times: tuple[int, float] = 0, 0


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
        self._slices = 2 ** int(math.log2(max(_TIMES_IN_BLOCK / self._replicates, 1))) * source.moves
        self._radii = _first_radii(source, self._count // max(self._slices, 1), options.size)
        self._check: Callable[[], None] = lambda: None
        self._plans: dict[tuple[int, int], SamplingPlan] = {}
        self._maps: tuple[int, list[_Photons]] = -1, []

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
            radii = self._radii * (block + 1) ** -_SHRINKING
            self._plans[block, id(plan)] = _with_maps(plan, self._maps[1], radii)
        return self._plans[block, id(plan)]

    def _photons(self, block: int, replicate: int) -> _Photons:
        self._check()  # This lets Ctrl-C through.
        seed = f"{self._seed} {self._replicates} {block} {replicate}"
        times = self._slices, (int(seed_words(seed)[0]) % 2**12 + 0.5) / 2**12
        return _Photons(self._source.photons(seed, self._count, times), times)


def for_pilot(source: PhotonSource, size: tuple[int, int]) -> Callable[[SamplingPlan], SamplingPlan]:
    """Gives a plan a map that depends on no seed. Without one, the pilot would take caustics for shadows."""
    maps = [_Photons(source.photons("pilot", _PILOT_PHOTONS))]
    radii = _first_radii(source, _PILOT_PHOTONS, size)
    return lambda plan: _with_maps(plan, maps, radii)


def _first_radii(source: PhotonSource, count: int, size: tuple[int, int]) -> np.ndarray:
    pixel = source.view_size / max(*size, _LEAST_PIXELS_ACROSS)
    least = max(pixel, 1e-6 * np.abs(source.places).max(), 1e-12)
    return np.maximum(_SPACINGS * np.array([*source.spacings(count)]), least)


def _with_maps(plan: SamplingPlan, maps: list[_Photons], radii: np.ndarray) -> SamplingPlan:
    heap, guide, records = Heap(first=download(plan.words)), plan.guide.copy(), []
    for photons, times in maps:
        in_media = is_in_medium(photons)
        parts = (photons[~in_media], photons[in_media]) if in_media.any() else (photons, photons[:0])
        grids = [_add_grid(heap, parts[kind], np.float32(radii[kind]), times[0]) for kind in range(2)]
        records.append((*grids, times))
    guide["photon_maps"] = heap.add(np.array(records, PHOTON_MAPS))
    return replace(plan, words=upload(heap.words()), guide=guide)


def _add_grid(
    heap: Heap, photons: np.ndarray, radius: np.float32, slices: int
) -> tuple[int, int, int, np.float32]:
    mask = 2 ** (len(photons) // 8).bit_length() - 1
    cells = np.floor(photons["position"] * (np.float32(0.5) / radius)).clip(-(2**30), 2**30).astype(np.int32)
    hashes = np.bitwise_xor.reduce((cells >> 1) * np.array(HASH_FACTORS, np.int32), axis=1)
    hashes ^= (photons["time"] * slices).astype(np.int32) * np.int32(TIME_FACTOR)
    buckets = (hashes & mask) << 3 | (cells & 1) @ np.array([1, 2, 4], np.int32)
    starts = np.cumsum(np.bincount(buckets + 1, minlength=8 * mask + 9), dtype=np.int32)
    order = np.sort(buckets.astype(np.int64) << 32 | np.arange(len(buckets))) & 0xFFFFFFFF
    return heap.add(starts), heap.add(photons.take(order)), mask, radius
