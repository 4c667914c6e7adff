"""pbrt's camera, film, sampler, filter and integrator."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats.foreign.cameras import View, view
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.reading import Omissions
from pathtracer.scene.settings import Settings

_DEFAULTS = {
    "Camera": "perspective",
    "Film": "rgb",
    "Sampler": "zsobol",
    "PixelFilter": "gaussian",
    "Integrator": "volpath",
}
# Our filter and its radius, and the radius that pbrt's has by default.
_FILTERS = {"box": ("box", 0.5, 0.5), "triangle": ("tent", 1, 2), "gaussian": ("pbrt-gaussian", 1.5, 1.5)}
_LIGHT_TRANSPORT = (
    "path",
    "volpath",
    "simplepath",
    "simplevolpath",
    "randomwalk",
    "lightpath",
    "bdpt",
    "mlt",
    "sppm",
)
_LOOKING_BACK = np.diag([1, 1, -1, 1])  # pbrt's cameras look along +Z


def read_view(
    directives: dict[str, Properties], matrix: np.ndarray, omissions: Omissions
) -> tuple[View, Settings, float]:
    """The last is the film's gain, by which every light is multiplied."""
    camera, film, sampler, pixel_filter, integrator = (
        directives.get(kind) or Properties(kind, default, "") for kind, default in _DEFAULTS.items()
    )
    with film.reading(omissions):
        film.skip("filename", "savefp16", "diagonal")
        size = film.integer("xresolution", 1280), film.integer("yresolution", 720)
        settings = Settings(size=size)
        gain = film.positive("iso", 100) / 100
    with sampler.reading(omissions):
        sampler.skip()
        strata = sampler.integer("xsamples", 4) * sampler.integer("ysamples", 4)
        settings = settings.replace(spp=sampler.integer("pixelsamples", strata))
    with integrator.reading(omissions):
        integrator.skip("lightsampler")
        if integrator.type not in _LIGHT_TRANSPORT:
            advice = "; `--integrator ao` shows ambient occlusion" * (integrator.type == "ambientocclusion")
            omissions.add(
                f"the integrator '{integrator.type}' is not supported, and the scene is path-traced{advice}"
            )
        settings = settings.replace(max_bounces=integrator.integer("maxdepth", 5))
    with pixel_filter.reading(omissions):
        settings = settings.replace(filter=_filter(pixel_filter, omissions))
    with camera.reading(omissions):
        gain *= abs(camera.number("shutterclose", 1) - camera.number("shutteropen", 0))
        return _camera(camera, matrix @ _LOOKING_BACK, size[0] / size[1], omissions), settings, gain


def _filter(given: Properties, omissions: Omissions) -> str:
    name, radius, default = _FILTERS.get(given.type, ("pbrt-gaussian", 1.5, 0))
    radii = {given.number("xradius", default), given.number("yradius", default)}
    if given.type == "gaussian" and radii == {2}:
        name, radius = "gaussian", 2
    if given.type not in _FILTERS or radii != {radius} or given.number("sigma", 0.5) != 0.5:
        omissions.add(f"the pixel filter '{given.type}' is replaced by a {name} with a radius of {radius}")
    given.skip()
    return name


def _camera(camera: Properties, matrix: np.ndarray, aspect: float, omissions: Omissions) -> View:
    half_height = max(1, 1 / aspect)
    if "screenwindow" in camera:
        left, right, bottom, top = camera.rows("screenwindow", 4)[0]
        half_height = (top - bottom) / 2
        if half_height <= 0 or np.ptp([-left / aspect, right / aspect, -bottom, top]) > 1e-3 * half_height:
            omissions.add("the screenwindow is centred, and given the shape of the image")
    fields: dict[str, Any] = {"aspect": aspect, "focus_distance": camera.number("focaldistance", 1e6)}
    if camera.type == "orthographic":
        return view(matrix, abs(half_height), omissions, projection="orthographic", **fields)
    if camera.type != "perspective":
        camera.skip()
        omissions.add(
            "a camera that is unknown or not supported is replaced by a perspective one", camera.type
        )
    if not 0 < (fov := camera.number("fov", 90)) < 180:
        raise InputError(f"fov: should be between 0 and 180 degrees, got {fov:g}")
    half_height = abs(half_height) * np.tan(np.radians(fov / 2))
    return view(matrix, half_height, omissions, lens_radius=camera.number("lensradius", 0), **fields)
