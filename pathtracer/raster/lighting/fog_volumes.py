"""The regions that the rasterizer fills with media. As in engines, each is a box or an ellipsoid."""

import numpy as np

from pathtracer.analysis.bounds import world_bounds
from pathtracer.analysis.translucency import thick_absorptance
from pathtracer.analysis.volumes import Volume, box_around, is_ellipsoid
from pathtracer.compute.records import Heap
from pathtracer.compute.types import Direction3Ref, LightingRef, Point3Ref, Ref, Spectrum, f32, ti, vec2
from pathtracer.compute.vectors import FAR, dot
from pathtracer.media import grid
from pathtracer.media.pack import MediumPacker
from pathtracer.media.types import GRID
from pathtracer.scene.scene import Scene

_EVERYWHERE, _BOX, _ELLIPSOID = range(3)
_LIGHT_STEPS = 12  # The way to a light takes this many steps through a grid.
# `to_box` and `corner` are as in MEDIUM. Most steps through an endless volume lie within its `reach`.
# `is_material` marks a medium that is part of a material's look, and `lost` is its `thick_absorptance`.
FOG_VOLUME = np.dtype(
    [
        ("medium", "i4"),
        ("shape", "i4"),
        ("to_box", "f4", (3, 3)),
        ("corner", "f4", 3),
        ("reach", "f4"),
        ("is_material", "i4"),
        ("lost", "f4", 3),
    ]
)


def pack_fog_volumes(
    scene: Scene, volumes: list[Volume], heap: Heap, origin: np.ndarray
) -> tuple[int, int, int]:
    """Packs the volumes, the largest first. Returns their address, their count and the address of their voxels."""
    packer = MediumPacker(heap, origin)
    records, sizes = np.zeros(len(volumes), FOG_VOLUME), np.full(len(volumes), np.inf)
    for index, (record, volume) in enumerate(zip(records, volumes, strict=True)):
        record["medium"] = packer.add(volume)
        if volume.object is None:
            record["reach"] = np.linalg.norm(np.subtract(*world_bounds(scene))) or 1
        else:
            item = scene.objects[volume.object]
            record["is_material"], record["lost"] = item.medium is None, thick_absorptance(volume.medium)
            box = item.transform @ box_around(item.mesh)
            record["shape"] = _ELLIPSOID if is_ellipsoid(item.mesh) else _BOX
            sizes[index], record["reach"] = abs(np.linalg.det(box)), FAR
            record["to_box"], record["corner"] = np.linalg.pinv(box[:3, :3]).T, box[:3, 3] - origin
    kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return heap.add(records[kept]), len(kept), heap.add(packer.voxels())


@ti.func
def interval_in(
    lighting: LightingRef, volume: Ref, origin: Point3Ref, direction: Direction3Ref, end: f32
) -> vec2:
    """Gives the distances at which a ray enters and leaves the volume, limited to between 0 and `end`."""
    interval = vec2(0, end)
    if volume.shape != _EVERYWHERE:
        ray = grid.in_box(volume, origin, direction)
        interval = grid.clipped(ray, 0, end)
        if volume.shape == _ELLIPSOID:
            speed = dot(ray.direction, ray.direction)
            along = dot(0.5 - ray.origin, ray.direction) / speed
            aside = ray.origin + along * ray.direction - 0.5
            half = ti.sqrt(ti.max(0.25 - dot(aside, aside), 0) / speed)
            interval = ti.min(ti.max(along + vec2(-half, half), 0), end)
    medium = lighting.media.records[volume.medium]
    if medium.properties.is_bounded:
        interval = grid.clipped(grid.in_box(medium, origin, direction), interval.x, interval.y)
    return interval


@ti.func
def fog_transmittance(
    lighting: LightingRef, origin: Point3Ref, direction: Direction3Ref, distance: f32
) -> Spectrum:
    """Gives the transmittance toward a light. Here the densities of volumes that overlap add up."""
    depth = Spectrum(0)
    for index in range(lighting.contents.volume_count):
        volume = lighting.volumes[index]
        medium = lighting.media.records[volume.medium]
        start, end = interval_in(lighting, volume, origin, direction, distance)
        density = Spectrum(1)
        if medium.properties.kind == GRID and start < end:
            ray = grid.in_box(medium, origin, direction)
            density = Spectrum(0)
            # The steps are shorter near the point, whose own surroundings matter most.
            for step in range(_LIGHT_STEPS):
                fraction = (step + 0.5) / _LIGHT_STEPS
                point = ray.origin + (start + (end - start) * fraction * fraction) * ray.direction
                density += grid.density_at(lighting.media, medium, point) * (2 * fraction / _LIGHT_STEPS)
        depth += ti.min(medium.properties.extinction * density * (end - start), 1e3)
    return ti.exp(-depth)
