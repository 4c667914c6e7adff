"""Discrete distributions with integer cumulative sums, so that a stated probability is exactly the real one."""

from typing import Any

import numpy as np

from pathtracer.compute.lanes import Lanes, for_first
from pathtracer.compute.records import Loaded
from pathtracer.compute.types import ArrayRef, Constant, Lane, LanesRef, Ref, SearchRef, f32, i32, ti, u32

TOTAL = 2**30

# `remainder` is the random number rescaled within the chosen item, so it is uniform again and still stratified.
Choice: Any = ti.types.struct(index=i32, probability=f32, remainder=f32)
# A search looks for `target` in the CDF at the address `sums`. `low` is the address of the entry that it has reached.
Search: Any = ti.types.struct(sums=i32, target=i32, low=i32)


def cumulative(weights: np.ndarray) -> np.ndarray:
    """Returns integer CDFs from 0 to TOTAL along the last axis.

    Every positive weight gets a positive probability. If all weights are zero, they count as equal.
    """
    weights = np.where(weights.any(axis=-1, keepdims=True), weights, 1).astype(np.float64)
    least = np.cumsum(weights > 0, axis=-1)
    running = np.cumsum(weights, axis=-1)
    sums = np.rint(running / running[..., -1:] * (TOTAL - least[..., -1:])) + least
    return np.insert(sums.astype(np.int32), 0, 0, axis=-1)


def probabilities(sums: np.ndarray) -> np.ndarray:
    return np.diff(sums, axis=-1) / TOTAL


@ti.func
def probability_of(words: ArrayRef, sums: i32, index: i32) -> f32:
    return (words[sums + index + 1] - words[sums + index]) * (1 / TOTAL)


@ti.func
def begin_search(sums: i32, bits: u32) -> Search:
    """Starts to sample the CDF at the address `sums`, with 32 random bits."""
    return Search(sums, i32(bits >> 2), sums)


@ti.func
def _halve(bisection: Ref, lane: Lane) -> None:
    search = bisection.searches[lane]
    middle = search.low + bisection.half
    search.low = ti.select(bisection.words[middle] <= search.target, middle, search.low)


@ti.func
def bisect(words: ArrayRef, searches: LanesRef, width: Constant, lanes: i32, items: i32) -> None:
    """Runs the first `lanes` searches in CDFs of `items` items. They step together, so their cache misses overlap."""
    half = 0
    bisection = Loaded(words=words, searches=searches, width=width, half=half)
    span = items
    while span > 1:
        half = span >> 1
        for_first(lanes, _halve, bisection)
        span -= half


@ti.func
def end_search(words: ArrayRef, search: SearchRef) -> Choice:
    start = words[search.low]
    width = f32(words[search.low + 1] - start)
    remainder = ti.min((search.target - start + 0.5) / width, 0.9999999)
    return Choice(search.low - search.sums, width * (1 / TOTAL), remainder)


@ti.func
def choose(words: ArrayRef, sums: i32, items: i32, bits: u32) -> Choice:
    """Runs a whole search for one lane."""
    searches = Lanes(Search, 1)
    searches[0] = begin_search(sums, bits)
    bisect(words, searches, 1, 1, items)
    return end_search(words, searches[0])
