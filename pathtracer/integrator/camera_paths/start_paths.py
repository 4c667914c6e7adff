"""Starts a path from the camera in each lane whose last one has ended."""

from typing import Any

from pathtracer.compute.lanes import for_first, visit
from pathtracer.compute.records import Table
from pathtracer.compute.types import (
    ArrayRef,
    FeaturesRef,
    JobRef,
    Lane,
    Ref,
    ValueRef,
    WaveRef,
    f32,
    i32,
    ti,
    u32,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import FAR, normalize, project
from pathtracer.film.filters import QUANTILES
from pathtracer.geometry.motion import between_keys, turned
from pathtracer.geometry.ray import Ray
from pathtracer.integrator.core.job import CAMERA_KEYS_WORD, FILTER_WORD, PAIRING_WORD
from pathtracer.integrator.core.state import LightAovs, Matte
from pathtracer.integrator.glass import medium_stack, panes
from pathtracer.integrator.glass.ior_stack import AT_CAMERA
from pathtracer.packed.camera import camera_ray
from pathtracer.sampling.sobol import (
    CAMERA,
    CameraNumbers,
    Sampler,
    camera_numbers,
    independent_sampler,
    pairing_index,
    sampler_at,
)

# Few lanes start a path at a time, so their camera rays are made side by side, in the order of their queue.
NewPath: Any = ti.types.struct(
    pixel=ti.math.ivec2, key=u32, index=i32, pairing=u32, sampler=Sampler, numbers=CameraNumbers, ray=Ray
)


@ti.func
def _tails(job: JobRef, to_edge: ti.math.ivec2) -> vec2:
    return ti.select(to_edge == 0, job.filter_tails.x, ti.select(to_edge == 1, job.filter_tails.y, 0.0))


@ti.func
def _filter_offset(words: ArrayRef, u: f32) -> f32:
    cell = ti.min(i32(u * QUANTILES), QUANTILES - 1)
    low = ti.bit_cast(words[FILTER_WORD + cell], f32)
    return low + (ti.bit_cast(words[FILTER_WORD + cell + 1], f32) - low) * (u * QUANTILES - cell)


@ti.func
def sampled_ray(features: FeaturesRef, job: JobRef, words: ArrayRef, pixel: ValueRef, numbers: Ref) -> Ray:
    """`words` are the job's, and `numbers` are `CameraNumbers`."""
    cut = _tails(job, pixel)
    u = cut + numbers.film * (1 - cut - _tails(job, job.last_pixel - pixel))
    ray = camera_ray(
        job.camera, pixel, vec2(_filter_offset(words, u.x), _filter_offset(words, u.y)), numbers.lens
    )
    if ti.static(features.paths.moving_camera):
        keys = ti.static(Table(words, ("f4", 3), 1))
        pose = between_keys(keys, CAMERA_KEYS_WORD, job.camera_segments, numbers.time)
        axes = job.camera.axes
        ray.origin = pose.translation + turned(pose, project(axes, ray.origin - job.camera.position))
        ray.direction = normalize(turned(pose, project(axes, ray.direction)))
    return ray


@ti.func
def _request_ray(wave: WaveRef, lane: Lane) -> None:
    task, new = wave.tasks[lane], wave.new_paths[wave.starting.position]
    new.pixel, new.key, new.index = task.pixel, task.key, task.index
    new.pairing = u32(wave.job_words[PAIRING_WORD + pairing_index(task.index, CAMERA)])


@ti.func
def _sample_camera(wave: WaveRef, index: Lane) -> None:
    new = wave.new_paths[index]
    sampler = sampler_at(new.key, u32(new.index))
    if wave.job.independent:
        sampler = independent_sampler(sampler)
    new.sampler, new.numbers = sampler, camera_numbers(sampler, new.pairing)


@ti.func
def _generate_ray(wave: WaveRef, index: Lane) -> None:
    new = wave.new_paths[index]
    new.ray = sampled_ray(wave.features, wave.job, wave.job_words, new.pixel, new.numbers)


@ti.func
def _begin_path(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    position = wave.starting.position
    path.sampler, path.ray = wave.new_paths.sampler.load(position), wave.new_paths.ray.load(position)
    if ti.static(wave.features.bvh.moving):
        wave.traversal.times[lane] = wave.new_paths[position].numbers.time
    reset_path(wave, lane)


@ti.func
def reset_path(wave: WaveRef, lane: Lane) -> None:
    """What every vertex sets before it is read is left as it is."""
    path = wave.paths[lane]
    path.alive, path.has_ray, path.is_last, path.unshadowed = True, True, False, False
    path.bounces = 0
    path.pdf = FAR
    path.note = -1
    path.throughput = vec3(1)
    path.eta_scale = 1
    path.likelihood = wave.tasks[lane].paths
    path.radiance = vec3(0)
    path.alpha = 1
    path.cell = wave.job.guide.cells
    path.chances = wave.job.guide.chances
    path.sky_share = 0
    if ti.static(wave.features.bsdf.transmissive):
        path.absorption = wave.job.absorption
        path.solids = AT_CAMERA
    if ti.static(wave.features.bsdf.dispersive):
        path.wavelength = 0
    if ti.static(wave.features.surface.panes):
        panes.reset(wave, lane)
    if ti.static(wave.features.surface.panes or wave.features.media.present):
        path.travelled = 0
    if ti.static(wave.features.media.present):
        medium_stack.reset(wave, lane)
    if ti.static(wave.features.paths.gathers_photons):
        wave.gathered[lane].caustic = False
        wave.gathered[lane].has_scattered = False
    if ti.static(wave.features.surface.flagged):
        wave.interactions[lane].coords.object = 0  # the last one that it met
    if ti.static(wave.features.paths.composited):
        path.matte = Matte()
    if ti.static(wave.features.paths.light_aovs):
        path.diffuse_share = vec3(0)
        path.layers = LightAovs(0)


@ti.func
def start_paths(wave: WaveRef) -> None:
    visit(wave.starting, _request_ray, wave, False)
    for_first(wave.starting.count, _sample_camera, wave)
    for_first(wave.starting.count, _generate_ray, wave)
    visit(wave.starting, _begin_path, wave, True)
