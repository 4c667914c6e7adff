"""Describes the spot light of KHR_lights_punctual, with the falloffs of Mitsuba and pbrt too."""

from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from pathtracer.scene.lights.point import PointLight

Falloff = Literal["squared", "linear", "smoothstep"]

# The ramp is x * scale + offset, where x is the cosine, or minus the angle if the falloff is linear.
RAMP_FIELDS = ("cone_scale", "f4"), ("cone_offset", "f4")


def check_angles(inner: float, outer: float) -> None:
    if inner > outer:
        raise ValueError(f"inner_angle {inner:g} exceeds outer_angle {outer:g}")


def ramp_fields(inner_angle: float, outer_angle: float, is_linear: bool) -> dict[str, Any]:
    angles = np.radians([inner_angle, outer_angle])
    inner, outer = -angles if is_linear else np.cos(angles)
    scale = 1 / max(inner - outer, 1e-6)
    return {"cone_scale": scale, "cone_offset": -outer * scale}


class SpotLight(PointLight):
    """A point light that shines along `direction`, fading between two angles from it, in degrees.

    The `falloff` is glTF's `squared` ramp of the cosine, `linear` in the angle, or a `smoothstep` of the cosine.
    """

    kind = "spot"
    own_fields = (*RAMP_FIELDS, ("falloff", "i4"))

    inner_angle: Annotated[float, Field(ge=0, le=180)] = 0.0
    outer_angle: Annotated[float, Field(gt=0, le=180)] = 45.0
    falloff: Falloff = "squared"

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        check_angles(self.inner_angle, self.outer_angle)
        return self

    @property
    def cone(self) -> tuple[Any, float]:
        return self.direction, min(self.outer_angle, super().cone[1])

    def _turned(self, linear: np.ndarray) -> dict[str, Any]:
        return super()._turned(linear) | {"direction": linear @ self.direction}

    def record(self, origin: np.ndarray) -> dict[str, Any]:
        return super().record(origin) | {
            "direction": np.divide(self.direction, np.linalg.norm(self.direction)),
            **ramp_fields(self.inner_angle, self.outer_angle, self.falloff == "linear"),
            "falloff": get_args(Falloff).index(self.falloff),
            "solid_angle": 2 * np.pi * max(1 - np.cos(np.radians(self.outer_angle)), 1e-9),
        }
