"""One launch of the sampling kernel, and how many paths it may take."""

import math
from typing import NamedTuple

import numpy as np

from pathtracer.compute import backend, driver_quirks, gpu_checks
from pathtracer.compute.records import words_of
from pathtracer.errors import DeviceError
from pathtracer.integrator.core.accumulate import channels
from pathtracer.integrator.core.job import FINISHED, STORED
from pathtracer.integrator.host.sampling_plan import SamplingPlan
from pathtracer.integrator.transport import add_samples
from pathtracer.packed.feature_groups import groups_of
from pathtracer.packed.layout import PackedScene

CUT_SHORT = (
    "the driver stopped a path before its end, as software Vulkan does after 65,535 loop iterations; "
    "use another device, or limit the bounces"
)
# A launch is planned to take several times as long as the quickest so far, which is mostly overhead.
# Windows resets a GPU after two seconds in one launch.
_LEAST_SECONDS, _MOST_SECONDS_ON_GPU, _WORK_TO_OVERHEAD = 0.2, 0.5, 8
_FIRST_PATHS, _LEAST_PATHS_ON_GPU, _MOST_GROWTH = 2**14, 2**12, 4
_LEAST_TIMED_FRACTION = 1 / 32  # A launch below this fraction of `paths` may be all overhead.


class Launched(NamedTuple):
    light: np.ndarray  # Each path gathered this, as (3, pixels, paths).
    stored: int  # Light paths had so many vertices to store.


class LaunchSize:
    """A launch of `paths` is expected to take `seconds`."""

    def __init__(self, on_gpu: bool) -> None:
        self.paths = _FIRST_PATHS
        self.seconds = _LEAST_SECONDS
        self._quickest = math.inf
        self.least = _LEAST_PATHS_ON_GPU if on_gpu else _FIRST_PATHS
        self._most_seconds = _MOST_SECONDS_ON_GPU if on_gpu else _LEAST_SECONDS

    def record(self, paths: int, seconds: float) -> None:
        """Overhead makes a small launch look slow, so one that is in time lowers `paths` only to keep it safe."""
        self._quickest = min(self._quickest, seconds)
        self.seconds = min(max(_WORK_TO_OVERHEAD * self._quickest, _LEAST_SECONDS), self._most_seconds)
        wanted = paths * self.seconds / seconds
        if seconds < self.seconds:
            work = seconds - self._quickest
            safe = math.inf
            if work > 0 and paths >= _LEAST_TIMED_FRACTION * self.paths:
                safe = paths * (self._most_seconds - self._quickest) / work
            wanted = max(wanted, min(self.paths, safe))
        self.paths = int(np.clip(wanted, self.least, _MOST_GROWTH * self.paths))


def launch(
    scene: PackedScene,
    job: np.ndarray,
    plan: SamplingPlan,
    first_pixel: int,
    budget: np.ndarray,
    sums: np.ndarray,
    records: np.ndarray | None = None,
) -> np.ndarray | None:
    """Adds to the `sums` of a run of pixels. Returns the counters, unless software Vulkan cuts a thread short."""
    if not backend.on_cpu():
        gpu_checks.require_trust(groups_of(scene.features))
    job["guide"] = plan.guide
    job["first_pixel"] = first_pixel
    job["pixels"] = len(budget)
    tasks = sums[0].size
    counted = np.zeros(STORED + 1, np.int32)
    job["tasks_of_pixel"] = tasks // len(budget)
    # The longest tasks go first, so that few lanes are idle at the end.
    order = np.argsort(-budget["paths"].astype(np.int16), kind="stable")  # NumPy sorts 16 bits by radix.
    budget = budget.take(order)
    budget["pixel"] = order
    floats = np.zeros(1, np.float32) if records is None else records.reshape(-1).view(np.float32)
    threads = backend.current_device().threads if backend.on_cpu() else tasks
    add_samples(
        threads, tasks, *scene, plan.words, words_of(job), words_of(budget), sums.reshape(-1), floats, counted
    )
    if backend.on_cpu() or counted[FINISHED] == tasks:
        return counted
    if driver_quirks.cuts_loops():
        return None
    raise backend.unfinished()


def launch_whole(
    scene: PackedScene,
    job: np.ndarray,
    plan: SamplingPlan,
    first_pixel: int,
    shape: tuple[int, ...],
    records: np.ndarray,
) -> Launched:
    """Launches work that cannot be cut shorter, with one path for each task. `shape` is (pixels, paths)."""
    sums = np.zeros((channels(scene.features), *shape), np.float32)
    counted = launch(scene, job, plan, first_pixel, plan.budget(job, first_pixel, shape[0]), sums, records)
    if counted is None:
        raise DeviceError(CUT_SHORT)
    return Launched(sums[:3], int(counted[STORED]))


def compile_kernel(scene: PackedScene, job: np.ndarray, plan: SamplingPlan) -> None:
    """Launches with no samples, so that compiling can be timed apart."""
    launch(
        scene,
        job.copy(),
        plan,
        0,
        plan.budget(job, 0, 1),
        np.zeros((channels(scene.features), 1), np.float32),
    )
