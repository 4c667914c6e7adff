"""Gives a user's own BSDF, a class with `evaluate`, the kernel code that a built-in model's module has."""

import functools
import inspect
from types import MethodType, SimpleNamespace
from typing import Any

from pathtracer.bsdf.types import Direction, Lobes, Scattering, stored_names
from pathtracer.compute.lazy_taichi import Static, as_func, variable
from pathtracer.compute.types import (
    Direction3,
    Direction3Ref,
    MaterialRef,
    SceneRef,
    Spectrum,
    SurfaceRef,
    ti,
    vec2,
)
from pathtracer.compute.vectors import PI, dot, normalize
from pathtracer.scene.material import Material


class _AtPoint(Static):
    """Stands for `self` in the user's methods, and gives the parameters at one point, after textures."""

    def __init__(self, kind: type[Material], index: int, material: Any) -> None:
        self._kind = kind
        self._names = stored_names(kind, index)
        self._material = material

    def __getattr__(self, name: str) -> Any:
        if name in self._names:
            return variable(getattr(self._material, self._names[name]))
        if name in self._kind.model_fields:
            raise AttributeError(
                f"a BSDF can read only the fields that are numbers or colours, and '{name}' is neither"
            )
        value = getattr(self._kind, name)
        return MethodType(as_func(value), self) if inspect.isfunction(value) else value


@functools.cache
def custom_model(kind: type[Material], index: int) -> SimpleNamespace:
    """Builds the model's functions. It is a diffuse lobe, or a specular one if the class has its own `sample`."""
    is_diffuse = not hasattr(kind, "sample")
    # A sheet's two sides are sampled equally often. If it has its own `sample`, this only marks it as a sheet.
    back = 0.5 * kind.translucent
    diffuse, reflection = (1 - back, 0) if is_diffuse else (0, 1 - back)

    @ti.func
    def set_widths(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> None:
        surface.alpha = vec2(1)  # A width of 0 would make it a mirror.

    @ti.func
    def lobe_weights(
        scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
    ) -> Lobes:
        return Lobes(diffuse=diffuse, reflection=reflection, translucent=back)

    @ti.func
    def sample(material: MaterialRef, surface: SurfaceRef, outgoing: Direction3, u: vec2) -> Direction:
        incoming = normalize(_AtPoint(kind, index, material).sample(outgoing, u))
        return Direction(incoming, False, incoming.z > 0 or (back > 0 and incoming.z < 0))

    @ti.func
    def lobe(
        material: MaterialRef, surface: SurfaceRef, outgoing: Direction3, incoming: Direction3
    ) -> Scattering:
        bsdf = _AtPoint(kind, index, material)
        result = Scattering(Spectrum(bsdf.evaluate(outgoing, incoming)))
        if ti.static(is_diffuse):
            side = ti.select(incoming.z < 0, -1.0, 1.0)
            result.pdf = ti.max(side * dot(incoming, surface.diffuse_normal), 0) * (1 / PI)
            result.value = ti.select(result.pdf > 0, result.value, 0.0)
            result.diffuse = result.value
        else:
            result.pdf = bsdf.pdf(outgoing, incoming)
        return result

    model = functools.partial(SimpleNamespace, set_widths=set_widths, lobe_weights=lobe_weights, lobe=lobe)
    return model(is_custom_diffuse=True) if is_diffuse else model(is_custom_specular=True, sample=sample)
