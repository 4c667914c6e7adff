"""Starts the paths that a sample takes before its ordinary ones: one for each splat, and one for each connection.

Each of them ends with a ray that is aimed at a light vertex, and is shaded there as any other path would be. So the
vertex needs no material of its own, and a pixel takes its splats itself, in a fixed order.
"""

from typing import Any

from pathtracer.compute.records import Table
from pathtracer.compute.types import Lane, WaveRef, f32, i32, ti, u32
from pathtracer.integrator.core.light_vertices import SPLAT, SPLAT_WORDS, light_vertex, set_of
from pathtracer.packed.camera import path_ray
from pathtracer.sampling.sobol import mix

ORDINARY, CONNECTS, SPLATS = range(3)

# Once the sample `is_planned`, it has so many extra paths `left`, and its splats lie from `first_splat` on. The path's
# ray is aimed at the light `vertex` with that address, or at none, and `gain` multiplies that vertex's flux.
ExtraPath: Any = ti.types.struct(
    kind=i32, is_planned=i32, left=i32, first_splat=i32, vertex=i32, gain=f32, has_joined=i32
)


@ti.func
def _plan_sample(wave: WaveRef, lane: Lane) -> None:
    """The samples that share a set take the pixel's splats in turn."""
    task, extra, techniques = wave.tasks[lane], wave.extra_paths[lane], wave.job.guide.techniques
    extra.is_planned, extra.left = True, techniques.connections
    if techniques.splatting > 0:
        splats = set_of(wave, lane).splats
        bucket = splats.starts + task.pixel.y * (wave.job.last_pixel.x + 1) + task.pixel.x
        turn = (ti.raw_div(task.index, task.paths) + i32(mix(task.key) >> 8)) & (techniques.depth - 1)
        first = wave.guide.words[bucket] + turn
        extra.left += ti.raw_div(
            wave.guide.words[bucket + 1] - first + techniques.depth - 1, techniques.depth
        )
        extra.first_splat = splats.vertices + first * SPLAT_WORDS


@ti.func
def choose_kind(wave: WaveRef, lane: Lane) -> u32:
    """Decides what the lane's next path is for, and returns the key of its random numbers."""
    task = wave.tasks[lane]
    key = task.key
    if ti.static(wave.features.paths.bidirectional):
        extra, techniques = wave.extra_paths[lane], wave.job.guide.techniques
        if not extra.is_planned:
            _plan_sample(wave, lane)
        extra.kind, extra.vertex, extra.has_joined = ORDINARY, 0, False
        if extra.left > techniques.connections:
            skipped = (extra.left - techniques.connections - 1) * techniques.depth
            extra.kind, extra.vertex = SPLATS, extra.first_splat + skipped * SPLAT_WORDS
            extra.gain = techniques.depth * task.paths
        elif extra.left > 0:
            extra.kind, extra.gain = CONNECTS, task.paths / techniques.connections
        key = ti.select(extra.left > 0, mix(key + u32(extra.left)), key)
    return key


@ti.func
def aim_at_vertex(wave: WaveRef, lane: Lane) -> None:
    """Gives a ray that points at its light vertex that vertex's wavelength and, in a medium, its end."""
    path, vertex = wave.paths[lane], light_vertex(wave, wave.extra_paths[lane].vertex)
    if ti.static(wave.features.bsdf.dispersive):
        path.wavelength = vertex.wavelength
    if ti.static(wave.features.media.present):
        if vertex.normal.norm_sqr() == 0:
            distance = (vertex.position - path.ray.origin).norm()
            path.alive &= i32(path.ray.near < distance < path.ray.far)
            path.has_ray, path.ray.far = path.alive, distance


@ti.func
def aim_at_splat(wave: WaveRef, lane: Lane) -> None:
    """Replaces the camera's ray, if the path is for a splat."""
    if ti.static(wave.features.paths.bidirectional):
        path, extra = wave.paths[lane], wave.extra_paths[lane]
        if extra.kind == SPLATS:
            splat = ti.static(Table(wave.guide.words, SPLAT, 1))[extra.vertex]
            path.ray = path_ray(
                wave.features.paths.distorted,
                wave.job.camera,
                wave.tasks[lane].pixel,
                splat.place,
                splat.lens,
            )
            path.time = splat.vertex.time
            aim_at_vertex(wave, lane)
