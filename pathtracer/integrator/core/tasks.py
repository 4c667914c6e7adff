"""Hands out the work. A lane keeps a task until all its paths have ended, and then takes the next.

A task is one replicate of one block of one pixel or, for the pilot and for light paths, one path. It has its own
place in the sums and adds its samples in order, so nothing depends on which lane or thread takes it.
"""

from typing import Any

from pathtracer.compute.backend import on_cpu
from pathtracer.compute.lanes import any_of, fill, visit
from pathtracer.compute.types import Constant, JobRef, Lane, Ref, WaveRef, f32, i32, ti, u32
from pathtracer.film.film import NON_FINITE
from pathtracer.film.sums import BLOCK_DEPTH
from pathtracer.integrator.core.job import NEXT_TASK
from pathtracer.options.path import MAX_REPLICATES
from pathtracer.pilot.records import RECORDED_VERTICES
from pathtracer.sampling.sobol import sequence_key

_BATCH = 32  # A thread of the CPU takes so many tasks at a time.

# A thread has taken the tasks from `next` to `end`, out of the `total`, and has not yet begun them.
_Batch: Any = ti.types.struct(next=i32, end=i32, total=i32)
# `rank` is the index of the pixel's budget. `samples` are the first index and the end, within the replicate.
_Work: Any = ti.types.struct(rank=i32, replicate=i32, samples=ti.math.ivec2, slot=i32, first_record=i32)


def task_type(channels: int) -> Any:
    values = ti.types.vector(channels, f32)
    return ti.types.struct(
        busy=i32,
        due=i32,  # The lane needs its next path.
        pixel=ti.math.ivec2,
        pixel_number=i32,  # This counts within the window.
        key=u32,
        index=i32,  # This numbers the path under way, in the sequence of that key.
        end=i32,
        paths=i32,  # A sample is the mean of so many paths.
        paths_left=i32,
        repeats=i32,  # The last path is being traced again, without the objects that shade a catcher.
        importance=f32,
        slot=i32,  # This is its place in each channel's row of the sums.
        first_record=i32,  # This is negative unless the path records its vertices.
        non_finite=i32,
        sample=values,
        total=values,
    )


@ti.func
def pixel_of(job: JobRef, index: i32) -> ti.math.ivec2:
    number = job.first_pixel + index
    row = ti.raw_div(number, job.width)
    return job.corner + ti.Vector([number - row * job.width, row])


@ti.func
def key_of(job: JobRef, pixel: ti.math.ivec2, replicate: i32) -> u32:
    """Another count of replicates deals other samples to each, so it has sequences of its own."""
    return sequence_key(job.seed, pixel.x, pixel.y, job.replicates * MAX_REPLICATES + replicate)


@ti.func
def _work_of(wave: WaveRef, number: i32) -> _Work:
    job = wave.job
    rank = ti.raw_div(number, job.tasks_of_pixel)
    part = number - rank * job.tasks_of_pixel
    work = _Work()
    if job.records_vertices or ti.static(wave.features.paths.from_light):
        slot = wave.budgets[rank].pixel * job.tasks_of_pixel + part
        work = _Work(rank, 0, job.first_sample + part + ti.Vector([0, 1]), slot, slot * RECORDED_VERTICES)
    else:
        block = ti.raw_div(part, job.replicates)
        size = BLOCK_DEPTH * job.replicates
        replicate = part - block * job.replicates
        start = (ti.raw_div(job.first_sample, size) + block) * size
        span = ti.Vector([ti.max(start, job.first_sample), ti.min(start + size, job.end_sample)])
        samples = ti.raw_div(span + (job.replicates - 1 - replicate), job.replicates)
        work = _Work(rank, replicate, samples, part * job.pixels + wave.budgets[rank].pixel, -1)
    return work


@ti.func
def _begin(wave: WaveRef, task: Ref, work: Ref, row_size: Constant) -> None:
    budget = wave.budgets[work.rank]
    pixel = pixel_of(wave.job, budget.pixel)
    task.busy, task.pixel, task.pixel_number = True, pixel, wave.job.first_pixel + budget.pixel
    task.key = key_of(wave.job, pixel, work.replicate)
    task.index, task.end = work.samples * budget.paths
    task.paths, task.paths_left, task.importance = budget.paths, budget.paths, budget.importance
    task.slot = work.slot
    task.first_record = work.first_record
    task.non_finite = 0
    task.total = ti.Vector([wave.sums[row * row_size + work.slot] for row in range(ti.static(task.total.n))])


@ti.func
def _end(wave: WaveRef, task: Ref, row_size: Constant) -> None:
    total = task.total
    for row in ti.static(range(total.n)):
        wave.sums[row * row_size + task.slot] = total[row]
    if task.non_finite > 0:
        wave.counters[NON_FINITE] += task.non_finite
    task.busy = False


@ti.func
def _next_path(context: Ref, lane: Lane) -> None:
    wave, batch = ti.static(context)
    task = wave.tasks[lane]
    if task.busy and task.index == task.end:
        _end(wave, task, batch.total)
    while not task.busy and batch.next < batch.end:
        work = _work_of(wave, batch.next)
        if work.samples.x < work.samples.y:
            _begin(wave, task, work, batch.total)
        batch.next += 1
        if ti.static(on_cpu()):
            if batch.next == batch.end:
                _take_batch(wave, batch)
    wave.starting.push(lane, task.busy)


@ti.func
def _take_batch(wave: WaveRef, batch: Ref) -> None:
    batch.next = ti.atomic_add(wave.counters[NEXT_TASK], _BATCH)
    batch.end = ti.min(batch.next + _BATCH, batch.total)


@ti.func
def first_batch(wave: WaveRef, thread: i32, total: i32) -> _Batch:
    """A GPU has a thread for each task."""
    batch = _Batch(thread, thread + 1, total)
    if ti.static(on_cpu()):
        _take_batch(wave, batch)
    return batch


@ti.func
def assign_tasks(wave: WaveRef, batch: Ref) -> i32:
    """Queues the lanes that are `starting` a path, and stores the sums of the tasks that have ended.

    Returns whether any lane has work.
    """
    fill(wave.queue, wave.tasks.due)
    visit(wave.queue, _next_path, (wave, batch), True)
    return any_of(wave.tasks.busy, wave)
