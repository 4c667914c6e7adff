"""Finds what a path tracer will get wrong, or leave out, in a valid scene."""

from collections.abc import Iterable, Iterator

import numpy as np

from pathtracer.scene.material import Material
from pathtracer.scene.materials import model_of
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Scene


def missing_paths(scene: Scene) -> str | None:
    """A warning, if the scene has both a light of zero size and a smooth surface."""
    if not any(not light.has_size and light.intensity > 0 for light in scene.lights):
        return None
    materials = {id(item.material): item.material for item in scene.objects if item.material}
    smooth = [material.name or material.model for material in materials.values() if material.is_smooth]
    if not smooth:
        return None
    return (
        f"light of zero size cannot be found through smooth glass or in a mirror ({_some(smooth)}), "
        "so those paths are missing; give the lights a radius or an angle"
    )


def surface_warnings(scene: Scene) -> Iterator[str]:
    without_uvs = [
        item.name or f"objects[{index}]"
        for index, item in enumerate(scene.objects)
        if item.material and item.mesh.uv_sets < _uv_sets_needed(item.material, item.mesh)
    ]
    if without_uvs:
        yield (
            f"texture coordinates are missing on {_some(without_uvs)}: textures give their value at (0, 0), "
            "normal and bump maps are ignored, and anisotropy has no set direction"
        )
    for kind in dict.fromkeys(type(item.material) for item in scene.objects if item.material):
        if unused := [name for name in kind.model_fields if name not in model_of(kind).model_fields]:
            yield f"{kind.__name__} is rendered as {model_of(kind).__name__}, which has no use for {_some(unused)}"
    if scene.environment is not None:
        radiance = scene.environment.radiance
        if -np.minimum(radiance, 0).sum() > 1e-3 * np.maximum(radiance, 0).sum():
            yield f"the environment has negative values, down to {radiance.min():g}; they are used as they are"


def _uv_sets_needed(material: Material, mesh: Mesh) -> int:
    for_tangents = material.tangent_uv_set is not None and mesh.tangents is None
    return max([int(for_tangents), *(texture.uv_set + 1 for texture in material.textures)])


def _some(names: Iterable[str], most: int = 3) -> str:
    distinct = list(dict.fromkeys(names))
    rest = f" and {len(distinct) - most} more" if len(distinct) > most else ""
    return ", ".join(f"'{name}'" for name in distinct[:most]) + rest
