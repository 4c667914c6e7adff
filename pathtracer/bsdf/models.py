"""Finds the kernel code of a scene's material models."""

from typing import Any

from pathtracer.backend import i32, ti, vec3
from pathtracer.bsdf.custom import custom_model
from pathtracer.bsdf.types import model_code
from pathtracer.refs import Constant, FeaturesRef, MaterialRef
from pathtracer.scene.kernel import load_kernel_code


def models_with(features: Any, function: str) -> list[tuple[int, Any]]:
    """The code and the module of each model that has a function of that name."""
    custom = features.custom_models
    modules = {
        model_code(kind, custom): custom_model(kind, custom.index(kind))
        if kind in custom
        else load_kernel_code(kind)
        for kind in features.models
    }
    return [(code, module) for code, module in modules.items() if hasattr(module, function)]


@ti.func
def has(features: FeaturesRef, material: MaterialRef, function: Constant) -> i32:
    """Whether the material's model has that function."""
    found = False
    for code, _ in ti.static(models_with(features, function)):
        found = found or material.model == code
    return found


@ti.func
def unlit_radiance(features: FeaturesRef, material: MaterialRef) -> vec3:
    """What a surface shows whatever the light."""
    radiance = vec3(0)
    for code, model in ti.static(models_with(features, "radiance")):
        if material.model == code:
            radiance = model.radiance(material)
    return radiance
