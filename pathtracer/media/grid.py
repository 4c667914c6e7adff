"""Reads a grid of densities, and steps along a ray through its cells (Amanatides and Woo, 1987)."""

from typing import Any

from pathtracer.compute.types import (
    MediaRef,
    MediumRef,
    Point3,
    Point3Ref,
    Ref,
    Spectrum,
    Vec3Ref,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import FAR, combine, largest

# This ray is in the space where a medium's box is the unit cube. Its distances are still those of the world.
BoxRay: Any = ti.types.struct(origin=Point3, direction=vec3)
# The ray is in `cell` from `start` on. `exits` are where it leaves that along each axis, and `strides` are how far
# apart such exits lie. A span is the ray's part in one cell, with the least and the most density there.
March: Any = ti.types.struct(cell=ti.math.ivec3, exits=vec3, strides=vec3, start=f32, end=f32)
Span: Any = ti.types.struct(start=f32, length=f32, least=f32, most=f32)


@ti.func
def in_box(medium: MediumRef, origin: Point3Ref, direction: Vec3Ref) -> BoxRay:
    heading = combine(medium.to_box, direction)
    return BoxRay(
        combine(medium.to_box, origin - medium.corner), ti.select(abs(heading) < 1e-25, 1e-25, heading)
    )


@ti.func
def clipped(ray: Ref, start: f32, end: f32) -> vec2:
    """Returns the part of a stretch that lies in the box. If there is none, its length is 0."""
    low, high = -ray.origin / ray.direction, (1 - ray.origin) / ray.direction
    first = ti.min(ti.max(largest(ti.min(low, high)), start), end)
    return vec2(first, ti.max(ti.min(-largest(-ti.max(low, high)), end), first))


@ti.func
def density_at(media: MediaRef, medium: MediumRef, point: Point3) -> Spectrum:
    """Interpolates the grid at a point of the unit cube."""
    size, channels = medium.size, medium.channels
    place = point * medium.span - medium.inset
    within = ti.min(ti.max(place, 0), size - 1)
    low = ti.cast(within, i32)
    fraction = within - low
    if medium.is_nearest:
        fraction = ti.select(fraction < 0.5, 0.0, 1.0)
    steps = ti.select(low < size - 1, ti.Vector([1, size.x, size.x * size.y]) * channels, 0)
    first = media.first_voxel + medium.voxels + ((low.z * size.y + low.y) * size.x + low.x) * channels
    density = Spectrum(0)
    for channel in range(channels):
        rows = first + channel + ti.Vector([0, steps.y, steps.z, steps.y + steps.z])
        near = ti.Vector([media.voxels[rows[row]] for row in ti.static(range(4))])
        near += (
            ti.Vector([media.voxels[rows[row] + steps.x] for row in ti.static(range(4))]) - near
        ) * fraction.x
        ends = near.xz + (near.yw - near.xz) * fraction.y
        density = ti.select(ti.Vector([0, 1, 2]) >= channel, ends.x + (ends.y - ends.x) * fraction.z, density)
    if medium.fades:
        kept = ti.max(1 - abs(place - within), 0)
        density *= kept.x * kept.y * kept.z
    return density


@ti.func
def scale_at(media: MediaRef, address: i32, point: Point3) -> Spectrum:
    """Reads a medium's `emission_scale` or `scattering_scale` at that address, or gives 1 if that is 0."""
    scale = Spectrum(1)
    if address != 0:
        scale = density_at(media, media.records[address], point)
    return scale


@ti.func
def begin_march(medium: MediumRef, ray: Ref, stretch: vec2) -> March:
    place = (ray.origin + stretch.x * ray.direction) * medium.cell_scale
    cell = ti.min(ti.max(ti.cast(place, i32), 0), medium.cell_counts - 1)
    inverse = 1 / (ray.direction * medium.cell_scale)
    exits = stretch.x + ti.max((cell + ti.select(inverse > 0, 1, 0) - place) * inverse, 0)
    return March(cell, exits, inverse, stretch.x, stretch.y)


@ti.func
def next_span(media: MediaRef, medium: MediumRef, march: Ref) -> Span:
    """Returns the span in the current cell, and moves to the next. The march is over once `start` reaches `end`."""
    cell, counts = march.cell, medium.cell_counts
    least, most = media.ranges[medium.cells + 2 * ((cell.z * counts.y + cell.y) * counts.x + cell.x)]
    leave = -largest(-march.exits)
    span = Span(march.start, ti.min(leave, march.end) - march.start, least, most)
    leaves = march.exits <= leave
    cell += ti.select(leaves, ti.select(march.strides > 0, 1, -1), 0)
    march.exits += ti.select(leaves, abs(march.strides), 0.0)
    march.cell = cell
    is_outside = ti.min(cell, counts - 1 - cell).min() < 0 or not leave < FAR
    march.start = ti.select(is_outside, march.end, leave)
    return span
