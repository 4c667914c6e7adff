"""Reads KHR_lights_punctual. A light shines down its node's -Z, and scale changes none of its properties."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from pathtracer.formats import omissions
from pathtracer.formats.gltf.animation import pointers_of
from pathtracer.formats.gltf.container import Container, element
from pathtracer.formats.gltf.meshes import has_surface, material_of
from pathtracer.scene.light import Light
from pathtracer.scene.lights import DirectionalLight, PointLight, SpotLight

_EMISSION = re.compile(r"/materials/(\d{1,9})/(emissiveFactor|extensions/KHR_materials_emissive_strength/)")


def holds_lights(container: Container, placed: Iterable[int], variant: int | None) -> bool:
    """Tells whether any of these nodes is a light or an emitter, even one that is off.

    One that is off may be hidden or scaled to nothing, or an animation or the variant may have taken its emission.
    """
    document = container.document
    nodes = [document.nodes[index] for index in placed]
    emissive = {index for index, material in enumerate(document.materials) if any(material.emissive_factor)}
    emissive -= {index for index in emissive if document.materials[index].extensions.unlit}
    emissive |= {int(found[1]) for pointer in pointers_of(document) if (found := _EMISSION.match(pointer))}
    used = {node.mesh for node in nodes}
    return any(node.extensions.light for node in nodes) or any(
        has_surface(primitive)
        and not emissive.isdisjoint((primitive.material, material_of(primitive, variant)))
        for index, mesh in enumerate(document.meshes)
        if index in used
        for primitive in mesh.primitives
    )


def read_light(container: Container, index: int, world: np.ndarray, node_name: str) -> Light:
    lights = container.document.extensions.punctual.lights
    with element(lights, "extensions.KHR_lights_punctual.lights", index) as light:
        fields: dict[str, Any] = {
            "name": node_name or light.name,
            "color": light.color,
            "intensity": light.intensity,
        }
        direction = -world[:3, 2] / (np.linalg.norm(world[:3, 2]) or 1)
        if light.type == "directional":
            return DirectionalLight(direction, **fields)
        if light.type == "point":
            return PointLight(world[:3, 3], range=light.range, **fields)
        inner, outer = light.spot.inner_cone_angle, light.spot.outer_cone_angle
        omissions.repaired(
            inner > outer, "spot lights have an inner cone wider than the outer, and get a hard edge"
        )
        return SpotLight(
            world[:3, 3],
            range=light.range,
            direction=direction,
            inner_angle=math.degrees(min(inner, outer)),
            outer_angle=math.degrees(outer),
            **fields,
        )
