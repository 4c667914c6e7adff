"""Packs what lights a rasterized scene: lamps with their shadow maps, and the prefiltered environment."""

import itertools

import numpy as np

from pathtracer.analysis.volumes import Volume
from pathtracer.bsdf.kulla_conty import albedo_table
from pathtracer.bsdf.types import DISTRIBUTIONS, MASKINGS
from pathtracer.compute.arrays import download, filled, upload
from pathtracer.compute.records import Heap
from pathtracer.images.cube_map import to_cube
from pathtracer.lights.environment import pack_radiance
from pathtracer.lights.punctual import punctual_records
from pathtracer.lights.types import ENVIRONMENT
from pathtracer.options.raster import RasterOptions
from pathtracer.packed.build_cache import BuildCache
from pathtracer.packed.pack import Surfaces
from pathtracer.raster.lighting.fog_volumes import pack_fog_volumes
from pathtracer.raster.lighting.layout import CONTENTS, DIFFUSE_LEVEL, LAMP, LightingArrays
from pathtracer.raster.lighting.patches import Patch
from pathtracer.raster.lighting.prefilter import ROUGH_LEVELS, diffuse_level, rough_levels
from pathtracer.raster.shadows.maps import SHADOW_MAP, draw_maps, lay_out, light_maps
from pathtracer.raster.shadows.panes import pane_records
from pathtracer.raster.shadows.variance import moments
from pathtracer.raster.visibility.draws import Models
from pathtracer.raster.visibility.nearest import Visibility
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.scene import Scene

_USUAL_TAPS = {"pcss": 8, "variance": 6}


class Lighting:
    """Packs on demand. Each part is made again only when an option that it depends on has changed."""

    def __init__(
        self, scene: Scene, surfaces: Surfaces, models: Models, patches: list[Patch], fog: list[Volume]
    ) -> None:
        self._scene, self._fog = scene, fog
        self._origin = surfaces.origin
        self._models = models
        self._panes, self._is_pane = pane_records(surfaces)
        self._patches = patches
        self._cache = BuildCache()
        self._environment = scene.environment or Environment(0)
        self._radiance = self._environment.radiance * np.float32(self._environment.intensity)
        self._rough = (
            [self._radiance] * ROUGH_LEVELS if self._radiance.size == 3 else rough_levels(self._radiance)
        )

    def arrays(
        self, options: RasterOptions, slices: list[np.ndarray], visibility: Visibility | None
    ) -> LightingArrays:
        """`slices` are those of the view, for cascades. Without `visibility` no shadow map is drawn."""
        taps = options.shadow_taps or _USUAL_TAPS.get(options.shadow_filter)
        shadowing = [options.shadow_size, taps, *slices]
        counts, maps = self._cache.made(
            "maps", shadowing, lambda: self._maps(options.shadow_size, taps, slices)
        )
        inputs = [options.harmonics, options.skybox, *shadowing]
        heap = self._cache.made("heap", inputs, lambda: upload(self._heap(options, counts, maps)))
        if visibility is None:
            return LightingArrays(heap, filled(1, 0))
        depths = self._cache.made(
            "depths", shadowing, lambda: draw_maps(maps, self._models, visibility, ~self._is_pane)
        )
        if options.shadow_filter == "variance":
            depths = self._cache.made("moments", shadowing, lambda: upload(moments(maps, download(depths))))
        return LightingArrays(heap, depths)

    def _maps(self, size: int, taps: int | None, slices: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Returns how many maps each lamp has, and all their SHADOW_MAP records."""
        per_lamp = [light_maps(light, self._origin, self._models, slices) for light in self._scene.lights]
        per_lamp += [patch.maps for patch in self._patches]
        maps = np.concatenate([np.zeros(0, SHADOW_MAP), *per_lamp])
        lay_out(maps, size, taps)
        return np.array([len(group) for group in per_lamp], int), maps

    def _heap(self, options: RasterOptions, counts: np.ndarray, maps: np.ndarray) -> np.ndarray:
        contents = np.zeros((), CONTENTS)
        heap = Heap(first=contents)
        lamps = _lamps(self._scene, self._origin, self._patches, heap)
        lamps["first_map"], lamps["map_count"] = np.cumsum(counts) - counts, counts
        contents["maps"] = heap.add(maps)
        contents["lamps"], contents["lamp_count"] = heap.add(lamps), len(lamps)
        contents["panes"], contents["pane_count"] = heap.add(self._panes), len(self._panes)
        contents["has_sky"] = self._scene.environment is not None
        contents["skies"] = heap.add(self._skies(heap, options.harmonics))
        tables = [heap.add(albedo_table(*kind)) for kind in itertools.product(DISTRIBUTIONS, MASKINGS)]
        contents["tables"] = heap.add(np.array(tables, np.int32))
        if side := options.skybox:
            cube = self._cache.made(
                "cube", [side], lambda: to_cube(self._radiance, self._environment.axes(), side)
            )
            contents["skybox"], contents["skybox_side"] = heap.add(cube), side
        contents["volumes"], contents["volume_count"], contents["voxels"] = pack_fog_volumes(
            self._scene, self._fog, heap, self._origin
        )
        return heap.words()

    def _skies(self, heap: Heap, harmonics: int) -> np.ndarray:
        radiance = self._radiance
        skies = np.zeros(DIFFUSE_LEVEL + 1, ENVIRONMENT)
        diffuse = radiance
        if radiance.size > 3:
            diffuse = self._cache.made("diffuse", [harmonics], lambda: diffuse_level(radiance, harmonics))
        for record, level in zip(skies, [radiance, *self._rough, diffuse], strict=True):
            pack_radiance(heap, record, level, self._environment.axes())
        return skies


def _lamps(scene: Scene, origin: np.ndarray, patches: list[Patch], heap: Heap) -> np.ndarray:
    lamps = np.zeros(len(scene.lights), LAMP)
    lamps["source"] = punctual_records(scene.lights, origin, heap)
    lamps["radius"] = lamps["source"]["radius"]
    lamps["source"]["radius"] = 0
    return np.hstack([lamps, *(patch.lamp for patch in patches)])
