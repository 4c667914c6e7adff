"""Gives a user's own BSDF, a class with `evaluate`, the kernel code that a built-in model's module has."""

import functools
import inspect
from types import MethodType, SimpleNamespace
from typing import Any

from pathtracer.bsdf.types import Direction, Lobes, Response, Scattering, stored_names
from pathtracer.compute.lazy_taichi import Static, as_func, variable
from pathtracer.compute.types import AnglesRef, MaterialRef, SceneRef, SurfaceRef, Vec3Ref, ti, vec2, vec3
from pathtracer.compute.vectors import PI, dot, normalize
from pathtracer.sampling import warps
from pathtracer.scene.material import Material


class _AtPoint(Static):
    """The `self` of the user's methods: the parameters at one point, after textures."""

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
    """Without a `sample` of its own it is the diffuse lobe, and else the specular one."""
    is_diffuse = not hasattr(kind, "sample")

    @ti.func
    def set_widths(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> None:
        surface.alpha = vec2(1)  # it is no mirror

    @ti.func
    def lobe_weights(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref) -> Lobes:
        return Lobes(diffuse=is_diffuse, reflection=ti.static(not is_diffuse))

    @ti.func
    def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
        return Response()

    @ti.func
    def sample(material: MaterialRef, surface: SurfaceRef, outgoing: vec3, u: vec2) -> Direction:
        incoming = vec3(0)
        if ti.static(is_diffuse):
            incoming = normalize(surface.diffuse_normal + warps.spherical_cap(u, 2))
        else:
            incoming = normalize(_AtPoint(kind, index, material).sample(outgoing, u))
        return Direction(incoming, False, incoming.z > 0)

    @ti.func
    def lobe(material: MaterialRef, surface: SurfaceRef, outgoing: vec3, incoming: vec3) -> Scattering:
        bsdf = _AtPoint(kind, index, material)
        result = Scattering(vec3(bsdf.evaluate(outgoing, incoming)))
        if ti.static(is_diffuse):
            result.pdf = ti.max(dot(incoming, surface.diffuse_normal), 0) * (1 / PI)
            result.value = ti.select(result.pdf > 0, result.value, 0.0)
            result.diffuse = result.value
        else:
            result.pdf = bsdf.pdf(outgoing, incoming)
        return result

    functions = {"set_widths": set_widths, "lobe_weights": lobe_weights, "response": response}
    kind_of_lobe = "is_custom_diffuse" if is_diffuse else "is_custom_specular"
    return SimpleNamespace(**functions, sample=sample, lobe=lobe, **{kind_of_lobe: True})
