"""Works on small meshes many at a time, and on several cores.

A mesh takes hundreds of calls of NumPy, however few faces it has. Joined meshes share those, and their arrays are large
enough for NumPy to leave Python's lock free most of the time.
"""

import os
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

_BATCH_TRIANGLES = 2**16
_MOST_THREADS = 4
_KEPT_BYTES = 2**24
_MOST_AT_ONCE = 2**22  # The threads together work on no more triangles than this, which bounds their memory.
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_batches(
    work: Callable[[list[_Item]], Sequence[_Result]], jobs: Sequence[tuple[_Item, Hashable, int]]
) -> list[_Result]:
    """Each job has an item, its form and its count of triangles. `work` maps items of one form to results."""
    batches: list[list[int]] = []
    filling: dict[Hashable, tuple[list[int], int]] = {}
    for index, (_, form, size) in enumerate(jobs):
        batch, total = filling.get(form, ([], 0))
        if not batch or total + size > _BATCH_TRIANGLES:
            batch, total = [], 0
            batches.append(batch)
        batch.append(index)
        filling[form] = batch, total + size
    sizes = [size for _, _, size in jobs]
    most = min(sum(sizes) // _BATCH_TRIANGLES, _MOST_AT_ONCE // max([*sizes, 1]), len(batches), _MOST_THREADS)
    results: dict[int, _Result] = {}
    found = _mapped(
        work, [[jobs[index][0] for index in batch] for batch in batches], min(most, os.cpu_count() or 1)
    )
    for batch, each in zip(batches, found, strict=True):
        results.update(zip(batch, each, strict=True))
    return [results[index] for index in range(len(jobs))]


def _mapped(work: Callable[[_Item], _Result], items: list[_Item], threads: int) -> list[_Result]:
    if threads < 2:
        return list(map(work, items))
    # Once glibc has freed a block this large, it keeps smaller ones for reuse, and a batch needs no new pages.
    np.empty(_KEPT_BYTES, np.uint8)
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
