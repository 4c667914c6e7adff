"""Draws a viewport: finds the layers of triangles at its samples, shades them and blends them.

Solid and alpha-tested objects are drawn once. Blended and transmitting ones are peeled from front to back, so that
every sample has its own order (Everitt, Interactive Order-Independent Transparency, 2001). Sorted blending peels one
object after another instead, by the distance of their centres.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from pathtracer.analysis.solids import solids_around
from pathtracer.analysis.translucency import bodies_of
from pathtracer.analysis.volumes import volumes_of
from pathtracer.compute import gpu_checks
from pathtracer.compute.arrays import download, filled, upload
from pathtracer.compute.records import words_of
from pathtracer.errors import InputError
from pathtracer.options.raster import RasterOptions
from pathtracer.packed.aovs import LEAST_OPACITY
from pathtracer.packed.camera import camera_record
from pathtracer.packed.feature_groups import PATTERN_GROUP, RASTER_GROUP
from pathtracer.packed.features import Features, LightFeatures, Passes
from pathtracer.packed.layout import CATCHER, HOLDOUT
from pathtracer.packed.pack import pack_surfaces
from pathtracer.raster.lighting.emitters import emitter_points
from pathtracer.raster.lighting.layout import LightingArrays, LightingRecords
from pathtracer.raster.lighting.pack import Lighting
from pathtracer.raster.lighting.patches import gather_patches
from pathtracer.raster.shading.aovs import describe
from pathtracer.raster.shading.blending import IN_FRONT
from pathtracer.raster.shading.deferred import fill_gbuffer, gbuffer_aovs, record_words
from pathtracer.raster.shading.shade import SHADING, shade
from pathtracer.raster.shading.shader import Shader
from pathtracer.raster.visibility.depth_test import EMPTY
from pathtracer.raster.visibility.draws import CHUNK_BITS, DrawList, Models, PackedSurfaces
from pathtracer.raster.visibility.nearest import Visibility, check_finished
from pathtracer.raster.visibility.viewport import sample_count
from pathtracer.scene.camera import Camera
from pathtracer.scene.material import Material
from pathtracer.scene.scene import Scene
from pathtracer.util.distinct import Shared

Progress = Callable[[float], None]

# This stands in for the image of ambient occlusion where the options ask for none.
NO_AO = np.ones(1, np.float32)
_PLAIN_PASSES = Passes()
_ANY_COVERAGE = 1e-30
_PIXELS_IN_LAUNCH = 2**16  # A launch is kept this short for the sake of progress and Ctrl-C.


class DrawSettings(NamedTuple):
    """How a viewport is shaded. `shadows` and `transparent` count in place of those in the options."""

    options: RasterOptions
    lighting: LightingArrays
    shadows: bool = False
    transparent: bool = False
    absorption: Any = 0  # This is the absorption of the solid that the camera is in.
    # If this is not negative, subsurface materials get it as an even radiance in place of their diffuse light.
    subsurface_light: int = -1
    mirror: int | None = None  # A mirrored camera looks through the object with this index.
    uniforms: np.ndarray = np.zeros(1, np.int32)  # The pipeline's shader reads these.

    def with_lighting(self, records: LightingRecords) -> Self:
        return self._replace(lighting=self.lighting._replace(heap=upload(records.heap)))


class Pipeline:
    """A scene that is packed for the rasterizer. Its images have the viewport's rows and columns."""

    def __init__(self, scene: Scene, shader: type[Shader] = Shader) -> None:
        gpu_checks.require_trust([RASTER_GROUP])
        surfaces = pack_surfaces(scene, for_raster=True, textures=shader.texture_packer)
        if surfaces.features.procedural:
            gpu_checks.require_trust([PATTERN_GROUP])
        self.scene, self.origin, self._shader = scene, surfaces.origin, shader
        self.models, self.volumes = Models(surfaces), volumes_of(scene)
        self.bodies = bodies_of(scene, self.volumes)
        for body in self.bodies:
            surfaces.objects["interior"][body.object] = surfaces.heap.add(
                body.translucency.astype(np.float32)
            )
        self.bsdf_features, self._surface_features = surfaces.bsdf_features, surfaces.features
        self._light_features = LightFeatures.of(scene)
        self.heap, self._texels = surfaces.upload()
        opaque = surfaces.objects["opaque"] != 0
        self._is_matte = (surfaces.objects["flags"] & (CATCHER | HOLDOUT)) != 0
        self.is_blended = _is_blended(surfaces.materials, opaque) & ~self._is_matte
        self.tests_alpha = not opaque.all()
        self._has_masks = bool((~opaque & ~self.is_blended).any())
        self.visibility = Visibility(self._surfaces(), self.tests_alpha)
        self._fog = [volume for volume in self.volumes if not volume.is_subsurface]
        patches = gather_patches(emitter_points(surfaces, self.models, self._surfaces()))
        self.lighting = Lighting(scene, surfaces, self.models, patches, self._fog)

    def edited(self, heap: np.ndarray, fronts: np.ndarray) -> Self:
        """Gives a pipeline with a changed copy of the surfaces' heap, and other `fronts` for its models."""
        pipeline = copy.copy(self)
        pipeline.heap = upload(heap)
        pipeline.visibility = Visibility(pipeline._surfaces(), self.tests_alpha)
        pipeline.models = copy.copy(self.models)
        pipeline.models.fronts = fronts
        return pipeline

    def passes(self, options: RasterOptions, is_blended: bool = False) -> Passes:
        return Passes.of(options, bool(self._fog), is_blended)

    def camera_record(self, camera: Camera, size: tuple[int, int]) -> Any:
        """Gives the CAMERA record. The rasterizer takes every camera as a pinhole."""
        return camera_record(camera.replace(lens_radius=0, distortion=()), size, self.origin)

    def settings(
        self, options: RasterOptions, camera: Camera, slices: Sequence[np.ndarray] = ()
    ) -> DrawSettings:
        """Draws the shadow maps, if the options have shadows. `slices` are those of the view, for cascades."""
        around = solids_around(self.scene, camera.position)
        lighting = self.lighting.arrays(options, list(slices), self.visibility if options.shadows else None)
        return DrawSettings(
            options, lighting, options.shadows, options.transparent, around[-1].absorption if around else 0
        )

    def colors(
        self,
        viewport: Any,
        settings: DrawSettings,
        ao: np.ndarray = NO_AO,
        progress: Progress = lambda _: None,
    ) -> np.ndarray:
        """Gives premultiplied RGBA. `ao` is each pixel's ambient occlusion, which is read if the options ask for it."""
        solids, solid, start = self._solids(viewport, settings)
        blended = self._blended(viewport, settings)
        absorption = 0 if settings.options.transparency == "weighted" else settings.absorption
        job = np.zeros((), SHADING)
        job["blends"] = bool(blended) or np.any(absorption)
        job["shadows"], job["transparent"] = settings.shadows, settings.transparent
        job["fog_steps"], job["subsurface_light"] = settings.options.fog_steps, settings.subsurface_light
        in_front = np.zeros(sample_count(viewport) if job["blends"] else 1, IN_FRONT)
        in_front["transmittance"], in_front["uncovered"], in_front["absorption"] = 1, 1, absorption
        colors = filled(4 * int(viewport["extent"].prod()), 0.0)
        buffers = upload(ao), upload(in_front.view(np.float32)), colors
        for draws in blended:
            layer = filled(2 * len(in_front), -1) if start is None else start
            while (layer := self.visibility.nearest(draws, _ANY_COVERAGE, (layer, solid))) is not None:
                self._shade(draws, settings, job, layer, buffers, lambda _: progress(0))
        job["is_last"] = True
        if self._is_matte.any():  # Mattes have hidden what lies behind them, and now show the background.
            ids = (words := download(solid))[::2]
            ids[np.append(self._is_matte[solids.objects], False).take(ids >> CHUNK_BITS, mode="clip")] = EMPTY
            solid = upload(words)
        self._shade(solids, settings, job, solid, buffers, progress)
        return download(colors).reshape(*viewport["extent"][::-1], 4)

    def solid_depths(self, viewport: Any, settings: DrawSettings) -> np.ndarray:
        _, layer, _ = self._solids(viewport, settings)
        return download(layer)[1::2].view(np.float32).reshape(viewport["extent"][::-1])

    def layers(
        self, viewport: Any, only_solids: bool = False, least_opacity: float = LEAST_OPACITY
    ) -> np.ndarray:
        """Gives an image of AOVS records."""
        draws = self.models.draw_list(viewport, ~(self.is_blended & only_solids))
        return describe(self._surfaces(), draws, self.visibility.nearest(draws, least_opacity))

    def gbuffer(self, viewport: Any, settings: DrawSettings) -> dict[str, np.ndarray]:
        """Gives the G-buffer's layers by name, each with a row for each pixel."""
        draws = self.models.draw_list(viewport, ~self.is_blended)
        solid = self.visibility.nearest(draws, _ANY_COVERAGE)
        parts = [
            gbuffer_aovs(download(self._gbuffer(draws, settings, solid, first, count)).reshape(count, -1))
            for first, count in _launches(viewport)
        ]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _surfaces(self, passes: Passes = _PLAIN_PASSES) -> PackedSurfaces:
        features = Features(self.bsdf_features, self._surface_features, self._light_features, passes=passes)
        return PackedSurfaces(features, self.heap, self._texels)

    def _solids(self, viewport: Any, settings: DrawSettings) -> tuple[DrawList, Any, Any]:
        """Gives the solid objects' draws and their layer, and the layer of the mirror if they are seen in one."""
        if settings.mirror is not None:
            is_mirror = np.arange(len(self.is_blended)) == settings.mirror
            start = self.visibility.nearest(self.models.draw_list(viewport, is_mirror, False), _ANY_COVERAGE)
            draws = self.models.draw_list(viewport, ~self.is_blended & ~is_mirror)
            empty = filled(2 * sample_count(viewport), EMPTY)
            layer = self.visibility.nearest(draws, _ANY_COVERAGE, (start, empty))
            return draws, empty if layer is None else layer, start
        draws = self.models.draw_list(viewport, ~self.is_blended)
        if settings.options.visibility != "scan-line":
            return draws, self.visibility.nearest(draws, _ANY_COVERAGE), None
        if self._has_masks:
            raise InputError("scan-line visibility has no alpha test, and a material has an `alpha_cutoff`")
        return draws, self.visibility.by_scan_line(draws), None

    def _blended(self, viewport: Any, settings: DrawSettings) -> list[DrawList]:
        """Gives the groups of blended objects that are peeled together, from front to back."""
        groups: Any = [self.is_blended]
        if settings.options.transparency == "sorted":
            order = np.argsort(self.models.distances(viewport["camera"]["position"]), kind="stable")
            groups = (np.arange(len(order)) == index for index in order[self.is_blended[order]])
        return [draws for wanted in groups if (draws := self.models.draw_list(viewport, wanted)).ids]

    def _shade(
        self, draws: DrawList, settings: DrawSettings, job: Any, layer: Any, buffers: Any, progress: Progress
    ) -> None:
        passes = self.passes(settings.options, is_blended=not job["is_last"])
        view = *self._surfaces(passes), *draws.arrays
        inputs = *view, self._shader, settings.uniforms, *settings.lighting, words_of(job), layer
        status = np.zeros(3, np.int32)
        for first, count in _launches(draws.viewport):
            job["first_pixel"] = first
            gbuffer = self._gbuffer(draws, settings, layer, first, count) if passes.deferred else layer
            shade(count, *inputs, gbuffer, *buffers, status)
            check_finished(status, count)
            progress((first + count) / draws.viewport["extent"].prod())

    def _gbuffer(self, draws: DrawList, settings: DrawSettings, layer: Any, first: int, count: int) -> Any:
        surfaces = self._surfaces(self.passes(settings.options))
        gbuffer = filled(count * record_words(surfaces), 0)
        fill_gbuffer(first, count, *surfaces, *draws.arrays, self._shader, settings.uniforms, layer, gbuffer)
        return gbuffer


def _launches(viewport: Any) -> Iterator[tuple[int, int]]:
    """Yields the first pixel and the count of pixels of each launch."""
    pixels = int(viewport["extent"].prod())
    return ((first, min(_PIXELS_IN_LAUNCH, pixels - first)) for first in range(0, pixels, _PIXELS_IN_LAUNCH))


def _is_blended(materials: Shared[Material], opaque: np.ndarray) -> np.ndarray:
    has_cutoff = materials.map(lambda material: material.alpha_cutoff is not None, bool)
    return materials.map(lambda material: material.transmits, bool) | ~(opaque | has_cutoff)
