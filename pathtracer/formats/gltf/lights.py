"""KHR_lights_punctual. A light shines down its node's -Z, and scale changes none of its properties."""

import math
from typing import Any

import numpy as np

from pathtracer.formats.gltf.container import Container, element
from pathtracer.scene.light import Light
from pathtracer.scene.lights import DirectionalLight, PointLight, SpotLight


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
        container.omissions.repaired(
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
