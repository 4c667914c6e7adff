"""Writes lights as KHR_lights_punctual."""

import math

from pathtracer.formats import omissions
from pathtracer.formats.gltf.writing.document import Document, Json, present
from pathtracer.formats.gltf.writing.nodes import add_node, facing
from pathtracer.scene.light import Light
from pathtracer.scene.lights import DirectionalLight, PointLight, SpotLight
from pathtracer.scene.lights.profile import Profile

_MIN_RAMP = 1e-6  # glTF's two cone angles must differ, so they do by this fraction of the outer one.


def add_light(document: Document, light: Light) -> None:
    if isinstance(light, PointLight) and light.profile is not None:
        omissions.add(
            "a light's profile is left out; it is written as a point or a spot light of about the same flux"
        )
        _warn_of_size(light)
        light = _without_profile(light, light.profile)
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
    _warn_of_size(light)
    use = {"KHR_lights_punctual": {"light": document.append("lights", present(name=light.name) | fields)}}
    direction = getattr(light, "direction", None) if light.kind != "point" else None
    matrix = facing(getattr(light, "position", (0, 0, 0)), direction or (0, 0, -1))
    add_node(document, matrix, present(name=light.name, extensions=use))


def _warn_of_size(light: Light) -> None:
    if light.has_size:
        omissions.add("a light's radius or angle is left out, so its shadows are hard")


def _without_profile(light: PointLight, profile: Profile) -> PointLight:
    """A profile that shines only forward becomes the spot with its flux, and as nearly its peak as can be."""
    fields = {name: getattr(light, name) for name in ("name", "color", "position", "range")}
    outer = min(light.cone[1], profile.reach)
    flux = profile.beam(outer).flux
    if outer > 90 or not flux:
        return PointLight(**fields, intensity=light.intensity * flux / (4 * math.pi))
    # With a height of 1 minus the cosine, a spot's flux is 2 pi times its peak times (2 inner + outer height) / 3.
    height = 1 - math.cos(math.radians(outer))
    inner = min(max((3 * flux / (2 * math.pi * profile.peak) - height) / 2, 0), height)
    return SpotLight(
        **fields,
        direction=light.direction,
        intensity=light.intensity * 3 * flux / (2 * math.pi * (2 * inner + height)),
        inner_angle=min(math.degrees(math.acos(1 - inner)), outer),
        outer_angle=outer,
    )


def _cone(light: SpotLight) -> Json:
    if light.outer_angle > 90:
        omissions.add("a spot light's cone is narrowed to 90 degrees from its axis")
    if light.falloff != "squared":
        omissions.add(f"a spot light's {light.falloff} falloff is written as glTF's own")
    outer = math.radians(min(light.outer_angle, 90))
    inner = min(math.radians(light.inner_angle), outer * (1 - _MIN_RAMP))
    return {"innerConeAngle": inner, "outerConeAngle": outer}
