"""From a scene and options to a rasterized image."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.device.camera import camera_record
from pathtracer.device.layers import LAYERS
from pathtracer.film.image import Image
from pathtracer.jobs.layers import named_layers
from pathtracer.jobs.options import RasterOptions
from pathtracer.jobs.stopwatch import Stopwatch
from pathtracer.raster.pipeline import Pipeline
from pathtracer.raster.viewport import viewport_record
from pathtracer.scene.scene import Scene
from pathtracer.scene.solids import solids_around, typical

_PROBES = {"bilinear": 0, "trilinear": 1, "anisotropic": 16}
_BAND_SAMPLES = 2**22  # bounds the memory, whatever the image size
_RECORDED = {"camera", "motion_camera", "size", "crop", "transparent", "shadows", "msaa", "texture_filter"}


class Rasterizer:
    def __init__(self, scene: Scene, watch: Stopwatch) -> None:
        self._scene, self._watch, self._compiled = scene, watch, False
        with watch.timing("build"):
            self._pipeline = Pipeline(scene)

    def render(self, options: RasterOptions, progress: Callable[[float], None]) -> Image:
        """The image's metadata has only what the rasterizer alone knows."""
        camera = camera_record(options.camera.replace(lens_radius=0), options.size, self._pipeline.origin)
        if not self._compiled:
            with self._watch.timing("compile"):
                self._pipeline.colors(viewport_record(camera, (0, 0, 1, 1)), False, False, 0, lambda _: None)
            self._compiled = True
        progress(0)
        with self._watch.timing("render"):
            rgba, layers = self._bands(camera, options, progress)
        broken = ~np.isfinite(rgba.sum(axis=2))
        rgba[broken, :3] = 0
        notes = [f"{broken.sum()} pixels were not finite and are black"] if broken.any() else []
        metadata = options.model_dump(mode="json", include=_RECORDED) | {
            "renderer": "raster",
            "warnings": notes,
        }
        aovs = named_layers(layers, self._pipeline.origin, self._scene, options)
        return Image(rgba[:, :, :3].copy(), rgba[:, :, 3].copy(), None, aovs, metadata)

    def _bands(
        self, camera: Any, options: RasterOptions, progress: Callable[[float], None]
    ) -> tuple[np.ndarray, np.ndarray]:
        left, top, width, height = options.window
        rgba = np.empty((height, width, 4), np.float32)
        layers = np.empty((height if options.aovs else 0, width), LAYERS)
        around = [
            self._scene.objects[index].material
            for index in solids_around(self._scene, options.camera.position)
        ]
        absorption = typical(getattr(around[-1], "absorption", 0)) if around else 0
        step = max(1, _BAND_SAMPLES // (width * options.msaa))
        for row in range(0, height, step):
            rows = min(step, height - row)

            def show(done: float, row: int = row, rows: int = rows) -> None:
                progress((row + done * rows) / height)

            window = (left, top + row, width, rows)
            viewport = viewport_record(camera, window, options.msaa, _PROBES[options.texture_filter])
            colors = self._pipeline.colors(viewport, options.shadows, options.transparent, absorption, show)
            rgba[row : row + rows] = colors.reshape(rows, width, 4)
            if options.aovs:
                layers[row : row + rows] = self._pipeline.layers(viewport_record(camera, window)).reshape(
                    rows, width
                )
        return rgba, layers
