"""Draws windows of one camera's view, in bands that bound the memory."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from pathtracer.analysis.solids import solids_around
from pathtracer.options.raster import RasterOptions
from pathtracer.options.view import Window
from pathtracer.packed.aovs import LEAST_OPACITY
from pathtracer.packed.camera import camera_record
from pathtracer.raster.passes.multipass import Multipass
from pathtracer.raster.pipeline import Look, Pipeline
from pathtracer.raster.shadows.cascades import frustum_slices
from pathtracer.raster.visibility.viewport import viewport_record
from pathtracer.scene.camera import Camera
from pathtracer.scene.scene import Scene

_BAND_SAMPLES = 2**22
_PROBES = {"nearest": -1, "bilinear": 0, "trilinear": 1, "anisotropic": 16, "ewa": 16}  # as in `Footprint`


class Drawing:
    def __init__(
        self,
        pipeline: Pipeline,
        scene: Scene,
        options: RasterOptions,
        camera: Camera,
        hides_subsurface: bool = False,
    ) -> None:
        self.hides_subsurface = hides_subsurface
        self._pipeline, self._scene, self._options = pipeline, scene, options
        self.camera = camera.replace(lens_radius=0)
        self._record = camera_record(self.camera, options.size, pipeline.origin)

    def compile(self) -> None:
        look = Look(self._options, self._pipeline.lighting.arrays(self._options, self._slices, None))
        self._pipeline.colors(
            self._viewport(self._record, (0, 0, 1, 1)), look, np.ones(1, np.float32), lambda _: None
        )

    def colors(self, window: Window, progress: Callable[[float], None], jitter: Any = 0) -> np.ndarray:
        """With SSAA it is drawn larger, and each pixel is the mean of its block."""
        options = self._options
        whole = (0, 0, *options.size)
        if options.reflections == "screen" and window != whole:
            return within(self.colors(whole, progress, jitter), window)
        (_, top, width, height) = window
        scale = self._options.scale
        camera = camera_record(
            self.camera, (options.size[0] * scale, options.size[1] * scale), self._pipeline.origin
        )
        camera["centre"] -= jitter
        rgba = np.empty((height, width, 4), np.float32)
        for band in [whole] if options.reflections == "screen" else _bands(window, options.msaa * scale**2):
            row = band[1] - top
            rows = band[3]

            def show(done: float, row: int = row, rows: int = rows) -> None:
                progress((row + done * rows) / height)

            openness = np.ones(1, np.float32)
            if options.ao != "none":
                openness = within(self.occlusion, band).repeat(scale, axis=0).repeat(scale, axis=1)
            viewport = self._viewport(camera, np.multiply(band, scale))
            if options.is_multipass:
                colors = Multipass(self._pipeline, viewport, openness).colors(self._look)
                show(1)
            else:
                colors = self._pipeline.colors(viewport, self._look, openness, show)
            colors = colors.reshape(rows, scale, width, scale, 4)
            rgba[row : row + rows] = colors.mean(axis=(1, 3)) if scale > 1 else colors[:, 0, :, 0]
        return rgba

    def layers(
        self, window: Window, only_solids: bool = False, least_opacity: float = LEAST_OPACITY
    ) -> np.ndarray:
        """An image of AOVS."""
        parts = [
            self._pipeline.layers(viewport_record(self._record, band), only_solids, least_opacity)
            for band in _bands(window, 1)
        ]
        return np.concatenate(parts).reshape(window[:1:-1])

    def gbuffer(self, window: Window) -> dict[str, np.ndarray]:
        parts = [
            self._pipeline.gbuffer(self._viewport(self._record, band), self._options)
            for band in _bands(window, 1)
        ]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return {name: rows.reshape(window[:1:-1] + rows.shape[1:]) for name, rows in joined.items()}

    @cached_property
    def occlusion(self) -> np.ndarray:
        """Of the whole image."""
        from pathtracer.raster.passes.occlusion.kernel import screen_occlusion

        options = self._options
        layers = self.layers((0, 0, *self._options.size), only_solids=True)
        return screen_occlusion(options.ao, self._record, layers, options.ao_radius, options.ao_samples)

    @cached_property
    def _slices(self) -> list[np.ndarray]:
        count = self._options.cascades
        return frustum_slices(self._record, self._options.size, self._pipeline.models, count) if count else []

    @cached_property
    def _look(self) -> Look:
        options, pipeline = self._options, self._pipeline
        around = solids_around(self._scene, self.camera.position)
        absorption = around[-1].absorption if around else 0
        lighting = pipeline.lighting.arrays(
            options, self._slices, pipeline.visibility if options.shadows else None
        )
        return Look(
            options, lighting, options.shadows, options.transparent, absorption, self.hides_subsurface
        )

    def _viewport(self, camera: Any, window: Any) -> Any:
        viewport = viewport_record(camera, window, self._options.msaa, _PROBES[self._options.texture_filter])
        viewport["parallax_steps"] = self._options.parallax
        viewport["paints"] = self._options.visibility == "painter"
        return viewport


def within(image: np.ndarray, window: Window) -> np.ndarray:
    left, top, width, height = window
    return image[top : top + height, left : left + width]


def _bands(window: Window, samples: int) -> Iterator[Window]:
    left, top, width, height = window
    step = max(1, _BAND_SAMPLES // (width * samples))
    return ((left, top + row, width, min(step, height - row)) for row in range(0, height, step))
