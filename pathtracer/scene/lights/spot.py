"""The spot light of KHR_lights_punctual, and the falloffs of Mitsuba and pbrt."""

from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from pathtracer.scene.kernel import PunctualRef, dot, elementary, f32, func, ti, vec3
from pathtracer.scene.light import Direction
from pathtracer.scene.lights.point import PointLight

_Falloff = Literal["squared", "linear", "smoothstep"]
_LINEAR, _SMOOTHSTEP = map(get_args(_Falloff).index, ("linear", "smoothstep"))


class SpotLight(PointLight):
    """A point light that shines along `direction`, fading between two angles from it, in degrees.

    The `falloff` is glTF's `squared` ramp of the cosine, `linear` in the angle, or a `smoothstep` of the cosine.
    """

    kind = "spot"
    # The ramp is cosine * scale + offset; if it is linear, of minus the angle.
    own_fields = (("cone_scale", "f4"), ("cone_offset", "f4"), ("falloff", "i4"))

    direction: Direction = (0.0, -1.0, 0.0)
    inner_angle: Annotated[float, Field(ge=0, le=180)] = 0.0
    outer_angle: Annotated[float, Field(gt=0, le=180)] = 45.0
    falloff: _Falloff = "squared"

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.inner_angle > self.outer_angle:
            raise ValueError(f"inner_angle {self.inner_angle:g} exceeds outer_angle {self.outer_angle:g}")
        return self

    @property
    def cone(self) -> tuple[Any, float]:
        return self.direction, self.outer_angle

    def placed(self, matrix: np.ndarray) -> Self:
        return super().placed(matrix).replace(direction=matrix[:3, :3] @ self.direction)

    def record(self, origin: np.ndarray) -> dict[str, Any]:
        angles = np.radians([self.inner_angle, self.outer_angle])
        inner, outer = -angles if self.falloff == "linear" else np.cos(angles)
        scale = 1 / max(inner - outer, 1e-6)
        return super().record(origin) | {
            "direction": np.divide(self.direction, np.linalg.norm(self.direction)),
            "cone_scale": scale,
            "cone_offset": -outer * scale,
            "falloff": get_args(_Falloff).index(self.falloff),
            "solid_angle": 2 * np.pi * max(1 - np.cos(angles[1]), 1e-9),
        }


@func
def profile(light: PunctualRef, direction: vec3) -> f32:
    falloff = light.falloff
    measure = dot(light.direction, direction)
    if falloff == _LINEAR:
        measure = -elementary.acos(measure)
    ramp = ti.min(ti.max(light.cone_offset + measure * light.cone_scale, 0), 1)
    return ramp * ti.select(falloff == _LINEAR, 1, ramp * ti.select(falloff == _SMOOTHSTEP, 3 - 2 * ramp, 1))
