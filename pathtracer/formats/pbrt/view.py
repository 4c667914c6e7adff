"""Reads pbrt's camera, film, sampler, filter and integrator."""

from typing import Any, NamedTuple

import numpy as np

from pathtracer.formats import omissions
from pathtracer.formats.foreign.cameras import Crop, View, Window, view
from pathtracer.formats.foreign.properties import Properties
from pathtracer.scene.settings import Settings

_DEFAULTS = {
    "Camera": "perspective",
    "Film": "rgb",
    "Sampler": "zsobol",
    "PixelFilter": "gaussian",
    "Integrator": "volpath",
}
# Each has our filter's name and radius, and the default radius of pbrt's.
_FILTERS = {"box": ("box", 0.5, 0.5), "triangle": ("tent", 1, 2), "gaussian": ("pbrt-gaussian", 1.5, 1.5)}
_LOOKING_BACK = np.diag([1, 1, -1, 1])  # pbrt's cameras look along +Z.
# The middle of a spherical camera's image lies along -X, and to the right of that is -Z.
_PANORAMA = np.array([(0, 0, 1, 0), (0, 1, 0, 0), (-1, 0, 0, 0), (0, 0, 0, 1)])
_WITHOUT_MEDIA = ("path", "simplepath", "randomwalk", "lightpath", "sppm")
_LIGHT_TRANSPORT = (*_WITHOUT_MEDIA, "volpath", "simplevolpath", "bdpt", "mlt")


class Integrator(NamedTuple):
    """Says what a file's integrator means for its picture. It does not choose our integrator."""

    type: str

    @property
    def has_media(self) -> bool:
        return self.type not in _WITHOUT_MEDIA

    @property
    def has_subsurface(self) -> bool:
        return self.type == "volpath" or self.type not in _LIGHT_TRANSPORT


def read_view(
    directives: dict[str, Properties], matrix: np.ndarray
) -> tuple[View, Settings, Integrator, float]:
    """The last value returned is the film's gain, by which every light is multiplied."""
    camera, film, sampler, pixel_filter, integrator = (
        directives.get(kind) or Properties(kind, default, "") for kind, default in _DEFAULTS.items()
    )
    with film.reading():
        film.skip("filename", "savefp16", "diagonal")
        crop = _crop(film)
        settings = Settings(size=crop.size)
        gain = film.positive("iso", 100) / 100
    with sampler.reading():
        sampler.skip()
        strata = sampler.integer("xsamples", 4) * sampler.integer("ysamples", 4)
        settings = settings.replace(spp=sampler.integer("pixelsamples", strata))
    with integrator.reading():
        integrator.skip("lightsampler")
        if integrator.type not in _LIGHT_TRANSPORT:
            advice = "; `--integrator ao` shows ambient occlusion" * (integrator.type == "ambientocclusion")
            omissions.add(
                f"the integrator '{integrator.type}' is not supported, and the scene is path-traced{advice}"
            )
        settings = settings.replace(max_bounces=integrator.integer("maxdepth", 5))
    with pixel_filter.reading():
        settings = settings.replace(filter=_filter(pixel_filter))
    with camera.reading():
        gain *= abs(camera.number("shutterclose", 1) - camera.number("shutteropen", 0))
        return _camera(camera, matrix, crop), settings, Integrator(integrator.type), gain


def _filter(given: Properties) -> str:
    name, radius, default = _FILTERS.get(given.type, ("pbrt-gaussian", 1.5, 0))
    radii = {given.number("xradius", default), given.number("yradius", default)}
    if given.type == "gaussian" and radii == {2}:
        name, radius = "gaussian", 2
    if given.type not in _FILTERS or radii != {radius} or given.number("sigma", 0.5) != 0.5:
        omissions.add(f"the pixel filter '{given.type}' is replaced by a {name} with a radius of {radius}")
    given.skip()
    return name


def _crop(film: Properties) -> Crop:
    """Reads `cropwindow`, or else `pixelbounds`, and cuts it to the film."""
    size = film.integer("xresolution", 1280), film.integer("yresolution", 720)
    Settings(size=size)  # This refuses a size that is out of range.
    edges = film.rows("pixelbounds", 4, (0, size[0], 0, size[1]))[0].reshape(2, 2)
    if "cropwindow" in film:
        fractions = film.rows("cropwindow", 4)[0].reshape(2, 2).clip(0, 1).astype(np.float32)
        edges = np.ceil(fractions * np.array(size, np.float32)[:, None])
    (left, right), (top, bottom) = np.sort(edges).clip(0, np.array(size)[:, None]).astype(int).tolist()
    crop = Crop(size, (left, top), (right - left, bottom - top))
    crop.check()
    return crop


def _camera(camera: Properties, matrix: np.ndarray, crop: Crop) -> View:
    aspect = camera.positive("frameaspectratio", crop.full_size[0] / crop.full_size[1])
    window = Window.centred(max(1, 1 / aspect), aspect)
    if camera.type == "spherical":
        camera.skip("screenwindow", "lensradius", "focaldistance")
        if camera.text("mapping", "equalarea") != "equirectangular":
            omissions.add("a spherical camera's mapping is replaced by the equirectangular one")
        return view(matrix @ _PANORAMA, window, crop, projection="equirectangular")
    if "screenwindow" in camera:
        window = Window(*camera.rows("screenwindow", 4)[0])
    fields: dict[str, Any] = {"focus_distance": camera.number("focaldistance", 1e6)}
    if camera.type == "orthographic":
        fields["projection"] = "orthographic"
    else:
        if camera.type != "perspective":
            camera.skip()
            omissions.add(
                "a camera that is unknown or not supported is replaced by a perspective one", camera.type
            )
        window = Window(*np.multiply(window, np.tan(np.radians(camera.fov(90) / 2))))
        fields["lens_radius"] = camera.number("lensradius", 0)
    return view(matrix @ _LOOKING_BACK, window.cropped(crop), crop, **fields)
