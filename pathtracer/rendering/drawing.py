"""Draws windows of one camera's view, in bands that bound the memory."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from pathtracer.options.raster import RasterOptions
from pathtracer.options.view import Window, within
from pathtracer.packed.aovs import LEAST_OPACITY
from pathtracer.raster.passes.multipass import Multipass
from pathtracer.raster.pipeline import NO_AO, DrawSettings, Pipeline
from pathtracer.raster.shadows.cascades import frustum_slices
from pathtracer.raster.visibility.viewport import viewport_record
from pathtracer.scene.camera import Camera

_BAND_SAMPLES = 2**22
# These are the `probes` of a `Footprint` for each texture filter.
_PROBES = {"nearest": -1, "bilinear": 0, "trilinear": 1, "anisotropic": 16, "ewa": 16}


class Drawing:
    def __init__(
        self,
        pipeline: Pipeline,
        multipass: Multipass,
        options: RasterOptions,
        camera: Camera,
        subsurface_light: int = -1,
    ) -> None:
        self._pipeline, self._multipass, self._options = pipeline, multipass, options
        self._camera, self.subsurface_light = camera, subsurface_light
        self.record = pipeline.camera_record(camera, options.size)

    def compile(self) -> None:
        """Compiles the kernels, by drawing one pixel without shadow maps."""
        settings = DrawSettings(
            self._options, self._pipeline.lighting.arrays(self._options, self._slices, None)
        )
        self._pipeline.colors(self._viewport(self.record, (0, 0, 1, 1)), settings)

    def colors(self, window: Window, progress: Callable[[float], None], jitter: Any = 0) -> np.ndarray:
        """Gives premultiplied RGBA. With SSAA the window is drawn larger, and each pixel is the mean of its block."""
        options = self._options
        whole = (0, 0, *options.size)
        if options.reflections == "screen" and window != whole:
            return within(self.colors(whole, progress, jitter), window)
        _, top, width, height = window
        scale = options.scale
        camera = self._pipeline.camera_record(
            self._camera, (options.size[0] * scale, options.size[1] * scale)
        )
        camera["centre"] -= jitter
        rgba = np.empty((height, width, 4), np.float32)
        for band in [whole] if options.reflections == "screen" else _bands(window, options.msaa * scale**2):
            row = band[1] - top
            rows = band[3]

            def show(done: float, row: int = row, rows: int = rows) -> None:
                progress((row + done * rows) / height)

            ao = NO_AO
            if options.ao != "none":
                ao = within(self.occlusion, band).repeat(scale, axis=0).repeat(scale, axis=1)
            viewport = self._viewport(camera, np.multiply(band, scale))
            if options.is_multipass:
                colors = self._multipass.colors(viewport, self._settings, ao)
                show(1)
            else:
                colors = self._pipeline.colors(viewport, self._settings, ao, show)
            colors = colors.reshape(rows, scale, width, scale, 4)
            rgba[row : row + rows] = colors.mean(axis=(1, 3)) if scale > 1 else colors[:, 0, :, 0]
        return rgba

    def layers(
        self, window: Window, only_solids: bool = False, least_opacity: float = LEAST_OPACITY
    ) -> np.ndarray:
        """Gives an image of AOVS records."""
        parts = [
            self._pipeline.layers(viewport_record(self.record, band), only_solids, least_opacity)
            for band in _bands(window, 1)
        ]
        return np.concatenate(parts)

    def gbuffer(self, window: Window) -> dict[str, np.ndarray]:
        parts = [
            self._pipeline.gbuffer(self._viewport(self.record, band), self._settings)
            for band in _bands(window, 1)
        ]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return {name: rows.reshape(window[:1:-1] + rows.shape[1:]) for name, rows in joined.items()}

    @cached_property
    def occlusion(self) -> np.ndarray:
        """The ambient occlusion is that of the whole image, since what hides a pixel's sky may lie outside a crop."""
        from pathtracer.raster.passes.occlusion.kernel import screen_occlusion

        options = self._options
        layers = self.layers((0, 0, *self._options.size), only_solids=True)
        return screen_occlusion(options.ao, self.record, layers, options.ao_radius, options.ao_samples)

    @cached_property
    def _slices(self) -> list[np.ndarray]:
        count = self._options.cascades
        return frustum_slices(self.record, self._options.size, self._pipeline.models, count) if count else []

    @cached_property
    def _settings(self) -> DrawSettings:
        settings = self._pipeline.settings(self._options, self._camera, self._slices)
        return settings._replace(subsurface_light=self.subsurface_light)

    def _viewport(self, camera: Any, window: Any) -> Any:
        viewport = viewport_record(camera, window, self._options.msaa, _PROBES[self._options.texture_filter])
        viewport["parallax_steps"] = self._options.parallax
        viewport["paints"] = self._options.visibility == "painter"
        return viewport


def _bands(window: Window, samples: int) -> Iterator[Window]:
    left, top, width, height = window
    step = max(1, _BAND_SAMPLES // (width * samples))
    return ((left, top + row, width, min(step, height - row)) for row in range(0, height, step))
