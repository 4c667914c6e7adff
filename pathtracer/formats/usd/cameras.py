"""Reads USD's cameras, and the size and the camera that its render settings choose."""

import math
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.usd.records import Prim
from pathtracer.scene.camera import Camera
from pathtracer.scene.transform import unit

_APERTURE_UNIT = 0.1  # Apertures and focal lengths are in tenths of the stage's unit.


def read_camera(prim: Prim, meters_per_unit: float, settings: Prim | None) -> Camera:
    """A camera looks down its -Z, and its scale is ignored."""
    values = prim.values
    is_perspective = values["projection"] != "orthographic"
    for name in "horizontalAperture", "verticalAperture", *["focalLength"] * is_perspective:
        if not values[name] > 0:
            raise InputError(f"{name}: should be above 0, got {values[name]:g}")
    _warn_of_the_rest(prim)
    width, height, pixel_aspect = _conformed(
        values["horizontalAperture"], values["verticalAperture"], settings
    )
    near, far = np.multiply(values["clippingRange"], meters_per_unit, dtype=float)
    fields: dict[str, Any] = {"near": max(near, 0), "far": far, "pixel_aspect": pixel_aspect}
    fields["aspect"] = width / height / pixel_aspect
    fields["shift"] = (
        -values["horizontalApertureOffset"] / height / pixel_aspect,
        values["verticalApertureOffset"] / height,
    )
    if is_perspective:
        fields["fov"] = math.degrees(2 * math.atan(height / 2 / values["focalLength"]))
        blurs = not (settings and settings.values.get("disableDepthOfField"))
        if blurs and values["fStop"] > 0 and values["focusDistance"] > 0:
            fields["lens_radius"] = (
                values["focalLength"] * _APERTURE_UNIT * meters_per_unit / values["fStop"] / 2
            )
            fields["focus_distance"] = values["focusDistance"] * meters_per_unit
    else:
        fields |= {"projection": "orthographic", "height": height * _APERTURE_UNIT * meters_per_unit}
    up, backward = unit(prim.matrix[:3, 1:3].T)
    position = prim.matrix[:3, 3]
    return Camera(position, position - backward, up=up, name=prim.path, **fields)


def image_size(settings: Prim | None) -> tuple[int, int] | None:
    if settings is None or "resolution" not in settings.authored:
        return None
    width, height = map(int, settings.values["resolution"])
    if min(width, height) < 1:
        raise InputError(f"{settings.path}: resolution: should be above 0, got {width} by {height}")
    return width, height


def _conformed(width: float, height: float, settings: Prim | None) -> tuple[float, float, float]:
    """Fits the aperture to the settings' image. It returns its width and height, and a pixel's aspect."""
    if settings is None or not (size := image_size(settings)):
        return width, height, 1
    policy, pixel_aspect = settings.values["aspectRatioConformPolicy"], settings.values["pixelAspectRatio"]
    if policy == "adjustPixelAspectRatio":
        return width, height, width / height * size[1] / size[0]
    if not pixel_aspect > 0:
        raise InputError(f"{settings.path}: pixelAspectRatio: should be above 0, got {pixel_aspect:g}")
    aspect = pixel_aspect * size[0] / size[1]
    heights = {"expandAperture": max(height, width / aspect), "cropAperture": min(height, width / aspect)}
    height = (heights | {"adjustApertureHeight": width / aspect}).get(policy, height)
    return height * aspect, height, pixel_aspect


def _warn_of_the_rest(prim: Prim) -> None:
    values = prim.values
    if np.linalg.det(prim.matrix) < 0:
        omissions.add("a camera's transform mirrors it; the view is not mirrored", prim.path)
    if len(values.get("clippingPlanes", ())):
        omissions.add("a camera's clippingPlanes are ignored", prim.path)
    if values["shutter:close"] > values["shutter:open"]:
        omissions.add("a camera's shutter is ignored; give --shutter for motion blur", prim.path)
    light = values["exposure:time"] * values["exposure:iso"] / 100 * values["exposure:responsivity"]
    if light > 0 and values["exposure:fStop"] > 0:
        stops = values["exposure"] + math.log2(light / values["exposure:fStop"] ** 2)
        if abs(stops) > 1e-3:
            omissions.add(
                f"a camera's exposure is not applied; for a picture, give --exposure {stops:.3g}", prim.path
            )
