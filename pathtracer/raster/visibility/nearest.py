"""Finds the nearest triangle at each sample of a viewport."""

from typing import Any

import numpy as np

from pathtracer.compute import backend, driver_quirks
from pathtracer.compute.arrays import download, filled, upload
from pathtracer.compute.records import words_of
from pathtracer.errors import InputError
from pathtracer.packed.features import Features, SurfaceFeatures
from pathtracer.raster.visibility.bands import BAND
from pathtracer.raster.visibility.depth_test import (
    BOTH,
    DEFERRED,
    DEPTH_OF_LAYER,
    DEPTH_ONLY,
    EMPTY,
    FINISHED,
    FOUND,
    IDS,
    RULES,
)
from pathtracer.raster.visibility.draws import DrawList, PackedSurfaces
from pathtracer.raster.visibility.kernels import CLIPPING, POLYGON, POLYGONS, TRIANGLES, draw
from pathtracer.raster.visibility.scan_line import scan_line
from pathtracer.raster.visibility.viewport import sample_count

_FIRST_DEFERRED = 2**14  # The list of deferred triangles starts at this size, and grows.
_TASKS_IN_LAUNCH = 2**22  # A launch is kept this short for the sake of Ctrl-C.
_TASKS_WITH_OWN_THREAD = 2**17  # On Vulkan, a thread takes several tasks of a larger launch.
_MAX_TASKS = 2**31 - 2**20


def check_finished(status: np.ndarray, tasks: int) -> None:
    """Raises an error if a GPU has ended fewer tasks than it was given. Clears the count for the next launch."""
    if not backend.on_cpu() and status[FINISHED] != tasks:
        raise backend.unfinished()
    status[FINISHED] = 0


class Visibility:
    def __init__(self, surfaces: PackedSurfaces, tests_alpha: bool) -> None:
        features = surfaces.features
        # Only a material's alpha matters here, so nearly all scenes share these kernels.
        textured = tests_alpha and features.surface.textured
        bsdf = features.bsdf.with_layout_only()
        surface = SurfaceFeatures(
            textured=textured,
            tiled=textured and features.surface.tiled,
            procedural=(procedural := textured and features.surface.procedural_masks),
            extended_patterns=procedural and features.surface.extended_patterns,
            mipmapped=textured,
            alpha_tested=tests_alpha,
        )
        self._surfaces = PackedSurfaces(Features(bsdf, surface), surfaces.heap, surfaces.texels)
        self._unused, self._deferred = filled(1, 0), filled(_FIRST_DEFERRED, 0)
        self._no_longs = np.zeros(1, np.int64) if isinstance(self._unused, np.ndarray) else self._unused

    def nearest(self, draws: DrawList, threshold: float, between: tuple[Any, Any] | None = None) -> Any:
        """Gives the layer of the nearest triangles whose coverage is at least `threshold`.

        With `between`, only what is behind its first layer and not behind its second counts. If nothing is, the result
        is None.
        """
        layer = filled(2 * sample_count(draws.viewport), EMPTY)
        at_once = isinstance(layer, np.ndarray)
        rules = np.array((BOTH if at_once else DEPTH_OF_LAYER, between is not None, threshold, 0), RULES)
        longs = layer.view(np.int64) if at_once else self._no_longs
        found = self._draw(draws, rules, (layer, longs, *(between or (self._unused,) * 2)))
        return layer if found or not between else None

    def by_scan_line(self, draws: DrawList) -> Any:
        return scan_line(self._surfaces, draws)

    def depth_only(self, draws: DrawList, threshold: float, depth: Any, start: int) -> None:
        """Draws into `depth` from the word `start` on. That part must be filled with EMPTY."""
        rules = np.array((DEPTH_ONLY, False, threshold, start), RULES)
        self._draw(draws, rules, (depth, self._no_longs, self._unused, self._unused))

    def _draw(self, draws: DrawList, rules: Any, buffers: tuple[Any, ...]) -> bool:
        status = np.zeros(3, np.int32)
        common = (*self._surfaces, *draws.arrays, words_of(rules), status, *buffers)
        polygon_tasks = polygons = self._unused

        def launch(step: int, tasks: int, seen: Any = None) -> Any:
            seen = filled(tasks // 32 + 1, 0) if seen is None else seen
            most = _TASKS_WITH_OWN_THREAD if driver_quirks.cuts_loops() else _TASKS_IN_LAUNCH
            # It is launched at least once, so that any frame compiles every step.
            for first in range(0, max(tasks, 1), most):
                count = min(most, tasks - first)
                draw(step, first, count, seen, *common, self._deferred, polygon_tasks, polygons)
                check_finished(status, count)
            return seen

        seen_triangles = launch(TRIANGLES, draws.ids)
        count = int(status[DEFERRED])
        if count > self._deferred.shape[0]:
            self._deferred = filled(2 * count, 0)
            status[DEFERRED] = 0
            launch(TRIANGLES, draws.ids)
        polygon_tasks = filled(count + 1, 0)
        polygons = filled((count + 1) * POLYGON.itemsize // 4, 0)
        launch(CLIPPING, count)
        if backend.on_cpu():
            tasks = -(-int(draws.viewport["extent"][1]) // BAND) if count else 0
        else:
            polygon_tasks, tasks = _first_tasks(download(polygon_tasks))
        seen_strips = launch(POLYGONS, tasks)
        if rules["writes"] == DEPTH_OF_LAYER:
            rules["writes"] = IDS
            launch(TRIANGLES, draws.ids, seen_triangles)
            launch(POLYGONS, tasks, seen_strips)
        return bool(status[FOUND])


def _first_tasks(counts: np.ndarray) -> tuple[Any, int]:
    ends = np.cumsum(counts, dtype=np.int64)
    if ends[-1] > _MAX_TASKS:
        raise InputError("there are too many large triangles in one view; make the image smaller")
    return upload((ends - counts).astype(np.int32)), int(ends[-1])
