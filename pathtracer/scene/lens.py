"""Turns a photographer's focal length, sensor size and f-stop into a camera's fields."""

from typing import Annotated

import numpy as np
from pydantic import Field

from pathtracer.scene.base import Description

# Each key is a field of a camera that can follow from the field that is its value.
SOURCES = {"fov": "focal_length", "lens_radius": "f_stop", "aspect": "sensor_size"}
_Millimetres = Annotated[float, Field(gt=0)]


class Lens(Description):
    fov: Annotated[float, Field(gt=0, lt=180)] = 45.0
    focal_length: _Millimetres | None = None
    sensor_size: tuple[_Millimetres, _Millimetres] = (36.0, 24.0)
    f_stop: Annotated[float, Field(gt=0)] | None = None

    def derived(self) -> dict[str, float]:
        width, height = self.sensor_size
        fields = {"aspect": width / height} if "sensor_size" in self.model_fields_set else {}
        if self.focal_length:
            fields["fov"] = float(np.degrees(2 * np.arctan(height / 2 / self.focal_length)))
        if self.f_stop:
            focal_length = self.focal_length or height / 2 / np.tan(np.radians(self.fov / 2))
            fields["lens_radius"] = float(focal_length / 1000 / (2 * self.f_stop))
        return fields
