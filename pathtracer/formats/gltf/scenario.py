"""Turns a request of Khronos's render-fidelity harness into a `Scene`."""

from pathlib import Path

from pydantic import Field, ValidationError

from pathtracer.errors import InputError, located
from pathtracer.formats.gltf.records import Amount, Count, Record
from pathtracer.formats.load import load
from pathtracer.scene.base import explain
from pathtracer.scene.camera import Camera, orbit_axes
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.scene import Scene
from pathtracer.util.confinement import Allow

_PIXEL_RATIO = 2


class Dimensions(Record):
    width: Count = 768
    height: Count = 768


class Target(Record):
    x: float = 0
    y: float = 0
    z: float = 0


class Orbit(Record):
    theta: float = 0
    phi: float = 90
    radius: Amount = 1


class Scenario(Record):
    model: str
    lighting: str
    dimensions: Dimensions = Field(default_factory=Dimensions)
    target: Target = Field(default_factory=Target)
    orbit: Orbit = Field(default_factory=Orbit)
    fov: float = Field(45, alias="verticalFoV")
    render_skybox: bool = False

    def camera(self) -> Camera:
        """Aims along the orbit's axis and not at the target, since the radius may be zero."""
        back, up = orbit_axes(self.orbit.theta, 90 - self.orbit.phi)
        eye = (self.target.x, self.target.y, self.target.z) + self.orbit.radius * back
        return Camera(eye, eye - back, up=up, fov=self.fov)


class Request(Record):
    scenario: Scenario
    output_file: Path

    def scene(self, strict: bool, allow: Allow = None) -> Scene:
        scenario = self.scenario
        model = load(self._find(scenario.model), strict=strict, allow=allow)
        size = _PIXEL_RATIO * scenario.dimensions.width, _PIXEL_RATIO * scenario.dimensions.height
        with located("scenario"):
            return model.replace(
                cameras=[scenario.camera()],
                environment=Environment(self._find(scenario.lighting)),
                settings=model.settings.replace(size=size, transparent=not scenario.render_skybox),
            )

    def _find(self, name: str) -> Path:
        """The harness's paths start from the output's folder. One typed by hand may start from the working folder."""
        path = self.output_file.parent / name
        return Path(name) if Path(name).exists() and not path.exists() else path


def read_request(text: str) -> Request:
    try:
        return Request.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"the request: {explain(error, Request)}") from None
