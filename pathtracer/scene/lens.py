"""Turns a photographer's focal length, sensor size and f-stop into a camera's fields."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, ValidationInfo

from pathtracer.scene.base import Description

# Each key is a field of a camera that can follow from the field that is its value.
SOURCES = {"fov": "focal_length", "lens_radius": "f_stop", "aspect": "sensor_size"}
_Millimetres = Annotated[float, Field(gt=0)]


def _possible_fov(fov: float, info: ValidationInfo) -> float:
    if fov >= 180 and info.data.get("projection") != "fisheye":
        raise ValueError(f"should be less than 180 unless the projection is 'fisheye', got {fov:g}")
    return fov


# This goes after the field `projection`. A fisheye's image circle may fill only a small part of its frame.
FieldOfView = Annotated[float, Field(gt=0, le=3600), AfterValidator(_possible_fov)]


def fov_of(height: float, is_fisheye: bool) -> float:
    """Returns the field of view of an undistorted image that is so many focal lengths high."""
    return float(np.degrees(height if is_fisheye else 2 * np.arctan(height / 2)))


def height_of(fov: float, is_fisheye: bool) -> float:
    """Inverts `fov_of`."""
    return float(np.radians(fov) if is_fisheye else 2 * np.tan(np.radians(fov / 2)))


class Lens(Description):
    projection: str = "perspective"
    fov: FieldOfView = 45.0
    focal_length: _Millimetres | None = None
    sensor_size: tuple[_Millimetres, _Millimetres] = (36.0, 24.0)
    f_stop: Annotated[float, Field(gt=0)] | None = None

    def derived(self) -> dict[str, float]:
        (width, height), is_fisheye = self.sensor_size, self.projection == "fisheye"
        fields = {"aspect": width / height} if "sensor_size" in self.model_fields_set else {}
        if self.focal_length:
            fields["fov"] = fov_of(height / self.focal_length, is_fisheye)
        if self.f_stop:
            focal_length = self.focal_length or height / height_of(self.fov, is_fisheye)
            fields["lens_radius"] = float(focal_length / 1000 / (2 * self.f_stop))
        return fields
