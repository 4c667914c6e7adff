"""numba's compiler, with a cache that may be read-only or damaged."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    """For a function that Python calls. What that calls in turn needs only `numba.njit`."""
    try:
        cached = numba.njit(function, cache=True)
    except RuntimeError:  # no folder can be written
        return numba.njit(function)
    uncached = numba.njit(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if not uncached.signatures:
            try:
                return cached(*arguments)
            except Exception:  # unpickling a damaged file may raise anything
                _forget(Path(cached.stats.cache_path), function.__name__)
        return uncached(*arguments)

    return call


def _forget(folder: Path, name: str) -> None:
    for file in folder.glob(f"*.{name}-*.nb[ic]"):
        with contextlib.suppress(OSError):
            file.unlink()
