"""Each real-time technique, with the scene that shows it and the render that is its truth."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import ndimage

import pathtracer as pt

Options = dict[str, Any]
DIRECT: Options = {"max_bounces": 1, "pilot": False}
AT_CENTRES = DIRECT | {"filter": "center"}
UNSHADOWED: Options = {"shadows": False}


@dataclass(frozen=True)
class Case:
    """`truth` are options of the tracer, or None for the plain rasterizer. Both renderers get `shared`."""

    title: str
    scene: str
    truth: Options | None
    techniques: list[Options]
    shared: Options = field(default_factory=dict)
    layer: str | None = None
    judged: Callable[[pt.Image], np.ndarray] | None = None  # which pixels, from the layer `object_id`
    plain: str = "none"  # what the rasterizer does with no option
    noisy: Options | None = None  # the tracer's options, if the techniques are filters of its image

    def true_image(self, size: tuple[int, int], **setup: Any) -> pt.Image:
        if self.truth is None:
            return pt.rasterize(self.scene, size=size, **self.shared, **setup)
        return pt.render(self.scene, size=size, aovs=["object_id"], **self.truth, **self.shared, **setup)

    def prepared(self, technique: Options, **setup: Any) -> tuple[pt.Renderer, Options]:
        """A `bake` among the options is the size of a light map for the first object."""
        scene, options = pt.load(self.scene), self.shared | technique
        if side := options.pop("bake", 0):
            light_map = pt.Texture(pt.bake(scene, size=(side, side), spp=256, **setup).rgb, uv_set=1)
            first, *others = scene.objects
            scene = scene.replace(
                objects=[first.replace(material=first.material.replace(light_map=light_map)), *others]
            )
        return pt.Renderer(scene, displace=options.pop("displace", 0), **setup), options

    def draw(self, renderer: pt.Renderer, size: tuple[int, int], options: Options) -> pt.Image:
        """A `smooth` among the options is the filter of a noisy render."""
        if self.noisy is None:
            return renderer.rasterize(size=size, **options)
        image = renderer.render(size=size, aovs=["albedo", "normal", "depth"], seed=1, **self.noisy)
        return image.filtered(options["smooth"]) if options else image

    def shown(self, image: pt.Image) -> np.ndarray:
        return np.dstack([image.aovs.get(self.layer, image.alpha)] * 3) if self.layer else image.rgb

    def difference(self, image: pt.Image, truth: pt.Image) -> np.ndarray:
        """Over the mean of the truth."""
        judged = self.judged(truth) if self.judged else np.ones(truth.alpha.shape, bool)
        return np.where(judged[..., None], self.shown(image) - truth.rgb, np.nan) / truth.rgb[judged].mean()

    def error(self, image: pt.Image, truth: pt.Image) -> float:
        return float(np.sqrt(np.nanmean(self.difference(image, truth) ** 2)))


def _each(name: str, *values: Any, **others: Any) -> list[Options]:
    return [others | {name: value} for value in values]


def _showing(number: int) -> Callable[[pt.Image], np.ndarray]:
    """The pixels of that object, or of the background, but for those at its edge."""
    return lambda truth: ndimage.binary_erosion(truth.aovs["object_id"] == number, border_value=1)


CASES = {
    "antialiasing": Case(
        "Anti-aliasing",
        "pickets",
        DIRECT | {"spp": 1024},
        [
            {},
            *_each("aa", "fxaa", "smaa"),
            *_each("msaa", 4, 8),
            *_each("aa_samples", 4, 16, aa="ssaa"),
            *_each("aa_samples", 4, 16, aa="taa"),
            {"aa": "taa", "previous_camera": "aside"},
        ],
        UNSHADOWED,
    ),
    "shading": Case(
        "Shading",
        "highlights",
        AT_CENTRES | {"spp": 1},
        _each("shading", "flat", "gouraud", "phong"),
        UNSHADOWED,
    ),
    "pipeline": Case("Deferred shading", "material-grid", None, _each("pipeline", "deferred")),
    "shadows": Case(
        "Shadows",
        "sundial",
        AT_CENTRES | {"spp": 512},
        [
            *_each("shadow_filter", "hard", "pcf", shadow_size=512),
            *_each("shadow_filter", "pcf", "variance", shadow_size=512, shadow_taps=8),
            *_each("shadow_taps", 3, 8, shadow_filter="pcss"),
        ],
    ),
    "volumes": Case(
        "Shadow volumes",
        "mirrors",
        AT_CENTRES | {"spp": 256},
        [*_each("shadow_size", 256, 2048, shadow_filter="hard"), {"shadow_filter": "volumes"}],
        judged=_showing(2),
    ),
    "reflections": Case(
        "Reflections",
        "mirrors",
        {"integrator": "whitted", "filter": "center", "spp": 256},
        [{}, *_each("reflection_steps", 16, 256, reflections="screen"), {"reflections": "planar"}],
        UNSHADOWED,
    ),
    "visibility": Case(
        "Visibility", "mirrors", None, _each("visibility", "painter", "scan-line"), UNSHADOWED
    ),
    "smoothing": Case(
        "Filters of a noisy render",
        "runway",
        {"spp": 1024},
        [{}, *_each("smooth", "box", "gaussian", "bilateral", "joint-bilateral")],
        noisy={"spp": 4, "pilot": False},
    ),
    "cascades": Case(
        "Cascades", "colonnade", AT_CENTRES | {"spp": 64}, _each("cascades", 0, 2, 4, shadow_size=1024)
    ),
    "occlusion": Case(
        "Ambient occlusion",
        "steps",
        {"integrator": "ao", "filter": "center", "spp": 512},
        [{}, *_each("ao_samples", 16, 256, ao="ssao"), *_each("ao_samples", 16, 256, ao="gtao")],
        {"ao_radius": 0.5},
        layer="ao",
    ),
    "harmonics": Case(
        "Diffuse environment light",
        "daylight",
        AT_CENTRES | {"spp": 2048},
        [*_each("harmonics", 1, 2, 4), {}],
        UNSHADOWED,
        judged=_showing(1),
        plain="the convolved map",
    ),
    "transparency": Case(
        "Transparency",
        "panes",
        AT_CENTRES | {"spp": 2048},
        _each("transparency", "weighted", "sorted", "peeled"),
    ),
    "relief": Case(
        "Relief",
        "cobbles",
        AT_CENTRES | {"spp": 1, "displace": 640},
        [{}, *_each("parallax", 1, 16), *_each("displace", 100, 400)],
        UNSHADOWED,
        plain="bump mapping",
    ),
    "light-maps": Case(
        "Light maps",
        "alcove",
        {"filter": "center", "spp": 512},
        [{}, *_each("bake", 32, 128)],
        judged=_showing(1),
    ),
    "filtering": Case(
        "Texture filters",
        "runway",
        DIRECT | {"spp": 1024},
        _each("texture_filter", "nearest", "bilinear", "trilinear", "anisotropic", "ewa"),
        judged=_showing(1),
    ),
    "skybox": Case(
        "Skybox", "daylight", DIRECT | {"spp": 64}, _each("skybox", 8, 32, 128), judged=_showing(0)
    ),
    "fog": Case(
        "Fog and light shafts",
        "shafts",
        AT_CENTRES | {"spp": 512},
        [*_each("fog", "none", "distance"), *_each("fog_steps", 8, 32, 256)],
    ),
    "smoke": Case(
        "Smoke", "smoke", AT_CENTRES | {"spp": 512}, [*_each("fog", "distance"), *_each("fog_steps", 32, 256)]
    ),
    "subsurface": Case(
        "Subsurface scattering",
        "subsurface",
        AT_CENTRES | {"spp": 1024},
        _each("subsurface", "none", "diffusion"),
    ),
}
