"""What the parts of the benchmark share."""

import ctypes.util
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Bench:
    device: str
    folder: Path  # for files that are thrown away
    corpus: Path
    bpy: str  # a Python that has Blender's module


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = action()
    return time.perf_counter() - started, result


def peak_gigabytes() -> float:
    """Linux's own count for this program: `getrusage` would include the parent's."""
    status = Path("/proc/self/status").read_text(encoding="ascii")
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def relative_mse(images: list[np.ndarray], mean: np.ndarray | None = None) -> float:
    """The variance between seeds over mean^2 + 0.01, without the worst 0.1% of the pixels."""
    mean = np.mean(images, axis=0) if mean is None else mean
    errors = np.sort((np.var(images, axis=0, ddof=1) / (mean**2 + 0.01)).mean(axis=2), None)
    return float(errors[: round(0.999 * errors.size)].mean())


def squared_errors(images: Sequence[np.ndarray], truth: Any) -> np.ndarray:
    """Each pixel's squared difference from a long render, less that render's own variance, over its square + 0.01."""
    return (((np.array(images) - truth.rgb) ** 2 - truth.stderr**2) / (truth.rgb**2 + 0.01)).mean(axis=3)


def load_mitsuba(variant: str) -> Any:
    if llvm := ctypes.util.find_library("LLVM-19"):  # older versions make the LLVM variant abort
        os.environ.setdefault("DRJIT_LIBLLVM_PATH", llvm)
    import mitsuba

    mitsuba.set_variant(variant)
    return mitsuba
