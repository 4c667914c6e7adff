"""The kernel that adds path samples to the film."""

from typing import Any

from pathtracer.backend import (
    Floats,
    Nothing,
    Ref,
    Words,
    f32,
    group_size,
    i32,
    loops_still_run,
    on_cpu,
    ti,
    u32,
    vec2,
)
from pathtracer.device.camera import camera_ray
from pathtracer.device.layout import SceneView
from pathtracer.film.film import NON_FINITE
from pathtracer.film.filters import QUANTILES
from pathtracer.film.sums import BLOCK, REPLICATES
from pathtracer.geometry.traversal import Ray, new_stack
from pathtracer.integrator import media
from pathtracer.integrator.job import FILTER_WORD, FINISHED, JOB
from pathtracer.integrator.path import begin, extend
from pathtracer.integrator.state import Path, channels, gathered
from pathtracer.lights.types import LightsView
from pathtracer.pilot.records import ALLOTMENT, NOTED_VERTICES, GuideView
from pathtracer.records import Table, View
from pathtracer.sampling.sobol import Sampler, camera_numbers, independent_sampler, sampler_at, sequence_key
from pathtracer.vectors import is_finite

# `pixel` counts from the launch's first. `samples` are the first and the end, within the replicate.
# `slot` is the place of its sums in each channel's row.
_Work: Any = ti.types.struct(pixel=i32, replicate=i32, samples=ti.math.ivec2, slot=i32, first_note=i32)


class Context(View):
    def __init__(self, scene: SceneView, guide: Any, job: Any, notes: Any, counters: Any) -> None:
        self.scene, self.notes, self.counters = scene, notes, counters
        self.job, self.job_floats = Table(job, JOB)[0], Table(job, "f4")
        self.lights = LightsView(scene.heap, self.job.lights)
        self.guide = GuideView(guide)


@ti.func
def pixel_of(job: Ref, index: i32) -> ti.math.ivec2:
    number = job.first_pixel + index
    return job.corner + ti.Vector([number % job.width, number // job.width])


@ti.func
def _tails(job: Ref, to_edge: ti.math.ivec2) -> vec2:
    return ti.select(to_edge == 0, job.filter_tails.x, ti.select(to_edge == 1, job.filter_tails.y, 0.0))


@ti.func
def _filter_offset(context: Ref, u: f32) -> f32:
    cell = ti.min(i32(u * QUANTILES), QUANTILES - 1)
    low = context.job_floats[FILTER_WORD + cell]
    return low + (context.job_floats[FILTER_WORD + cell + 1] - low) * (u * QUANTILES - cell)


@ti.func
def _work_of(job: Ref, task: i32) -> _Work:
    """A pilot's thread takes one path. Any other takes one replicate of one block of one pixel."""
    lanes = ti.select(job.pilot_paths > 0, job.pilot_paths, REPLICATES)
    row = ti.raw_div(task, lanes)
    block, lane = ti.raw_div(row, job.pixels), task - row * lanes
    start, pixel = (job.first_sample // BLOCK + block) * BLOCK, row - block * job.pixels
    span = ti.Vector([ti.max(start, job.first_sample), ti.min(start + BLOCK, job.end_sample)])
    slot = (block * REPLICATES + lane) * job.pixels + pixel
    work = _Work(pixel, lane, (span + (REPLICATES - 1 - lane)) // REPLICATES, slot, -1)
    if job.pilot_paths > 0:
        work = _Work(row, 0, job.first_sample + lane + ti.Vector([0, 1]), task, task * NOTED_VERTICES)
    return work


@ti.func
def _first_ray(context: Ref, pixel: Ref, sampler: Ref) -> Ray:
    job, numbers = context.job, camera_numbers(sampler)
    cut = _tails(job, pixel)
    u = cut + numbers.film * (1 - cut - _tails(job, job.last_pixel - pixel))
    offset = vec2(_filter_offset(context, u.x), _filter_offset(context, u.y))
    return camera_ray(job.camera, pixel, offset, numbers.lens)


@ti.func
def _add_paths(context: Ref, work: Ref, allotment: Ref, total: Ref) -> None:
    """One loop takes a vertex of whichever path is under way, so that a GPU's threads do not wait for the longest."""
    job = context.job
    scene = ti.static(context.scene)
    pixel, stack = pixel_of(job, work.pixel), new_stack(scene.features.stack_size)
    key = sequence_key(job.seed, pixel.x, pixel.y, work.replicate)
    index, end = work.samples * allotment.paths
    sample, left = ti.Vector([0.0] * total.n), allotment.paths
    path, solids, sampler = Path(), media.Media(), Sampler()
    while index < end:
        if not path.alive and not path.shadow.any_hit:
            sampler = sampler_at(key, u32(index))
            if job.independent:
                sampler = independent_sampler(sampler)
            path = begin(context, _first_ray(context, pixel, sampler), solids, allotment.importance)
            path.first_note, path.pixel = work.first_note, job.first_pixel + work.pixel
        extend(context, path, solids, sampler, stack)
        if not path.alive and not path.shadow.any_hit:
            if is_finite(path.radiance.x + path.radiance.y + path.radiance.z):
                sample += gathered(scene.features, path)
            else:
                sample[3] += path.alpha
                context.counters[NON_FINITE] += 1
            index, left = index + 1, left - 1
            if left == 0:
                total += sample / allotment.paths
                sample, left = ti.Vector([0.0] * total.n), allotment.paths


@ti.kernel
def add_samples(
    tasks: i32,
    features: Ref,
    nodes: Words,
    leaves: Words,
    instances: Words,
    heap: Words,
    texels: Words,
    guide: Words,
    job: Words,
    allotments: Words,
    sums: Floats,
    notes: Floats,
    counters: Words,
) -> Nothing:
    """`sums` has a row of `tasks` values for each channel."""
    ti.loop_config(block_dim=ti.static(group_size()))
    for task in range(tasks):
        context = ti.static(
            Context(SceneView(features, nodes, leaves, instances, heap, texels), guide, job, notes, counters)
        )
        work = _work_of(context.job, task)
        if work.samples.x < work.samples.y:
            total = ti.Vector([sums[row * tasks + work.slot] for row in range(ti.static(channels(features)))])
            _add_paths(context, work, ti.static(Table(allotments, ALLOTMENT))[work.pixel], total)
            for row in ti.static(range(total.n)):
                sums[row * tasks + work.slot] = total[row]
        if ti.static(not on_cpu()):
            counters[FINISHED] += loops_still_run(context.job.width)
