"""Finds, compiles and launches the native code of one kernel."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from pathtracer.compute.native import compilers, target, threads
from pathtracer.compute.native.request import Request, symbol_of

# Each kind of parameter is a format of `struct`. An array is its length and its address; a constant is compiled in.
CONSTANT, INTEGER, FLOAT, ARRAY = "", "i", "f", "0PiP"
_NO_MORE_WORK = 2**62


class NativeKernel:
    """The compiled variants of one kernel. `kinds` gives the kind of each of the function's parameters."""

    def __init__(self, function: Callable[..., Any], kinds: Sequence[str]) -> None:
        self._function, self._kinds = function, kinds
        self._layout = struct.Struct("".join(kinds) + "0P")
        self._entries: dict[tuple[Any, ...], target.Entry] = {}
        self._codes: dict[tuple[Any, ...], tuple[str, Future[bytes]]] = {}

    def prepare(self, arguments: Sequence[Any], thread_count: int) -> tuple[Any, ...]:
        """Begins to compile the variant that the arguments select, unless it is at hand, and returns its key."""
        pairs = list(zip(self._kinds, arguments, strict=True))
        variant = tuple(
            value.dtype if kind == ARRAY else value for kind, value in pairs if kind in (ARRAY, CONSTANT)
        )
        if variant not in self._entries and variant not in self._codes:
            samples = (
                np.zeros(1, value.dtype) if kind == ARRAY else 1 if kind else value for kind, value in pairs
            )
            request = Request(
                self._function.__module__, self._function.__name__, tuple(samples), self._layout.size
            )
            self._codes[variant] = request.key(), compilers.code_for(request, thread_count)
        return variant

    def launch(self, arguments: Sequence[Any], thread_count: int) -> None:
        """Raises a CompileError, before anything has run, if there is no native code."""
        variant = self.prepare(arguments, thread_count)
        if variant not in self._entries:
            key, code = self._codes[variant]
            self._entries[variant] = target.load(code.result(), symbol_of(key))
            del self._codes[variant]
        values = []
        for kind, value in zip(self._kinds, arguments, strict=True):
            if kind == ARRAY:
                if value.ndim != 1 or not value.flags.c_contiguous:
                    raise ValueError("a kernel takes only flat, contiguous arrays")
                values += [len(value), value.ctypes.data]
            elif kind != CONSTANT:
                values.append(int(value) if kind == INTEGER else value)
        entry, packed, counter = self._entries[variant], self._layout.pack(*values), ctypes.c_int64()

        def work(arrays: Sequence[Any] = arguments) -> None:
            """The default argument keeps the arrays alive for as long as a thread runs."""
            entry(packed, ctypes.byref(counter))

        threads.run(work, thread_count, stop=lambda: setattr(counter, "value", _NO_MORE_WORK))
