"""Works around two faults of Mesa's software Vulkan driver.

It silently ends every loop once a thread has made 65,535 iterations in all. It also loses the results of a group of
threads that is only partly used, unless the group is a single SIMD vector. The first fault identifies the driver.
"""

import functools
from collections.abc import Callable

from pathtracer.compute.lazy_taichi import with_real_annotations
from pathtracer.compute.types import i32, ti

_SIMD_WIDTH = 8
_LONG_LOOP = 2**17
_cuts_loops = False


def detect(device: str) -> None:
    """Finds out whether the device that has just been started has these faults."""
    global _cuts_loops
    _cuts_loops = device == "vulkan" and _long_loop_kernel()(1) < _LONG_LOOP


def cuts_loops() -> bool:
    return _cuts_loops


def group_size(wanted: int = 64) -> int:
    """Returns the `block_dim` that is safe for a parallel loop."""
    return _SIMD_WIDTH if _cuts_loops else wanted


@ti.func
def _count_iterations(total: i32, step: i32) -> i32:
    rest = total
    iterations = 0
    while rest > 0:
        rest -= step
        iterations += 1
    return iterations


@ti.func
def loops_still_run(step: i32) -> i32:
    """Tells whether this thread's loops still run. `step` is any positive number that the compiler cannot know."""
    return _count_iterations(3 * step, step) == 3


@functools.cache
def _long_loop_kernel() -> Callable[[int], int]:
    def long_loop(step: i32) -> i32:
        return _count_iterations(_LONG_LOOP, step)

    return ti.kernel(with_real_annotations(long_loop))
