"""Lists the material models. Their kernel code is in `bsdf.models`. A user's own model has `evaluate`."""

import functools
from typing import TypeVar

from pathtracer.errors import InputError, suggestion
from pathtracer.scene.material import Material
from pathtracer.scene.materials.coated_conductor import CoatedConductor
from pathtracer.scene.materials.conductor import Conductor
from pathtracer.scene.materials.cook_torrance import CookTorrance
from pathtracer.scene.materials.diffuse_transmission import DiffuseTransmission
from pathtracer.scene.materials.disney import Disney
from pathtracer.scene.materials.disney_thin import DisneyThin
from pathtracer.scene.materials.glass import Glass
from pathtracer.scene.materials.lambert import Lambert
from pathtracer.scene.materials.mix import Mix
from pathtracer.scene.materials.open_pbr import OpenPBR
from pathtracer.scene.materials.phong import BlinnPhong, Phong
from pathtracer.scene.materials.plastic import Plastic
from pathtracer.scene.materials.unlit import Unlit

MODELS: dict[str, type[Material]] = {
    kind.model: kind
    for kind in (
        Lambert,
        CookTorrance,
        Disney,
        Conductor,
        Glass,
        Plastic,
        Unlit,
        Phong,
        BlinnPhong,
        CoatedConductor,
        Mix,
        DiffuseTransmission,
        DisneyThin,
        OpenPBR,
    )
}
_registered: dict[str, type[Material]] = {}
_Kind = TypeVar("_Kind", bound=type[Material])


def register_material(kind: _Kind) -> _Kind:
    """Lets TOML scenes name a user's own model as a material's `type`. It may decorate the class."""
    if not (isinstance(kind, type) and issubclass(kind, Material) and kind.is_custom()):
        raise InputError(
            f"register_material takes a subclass of Material that has `evaluate`, got {kind!r:.60}"
        )
    if model_of(kind).model in MODELS:
        raise InputError(f"{kind.__name__}: the model '{kind.model}' is built in; choose another name")
    _registered[kind.model] = kind
    return kind


def model_named(name: object) -> type[Material]:
    known = MODELS | _registered
    if not isinstance(name, str) or name not in known:
        raise InputError(f"unknown material type {name!r}; {suggestion(str(name), known)}")
    return known[name]


@functools.cache
def model_of(kind: type[Material]) -> type[Material]:
    """Returns the class whose kernel code a material of that kind runs, and refuses an incomplete one."""
    methods = {name for name in ("evaluate", "sample", "pdf") if hasattr(kind, name)}
    built_in = next((model for base in kind.__mro__ for model in MODELS.values() if model is base), None)
    if built_in and (methods or kind.translucent or kind.model != built_in.model):
        raise InputError(
            f"{kind.__name__}: a model of your own should subclass Material, not {built_in.__name__}"
        )
    if not built_in and methods not in ({"evaluate"}, {"evaluate", "sample", "pdf"}):
        raise InputError(
            f"{kind.__name__}: a model of your own needs `evaluate`, and both or neither of `sample` and `pdf`"
        )
    return built_in or kind
