"""Sorts the vertices of light paths into the buckets of a LIGHT_SET."""

import bisect
import functools
from typing import NamedTuple

import numpy as np

from pathtracer.compute.arrays import check_array_size
from pathtracer.compute.records import word_offset, words_of
from pathtracer.film.filters import filter_tails, neighbour_sums
from pathtracer.integrator.core.job import seed_words
from pathtracer.integrator.core.light_vertices import (
    HASH_FACTORS,
    LIGHT_SET,
    LIGHT_VERTEX,
    SPLAT,
    TIME_FACTOR,
    TRACED_WORDS,
)
from pathtracer.options.path import Options
from pathtracer.scene.settings import FILTER_REACH

_FLUX = word_offset(LIGHT_VERTEX, "flux")
_CACHED_RECORDS = 2**12  # So many records are copied at a time, so that they stay in the cache.
_MOST_SPLATS = 256  # A pixel that has more keeps about so many, since one lane takes them all.


class LightPaths(NamedTuple):
    """The TRACED records of a `total` of paths, of which the first few are `cached`. `times` are a TIME_SLICES."""

    traced: np.ndarray
    order: np.ndarray  # This lists the records path by path, since they were written in any order.
    total: int
    cached: int
    times: tuple[int, float]
    seed: str


class SetHeap:
    """A heap that is filled again for each round of sets, since fresh pages would cost more than sorting does."""

    def __init__(self) -> None:
        self._words, self._size = np.zeros(0, np.int32), 0

    def clear(self) -> None:
        self._size = 0

    def reserve(self, count: int) -> tuple[int, np.ndarray]:
        """Returns the address of so many new words, and a view of them that holds until the next call."""
        address, self._size = self._size, self._size + count
        if self._size > len(self._words):
            check_array_size(self._size)
            earlier, self._words = self._words[:address], np.empty(2 * self._size, np.int32)
            self._words[:address] = earlier
        return address, self._words[address : self._size]

    def add(self, records: np.ndarray) -> int:
        address, room = self.reserve(records.nbytes // 4)
        room[:] = words_of(records)
        return address

    def words(self) -> np.ndarray:
        return self._words[: self._size]


def _add_buckets(
    heap: SetHeap,
    traced: np.ndarray,
    rows: np.ndarray,
    gains: np.ndarray,
    buckets: np.ndarray,
    count: int,
    layout: np.dtype,
) -> tuple[tuple[int, int], np.ndarray, np.ndarray]:
    """Adds the start of those TRACED records, with the flux scaled. Returns the BUCKETS, the copies and the order."""
    starts = np.cumsum(np.bincount(buckets + 1, minlength=count + 1), dtype=np.int32)
    order = np.sort(buckets.astype(np.int64) << 32 | np.arange(len(buckets))) & 0xFFFFFFFF
    words = traced.view(np.float32).reshape(len(traced), TRACED_WORDS)
    first, length = heap.add(starts), layout.itemsize // 4
    address, room = heap.reserve(len(rows) * length)
    records, rows, gains = room.view(np.float32).reshape(-1, length), rows.take(order), gains.take(order)
    for start in range(0, len(rows), _CACHED_RECORDS):
        part = slice(start, start + _CACHED_RECORDS)
        taken = words.take(rows[part], axis=0)
        for channel in range(3):
            taken[:, _FLUX + channel] *= gains[part]
        records[part] = taken[:, :length]
    return (first, address), records.view(layout)[:, 0], order


def _add_map(
    heap: SetHeap, traced: np.ndarray, rows: np.ndarray, radius: np.float32, slices: int
) -> tuple[object, int, np.float32]:
    mask, vertices = 2 ** (len(rows) // 8).bit_length() - 1, traced["splat"]["vertex"]
    cells = (
        np.floor(vertices["position"][rows] * (np.float32(0.5) / radius))
        .clip(-(2**30), 2**30)
        .astype(np.int32)
        .T
    )
    hashes = functools.reduce(np.bitwise_xor, (cells >> 1) * np.array(HASH_FACTORS, np.int32)[:, None])
    if slices:
        hashes ^= (vertices["time"][rows] * slices).astype(np.int32) * np.int32(TIME_FACTOR)
    buckets = (hashes & mask) << 3 | (cells[0] & 1) | (cells[1] & 1) << 1 | (cells[2] & 1) << 2
    gains = max(slices, 1) * traced["merged"][rows]
    return _add_buckets(heap, traced, rows, gains, buckets, 8 * mask + 8, LIGHT_VERTEX)[0], mask, radius


def _pixels_along(
    places: np.ndarray, side: int, options: Options, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Chooses a pixel for each place along one axis, by the filter. Also returns its weight over its probability."""
    pixels, gains = np.floor(places).astype(np.int32), np.ones(len(places), np.float32)
    if options.filter != "box":
        sums = neighbour_sums(options.filter)
        sums = sums.take(
            np.minimum(((places - pixels) * sums.shape[1]).astype(np.int32), sums.shape[1] - 1), axis=1
        )
        target, gains = random.random(len(places), np.float32) * sums[-1], sums[-1]
        pixels += sum(row <= target for row in sums[:-1]) - FILTER_REACH
        if options.clip_filter:
            tails = np.append(filter_tails(options.filter), 0)
            kept = 1 - tails[pixels.clip(0, 2)] - tails[(side - 1 - pixels).clip(0, 2)]
            gains = gains * ((places >= 0) & (places < side)) / kept
    return pixels.clip(0, side - 1), gains * ((pixels >= 0) & (pixels < side))


def _add_splats(
    heap: SetHeap, traced: np.ndarray, rows: np.ndarray, options: Options, random: np.random.Generator
) -> tuple[int, int]:
    width, height = options.size
    places = traced["splat"]["place"][rows]
    (x, across), (y, down) = (
        _pixels_along(places[:, axis], options.size[axis], options, random) for axis in (0, 1)
    )
    pixels, gains = y * width + x, traced["splatted"][rows] * across * down
    crowding = np.maximum(np.bincount(pixels, gains > 0, width * height) / _MOST_SPLATS, 1)[pixels]
    is_kept = (gains > 0) & (random.random(len(rows)) * crowding < 1)
    rows, gains, pixels = rows[is_kept], (gains * crowding)[is_kept], pixels[is_kept]
    buckets, splats, order = _add_buckets(heap, traced, rows, gains, pixels, width * height, SPLAT)
    for axis, along in enumerate([x, y]):
        splats["place"][:, axis] -= along[is_kept].take(order) + np.float32(0.5)
    return buckets


def add_set(heap: SetHeap, paths: LightPaths, radii: np.ndarray, options: Options | None) -> np.ndarray:
    """Returns their LIGHT_SET, in which each slice of time has the whole light. Without `options` it has no splats."""
    traced, times, random = paths.traced, paths.times, np.random.default_rng(seed_words(paths.seed))
    order = paths.order
    record, slices = np.zeros((), LIGHT_SET), max(times[0], 1)
    record["times"] = times
    if options is not None:
        record["splats"] = _add_splats(heap, traced, order[(traced["splatted"] > 0)[order]], options, random)
    vertices, rows = (
        traced["splat"]["vertex"],
        random.permutation(order[: bisect.bisect(order, paths.cached, key=traced["path"].__getitem__)]),
    )
    gains = np.full(len(rows), slices * paths.total / max(paths.cached, 1))
    buckets = (vertices["time"][rows] * times[0]).astype(int)
    record["cache"] = _add_buckets(heap, traced, rows, gains, buckets, slices, LIGHT_VERTEX)[0]
    rows = order[(traced["merged"] > 0)[order]]
    in_media = np.abs(vertices["normal"][rows]) @ np.ones(3, np.float32) == 0
    record["on_surfaces"] = _add_map(heap, traced, rows[~in_media], np.float32(radii[0]), times[0])
    record["in_media"] = _add_map(heap, traced, rows[in_media], np.float32(radii[1]), times[0])
    return record
