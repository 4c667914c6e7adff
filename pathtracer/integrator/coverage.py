"""Which object each of a pixel's camera rays meets, for mattes and for the share of an object that is seen."""

from typing import Any

import numpy as np

from pathtracer.backend import Nothing, Words, group_size, i32, loops_still_run, ti, u32, unfinished, vec2
from pathtracer.geometry.ray import NONE
from pathtracer.geometry.traversal import trace_one
from pathtracer.integrator.job import JOB, PAIRING_WORD
from pathtracer.integrator.start_paths import sampled_ray
from pathtracer.integrator.tasks import pixel_of
from pathtracer.packed.aovs import LEAST_OPACITY
from pathtracer.packed.camera import camera_ray
from pathtracer.packed.layout import SceneView
from pathtracer.packed.point import coords_at
from pathtracer.packed.visibility import Viewer, is_seen
from pathtracer.records import Table, words_of
from pathtracer.refs import FeaturesRef, HitRef, Lane, Ref, Vec3Ref
from pathtracer.sampling.sobol import CAMERA, camera_numbers, pairing_index, sampler_at, sequence_key

RAYS_IN_LAUNCH = 2**20


@ti.func
def _is_shown(context: Ref, _lane: Lane, hit: HitRef, direction: Vec3Ref) -> i32:
    scene, viewer, wanted = ti.static(context)
    shown = wanted[scene.objects[coords_at(scene, hit.primitive, hit.u, hit.v).object].id]
    if ti.static(scene.features.alpha_tested):
        if shown:
            shown = is_seen(scene, viewer, hit, direction)
    return shown


@ti.kernel
def _find_objects(
    samples: i32,
    features: FeaturesRef,
    nodes: Words,
    leaves: Words,
    instances: Words,
    heap: Words,
    texels: Words,
    job: Words,
    wanted: Words,
    out: Words,
) -> Nothing:
    ti.loop_config(block_dim=ti.static(group_size()))
    for index in range(out.shape[0]):
        scene = ti.static(SceneView(features, nodes, leaves, instances, heap, texels))
        settings = ti.static(Table(job, JOB))[0]
        rank = ti.raw_div(index, ti.max(samples, 1))
        pixel, sample = pixel_of(settings, rank), index - rank * samples
        ray, time, viewer = (
            camera_ray(settings.camera, pixel, vec2(0), vec2(0)),
            0.0,
            Viewer(threshold=LEAST_OPACITY),
        )
        if samples > 0:
            sampler = sampler_at(sequence_key(settings.seed, pixel.x, pixel.y, 0), u32(sample))
            numbers = camera_numbers(sampler, u32(job[PAIRING_WORD + pairing_index(sample, CAMERA)]))
            ray, time, viewer = (
                sampled_ray(features, settings, job, pixel, numbers),
                numbers.time,
                Viewer(sampler),
            )
        hit = trace_one(scene.bvh, features.stack_size, ray, time, False, _is_shown, (scene, viewer, wanted))
        found = 0
        if hit.primitive.slot != NONE:
            found = scene.objects[coords_at(scene, hit.primitive, hit.u, hit.v).object].id
        out[index] = out[index] + (found + 1) * loops_still_run(settings.width)


def objects_met(
    scene: tuple[Any, ...], job: np.ndarray, pixels: range, samples: int, wanted: Any
) -> np.ndarray:
    """(pixels, samples): the object's index plus 1, or 0. With no samples, one ray through the centre of each pixel.

    Rays pass the objects that are not `wanted`, which has a flag for each of those numbers.
    """
    found = np.full((len(pixels), max(samples, 1)), -1, np.int32)
    step = RAYS_IN_LAUNCH // found.shape[1]
    for first in range(0, len(pixels), step):
        job["first_pixel"] = pixels[first]
        _find_objects(samples, *scene, words_of(job), wanted, found[first : first + step].reshape(-1))
    if found.min() < 0:
        raise unfinished()
    return found
