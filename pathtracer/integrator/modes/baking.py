"""Paths that start at the texels of a light map. The surface there counts as white, and is seen head-on."""

from typing import Any

import numpy as np

from pathtracer.compute.lanes import Lanes, for_each
from pathtracer.compute.lazy_taichi import Static
from pathtracer.compute.records import Table
from pathtracer.compute.types import Lane, WaveRef, ti
from pathtracer.geometry.ray import NONE, Hit, PrimitiveId
from pathtracer.integrator.rays import intersect
from pathtracer.integrator.surface import fetch
from pathtracer.packed.point import coords_at, point_at

# The slot is NONE off the surface.
START = np.dtype([("slot", "i4"), ("instance", "i4"), ("weights", "f4", 2)])
_START_WORDS = START.itemsize // 4


@ti.func
def _place_on_texel(wave: WaveRef, lane: Lane) -> None:
    scene = ti.static(wave.scene)
    path = wave.paths[lane]
    if path.bounces == 0:
        address = wave.job.starts + wave.tasks[lane].pixel_number * _START_WORDS
        start = ti.static(Table(scene.heap, START, 1))[address]
        hit = Hit(PrimitiveId(start.slot, start.instance), 0, start.weights.x, start.weights.y)
        wave.interactions[lane].hit = hit
        if start.slot != NONE:
            point = point_at(scene, start.slot, coords_at(scene, hit.primitive, hit.u, hit.v))
            path.ray.origin = point.position
            path.ray.direction = -point.normal


@ti.func
def intersect_closest(wave: WaveRef) -> None:
    intersect.trace_rays(wave, wave.paths.ray, _HasRay(wave.paths), wave.interactions.hit, False)
    for_each(wave.paths.has_ray, _place_on_texel, wave)


class _HasRay(Static):
    """Flags for the lanes that are past their texel."""

    def __init__(self, paths: Lanes) -> None:
        self._paths = paths

    def __getitem__(self, lane: Any) -> Any:
        return self._paths[lane].has_ray * self._paths[lane].bounces


@ti.func
def _whiten(wave: WaveRef, lane: Lane) -> None:
    if wave.paths[lane].bounces == 0:
        wave.materials[lane] = wave.scene.materials[wave.job.white].parameters
        wave.interactions[lane].attributes.bumped = False


@ti.func
def fetch_white(wave: WaveRef) -> None:
    fetch.read_scene(wave)
    for_each(wave.paths.alive, _whiten, wave)
    fetch.build_vertices(wave)
