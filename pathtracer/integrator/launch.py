"""One launch of the sampling kernel."""

from typing import Any

import numpy as np

from pathtracer import backend
from pathtracer.integrator.job import FINISHED, NEXT_TASK
from pathtracer.integrator.kernels import add_samples
from pathtracer.integrator.plan import Plan
from pathtracer.integrator.state import channels
from pathtracer.records import words_of

CUT_SHORT = (
    "the driver stopped a path before its end, as software Vulkan does after 65,535 loop iterations; "
    "use another device, or limit the bounces"
)


def launch(
    scene: tuple[Any, ...],
    job: np.ndarray,
    plan: Plan,
    first_pixel: int,
    allotted: np.ndarray,
    sums: np.ndarray,
    notes: np.ndarray | None = None,
) -> np.ndarray | None:
    """Adds to the `sums` of a run of pixels. Returns the counters, unless software Vulkan cuts a thread short."""
    job["guide"], job["first_pixel"], job["pixels"] = plan.guide, first_pixel, len(allotted)
    tasks, counted = sums[0].size, np.zeros(NEXT_TASK + 1, np.int32)
    job["tasks_of_pixel"] = tasks // len(allotted)
    # The longest tasks go first, so that few lanes are idle at the end.
    order = np.argsort(-allotted["paths"], kind="stable")
    allotted = allotted[order]
    allotted["pixel"] = order
    noted = np.zeros(1, np.float32) if notes is None else notes.reshape(-1).view(np.float32)
    threads = backend.current_device().threads if backend.on_cpu() else tasks
    add_samples(
        threads,
        tasks,
        *scene,
        plan.words,
        words_of(job),
        words_of(allotted),
        sums.reshape(-1),
        noted,
        counted,
    )
    if backend.on_cpu() or counted[FINISHED] == tasks:
        return counted[:FINISHED]
    if backend.cuts_loops():
        return None
    raise backend.unfinished()


def compile_kernel(scene: tuple[Any, ...], job: np.ndarray, plan: Plan) -> None:
    """Launch with no samples, so that compiling can be timed apart."""
    launch(
        scene, job.copy(), plan, 0, plan.allotted(job, 0, 1), np.zeros((channels(scene[0]), 1), np.float32)
    )
