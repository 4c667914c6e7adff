"""Hands out the work. A lane keeps a task until all its paths have ended, and then takes the next.

A task is one replicate of one block of one pixel or, in the pilot, one path. It has its own place in the sums and
adds its samples in order, so nothing depends on which lane or thread takes it.
"""

from typing import Any

from pathtracer.backend import Ref, f32, i32, on_cpu, ti, u32
from pathtracer.film.film import NON_FINITE
from pathtracer.film.sums import BLOCK, REPLICATES
from pathtracer.integrator.job import NEXT_TASK
from pathtracer.lanes import any_of, fill, visit
from pathtracer.pilot.records import NOTED_VERTICES
from pathtracer.sampling.sobol import sequence_key

# The tasks that a thread of the CPU takes at a time: a cache line of each row of the sums.
_BATCH = 16 * REPLICATES

# The tasks that a thread has taken and not yet begun, out of `total`.
_Batch: Any = ti.types.struct(next=i32, end=i32, total=i32)
# `pixel` counts from the launch's first. `samples` are the first and the end, within the replicate.
_Work: Any = ti.types.struct(pixel=i32, replicate=i32, samples=ti.math.ivec2, slot=i32, first_note=i32)


def task_type(channels: int) -> Any:
    values = ti.types.vector(channels, f32)
    return ti.types.struct(
        busy=i32,
        due=i32,  # whether the lane needs its next path
        pixel=ti.math.ivec2,
        pixel_number=i32,  # in the window
        key=u32,
        index=i32,  # of the path under way, in the sequence of that key
        end=i32,
        paths=i32,  # in a sample
        paths_left=i32,
        importance=f32,
        slot=i32,  # its place in each channel's row of the sums
        first_note=i32,  # below 0 unless it is the pilot's
        non_finite=i32,
        sample=values,
        total=values,
    )


@ti.func
def pixel_of(job: Ref, index: i32) -> ti.math.ivec2:
    number = job.first_pixel + index
    row = ti.raw_div(number, job.width)
    return job.corner + ti.Vector([number - row * job.width, row])


@ti.func
def _work_of(job: Ref, number: i32) -> _Work:
    row = number // REPLICATES
    block, replicate = ti.raw_div(row, job.pixels), number - row * REPLICATES
    start, pixel = (job.first_sample // BLOCK + block) * BLOCK, row - block * job.pixels
    span = ti.Vector([ti.max(start, job.first_sample), ti.min(start + BLOCK, job.end_sample)])
    slot = (block * REPLICATES + replicate) * job.pixels + pixel
    work = _Work(pixel, replicate, (span + (REPLICATES - 1 - replicate)) // REPLICATES, slot, -1)
    if job.pilot_paths > 0:
        pixel = ti.raw_div(number, job.pilot_paths)
        first = job.first_sample + number - pixel * job.pilot_paths
        work = _Work(pixel, 0, first + ti.Vector([0, 1]), number, number * NOTED_VERTICES)
    return work


@ti.func
def _begin(wave: Ref, task: Ref, work: Ref, row_size: Ref) -> None:
    allotment, pixel = wave.allotments[work.pixel], pixel_of(wave.job, work.pixel)
    task.busy, task.pixel, task.pixel_number = True, pixel, wave.job.first_pixel + work.pixel
    task.key = sequence_key(wave.job.seed, pixel.x, pixel.y, work.replicate)
    task.index, task.end = work.samples * allotment.paths
    task.paths, task.paths_left, task.importance = allotment.paths, allotment.paths, allotment.importance
    task.slot, task.first_note, task.non_finite = work.slot, work.first_note, 0
    task.total = ti.Vector([wave.sums[row * row_size + work.slot] for row in range(ti.static(task.total.n))])


@ti.func
def _end(wave: Ref, task: Ref, row_size: Ref) -> None:
    total = task.total
    for row in ti.static(range(total.n)):
        wave.sums[row * row_size + task.slot] = total[row]
    if task.non_finite > 0:
        wave.counters[NON_FINITE] += task.non_finite
    task.busy = False


@ti.func
def _next_path(context: Ref, lane: Ref) -> None:
    wave, batch = ti.static(context)
    task = wave.tasks[lane]
    if task.busy and task.index == task.end:
        _end(wave, task, batch.total)
    while not task.busy and batch.next < batch.end:
        work = _work_of(wave.job, batch.next)
        if work.samples.x < work.samples.y:
            _begin(wave, task, work, batch.total)
        batch.next += 1
        if ti.static(on_cpu()):
            if batch.next == batch.end:
                _take_batch(wave, batch)
    wave.starting.push(lane, task.busy)


@ti.func
def _take_batch(wave: Ref, batch: Ref) -> None:
    batch.next = ti.atomic_add(wave.counters[NEXT_TASK], _BATCH)
    batch.end = ti.min(batch.next + _BATCH, batch.total)


@ti.func
def first_batch(wave: Ref, thread: i32, total: i32) -> _Batch:
    """A GPU has a thread for each task."""
    batch = _Batch(thread, thread + 1, total)
    if ti.static(on_cpu()):
        _take_batch(wave, batch)
    return batch


@ti.func
def assign_tasks(wave: Ref, batch: Ref) -> i32:
    """Queues the lanes that are `starting` a path, and stores the sums of the tasks that have ended.

    Returns whether any lane has work.
    """
    fill(wave.queue, wave.tasks.due)
    visit(wave.queue, _next_path, (wave, batch), True)
    return any_of(wave.tasks.busy, wave)
