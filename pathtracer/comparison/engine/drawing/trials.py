"""Draws one view many times, with mistakes and with the freedoms that an engine has, from one packed scene."""

import copy
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from pathtracer.comparison.engine.conventions.choices import is_prefiltered
from pathtracer.comparison.engine.drawing.records import Edit, Records
from pathtracer.comparison.engine.shading.normals import FINE
from pathtracer.comparison.engine.shading.shader import EngineShader
from pathtracer.comparison.engine.shading.uniforms import Uniforms
from pathtracer.compute.arrays import download, upload
from pathtracer.film.image import Image
from pathtracer.options.raster import RasterOptions
from pathtracer.packed.texture import NEAREST_WHEN_SMALL
from pathtracer.raster.pipeline import Pipeline
from pathtracer.raster.visibility.draws import DrawList
from pathtracer.raster.visibility.nearest import Visibility
from pathtracer.raster.visibility.viewport import viewport_record
from pathtracer.scene.scene import Scene

_KEPT_LAYERS = 8


class Sampling(NamedTuple):
    """`probes` is as in `Footprint`, and `blur` multiplies the footprint. `shift` moves the samples, in pixels.

    `quad` is one of the ways in which a GPU takes derivatives. With `is_coarse`, a level gives its nearest texel.
    """

    probes: int = 0
    blur: float = 1
    shift: tuple[float, float] = (0, 0)
    quad: int = FINE
    is_coarse: bool = False


class _KeptVisibility(Visibility):
    """Finds the nearest solid triangles only once for each `key` and list of draws."""

    def __init__(self, visibility: Visibility, layers: dict[Any, np.ndarray], key: Any) -> None:
        vars(self).update(vars(visibility))
        self._layers, self._key = layers, key

    def nearest(self, draws: DrawList, threshold: float, between: tuple[Any, Any] | None = None) -> Any:
        if between:
            return super().nearest(draws, threshold, between)
        view = draws.viewport["camera"], draws.viewport["extent"], download(draws.arrays[1])
        key = self._key, threshold, *(part.tobytes() for part in view)
        layer = self._layers.pop(key) if key in self._layers else download(super().nearest(draws, threshold))
        self._layers[key] = layer
        if len(self._layers) > _KEPT_LAYERS:
            del self._layers[next(iter(self._layers))]
        return upload(layer.copy())


class Trials:
    """With a `stride`, an image has every `stride`-th pixel of the window, sampled as it is in the whole."""

    def __init__(self, scene: Scene, options: RasterOptions) -> None:
        self.scene, self.options = scene, options
        self.pipeline = Pipeline(scene, EngineShader)
        self._settings = self.pipeline.settings(options, options.camera)
        self._records = Records(self.pipeline, download(self._settings.lighting.heap))
        self._uniforms = Uniforms(scene)
        self._layers: dict[Any, np.ndarray] = {}
        self._camera = self.pipeline.camera_record(options.camera, options.size)

    def resized(self, size: tuple[int, int]) -> Self:
        """Gives the trials of the whole view at another size."""
        trials = copy.copy(self)
        trials.options = self.options.replace(size=size, crop=None)
        trials._camera = self.pipeline.camera_record(self.options.camera, size)
        return trials

    def records(self, edits: Iterable[Edit] = ()) -> Records:
        """Gives the records after those edits. They hold only until the next call of any method."""
        self._records.restore()
        for edit in edits:
            edit(self._records)
        return self._records

    def draw(self, edits: Iterable[Edit], sampling: Sampling, stride: int = 1) -> np.ndarray:
        """Gives premultiplied RGBA, in which what is not finite is 0."""
        records = self.records(edits)
        for texture in records.textures() if sampling.is_coarse else ():
            texture["nearest"] = texture["nearest"] or NEAREST_WHEN_SMALL
        # OpenGL's quads start at the bottom row.
        origin = self._camera["centre"] - sampling.shift + (0, self.options.size[1] % 2)
        settings = self._settings.with_lighting(records.lighting)._replace(
            uniforms=self._uniforms.words(
                records.conventions, records.departures, (stride, origin, sampling.quad)
            ),
            shadows=self._settings.shadows and records.departures.has_shadows,
        )
        colors = self._edited(records, sampling).colors(self._viewport(sampling, stride), settings)
        return colors if np.isfinite(colors.sum()) else np.nan_to_num(colors, copy=False, posinf=0, neginf=0)

    def image(self, metadata: dict[str, Any]) -> Image:
        """Draws the scene with no edit, as the path tracer would at the centres of the pixels."""
        rgba, ids = self.draw((), Sampling()), self.layers()["object_id"]
        return Image(rgba[..., :3], rgba[..., 3], None, {"object_id": ids}, metadata)

    def layers(self, edits: Iterable[Edit] = (), **options: Any) -> np.ndarray:
        """Gives the image of AOVS records. The options are those of `Pipeline.layers`."""
        return self._edited(self.records(edits), Sampling()).layers(self._viewport(Sampling(), 1), **options)

    @property
    def pixel_angle(self) -> float:
        """The radians that a pixel spans. It is infinite in an orthographic view, whose sky is one colour."""
        return np.inf if self._camera["orthographic"] else float(self._camera["pixel_size"])

    def view_cosines(self, layers: np.ndarray) -> np.ndarray:
        """Gives the cosine of each pixel's shading normal with the view, and 1 in the background."""
        is_hit, to_camera = layers["object_id"] > 0, -self._camera["axes"][2]
        if not self._camera["orthographic"]:
            to_camera = self._camera["position"] - np.where(is_hit[..., None], layers["position"], 0)
            to_camera /= np.maximum(layers["distance"], 1e-30)[..., None]
        return np.where(is_hit, (to_camera * layers["normal"]).sum(axis=2), 1)

    def _edited(self, records: Records, sampling: Sampling) -> Pipeline:
        pipeline = self.pipeline.edited(records.heap, records.fronts)
        if is_prefiltered(records.conventions):  # What such an engine makes of blended objects is not judged.
            pipeline.models.is_shown = pipeline.models.is_shown & ~pipeline.is_blended
        key = (records.fingerprint()[0], sampling) if pipeline.tests_alpha else None
        pipeline.visibility = _KeptVisibility(pipeline.visibility, self._layers, key)
        return pipeline

    def _viewport(self, sampling: Sampling, stride: int) -> Any:
        window, camera = self.options.window, self._camera.copy()
        camera["centre"] = (camera["centre"] - window[:2] - sampling.shift - 0.5) / stride + 0.5
        camera["pixel_size"] *= stride
        width, height = (-(-side // stride) for side in window[2:])
        viewport = viewport_record(camera, (0, 0, width, height), 1, sampling.probes)
        viewport["blur"] = sampling.blur / stride
        return viewport
