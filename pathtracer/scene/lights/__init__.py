"""Lists the kinds of light other than emissive surfaces. Units are glTF's numbers, with no factor of 683."""

from pathtracer.scene.light import Light
from pathtracer.scene.lights.directional import DirectionalLight
from pathtracer.scene.lights.panel import PanelLight
from pathtracer.scene.lights.point import PointLight
from pathtracer.scene.lights.projector import ProjectorLight
from pathtracer.scene.lights.spot import SpotLight

LIGHT_KINDS: dict[str, type[Light]] = {
    light.kind: light for light in (PointLight, SpotLight, DirectionalLight, ProjectorLight, PanelLight)
}
