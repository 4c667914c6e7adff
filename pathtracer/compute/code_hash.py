"""Hashes all that a user's own BSDF is compiled from: its methods, and every value and function that they name."""

import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from pathtracer.compute.lazy_taichi import real

# Only the name is hashed of a class, a function or a module of these packages.
_LIBRARIES = {"numpy", "pathtracer", "pydantic", "scipy", "taichi", *sys.stdlib_module_names} - {"__main__"}
_OF_PYDANTIC = ("model_config", "model_fields", "model_computed_fields", "_abc_impl")


def hash_of_classes(kinds: Iterable[type]) -> str:
    return hashlib.sha256("\0".join(_described(list(kinds), set(), {})).encode(errors="replace")).hexdigest()


def _described(value: Any, names: set[str], seen: dict[int, Any]) -> Iterator[str]:
    """Yields texts that change when the value does. Of a module, only the attributes in `names` count."""
    # A stand-in counts as what it stands for, or the hash would change when Taichi is imported.
    value = inspect.unwrap(value) if isinstance(value, FunctionType) else real(value)
    if value is None or isinstance(value, int | float | complex | str | bytes | np.generic | range):
        yield repr(value)
    elif isinstance(value, type | FunctionType | ModuleType) and _is_of_library(value):
        yield value.__name__
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif id(value) not in seen:
        seen[id(value)] = value  # Keeping it alive stops its id from being used again.
        names = names | _names_in(value.__code__) if isinstance(value, FunctionType) else names
        for part in _parts(value, names):
            yield from _described(part, names, seen)
        if isinstance(value, ModuleType):  # Another function may name other attributes of it.
            del seen[id(value)]


def _parts(value: Any, names: set[str]) -> Iterable[Any]:
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, ModuleType):
        return [(name, vars(value)[name]) for name in sorted(names & vars(value).keys())]
    if isinstance(value, type):
        members = sorted(vars(value).items())
        own = [
            (name, item) for name, item in members if not name.startswith("__") and name not in _OF_PYDANTIC
        ]
        return [*value.__bases__, *own]
    if isinstance(value, staticmethod | classmethod) or inspect.ismethod(value):
        return [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, list | tuple):
        return [len(value), *value]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if hasattr(value, "to_numpy"):  # Taichi's vectors, matrices and fields have this method.
        return [value.to_numpy()]
    is_record = not _is_of_library(type(value)) or type(value).__name__ == "SimpleNamespace"
    return [type(value), getattr(value, "__dict__", None) if is_record else None]


def _function_parts(function: FunctionType) -> Iterator[Any]:
    try:
        yield inspect.getsource(function)
    except OSError:
        yield (
            function.__code__.co_code,
            [item for item in function.__code__.co_consts if not inspect.iscode(item)],
        )
    yield function.__defaults__, function.__kwdefaults__
    for name in sorted(_names_in(function.__code__) & function.__globals__.keys()):
        yield name, function.__globals__[name]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            yield cell.cell_contents


def _names_in(code: CodeType) -> set[str]:
    """Returns the globals and the attributes that the code names, in its comprehensions and inner functions too."""
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if inspect.iscode(inner)))


def _is_of_library(value: type | FunctionType | ModuleType) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return str(module).partition(".")[0] in _LIBRARIES
