"""The source that starts paths on the texels of a light map. The surface there is white, and is seen head-on."""

import numpy as np

from pathtracer.compute.lanes import for_each, visit
from pathtracer.compute.records import Table
from pathtracer.compute.types import Lane, WaveRef, ti, u32
from pathtracer.geometry.ray import NONE, Hit, PrimitiveId
from pathtracer.integrator.bidirectional.extra_paths import choose_kind
from pathtracer.integrator.core.interfaces import Source
from pathtracer.integrator.core.interior_probe import probe_interiors, request_probe
from pathtracer.integrator.core.start import begin_path
from pathtracer.packed.interaction import spawn_ray
from pathtracer.packed.point import coords_at, point_at
from pathtracer.sampling.sobol import sampler_at

# The slot is NONE for a texel that lies on no triangle.
START = np.dtype([("slot", "i4"), ("instance", "i4"), ("weights", "f4", 2)])
_START_WORDS = START.itemsize // 4


@ti.func
def _start_on_texel(wave: WaveRef, lane: Lane) -> None:
    scene = ti.static(wave.scene)
    path, task = wave.paths[lane], wave.tasks[lane]
    begin_path(wave, lane, sampler_at(choose_kind(wave, lane), u32(task.index)), 0, 0)
    start = ti.static(Table(scene.heap, START, 1))[wave.job.starts + task.pixel_number * _START_WORDS]
    path.has_ray, path.alive, path.alpha = False, start.slot != NONE, start.slot != NONE
    if start.slot != NONE:
        hit = Hit(PrimitiveId(start.slot, start.instance), 0, start.weights.x, start.weights.y)
        point = point_at(scene, start.slot, coords_at(scene, hit.primitive, hit.u, hit.v))
        wave.interactions[lane].hit = hit
        path.ray.origin, path.ray.direction = point.position, -point.normal
        request_probe(wave, lane, spawn_ray(point, hit.primitive, point.normal))


@ti.func
def _start_paths(wave: WaveRef) -> None:
    visit(wave.starting, _start_on_texel, wave, True)
    probe_interiors(wave)


@ti.func
def _whiten(wave: WaveRef, lane: Lane) -> None:
    if wave.paths[lane].bounces == 0:
        wave.materials[lane] = wave.scene.materials[wave.job.white].parameters
        wave.interactions[lane].attributes.bumped = False


@ti.func
def _meet_surfaces(wave: WaveRef) -> None:
    # Ambient occlusion keeps the surface's normal map.
    if ti.static(wave.features.paths.visitor == "lighting"):
        for_each(wave.paths.alive, _whiten, wave)


TEXEL_SOURCE = Source(_start_paths, _meet_surfaces)
