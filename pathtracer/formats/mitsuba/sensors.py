"""Mitsuba's sensors with their films and samplers, and its integrators' depth."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats.foreign.cameras import View, view
from pathtracer.formats.foreign.properties import Properties, finite_numbers
from pathtracer.formats.mitsuba.textures import matrix_of
from pathtracer.formats.reading import Omissions
from pathtracer.scene.settings import Settings

_TURNED_ROUND = np.diag([-1, 1, -1, 1])  # Mitsuba's cameras look along +Z
_FILM_DIAGONAL = np.hypot(36, 24)  # millimetres
_ONLY_OUTPUT = ("banner", "file_format", "component_format", "attach_log", "compensate")
_LIGHT_TRANSPORT = (
    "path", "direct", "volpath", "volpathmis", "ptracer", "prb", "prb_basic", "prbvolpath", "prb_projective",
    "volpath_simple", "bdpt", "pssmlt", "mlt", "erpt", "photonmapper", "ppm", "sppm", "vpl",
)  # fmt: skip
_ONLY_NOISE = ("rr_depth", "block_size", "samples_per_pass", "timeout", "aovs")


def read_sensor(sensor: Properties, omissions: Omissions) -> tuple[View | None, Settings]:
    film = sensor.only("film") or Properties("film", "hdrfilm", sensor.place)
    sampler = sensor.only("sampler") or Properties("sampler", "independent", sensor.place)
    with sampler.reading(omissions):
        sampler.skip()
        settings = Settings(spp=sampler.integer("sample_count", 4))
    with film.reading(omissions):
        film.skip(*_ONLY_OUTPUT)
        has_border = film.flag("sample_border", film.flag("high_quality_edges", False))
        size = film.integer("width", 768), film.integer("height", 576)
        settings = settings.replace(
            size=size, filter=_filter(film.only("rfilter"), omissions), clip_filter=not has_border
        )
        if film.text("pixel_format", "rgb").lower() not in ("rgb", "rgba"):
            omissions.add("the image is RGB, whatever the film's pixel_format")
    if sensor.type not in ("perspective", "thinlens", "orthographic"):
        sensor.skip()
        omissions.add("sensors that are unknown or not supported are left out", sensor.type)
        return None, settings
    return _view(sensor, size[0] / size[1], omissions), settings


def read_bounces(integrator: Properties, omissions: Omissions) -> int | None:
    """Of those that solve for the light, the type does not matter, but for `direct`, which is a depth."""
    with integrator.reading(omissions):
        integrator.skip(*_ONLY_NOISE, "shading_samples", "emitter_samples", "bsdf_samples")
        if integrator.flag("hide_emitters", False):
            omissions.add(
                "hide_emitters is ignored, so the camera sees the lights; --transparent hides the sky"
            )
        if nested := integrator.nested("integrator"):
            if integrator.type not in ("adaptive", "irrcache"):
                omissions.add(
                    f"what the integrator '{integrator.type}' adds to the image is left out; see --aov"
                )
            return read_bounces(nested[0], omissions)
        if integrator.type not in _LIGHT_TRANSPORT:
            omissions.add(
                f"the integrator '{integrator.type}' is not supported, and the scene is path-traced"
            )
        depth = integrator.integer("max_depth", 2 if integrator.type == "direct" else -1)
        if depth == 0 or depth < -1:
            raise InputError(f"max_depth: should be at least 1, or -1 for no limit; got {depth}")
        return None if depth == -1 else depth - 1


def _filter(rfilter: Properties | None, omissions: Omissions) -> str:
    if rfilter is None:
        return "gaussian"
    with rfilter.reading(omissions):
        name = rfilter.type if rfilter.type in ("box", "tent") else "gaussian"
        key, width = {"box": ("radius", 0.5), "tent": ("radius", 1), "gaussian": ("stddev", 0.5)}[name]
        if name != rfilter.type or rfilter.number(key, width) != width:
            omissions.add(
                f"the pixel filter '{rfilter.type}' is replaced by a {name} with a {key} of {width}"
            )
        rfilter.skip()
        return name


def _view(sensor: Properties, aspect: float, omissions: Omissions) -> View:
    sensor.skip("shutter_open", "shutter_close", "focus_distance")
    far = sensor.number("far_clip", 1e4)
    fields: dict[str, Any] = {
        "name": sensor.name,
        "aspect": aspect,
        "near": sensor.number("near_clip", 1e-2),
        "far": far,
    }
    matrix = matrix_of(sensor) @ _TURNED_ROUND
    if sensor.type == "orthographic":
        return view(matrix, 1 / aspect, omissions, projection="orthographic", **fields)
    if sensor.type == "thinlens":
        fields |= {
            "lens_radius": sensor.number("aperture_radius"),
            "focus_distance": sensor.number("focus_distance", far),
        }
    return view(matrix, half_height(sensor, aspect), omissions, **fields)


def half_height(sensor: Properties, aspect: float) -> float:
    diagonal = np.hypot(aspect, 1)
    if "fov" not in sensor:
        sensor.skip("fov_axis")
        (length,) = finite_numbers([sensor.text("focal_length", "50mm").removesuffix("mm")])
        if length <= 0:
            raise InputError("focal_length: should be above zero")
        return _FILM_DIAGONAL / (2 * length) / diagonal
    if not 0 < (fov := sensor.number("fov")) < 180:
        raise InputError(f"fov: should be between 0 and 180 degrees, got {fov:g}")
    sides = {"x": aspect, "y": 1, "diagonal": diagonal, "smaller": min(aspect, 1), "larger": max(aspect, 1)}
    return np.tan(np.radians(fov / 2)) / sensor.choice("fov_axis", sides, "x")
