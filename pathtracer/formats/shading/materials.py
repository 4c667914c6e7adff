"""Makes the material that a network describes."""

from collections.abc import Callable

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.shading import models
from pathtracer.formats.shading.evaluation import Evaluator, Surroundings
from pathtracer.formats.shading.expressions import Scalar, UnevaluableError
from pathtracer.formats.shading.geometry_nodes import GEOMETRY_NODES
from pathtracer.formats.shading.graph import Link, Network, Source, shallow
from pathtracer.formats.shading.image_nodes import IMAGE_NODES
from pathtracer.formats.shading.math_nodes import MATH_NODES
from pathtracer.formats.shading.preview_surface import preview_surface
from pathtracer.formats.shading.surface import Fields, Surface, material_of
from pathtracer.formats.shading.textures import texture_of
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Mix
from pathtracer.scene.texture import BaseTexture

_MODELS: dict[str, Callable[[Surface], Material]] = {
    "open_pbr_surface": models.open_pbr_surface,
    "standard_surface": models.standard_surface,
    "gltf_pbr": models.gltf_pbr,
    "surface_unlit": models.surface_unlit,
    "UsdPreviewSurface": preview_surface,
}


def network_material(network: Network, surroundings: Surroundings) -> tuple[Material, str | None]:
    """Returns the material, and the name of the primvar that multiplies its base colour, if one does."""
    evaluator = Evaluator(network, surroundings, MATH_NODES | GEOMETRY_NODES | IMAGE_NODES)
    with located(network.name), omissions.about(network.name), shallow():
        try:
            material, color_name = _surface(evaluator, network.surface)
        except UnevaluableError as error:
            raise InputError(f"cannot be evaluated: {error}") from None
        return material.replace(name=network.name, **_bumps(evaluator)), color_name


def _surface(evaluator: Evaluator, link: Source) -> tuple[Material, str | None]:
    assert isinstance(link, Link)
    call = evaluator.call(link)
    surface = Surface(call)
    if call.node.category != "mix":
        return _MODELS[call.node.category](surface), surface.color_name
    amount = surface.scalar("mix")
    if amount in (0, 1):
        return _surface(evaluator, call.source("fg" if amount == 1 else "bg"))
    parts = [_surface(evaluator, call.source(name)) for name in ("bg", "fg")]
    try:
        if parts[0][1] != parts[1][1]:
            raise InputError("vertex colours would tint both")
        return material_of(Mix, {"materials": [part[0] for part in parts], "weight": amount}), parts[0][1]
    except InputError as error:
        call.warn(f"is replaced by the heavier of its shaders: {error}")
        return parts[surface.constant("mix") > 0.5]


def _bumps(evaluator: Evaluator) -> Fields:
    """Makes a bump map of a displacement along the normal."""
    if not (link := evaluator.network.displacement):
        return {}
    call = evaluator.for_data.call(link)
    try:
        if len(heights := call.vector("displacement")) > 1:
            raise UnevaluableError("it is a vector")
        height = heights[0] * (call.scalar("scale") if call.node.category == "displacement" else Scalar(1))
        if height == 0:
            return {}
        texture = texture_of((height,))
        if not (isinstance(texture, BaseTexture) and texture.has_slopes):
            raise UnevaluableError("it has no slopes")
    except UnevaluableError as error:
        omissions.add(f"displacement is left out: {error}")
        return {}
    omissions.add("displacement is read as a bump map, which only tilts the normals")
    return {"bump_map": texture, "bump_scale": evaluator.network.meters_per_unit}
