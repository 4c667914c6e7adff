"""The source that starts paths at the camera."""

import math
from typing import Any

import numpy as np

from pathtracer.compute.lanes import for_first, visit
from pathtracer.compute.records import Table, struct_of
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
)
from pathtracer.compute.vectors import normalize, project
from pathtracer.film.filters import QUANTILES
from pathtracer.geometry.motion import between_keys, turned
from pathtracer.geometry.ray import Ray
from pathtracer.integrator.bidirectional.extra_paths import aim_at_splat, choose_kind
from pathtracer.integrator.core.interfaces import Source
from pathtracer.integrator.core.interior_probe import probe_interiors, request_probe
from pathtracer.integrator.core.job import CAMERA_KEYS_WORD, FILTER_WORD, PAIRING_WORD
from pathtracer.integrator.core.light_vertices import TIME_SLICES, set_of, sliced_time
from pathtracer.integrator.core.start import begin_path
from pathtracer.packed.camera import path_ray
from pathtracer.sampling.sobol import (
    CAMERA,
    CameraNumbers,
    Sampler,
    camera_numbers,
    independent_sampler,
    pairing_index,
    sampler_at,
)
from pathtracer.scene.camera import Camera, image_plane, lens_distortion, widest_ideal_radius
from pathtracer.scene.settings import FILTER_REACH
from pathtracer.scene.transform import box_corners

# Few lanes start a path at a time, so their camera rays are made side by side, in the order of their queue.
NewPath: Any = ti.types.struct(
    pixel=ti.math.ivec2,
    key=u32,
    index=i32,
    pairing=u32,
    slices=struct_of(TIME_SLICES),
    sampler=Sampler,
    numbers=CameraNumbers,
    ray=Ray,
)


def start_corners(camera: Camera, size: tuple[int, int], keys: np.ndarray | None) -> np.ndarray:
    """Returns the eight corners of a box in which all the camera's rays start, for each of its `keys` if it moves."""
    if camera.projection in ("equirectangular", "fisheye"):
        box = np.outer([-1, 1], [camera.near + camera.lens_radius] * 3)
    else:
        centre, pixel = image_plane(camera, size)
        film = (np.maximum(np.abs(centre), np.abs(np.subtract(size, centre))) + FILTER_REACH) * pixel
        if camera.is_distorted and (distortion := lens_distortion(camera)):
            # The pilot's coarse frame may pass the fold, where its rays stop at the reach.
            film = np.full(2, widest_ideal_radius(camera, size) or distortion.reach)
        focus = camera.focus_distance or math.dist(camera.target, camera.position)
        lens = camera.lens_radius * (1 + camera.near / focus)
        half = lens + film * (1 if camera.projection == "orthographic" else camera.near)
        box = np.array([[*-half, camera.near], [*half, camera.near]])
    poses = np.vstack([camera.axes(), camera.position])[None] if keys is None else keys
    return (box_corners(box) @ poses[:, :3] + poses[:, 3:]).reshape(-1, 3)


@ti.func
def _tails(job: JobRef, to_edge: ti.math.ivec2) -> vec2:
    """Returns the weight to cut from the filter of a pixel that lies so far from the image's edge, along each axis."""
    return ti.select(to_edge == 0, job.filter_tails.x, ti.select(to_edge == 1, job.filter_tails.y, 0.0))


@ti.func
def _filter_offset(words: ArrayRef, u: f32) -> f32:
    cell = ti.min(i32(u * QUANTILES), QUANTILES - 1)
    low = ti.bit_cast(words[FILTER_WORD + cell], f32)
    return low + (ti.bit_cast(words[FILTER_WORD + cell + 1], f32) - low) * (u * QUANTILES - cell)


@ti.func
def sampled_ray(features: FeaturesRef, job: JobRef, words: ArrayRef, pixel: ValueRef, numbers: Ref) -> Ray:
    """Returns the camera's ray for those `CameraNumbers`, with the pixel filter sampled. `words` are the job's."""
    cut = _tails(job, pixel)
    u = cut + numbers.film * (1 - cut - _tails(job, job.last_pixel - pixel))
    offset = vec2(_filter_offset(words, u.x), _filter_offset(words, u.y))
    ray = path_ray(features.paths.distorted, job.camera, pixel, offset, numbers.lens)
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
    new.pixel, new.key, new.index = task.pixel, choose_kind(wave, lane), task.index
    new.pairing = u32(wave.job_words[PAIRING_WORD + pairing_index(task.index, CAMERA)])
    if ti.static(wave.features.paths.bidirectional and wave.features.moves):
        if wave.job.guide.techniques.sets:
            times = set_of(wave, lane).times
            new.slices.count, new.slices.phase = times.count, times.phase


@ti.func
def _sample_camera(wave: WaveRef, index: Lane) -> None:
    new = wave.new_paths[index]
    sampler = sampler_at(new.key, u32(new.index))
    if wave.job.independent:
        sampler = independent_sampler(sampler)
    new.sampler, new.numbers = sampler, camera_numbers(sampler, new.pairing)
    if ti.static(wave.features.paths.bidirectional and wave.features.moves):
        new.numbers.time = sliced_time(new.numbers.time, new.slices)


@ti.func
def _generate_ray(wave: WaveRef, index: Lane) -> None:
    new = wave.new_paths[index]
    new.ray = sampled_ray(wave.features, wave.job, wave.job_words, new.pixel, new.numbers)


@ti.func
def _begin_path(wave: WaveRef, lane: Lane) -> None:
    position = wave.starting.position
    ray, time = wave.new_paths.ray.load(position), wave.new_paths[position].numbers.time
    interiors = 0 if ti.static(wave.features.paths.probes_interior) else wave.job.interior_count
    begin_path(wave, lane, wave.new_paths.sampler.load(position), time, interiors)
    wave.paths[lane].ray = ray
    aim_at_splat(wave, lane)
    if ti.static(wave.features.paths.distorted):
        if wave.paths[lane].ray.far == 0:  # Outside the image circle a path ends at once, black and opaque.
            wave.paths[lane].alive, wave.paths[lane].has_ray = False, False
    if ti.static(wave.has_interiors):
        wave.paths[lane].travelled = wave.paths[lane].ray.near
    request_probe(wave, lane, wave.paths[lane].ray)


@ti.func
def _start_paths(wave: WaveRef) -> None:
    visit(wave.starting, _request_ray, wave, False)
    for_first(wave.starting.count, _sample_camera, wave)
    for_first(wave.starting.count, _generate_ray, wave)
    visit(wave.starting, _begin_path, wave, True)
    probe_interiors(wave)


CAMERA_SOURCE = Source(_start_paths)
