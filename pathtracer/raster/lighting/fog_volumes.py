"""The regions that the rasterizer fills with media. As in engines, each is a box or an ellipsoid."""

import numpy as np

from pathtracer.analysis.bounds import world_bounds
from pathtracer.analysis.volumes import Volume, box_around, is_ellipsoid
from pathtracer.compute.records import Heap
from pathtracer.compute.types import LightingRef, Ref, Vec3Ref, f32, ti, vec2, vec3
from pathtracer.compute.vectors import FAR, dot
from pathtracer.media import grid
from pathtracer.media.pack import MediumPacker
from pathtracer.media.types import GRID
from pathtracer.scene.scene import Scene

_EVERYWHERE, _BOX, _ELLIPSOID = range(3)
_LIGHT_STEPS = 12  # through a grid
# `to_box` and `corner` are as in MEDIUM. `reach` is the length within which most steps through an endless one lie.
FOG_VOLUME = np.dtype(
    [("medium", "i4"), ("shape", "i4"), ("to_box", "f4", (3, 3)), ("corner", "f4", 3), ("reach", "f4")]
)
VOLUME_WORDS = FOG_VOLUME.itemsize // 4


def pack_fog_volumes(
    scene: Scene, volumes: list[Volume], heap: Heap, origin: np.ndarray
) -> tuple[int, int, int]:
    """Their address, their count, and the address of their voxels. The largest come first."""
    packer = MediumPacker(heap, origin)
    records, sizes = np.zeros(len(volumes), FOG_VOLUME), np.full(len(volumes), np.inf)
    for index, (record, volume) in enumerate(zip(records, volumes, strict=True)):
        record["medium"] = packer.add(volume)
        if volume.object is None:
            record["reach"] = np.linalg.norm(np.subtract(*world_bounds(scene))) or 1
        else:
            item = scene.objects[volume.object]
            box = item.transform @ box_around(item.mesh)
            record["shape"] = _ELLIPSOID if is_ellipsoid(item.mesh) else _BOX
            sizes[index], record["reach"] = abs(np.linalg.det(box)), FAR
            record["to_box"], record["corner"] = np.linalg.pinv(box[:3, :3]).T, box[:3, 3] - origin
    kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return heap.add(records[kept]), len(kept), heap.add(packer.voxels())


@ti.func
def stretch_in(lighting: LightingRef, volume: Ref, origin: Vec3Ref, direction: Vec3Ref, end: f32) -> vec2:
    stretch = vec2(0, end)
    if volume.shape != _EVERYWHERE:
        ray = grid.in_box(volume, origin, direction)
        stretch = grid.clipped(ray, 0, end)
        if volume.shape == _ELLIPSOID:
            speed = dot(ray.direction, ray.direction)
            along = dot(0.5 - ray.origin, ray.direction) / speed
            aside = ray.origin + along * ray.direction - 0.5
            half = ti.sqrt(ti.max(0.25 - dot(aside, aside), 0) / speed)
            stretch = ti.min(ti.max(along + vec2(-half, half), 0), end)
    medium = lighting.media.records[volume.medium]
    if medium.filling.is_bounded:
        stretch = grid.clipped(grid.in_box(medium, origin, direction), stretch.x, stretch.y)
    return stretch


@ti.func
def through_fog(lighting: LightingRef, origin: Vec3Ref, direction: Vec3Ref, distance: f32) -> vec3:
    """The transmittance toward a light. Volumes that overlap add up here."""
    depth = vec3(0)
    for index in range(lighting.contents.volume_count):
        volume = lighting.volumes[lighting.contents.volumes + index * VOLUME_WORDS]
        medium = lighting.media.records[volume.medium]
        start, end = stretch_in(lighting, volume, origin, direction, distance)
        density = vec3(1)
        if medium.filling.kind == GRID and start < end:
            ray = grid.in_box(medium, origin, direction)
            density = vec3(0)
            for step in range(_LIGHT_STEPS):  # shorter near the point, whose own surroundings matter most
                share = (step + 0.5) / _LIGHT_STEPS
                point = ray.origin + (start + (end - start) * share * share) * ray.direction
                density += grid.density_at(lighting.media, medium, point) * (2 * share / _LIGHT_STEPS)
        depth += ti.min(medium.filling.extinction * density * (end - start), 1e3)
    return ti.exp(-depth)
