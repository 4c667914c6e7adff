"""Draws one view many times, with mistakes and with the freedoms that an engine has, from one packed scene."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pathtracer.comparison.engine.records import Edit, Records
from pathtracer.comparison.engine.shader import EngineShader
from pathtracer.compute.arrays import download
from pathtracer.film.image import Image
from pathtracer.options.raster import RasterOptions
from pathtracer.raster.pipeline import Pipeline
from pathtracer.raster.visibility.viewport import viewport_record
from pathtracer.scene.scene import Scene


class Sampling(NamedTuple):
    """`probes` is as in `Footprint`, and `blur` multiplies the footprint. `shift` moves the samples, in pixels."""

    probes: int = 0
    blur: float = 1
    shift: tuple[float, float] = (0, 0)


class Trials:
    """With a `stride`, an image has every `stride`-th pixel of the window, sampled as it is in the whole."""

    def __init__(self, scene: Scene, options: RasterOptions) -> None:
        self._options = options
        self._pipeline = Pipeline(scene, EngineShader)
        self._settings = self._pipeline.settings(options, options.camera)
        self._lighting = download(self._settings.lighting.heap)

    def records(self, edits: Iterable[Edit] = ()) -> Records:
        records = Records(self._pipeline, self._lighting)
        for edit in edits:
            edit(records)
        return records

    def draw(self, records: Records, sampling: Sampling, stride: int = 1) -> np.ndarray:
        """Gives premultiplied RGBA, in which what is not finite is 0."""
        settings = self._settings.with_lighting(records.lighting)._replace(
            uniforms=records.departures.uniforms()
        )
        colors = self._pipeline.edited(records.heap, records.fronts).colors(
            self._viewport(sampling, stride), settings
        )
        return np.nan_to_num(colors, copy=False, posinf=0, neginf=0)

    def image(self, metadata: dict[str, Any]) -> Image:
        """Draws the scene with no edit, as the path tracer would at the centres of the pixels."""
        rgba, ids = self.draw(self.records(), Sampling()), self.layers()[0]["object_id"]
        return Image(rgba[..., :3], rgba[..., 3], None, {"object_id": ids}, metadata)

    def layers(self, edits: Iterable[Edit] = (), stride: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Gives the image of AOVS records, and the cosine of each pixel's shading normal with the view."""
        records, viewport = self.records(edits), self._viewport(Sampling(), stride)
        layers = self._pipeline.edited(records.heap, records.fronts).layers(viewport)
        camera, is_hit = viewport["camera"], layers["object_id"] > 0
        to_camera = camera["position"] - np.where(is_hit[..., None], layers["position"], 0)
        to_camera = (
            -camera["axes"][2]
            if camera["orthographic"]
            else to_camera / np.maximum(layers["distance"], 1e-30)[..., None]
        )
        return layers, np.where(is_hit, (to_camera * layers["normal"]).sum(axis=2), 1)

    def _viewport(self, sampling: Sampling, stride: int) -> Any:
        options = self._options
        camera = self._pipeline.camera_record(options.camera, options.size)
        camera["centre"] = (camera["centre"] - options.window[:2] - sampling.shift - 0.5) / stride + 0.5
        camera["pixel_size"] *= stride
        width, height = (-(-side // stride) for side in options.window[2:])
        viewport = viewport_record(camera, (0, 0, width, height), 1, sampling.probes)
        viewport["blur"] = sampling.blur / stride
        return viewport
