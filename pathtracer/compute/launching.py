"""The decorator `kernel`, which runs a function as native code on the CPU, and otherwise through Taichi's compiler.

A kernel must avoid these faults of Taichi:
- It may have only one parallel loop. With several, Taichi shares the constants that index local arrays between
  them, which fails on Vulkan and Metal. So does `//` in the range of that loop.
- On Vulkan and Metal, a NumPy array that a kernel never reads is not uploaded, so whatever the kernel leaves
  unwritten comes back as garbage.
- A `ti.func` after `and` or `or` is always called, so guard it with an `if`.
- `&`, `|`, `^` and `~` on booleans give invalid SPIR-V.
"""

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from pathtracer.compute import backend
from pathtracer.compute.lazy_taichi import ti, with_real_annotations
from pathtracer.compute.native.compilers import CompileError, log
from pathtracer.compute.native.kernel import ARRAY, CONSTANT, FLOAT, INTEGER, NativeKernel
from pathtracer.compute.types import Ref, f32, i32
from pathtracer.errors import warn
from pathtracer.util.scoped import scoped

_is_compiling_ahead = ContextVar("is_compiling_ahead", default=False)


class _ReachedKernel(BaseException):
    """Unwinds the work that `begin_compiling` runs, once that has reached its first kernel."""


class Kernel:
    """A callable kernel. Only the package's own get native code, since they are one loop and return nothing."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._native = None
        if function.__module__.startswith("pathtracer."):
            kinds = [_kind(kind) for name, kind in function.__annotations__.items() if name != "return"]
            self._native = NativeKernel(function, kinds)

    @functools.cached_property
    def _jit(self) -> Callable[..., Any]:
        log.info("Compiling %s, unless Taichi has it in its cache", self.function.__name__.strip("_"))
        return ti.kernel(with_real_annotations(self.function))

    def __call__(self, *arguments: Any) -> Any:
        if self._native and _runs_native_code():
            threads = backend.current_device().threads
            if _is_compiling_ahead.get():
                self._native.prepare(arguments, threads)
                raise _ReachedKernel
            try:
                return self._native.launch(arguments, threads)
            except CompileError as error:
                _give_notice(str(error))
        backend.start_jit()
        return self._jit(*arguments)


kernel = Kernel


def begin_compiling(work: Callable[[], object]) -> None:
    """Starts to compile the first kernel that `work` would launch, side by side with others. Nothing is launched."""
    if _runs_native_code():
        with scoped(_is_compiling_ahead, True), suppress(_ReachedKernel):
            work()


def _runs_native_code() -> bool:
    return backend.on_cpu() and not os.environ.get("PATHTRACER_JIT")


@functools.cache
def _give_notice(cause: str) -> None:
    warn(f"Taichi's own compiler is used, which gives the same pixels more slowly: {cause}")


def _kind(annotation: Any) -> str:
    kinds = (Ref, CONSTANT), (i32, INTEGER), (f32, FLOAT)
    return next((kind for known, kind in kinds if annotation is known), ARRAY)
