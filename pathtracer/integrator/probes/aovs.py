"""The extra layers, from one ray through the centre of each pixel."""

import numpy as np

from pathtracer.compute.backend import unfinished
from pathtracer.compute.driver_quirks import group_size, loops_still_run
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Table, store, words_of
from pathtracer.compute.types import FeaturesRef, Floats, Nothing, Words, ti, vec2
from pathtracer.geometry.ray import NONE
from pathtracer.geometry.traversal import trace_one
from pathtracer.integrator.core.job import JOB
from pathtracer.integrator.core.tasks import pixel_of
from pathtracer.integrator.probes.queries import is_shown
from pathtracer.packed.aovs import AOVS, Aovs, aovs_at, mark_misses
from pathtracer.packed.camera import probe_ray
from pathtracer.packed.layout import PackedScene, SceneView
from pathtracer.packed.point import coords_at, point_at

_PIXELS_IN_LAUNCH = 2**18


@kernel
def _centre_hits(
    features: FeaturesRef,
    nodes: Words,
    leaves: Words,
    instances: Words,
    heap: Words,
    texels: Words,
    voxels: Floats,
    job: Words,
    out: Words,
    finished: Words,
) -> Nothing:
    ti.loop_config(block_dim=ti.static(group_size()))
    for index in range(finished.shape[0]):
        scene = ti.static(SceneView(features, nodes, leaves, instances, heap, texels, voxels))
        settings = ti.static(Table(job, JOB))[0]
        ray = probe_ray(settings.camera, pixel_of(settings, index), vec2(0), vec2(0))
        accept = ti.static(is_shown if features.surface.alpha_tested else None)
        hit = trace_one(scene.bvh, ray, 0.0, False, accept, (scene, 0))
        layers = Aovs(0)
        if hit.primitive.slot != NONE:
            coords = coords_at(scene, hit.primitive, hit.u, hit.v)
            point = point_at(scene, hit.primitive.slot, coords)
            layers = aovs_at(scene, coords, point, settings.camera, ray.direction, hit.distance)
        store(out, index, layers)
        finished[index] = finished[index] + loops_still_run(settings.width)


def trace_aovs(scene: PackedScene, job: np.ndarray, pixels: int) -> np.ndarray:
    """Returns a record for each pixel of the window, with a field for each layer."""
    layers, finished = np.zeros(pixels, AOVS), np.zeros(pixels, np.int32)
    for first in range(0, pixels, _PIXELS_IN_LAUNCH):
        job["first_pixel"] = first
        part = slice(first, first + _PIXELS_IN_LAUNCH)
        _centre_hits(*scene, words_of(job), words_of(layers[part]), finished[part])
    if not finished.all():
        raise unfinished()
    return mark_misses(layers)
