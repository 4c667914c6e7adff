"""Rasterizes a scene into an `Image`, with the passes that need whole frames and with the AOVs."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from pathtracer.analysis.copies import Copies
from pathtracer.analysis.reprojection import motion_vectors
from pathtracer.errors import collecting_warnings, some_names, warn
from pathtracer.film.composite import Composite, add_backdrop
from pathtracer.film.cryptomatte import Coverage, crypto_layers, fitted_to_alpha
from pathtracer.film.image import Image
from pathtracer.options.aovs import CRYPTOMATTE
from pathtracer.options.raster import RasterOptions
from pathtracer.options.view import Window, within
from pathtracer.packed.features import Passes
from pathtracer.raster.passes.antialiasing.fxaa import fxaa
from pathtracer.raster.passes.antialiasing.smaa import smaa
from pathtracer.raster.passes.diffusion import diffused, mean_free_paths
from pathtracer.raster.passes.multipass import Multipass
from pathtracer.raster.pipeline import Pipeline
from pathtracer.rendering.aovs import named_aovs
from pathtracer.rendering.drawing import Drawing
from pathtracer.scene.scene import Scene
from pathtracer.util.memory import check_memory
from pathtracer.util.timing import Stopwatch

_FAINTEST = 1e-6  # A surface gets a Cryptomatte only if its opacity is at least this.


class Rasterizer:
    def __init__(self, scene: Scene, watch: Stopwatch) -> None:
        self._scene, self._watch = scene, watch
        self._compiled: set[Passes] = set()
        with watch.timing("build"), collecting_warnings() as self.packing_warnings:
            self._pipeline = Pipeline(scene)
            self._drawing = partial(Drawing, self._pipeline, Multipass(self._pipeline))
            self._mean_free_paths = mean_free_paths(self._pipeline.volumes, len(Copies(scene.objects)))
            if thin := [body.object for body in self._pipeline.bodies if body.is_thin]:
                names = some_names(scene.objects[index].name or f"objects[{index}]" for index in thin)
                warn(
                    "the rasterizer only estimates the sky's light, and leaves out the lamps', that passes through "
                    f"a subsurface material about as thin as its mean free path in metres ({names})"
                )

    def render(self, options: RasterOptions, progress: Callable[[float], None]) -> Image:
        """The image's metadata has only what the rasterizer alone knows."""
        check_memory(
            32 * options.window[2] * options.window[3], "an image of {}x{}".format(*options.window[2:])
        )
        if options.reflections == "screen":
            check_memory(
                400 * math.prod(options.size) * options.scale**2, "reflections across the whole screen"
            )
        asked, composite = options, Composite.of(self._scene, options)
        options = options.replace(transparent=composite.is_clear)
        drawing = self._drawing(options, options.camera)
        if (passes := self._pipeline.passes(options)) not in self._compiled:
            with self._watch.timing("compile"):
                drawing.compile()
            self._compiled.add(passes)
        progress(0)
        with self._watch.timing("render"):
            is_diffused = options.subsurface == "diffusion" and self._mean_free_paths.any()
            rgba = (
                self._diffused(options, progress) if is_diffused else self._colors(drawing, options, progress)
            )
            aovs = self._aovs(drawing, options)
        broken = ~np.isfinite(rgba.sum(axis=2))
        rgba[broken, :3] = 0
        warnings = [f"{broken.sum()} pixels were not finite and are black"] if broken.any() else []
        metadata = asked.model_dump(mode="json", exclude={"aovs"})
        metadata |= {"renderer": "raster", "warnings": warnings}
        rgb, alpha = rgba[:, :, :3].copy(), rgba[:, :, 3].copy()
        aovs |= fitted_to_alpha(aovs, alpha, self._scene, options)
        if composite.has_backdrop:
            add_backdrop(rgb, alpha, aovs, np.dstack([1 - alpha] * 3), self._scene, options)
        return Image(rgb, alpha, None, aovs, metadata)

    def _diffused(self, options: RasterOptions, progress: Callable[[float], None]) -> np.ndarray:
        """Draws subsurface materials in their own light, in none and in white. The differences are light and albedo."""
        whole = options.replace(crop=None)
        drawings = [self._drawing(whole, whole.camera, light) for light in (-1, 0, 1)]

        def show(index: int, done: float) -> None:
            progress((index + done) / len(drawings))

        rgba, unlit, white = (self._colors(each, whole, partial(show, i)) for i, each in enumerate(drawings))
        layers = drawings[0].layers(whole.window, only_solids=True)
        light, albedos = (rgba - unlit)[..., :3], (white - unlit)[..., :3]
        rgba[..., :3] += diffused(light, albedos, layers, drawings[0].record, self._mean_free_paths) - light
        return within(rgba, options.window)

    def _colors(
        self, drawing: Drawing, options: RasterOptions, progress: Callable[[float], None]
    ) -> np.ndarray:
        """Draws and anti-aliases the window. FXAA and SMAA look at neighbours, so they need the whole image."""
        if smooth := {"fxaa": fxaa, "smaa": smaa}.get(options.aa):
            return within(smooth(drawing.colors((0, 0, *options.size), progress)), options.window)
        if options.aa == "taa":
            return self._over_time(drawing, options, progress)
        return drawing.colors(options.window, progress)

    def _over_time(
        self, last: Drawing, options: RasterOptions, progress: Callable[[float], None]
    ) -> np.ndarray:
        """Draws TAA's frames, of which `last` has the final camera."""
        from pathtracer.raster.passes.antialiasing.taa import History, camera_path, jitters

        def show(index: int, done: float) -> None:
            progress((index + done) / options.aa_samples)

        count, start = options.aa_samples, options.previous_camera
        cameras = camera_path(start, options.camera, count) if start else []
        window = (0, 0, *options.size) if start else options.window
        history = None
        for index, jitter in enumerate(jitters(count)):
            is_earlier = index < len(cameras) - 1
            drawing = self._drawing(options, cameras[index], last.subsurface_light) if is_earlier else last
            frame = drawing.colors(window, partial(show, index), jitter)
            if history is None:
                history = History(frame)
            elif start:
                layers = drawing.layers(window)
                positions = layers["position"] + self._pipeline.origin
                motion = motion_vectors(cameras[index], cameras[index - 1], options.size, (0, 0), positions)
                history.add(frame, motion, layers["depth"])
            else:
                history.add(frame, None, None)
        assert history
        return within(history.frame, options.window) if start else history.frame

    def _aovs(self, drawing: Drawing, options: RasterOptions) -> dict[str, np.ndarray]:
        aovs: dict[str, np.ndarray] = {}
        if options.aovs:
            records = drawing.layers(options.window)
            aovs |= named_aovs(records, self._pipeline.origin, self._scene, options)
            if CRYPTOMATTE in options.aovs:
                aovs |= self._cryptomatte(drawing, options.window, records["object_id"])
        if options.ao != "none":
            aovs["ao"] = within(drawing.occlusion, options.window).copy()
        return aovs | (drawing.gbuffer(options.window) if options.pipeline == "deferred" else {})

    def _cryptomatte(self, drawing: Drawing, window: Window, shown: np.ndarray) -> dict[str, np.ndarray]:
        """A pixel goes to the object that the other layers show, or where there is none to a fainter one."""
        faint = drawing.layers(window, least_opacity=_FAINTEST)["object_id"]
        is_matte = np.array([False, *(item.holdout or item.shadow_catcher for item in self._scene.objects)])
        ids = Copies(self._scene.objects).numbers[np.where(shown, shown, faint)].reshape(-1, 1)
        ids[is_matte[ids]] = 0
        return crypto_layers(self._scene, [Coverage.of(np.arange(len(ids)), ids, 1)], shown.shape)
