"""Runs the pilot: a small render of the whole view, whose paths teach and are then thrown away.

It has its own seed and size, so nothing that it learns depends on the seed, crop or samples of the real render.
"""

import time
from itertools import pairwise
from typing import Any

import numpy as np

from pathtracer import backend
from pathtracer.errors import DeviceError
from pathtracer.integrator.job import seed_words
from pathtracer.integrator.launch import CUT_SHORT, launch
from pathtracer.integrator.launch_size import LaunchSize
from pathtracer.integrator.plan import Plan
from pathtracer.integrator.state import channels
from pathtracer.pilot.allotment import allot, scales
from pathtracer.pilot.guide import Lessons
from pathtracer.pilot.records import ALLOTMENT, NOTE, NOTED_VERTICES

SEED = seed_words("pilot")
_ROUND_ENDS = (1, 4, 8, 16)  # in paths to a pixel; each round is guided by those before it
_PATHS_IN_LAUNCH_ON_CPU = 2**15
_MOST_PATHS, _MOST_PATHS_IF_LOOPS_ARE_CUT = 16, 2


def pilot_size(size: tuple[int, int]) -> tuple[int, int]:
    pixels = size[0] * size[1]
    shrink = min(1, np.clip(pixels / 16, 2**14, 2**16) / pixels) ** 0.5
    return max(1, round(size[0] * shrink)), max(1, round(size[1] * shrink))


def learn(scene: tuple[Any, ...], job: np.ndarray, plain: Plan) -> Plan:
    """`job` is for the whole view, at the pilot's size and with its seed."""
    job, has_sky, size = job.copy(), scene[0].environment_map, LaunchSize(backend.on_gpu())
    values, notes = _round(scene, job, plain, 0, _ROUND_ENDS[0], size)
    lessons, allotments = Lessons(notes, _ROUND_ENDS[-1] // _ROUND_ENDS[0], has_sky), plain.allotments
    for first, end in pairwise(_ROUND_ENDS):
        found, notes = _round(scene, job, Plan.of(lessons, allotments), first, end, size)
        values = np.dstack([values, found])
        levels, allotments = scales(values), np.ones(values.shape[:2], ALLOTMENT)
        lessons.add(notes, found.ravel(), levels.repeat(end - first))
        allotments["importance"] = 1 / levels
    costs = 1 + 2 * (notes["cell"] > 0).reshape(*found.shape, -1).sum(axis=(2, 3)) / found.shape[2]
    guided = values[..., _ROUND_ENDS[1] :] if has_sky else values
    unguided = values[..., : _ROUND_ENDS[1]]
    if unguided.var(axis=2).sum() < 1e-6 * guided.var(axis=2).sum():
        guided = unguided  # the only noise came from trying tables, which will not be used
    most = _MOST_PATHS_IF_LOOPS_ARE_CUT if backend.cuts_loops() else _MOST_PATHS
    return Plan.of(lessons, allot(guided, costs, most), final=True)


def _round(
    scene: tuple[Any, ...], job: np.ndarray, plan: Plan, first: int, end: int, size: LaunchSize
) -> tuple[np.ndarray, np.ndarray]:
    """What each path gathered, as (height, width, paths), and all their notes."""
    (width, height), paths = job["last_pixel"] + 1, end - first
    values = np.zeros((height * width, paths))
    notes = np.zeros((height * width, paths * NOTED_VERTICES), NOTE)
    job["first_sample"], job["is_pilot"] = first, True
    most = size.paths if backend.on_gpu() else _PATHS_IN_LAUNCH_ON_CPU
    step, slowest = min(most // paths, len(values)), 0.0
    for start in range(0, len(values), step):
        part, started = slice(start, start + step), time.perf_counter()
        sums = np.zeros((channels(scene[0]), *values[part].shape), np.float32)
        if (
            launch(scene, job, plan, start, plan.allotted(job, start, sums.shape[1]), sums, notes[part])
            is None
        ):
            raise DeviceError(CUT_SHORT)
        values[part] = sums[0].astype(float) + sums[1] + sums[2]
        slowest = max(slowest, time.perf_counter() - started)
    size.record(step * paths, slowest)  # the next round covers the same pixels
    return values.reshape(height, width, paths), notes.reshape(-1)
