"""The passes of a frame, in order.

Solid and alpha-tested objects are drawn once. Blended and transmitting ones are peeled from front to back, so
that every sample has its own order (Everitt, Interactive Order-Independent Transparency, 2001). Sorted blending
peels one object after another instead, by the distance of their centres.
"""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from pathtracer.compute import backend
from pathtracer.compute.arrays import download, filled, upload
from pathtracer.compute.records import words_of
from pathtracer.errors import InputError
from pathtracer.options.raster import RasterOptions
from pathtracer.packed.aovs import LEAST_OPACITY
from pathtracer.packed.feature_groups import RASTER_GROUP
from pathtracer.packed.features import Features, LightFeatures, Passes
from pathtracer.packed.layout import CATCHER, HOLDOUT
from pathtracer.packed.pack import pack_surfaces
from pathtracer.raster.editing import Records
from pathtracer.raster.lighting.emitters import emitter_points
from pathtracer.raster.lighting.pack import Lighting
from pathtracer.raster.lighting.patches import gather_patches
from pathtracer.raster.shading.aovs import describe
from pathtracer.raster.shading.blending import VEIL
from pathtracer.raster.shading.deferred import fill_gbuffer, gbuffer_aovs, record_words
from pathtracer.raster.shading.shade import SHADING, shade
from pathtracer.raster.visibility.depth_test import EMPTY
from pathtracer.raster.visibility.draws import CHUNK_BITS, DrawList, Models
from pathtracer.raster.visibility.nearest import Visibility, check_finished
from pathtracer.raster.visibility.viewport import sample_count
from pathtracer.scene.material import Material
from pathtracer.scene.scene import Scene

_ANY_COVERAGE = 1e-30
_PIXELS_IN_LAUNCH = 2**16  # short enough for progress and Ctrl-C


@dataclass(frozen=True)
class Look:
    """`lighting` is from `Lighting.arrays`, and `absorption` is that of the solid that the camera is in."""

    techniques: RasterOptions
    lighting: tuple[Any, Any]
    shadows: bool = False
    transparent: bool = False
    absorption: Any = 0
    hides_subsurface: bool = False  # the diffuse light of subsurface materials is left out
    mirror: int | None = None  # the object that a mirrored camera looks through


