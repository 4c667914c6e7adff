"""Lets kernel code be imported without Taichi, which takes longer to import than a small render takes.

Kernel code gets `ti` and its types from here, as stand-ins. A process that runs only cached native code never needs
more. One that compiles a kernel calls `load_taichi`, which puts the real objects in their place in every module.
"""

import functools
import importlib
import operator
import sys
import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])
_loading = threading.RLock()


class StandIn:
    """Stands for what `make` returns. Any use of it loads Taichi, except reading one of the given `attributes`."""

    def __init__(self, make: Callable[[], Any], **attributes: Any) -> None:
        vars(self).update(attributes, _make=functools.cache(make))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(real(self), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(real(self), name, value)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return real(self)(*map(real, arguments), **{name: real(value) for name, value in keywords.items()})


def real(value: Any) -> Any:
    if type(value) is not StandIn:
        return value
    load_taichi()
    return value._make()


def load_taichi() -> Any:
    """Imports Taichi, replaces the stand-ins in every module, and returns the module `taichi_internals`."""
    global ti
    with _loading:
        internals = importlib.import_module("pathtracer.compute.taichi_internals")
        if type(ti) is StandIn:
            ti = internals.ti
            for module in list(sys.modules.values()):
                names = getattr(module, "__dict__", {})
                for name in [name for name, value in list(names.items()) if type(value) is StandIn]:
                    names[name] = names[name]._make()
        return internals


def with_real_annotations(function: _Function) -> _Function:
    function.__annotations__ = {name: real(kind) for name, kind in function.__annotations__.items()}
    return function


def _func(function: Callable[..., Any]) -> Callable[..., Any]:
    """Applies `ti.func` only when a kernel that is being compiled first calls the function."""
    made = functools.cache(lambda: load_taichi().ti.func(with_real_annotations(function)))

    @builds_code
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return made()(*arguments, **keywords)

    return call


def builds_code(function: _Function) -> _Function:
    """Marks a Python function that a kernel calls while it is compiled. Taichi warns of any other."""
    vars(function)["_is_taichi_function"] = False  # Taichi looks only for the name.
    return function


class Static:
    """Base of the Python objects that a kernel's variables refer to, where Taichi would copy a value."""

    _data_oriented, _is_taichi_function = True, False  # The second is the mark of `builds_code`.


def _named(name: str, **attributes: Any) -> Any:
    """Makes a stand-in for an attribute of `taichi_internals`, given by its dotted name."""
    return StandIn(lambda: operator.attrgetter(name)(load_taichi()), **attributes)


def _type_maker(name: str) -> Callable[..., StandIn]:
    return lambda *arguments, **keywords: StandIn(lambda: _named(name)(*arguments, **keywords))


# These are all that kernel code may use outside of a function.
ti: Any = _named(
    "ti",
    func=_func,
    template=_type_maker("ti.template"),
    types=SimpleNamespace(
        **{name: _type_maker(f"ti.types.{name}") for name in ("ndarray", "struct", "vector")}
    ),
    math=SimpleNamespace(
        **{
            name: _named(f"ti.math.{name}")
            for name in ("vec2", "vec3", "vec4", "ivec2", "ivec3", "ivec4", "uvec2", "uvec4")
        }
    ),
    **{name: _named(f"ti.{name}") for name in ("f32", "i32", "i64", "u32")},
)
Expression: Any = _named("Expression")
VectorReference: Any = _named("VectorReference")
as_func: Any = _named("as_func")
assign: Any = _named("assign")
element: Any = _named("element")
local_array: Any = _named("local_array")
variable: Any = _named("variable")
