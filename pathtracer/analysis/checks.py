"""Finds what a renderer will get wrong, or leave out, in a valid scene."""

from collections.abc import Iterator

import numpy as np

from pathtracer.analysis.precision import lost_contacts
from pathtracer.analysis.volumes import is_box, is_ellipsoid, volume_warnings
from pathtracer.errors import InputError, some_names
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Mix, model_of
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.scene import Scene, materials_of
from pathtracer.util.memory import check_memory

MAX_EMISSIVE_COPIES = 2**24  # It counts triangles.
_BYTES_OF_EMITTER = 400  # An emissive triangle takes at least this much memory.


def check_emitters(scene: Scene) -> None:
    """Refuses too many emissive instances, since each triangle of each is a light of its own."""
    meshes = [item.mesh for item in scene.objects if item.material and item.material.emits]
    meshes = [mesh for mesh in meshes if not isinstance(mesh, ExactSphere)]
    total = sum(len(mesh.triangles) for mesh in meshes)
    copies = total - sum({id(mesh): len(mesh.triangles) for mesh in meshes}.values())
    if copies > MAX_EMISSIVE_COPIES:
        raise InputError(
            f"the emissive instances would be copied to {copies:,} triangles, and the limit is "
            f"{MAX_EMISSIVE_COPIES:,}; give the light to a simpler mesh"
        )
    check_memory(total * _BYTES_OF_EMITTER, f"sampling {total:,} emissive triangles")


def raster_warnings(scene: Scene) -> Iterator[str]:
    materials = materials_of(scene.objects)
    if any(isinstance(material, Mix) for material in materials):
        yield "the rasterizer shows a mix as its heavier material at each point"
    if any(material.additive_emission and material.opacity != 1 for material in materials):
        yield "the rasterizer dims the glow of an additive emitter by its opacity, though not the light that it casts"
    filled = [item for item in scene.objects if item.holds_medium]
    meshes = {id(item.mesh): item.mesh for item in filled}
    plain = {key for key, mesh in meshes.items() if is_box(mesh) or is_ellipsoid(mesh)}
    if odd := [item.name or "an object" for item in filled if id(item.mesh) not in plain]:
        yield f"the rasterizer fills boxes and ellipsoids with media, so it fills the box around {some_names(odd)}"
    if any(item.holdout for item in filled):
        yield "the rasterizer draws a holdout's medium as ordinary fog; use the path tracer"
    if any(item.shadow_catcher for item in scene.objects):
        yield "the rasterizer draws a shadow catcher as a holdout, with no shadow; use the path tracer"
    if any(getattr(light, "visible_to_camera", False) for light in scene.lights):
        yield "the rasterizer does not draw the sun's disc"


def departures(scene: Scene) -> list[str]:
    """Lists, in words, the ways in which the scene asks for a picture that physics would not give."""
    flagged = {
        "a shadow catcher shows only the shadow on it": lambda item: item.shadow_catcher,
        "a holdout shows the background": lambda item: item.holdout,
        "an object is hidden from the camera": lambda item: not item.visible_to_camera,
        "an object casts no shadows": lambda item: not item.casts_shadows,
    }
    return [text for text, applies in flagged.items() if any(map(applies, scene.objects))]


def surface_warnings(scene: Scene) -> Iterator[str]:
    pairs = {(id(item.material), id(item.mesh)): item for item in scene.objects}
    lacking = {
        key
        for key, item in pairs.items()
        if item.material and item.mesh.uv_sets < _uv_sets_needed(item.material, item.mesh)
    }
    without_uvs = [
        item.name or f"objects[{index}]"
        for index, item in enumerate(scene.objects)
        if (id(item.material), id(item.mesh)) in lacking
    ]
    if without_uvs:
        yield (
            f"texture coordinates are missing on {some_names(without_uvs)}: textures give their value at (0, 0), "
            "normal and bump maps are ignored, and anisotropy has no set direction"
        )
    if message := lost_contacts(scene):
        yield message
    yield from volume_warnings(scene)
    for kind in dict.fromkeys(type(item.material) for item in scene.objects if item.material):
        if unused := [name for name in kind.model_fields if name not in model_of(kind).model_fields]:
            yield f"{kind.__name__} is rendered as {model_of(kind).__name__}, which has no use for {some_names(unused)}"
    if scene.environment is not None:
        radiance = scene.environment.radiance
        if -np.minimum(radiance, 0).sum() > 1e-3 * np.maximum(radiance, 0).sum():
            yield f"the environment has negative values, down to {radiance.min():g}; they are used as they are"


def _uv_sets_needed(material: Material, mesh: Mesh) -> int:
    for_tangents = material.tangent_uv_set is not None and mesh.tangents is None
    return max([int(for_tangents), *(texture.uv_sets for texture in material.textures)])
