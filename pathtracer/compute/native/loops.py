"""Plain loops over NumPy arrays, such as those that read text. numba compiles them, but is not needed to run them.

Such a loop takes contiguous arrays and integers, and returns a boolean or a tuple of integers. It allocates nothing.
"""

import ctypes
import functools
import hashlib
import inspect
import sys
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pathtracer.compute.native import compilers, target
from pathtracer.compute.native.request import Request, installed_versions, symbol_of

_Function = TypeVar("_Function", bound=Callable[..., Any])
# This gives each argument's dtype and number of dimensions. An integer is ("", 0).
_Types = tuple[tuple[str, int], ...]
_OPTIONS = {"error_model": "numpy", "forceinline": True}


def inlined(function: _Function) -> _Function:
    """Marks a function that a loop calls."""
    vars(function)["is_inlined"] = True
    return function


class Loop:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._results = len(typing.get_args(function.__annotations__["return"]))
        self._entry = functools.cache(self._find_entry)

    def __call__(self, *arguments: Any) -> Any:
        types, addresses, numbers = [], [], []
        for value in arguments:
            if isinstance(value, np.ndarray):
                if not value.flags.c_contiguous:
                    raise ValueError("a loop takes only contiguous arrays")
                types.append((value.dtype.str, value.ndim))
                addresses.append(value.ctypes.data)
                numbers += value.shape
            else:
                types.append(("", 0))
                numbers.append(value)
        words = (ctypes.c_int64 * (len(numbers) + self._results))(*numbers)
        self._entry(tuple(types))(bytes((ctypes.c_void_p * len(addresses))(*addresses)), words)
        return tuple(words[: self._results]) if self._results else bool(words[0])

    def _find_entry(self, types: _Types) -> target.Entry:
        source = hashlib.sha256(Path(inspect.getfile(self._function)).read_bytes()).hexdigest()
        versions = source, installed_versions("numba")
        request = Request(self._function.__module__, self._function.__name__, (types, versions), 0)
        try:
            return target.load(compilers.code_for(request, 1).result(), symbol_of(request.key()))
        except compilers.CompileError:
            return target.load(self.object_code(request), symbol_of(request.key()))

    def object_code(self, request: Request) -> bytes:
        from pathtracer.compute.native import lowering

        function = self._as_c_function(request.arguments[0])
        return lowering.standing_alone(
            function.inspect_llvm(), function.native_name, symbol_of(request.key())
        )

    def _as_c_function(self, types: _Types) -> Any:
        """Wraps the loop in a C function of two pointers.

        The first gives the addresses of the arrays. The second gives their shapes and the integer arguments, and the
        results are written over those.
        """
        import numba

        names = vars(sys.modules[self._function.__module__])
        for name, value in list(names.items()):
            if inspect.isfunction(value) and hasattr(value, "is_inlined"):
                names[name] = numba.njit(value, **_OPTIONS)
        arguments, array, word = [], 0, 0
        for dtype, dimensions in types:
            words = "".join(f"words[{word + index}], " for index in range(dimensions))
            kind = dtype and np.dtype(dtype).name
            arguments.append(
                f"carray(addresses[{array}], ({words}), np.{kind})" if kind else f"words[{word}]"
            )
            array, word = array + bool(kind), word + max(dimensions, 1)
        results = ", ".join(f"words[{index}]" for index in range(max(self._results, 1)))
        scope = {"carray": numba.carray, "np": np, "loop": numba.njit(self._function, **_OPTIONS)}
        exec(f"def entry(addresses, words): {results} = loop({', '.join(arguments)})", scope)
        pointer = numba.types.CPointer
        signature = numba.void(pointer(numba.types.voidptr), pointer(numba.int64))
        return numba.cfunc(signature, **_OPTIONS)(scope["entry"])


loop = Loop
