"""Starts a path from the camera in each lane whose last one has ended."""

from pathtracer.backend import Ref, f32, i32, ti, u32, vec2, vec3
from pathtracer.device.camera import camera_ray
from pathtracer.film.filters import QUANTILES
from pathtracer.integrator.ior_stack import AT_CAMERA
from pathtracer.integrator.job import FILTER_WORD
from pathtracer.integrator.state import PathState
from pathtracer.lanes import assign_where, for_all
from pathtracer.sampling.sobol import camera_numbers, independent_sampler, sampler_at
from pathtracer.vectors import FAR


@ti.func
def _tails(job: Ref, to_edge: ti.math.ivec2) -> vec2:
    return ti.select(to_edge == 0, job.filter_tails.x, ti.select(to_edge == 1, job.filter_tails.y, 0.0))


@ti.func
def _filter_offset(wave: Ref, u: f32) -> f32:
    cell = ti.min(i32(u * QUANTILES), QUANTILES - 1)
    low = ti.bit_cast(wave.job_words[FILTER_WORD + cell], f32)
    return low + (ti.bit_cast(wave.job_words[FILTER_WORD + cell + 1], f32) - low) * (u * QUANTILES - cell)


@ti.func
def _start_path(wave: Ref, lane: Ref) -> None:
    job, task = wave.job, wave.tasks[lane]
    sampler, pixel = sampler_at(task.key, u32(task.index)), task.pixel
    if job.independent:
        sampler = independent_sampler(sampler)
    numbers, cut = camera_numbers(sampler), _tails(job, pixel)
    u = cut + numbers.film * (1 - cut - _tails(job, job.last_pixel - pixel))
    offset = vec2(_filter_offset(wave, u.x), _filter_offset(wave, u.y))
    path = PathState(alive=True, sampler=sampler, pdf=FAR, throughput=vec3(1), eta_scale=1, alpha=1, note=-1)
    path.ray, path.cell = camera_ray(job.camera, pixel, offset, numbers.lens), job.guide.cells
    path.absorption, path.solids = job.absorption, AT_CAMERA
    starts = task.busy and not wave.paths[lane].alive
    assign_where(starts, wave.paths[lane], path)


@ti.func
def start_paths(wave: Ref) -> None:
    for_all(_start_path, wave)