class Pipeline:
    def __init__(self, scene: Scene, faulty: bool = False) -> None:
        backend.require_trust([RASTER_GROUP])
        surfaces = pack_surfaces(scene, for_raster=True, faulty=faulty)
        self._is_faulty, self._addresses = faulty, surfaces.addresses
        self.origin = surfaces.origin
        self.has_fog = scene.medium is not None or any(item.medium is not None for item in scene.objects)
        self.models = Models(surfaces)
        features = Features(surfaces.bsdf_features, surfaces.features, LightFeatures.of(scene))
        self._surfaces = features, *surfaces.upload()
        opaque = surfaces.objects["opaque"] != 0
        self._is_blended = np.array(list(map(_is_blended, surfaces.materials, opaque)), bool)
        self._is_matte = (surfaces.objects["flags"] & (CATCHER | HOLDOUT)) != 0
        self._is_blended &= ~self._is_matte
        self._tests_alpha = not opaque.all()
        self._has_masks = bool((~opaque & ~self._is_blended).any())
        self._meshes, self._transforms = surfaces.meshes, surfaces.transforms
        self._materials = surfaces.materials
        self.visibility = Visibility(self._surfaces, self._tests_alpha)
        patches = gather_patches(emitter_points(surfaces, self._surfaces))
        self.lighting = Lighting(scene, surfaces, self.models, patches)

    def records(self, lighting: np.ndarray) -> Records:
        features, heap, _ = self._surfaces
        return Records(features, download(heap), self._addresses, lighting, self.models.fronts)

    def edited(self, records: Records) -> "Pipeline":
        pipeline = copy.copy(self)
        pipeline._surfaces = self._surfaces[0], upload(records.heap), self._surfaces[2]
        pipeline.visibility = Visibility(pipeline._surfaces, self._tests_alpha)
        pipeline.models = copy.copy(self.models)
        pipeline.models.fronts = records.fronts
        return pipeline

    def colors(
        self, viewport: Any, look: Look, openness: np.ndarray, progress: Callable[[float], None]
    ) -> np.ndarray:
        """(pixels, 4): premultiplied RGBA. `openness` is each pixel's ambient occlusion, if that is asked for."""
        solids, solid, start = self._solids(viewport, look)
        blended = self._blended(viewport, look)
        absorption = 0 if look.techniques.transparency == "weighted" else look.absorption
        is_veiled = bool(blended) or np.any(absorption)
        job = np.array(
            (
                0,
                False,
                is_veiled,
                look.shadows,
                look.transparent,
                look.techniques.fog_steps,
                look.hides_subsurface,
            ),
            SHADING,
        )
        veils = np.zeros(sample_count(viewport) if is_veiled else 1, VEIL)
        veils["through"] = 1
        veils["open"] = 1
        veils["absorption"] = absorption
        colors = filled(4 * int(viewport["extent"].prod()), 0.0)
        buffers = upload(openness), upload(veils.view(np.float32)), colors
        for draws in blended:
            layer = filled(2 * len(veils), -1) if start is None else start
            while (
                layer := self.visibility.nearest(draws, viewport, _ANY_COVERAGE, (layer, solid))
            ) is not None:
                self._shade(draws, viewport, look, job, layer, buffers, lambda _: progress(0))
        job["is_last"] = True
        if self._is_matte.any():  # they have hidden what lies behind them, and now show the background
            ids = (words := download(solid))[::2]
            ids[np.append(self._is_matte[solids.objects], False).take(ids >> CHUNK_BITS, mode="clip")] = EMPTY
            solid = upload(words)
        self._shade(solids, viewport, look, job, solid, buffers, progress)
        return download(colors).reshape(-1, 4)

    def depths(self, viewport: Any, look: Look) -> np.ndarray:
        """Of the solid objects."""
        return download(self._solids(viewport, look)[1])[1::2].view(np.float32)

    def corners(self, objects: Iterable[int]) -> np.ndarray:
        """(triangles, 3, 3), from the origin."""
        parts = [
            (
                self._meshes[index].positions @ self._transforms[index, :3, :3].T
                + self._transforms[index, :3, 3]
            )[self._meshes[index].triangles]
            for index in objects
        ]
        return np.concatenate([np.zeros((0, 3, 3)), *parts])

    @cached_property
    def casters(self) -> Any:
        from pathtracer.raster.shadows.volumes import Casters

        return Casters(self.corners(np.flatnonzero(~self._is_blended & self.models.casts_shadows)))

    @cached_property
    def roughness(self) -> np.ndarray:
        """Of each solid object that has one that is not textured."""
        values = [getattr(material, "roughness", None) for material in self._materials]
        return np.where(
            self._is_blended, np.inf, [each if isinstance(each, float) else np.inf for each in values]
        )

    def layers(
        self, viewport: Any, only_solids: bool = False, least_opacity: float = LEAST_OPACITY
    ) -> np.ndarray:
        draws = self.models.draw_list(viewport, ~(self._is_blended & only_solids))
        return describe(
            self._surfaces, draws, viewport, self.visibility.nearest(draws, viewport, least_opacity)
        )

    def gbuffer(self, viewport: Any, techniques: RasterOptions) -> dict[str, np.ndarray]:
        """Its layers, with a row for each pixel."""
        draws = self.models.draw_list(viewport, ~self._is_blended)
        solid = self.visibility.nearest(draws, viewport, _ANY_COVERAGE)
        surfaces = self._with(techniques, True)
        parts = [
            gbuffer_aovs(
                download(_gbuffer(surfaces, draws, viewport, solid, first, count)).reshape(count, -1)
            )
            for first, count in _launches(viewport)
        ]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _solids(self, viewport: Any, look: Look) -> tuple[DrawList, Any, Any]:
        """Their draws and their layer; and that of the mirror, behind which all must lie."""
        if look.mirror is not None:
            is_mirror = np.arange(len(self._is_blended)) == look.mirror
            start = self.visibility.nearest(
                self.models.draw_list(viewport, is_mirror, False), viewport, _ANY_COVERAGE
            )
            draws = self.models.draw_list(viewport, ~self._is_blended & ~is_mirror)
            empty = filled(2 * sample_count(viewport), EMPTY)
            layer = self.visibility.nearest(draws, viewport, _ANY_COVERAGE, (start, empty))
            return draws, empty if layer is None else layer, start
        draws = self.models.draw_list(viewport, ~self._is_blended)
        if look.techniques.visibility != "scan-line":
            return draws, self.visibility.nearest(draws, viewport, _ANY_COVERAGE), None
        if self._has_masks:
            raise InputError("scan-line visibility has no alpha test, and a material has an `alpha_cutoff`")
        return draws, self.visibility.by_scan_line(draws, viewport), None

    def _blended(self, viewport: Any, look: Look) -> list[DrawList]:
        """From front to back."""
        groups: Any = [self._is_blended]
        if look.techniques.transparency == "sorted":
            order = np.argsort(self.models.distances(viewport["camera"]["position"]), kind="stable")
            groups = (np.arange(len(order)) == index for index in order[self._is_blended[order]])
        return [draws for wanted in groups if (draws := self.models.draw_list(viewport, wanted)).ids]

    def _with(self, techniques: RasterOptions, is_solid: bool) -> tuple[Any, ...]:
        """What is blended is always drawn forward."""
        features = self._surfaces[0]
        passes = Passes.of(techniques, self.has_fog)
        return replace(
            features, passes=replace(passes, deferred=passes.deferred and is_solid, faulty=self._is_faulty)
        ), *self._surfaces[1:]

    def _shade(
        self,
        draws: DrawList,
        viewport: Any,
        look: Look,
        job: Any,
        layer: Any,
        buffers: tuple[Any, ...],
        progress: Callable[[float], None],
    ) -> None:
        surfaces = self._with(look.techniques, bool(job["is_last"]))
        status = np.zeros(3, np.int32)
        inputs = (*surfaces, *draws.arrays, words_of(viewport), *look.lighting, words_of(job), layer)
        for first, count in _launches(viewport):
            job["first_pixel"] = first
            is_deferred = surfaces[0].passes.deferred
            gbuffer = _gbuffer(surfaces, draws, viewport, layer, first, count) if is_deferred else layer
            shade(count, *inputs, gbuffer, *buffers, status)
            check_finished(status, count)
            progress((first + count) / viewport["extent"].prod())


def _launches(viewport: Any) -> Iterator[tuple[int, int]]:
    pixels = int(viewport["extent"].prod())
    return ((first, min(_PIXELS_IN_LAUNCH, pixels - first)) for first in range(0, pixels, _PIXELS_IN_LAUNCH))


def _gbuffer(
    surfaces: tuple[Any, ...], draws: DrawList, viewport: Any, layer: Any, first: int, count: int
) -> Any:
    gbuffer = filled(count * record_words(SimpleNamespace(features=surfaces[0])), 0)
    fill_gbuffer(first, count, *surfaces, *draws.arrays, words_of(viewport), layer, gbuffer)
    return gbuffer


def _is_blended(material: Material, opaque: bool) -> bool:
    return material.transmits or (not opaque and material.alpha_cutoff is None)
