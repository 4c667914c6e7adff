"""Finds which object each of a pixel's camera rays meets, for mattes and for the visible fraction of an object."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pathtracer.compute.backend import unfinished
from pathtracer.compute.driver_quirks import group_size, loops_still_run
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Table, words_of
from pathtracer.compute.types import (
    Direction3Ref,
    FeaturesRef,
    Floats,
    HitRef,
    Lane,
    Nothing,
    Ref,
    Words,
    i32,
    ti,
    u32,
    vec2,
)
from pathtracer.geometry.ray import NONE
from pathtracer.geometry.traversal import trace_one
from pathtracer.integrator.camera_paths import sampled_ray
from pathtracer.integrator.core.job import JOB, PAIRING_WORD
from pathtracer.integrator.core.tasks import key_of, pixel_of
from pathtracer.packed.aovs import LEAST_OPACITY
from pathtracer.packed.camera import probe_ray
from pathtracer.packed.layout import PackedScene, SceneView
from pathtracer.packed.point import coords_at
from pathtracer.packed.visibility import Viewer, is_seen
from pathtracer.sampling.sobol import CAMERA, camera_numbers, independent_sampler, pairing_index, sampler_at

RAYS_IN_LAUNCH = 2**20
EVEN_IF_CLEAR = 2  # An object that is wanted with this flag stops a ray whatever its opacity.


@ti.func
def _is_shown(context: Ref, _lane: Lane, hit: HitRef, direction: Direction3Ref) -> i32:
    scene, viewer, wanted = ti.static(context)
    shown = wanted[scene.objects[coords_at(scene, hit.primitive, hit.u, hit.v).object].id]
    if ti.static(scene.features.surface.alpha_tested):
        if shown == 1:
            shown = is_seen(scene, viewer, hit, direction)
    return shown != 0


@kernel
def _find_objects(
    rays: i32,
    paths: i32,
    features: FeaturesRef,
    nodes: Words,
    leaves: Words,
    instances: Words,
    heap: Words,
    texels: Words,
    voxels: Floats,
    job: Words,
    pixels: Words,
    wanted: Words,
    out: Words,
) -> Nothing:
    ti.loop_config(block_dim=ti.static(group_size()))
    for index in range(out.shape[0]):
        scene = ti.static(SceneView(features, nodes, leaves, instances, heap, texels, voxels))
        settings = ti.static(Table(job, JOB))[0]
        rank = ti.raw_div(index, ti.max(rays, 1))
        pixel = pixel_of(settings, pixels[rank])
        ray, time, viewer = (
            probe_ray(settings.camera, pixel, vec2(0), vec2(0)),
            0.0,
            Viewer(threshold=LEAST_OPACITY),
        )
        if rays > 0:  # Samples are dealt to the replicates in turn, as in `tasks`.
            taken = ti.raw_div(index - rank * rays, paths)
            sample = settings.first_sample + taken
            depth = ti.raw_div(sample, settings.replicates)
            path = index - rank * rays + (depth - taken) * paths
            sampler = sampler_at(key_of(settings, pixel, sample - depth * settings.replicates), u32(path))
            if settings.independent:
                sampler = independent_sampler(sampler)
            numbers = camera_numbers(sampler, u32(job[PAIRING_WORD + pairing_index(path, CAMERA)]))
            ray, time, viewer = (
                sampled_ray(features, settings, job, pixel, numbers),
                numbers.time,
                Viewer(sampler),
            )
        hit = trace_one(scene.bvh, ray, time, False, _is_shown, (scene, viewer, wanted))
        found = 0
        if hit.primitive.slot != NONE:
            found = scene.objects[coords_at(scene, hit.primitive, hit.u, hit.v).object].id
        out[index] = out[index] + (found + 1) * loops_still_run(settings.width)


def objects_met(
    scene: PackedScene,
    job: np.ndarray,
    pixels: Sequence[int] | np.ndarray,
    samples: int,
    wanted: Any,
    paths: int = 1,
) -> np.ndarray:
    """Returns the index plus 1 of the object that each ray of each pixel meets, or 0.

    With no samples, a pixel has one ray through its centre.
    The rays are the very ones with which the render begins its paths, from the job's first sample on, where each sample
    has so many `paths`. They pass the objects that are not `wanted`, which has a flag for each of those numbers.
    """
    rays = samples * paths
    found = np.full((len(pixels), max(rays, 1)), -1, np.int32)
    step = RAYS_IN_LAUNCH // found.shape[1]
    job["first_pixel"] = 0
    for first in range(0, len(pixels), step):
        part = slice(first, first + step)
        numbers = np.array(pixels[part], np.int32)
        _find_objects(rays, paths, *scene, words_of(job), numbers, wanted, found[part].reshape(-1))
    if found.min() < 0:
        raise unfinished()
    return found
