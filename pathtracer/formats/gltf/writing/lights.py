"""Writes lights as KHR_lights_punctual."""

import math

from pathtracer.formats import omissions
from pathtracer.formats.gltf.writing.document import Document, Json, present
from pathtracer.formats.gltf.writing.nodes import add_node, facing
from pathtracer.scene.light import Light
from pathtracer.scene.lights import DirectionalLight, PointLight, SpotLight

_MIN_RAMP = 1e-6  # glTF's two cone angles must differ, so they do by this fraction of the outer one.


def add_light(document: Document, light: Light) -> None:
    peak = max(*light.color, 1)
    fields: Json = {"color": [part / peak for part in light.color], "intensity": light.intensity * peak}
    if isinstance(light, DirectionalLight):
        fields["type"] = "directional"
    if isinstance(light, PointLight):
        fields |= present(type="point", range=light.range)
    if isinstance(light, SpotLight):
        fields |= {"type": "spot", "spot": _cone(light)}
    if fields["type"] != light.kind:
        omissions.add(f"a {light.kind} light is written as a {fields['type']} light")
    if light.has_size:
        omissions.add("a light's radius or angle is left out, so its shadows are hard")
    use = {"KHR_lights_punctual": {"light": document.append("lights", present(name=light.name) | fields)}}
    matrix = facing(getattr(light, "position", (0, 0, 0)), getattr(light, "direction", (0, 0, -1)))
    add_node(document, matrix, present(name=light.name, extensions=use))


def _cone(light: SpotLight) -> Json:
    if light.outer_angle > 90:
        omissions.add("a spot light's cone is narrowed to 90 degrees from its axis")
    if light.falloff != "squared":
        omissions.add(f"a spot light's {light.falloff} falloff is written as glTF's own")
    outer = math.radians(min(light.outer_angle, 90))
    inner = min(math.radians(light.inner_angle), outer * (1 - _MIN_RAMP))
    return {"innerConeAngle": inner, "outerConeAngle": outer}
