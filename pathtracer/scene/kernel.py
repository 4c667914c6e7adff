"""Lets a material or a light keep its kernel code in its own file, though a scene loads without Taichi.

Such a file takes the names below where other kernel code imports them, and writes `@func` for `@ti.func`. They are
stand-ins until a renderer calls `load_kernel_code`, which puts the real ones in their place.
"""

import functools
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _StandIn:
    def __init__(self, name: str) -> None:
        self._name = name

    def resolve(self) -> Any:
        return pkgutil.resolve_name(f"pathtracer.{self._name}")


ti: Any = _StandIn("backend:ti")
f32: Any = _StandIn("backend:f32")
i32: Any = _StandIn("backend:i32")
vec2: Any = _StandIn("backend:vec2")
vec3: Any = _StandIn("backend:vec3")
dot: Any = _StandIn("vectors:dot")
largest: Any = _StandIn("vectors:largest")
normalize: Any = _StandIn("vectors:normalize")
elementary: Any = _StandIn("elementary")
warps: Any = _StandIn("sampling.warps")

clearcoat: Any = _StandIn("bsdf.clearcoat")
fresnel: Any = _StandIn("bsdf.fresnel")
ggx: Any = _StandIn("bsdf.ggx")
iridescence: Any = _StandIn("bsdf.iridescence")
kulla_conty: Any = _StandIn("bsdf.kulla_conty")
layers: Any = _StandIn("bsdf.layers")
microfacet: Any = _StandIn("bsdf.microfacet")
plastic_table: Any = _StandIn("bsdf.plastic_table")
sheen: Any = _StandIn("bsdf.sheen")
tables: Any = _StandIn("bsdf.tables")
Direction: Any = _StandIn("bsdf.types:Direction")
Lobes: Any = _StandIn("bsdf.types:Lobes")
Response: Any = _StandIn("bsdf.types:Response")
Scattering: Any = _StandIn("bsdf.types:Scattering")

AnglesRef: Any = _StandIn("refs:AnglesRef")
LobesRef: Any = _StandIn("refs:LobesRef")
MaterialRef: Any = _StandIn("refs:MaterialRef")
PunctualRef: Any = _StandIn("refs:PunctualRef")
ResponseRef: Any = _StandIn("refs:ResponseRef")
SceneRef: Any = _StandIn("refs:SceneRef")
SurfaceRef: Any = _StandIn("refs:SurfaceRef")
Vec3Ref: Any = _StandIn("refs:Vec3Ref")


def func(function: _Function) -> _Function:
    vars(function)["is_kernel_code"] = True
    return function


@functools.cache
def load_kernel_code(kind: type) -> ModuleType:
    """The module of that class, ready for kernels to call."""
    module = sys.modules[kind.__module__]
    for name, value in list(vars(module).items()):
        if isinstance(value, _StandIn):
            setattr(module, name, value.resolve())
        elif callable(value) and getattr(value, "is_kernel_code", False):
            del value.is_kernel_code  # a module may hold several classes
            types = value.__annotations__
            types |= {key: given.resolve() for key, given in types.items() if isinstance(given, _StandIn)}
            setattr(module, name, ti.resolve().func(value))
    return module
