"""Reads Mitsuba's sensors, with their films and samplers."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.foreign.cameras import Crop, View, Window, view
from pathtracer.formats.foreign.properties import Properties, finite_numbers
from pathtracer.formats.mitsuba.textures import matrix_of
from pathtracer.scene.settings import Settings

_TURNED_ROUND = np.diag([-1, 1, -1, 1])  # Mitsuba's cameras look along +Z.
_FILM_DIAGONAL = np.hypot(36, 24)  # A focal length refers to a film of 36 by 24 millimetres.
_ONLY_OUTPUT = ("banner", "file_format", "component_format", "attach_log", "compensate")
_SENSORS = ("perspective", "thinlens", "orthographic", "telecentric", "spherical")


def read_sensor(sensor: Properties) -> tuple[View | None, Settings]:
    film = sensor.only("film") or Properties("film", "hdrfilm", sensor.place)
    sampler = sensor.only("sampler") or Properties("sampler", "independent", sensor.place)
    with sampler.reading():
        sampler.skip()
        settings = Settings(spp=sampler.integer("sample_count", 4))
    with film.reading():
        film.skip(*_ONLY_OUTPUT)
        has_border = film.flag("sample_border", film.flag("high_quality_edges", False))
        size = film.integer("width", 768), film.integer("height", 576)
        corner = film.integer("crop_offset_x", 0), film.integer("crop_offset_y", 0)
        crop = Crop(size, corner, (film.integer("crop_width", size[0]), film.integer("crop_height", size[1])))
        settings = settings.replace(
            size=crop.size, filter=_filter(film.only("rfilter")), clip_filter=not has_border
        )
        crop.check()
        if film.text("pixel_format", "rgb").lower() not in ("rgb", "rgba"):
            omissions.add("the image is RGB, whatever the film's pixel_format")
    if sensor.type not in _SENSORS:
        sensor.unsupported("sensors", "are left out")
        return None, settings
    return _view(sensor, crop), settings


def _filter(rfilter: Properties | None) -> str:
    if rfilter is None:
        return "gaussian"
    with rfilter.reading():
        name = rfilter.type if rfilter.type in ("box", "tent") else "gaussian"
        key, width = {"box": ("radius", 0.5), "tent": ("radius", 1), "gaussian": ("stddev", 0.5)}[name]
        if name != rfilter.type or rfilter.number(key, width) != width:
            omissions.add(
                f"the pixel filter '{rfilter.type}' is replaced by a {name} with a {key} of {width}"
            )
        rfilter.skip()
        return name


def _view(sensor: Properties, crop: Crop) -> View:
    sensor.skip("shutter_open", "shutter_close", "focus_distance")
    far = sensor.number("far_clip", 1e4)
    fields: dict[str, Any] = {"name": sensor.name, "near": sensor.number("near_clip", 1e-2), "far": far}
    if sensor.type in ("thinlens", "telecentric"):
        fields["lens_radius"] = sensor.number("aperture_radius", None if sensor.type == "thinlens" else 0)
        fields["focus_distance"] = sensor.number("focus_distance", far)
    aspect = crop.full_size[0] / crop.full_size[1]
    window, offset = Window.centred(1 / aspect, aspect), (0.0, 0.0)
    if sensor.type == "spherical":
        fields = {"name": sensor.name, "projection": "equirectangular"}
    elif sensor.type in ("orthographic", "telecentric"):
        fields["projection"] = "orthographic"
    else:
        window = Window.centred(half_height(sensor, aspect), aspect)
    if sensor.type == "perspective":
        offset = sensor.number("principal_point_offset_x", 0), sensor.number("principal_point_offset_y", 0)
    return view(matrix_of(sensor) @ _TURNED_ROUND, window.cropped(crop, offset), crop, **fields)


def half_height(sensor: Properties, aspect: float) -> float:
    diagonal = np.hypot(aspect, 1)
    if "fov" not in sensor:
        sensor.skip("fov_axis")
        (length,) = finite_numbers([sensor.text("focal_length", "50mm").removesuffix("mm")])
        if length <= 0:
            raise InputError("focal_length: should be above zero")
        return _FILM_DIAGONAL / (2 * length) / diagonal
    sides = {"x": aspect, "y": 1, "diagonal": diagonal, "smaller": min(aspect, 1), "larger": max(aspect, 1)}
    return np.tan(np.radians(sensor.fov() / 2)) / sensor.choice("fov_axis", sides, "x")
