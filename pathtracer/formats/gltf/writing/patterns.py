"""Replaces procedural textures, which glTF lacks, by what it has."""

import numpy as np

from pathtracer.formats import omissions
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Mix
from pathtracer.scene.patterns import Checker, Pattern
from pathtracer.scene.texture import Texture


def without_patterns(material: Material) -> Material:
    """A plain checker in texture coordinates becomes an image of four texels. Any other pattern becomes its mean."""
    if not material.is_procedural:
        return material
    changes: dict[str, object] = {}
    for name, mark in material.parameters().items():
        if not isinstance(pattern := getattr(material, name), Pattern):
            continue
        if isinstance(pattern, Checker) and _is_flat(pattern):
            texels = np.array([[pattern.color0, pattern.color1], [pattern.color1, pattern.color0]])
            matrix = (pattern.to_cells[:2, [0, 1, 3]] / 2).tolist()
            changes[name] = Texture(texels, filter="nearest", uv_transform=matrix, uv_set=pattern.uv_set)
        else:
            omissions.add("a procedural texture is written as its mean")
            mean = pattern.values(mark.is_color).mean(axis=0).clip(mark.low, mark.high).tolist()
            changes[name] = mean if mark.width == 3 else mean[0]
    if isinstance(material.bump_map, Pattern):
        omissions.add("a bump map is left out")
        changes["bump_map"] = None
    if isinstance(material, Mix):
        changes["materials"] = list(map(without_patterns, material.materials))
    return material.replace(**changes)


def _is_flat(checker: Checker) -> bool:
    """Tells whether it has two plain colours, and only one layer of its cells meets the texture coordinates."""
    return checker.space == "uv" and not checker.inputs and not checker.to_cells[2, [0, 1, 3]].any()
