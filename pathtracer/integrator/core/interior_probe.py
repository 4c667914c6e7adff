"""Finds what a new path is inside, where that differs from path to path, as Cycles does for its volume stack.

A ray runs from the start to infinity. The start lies within each closed object that it leaves without having entered.
"""

from typing import Any

from pathtracer.compute.lanes import any_of, for_each
from pathtracer.compute.types import Constant, Direction3Ref, HitRef, Lane, RayRef, WaveRef, i32, ti
from pathtracer.compute.vectors import FAR
from pathtracer.geometry.ray import NONE, Hit, PrimitiveId, Ray
from pathtracer.geometry.traversal import trace
from pathtracer.integrator.core.interior import CLOSED, ENTERED, INWARD, insert, interior_at, remove, settle
from pathtracer.packed.layout import SHADOWLESS
from pathtracer.packed.point import coords_at
from pathtracer.packed.visibility import is_front

# `address` is that of the interior whose boundary the ray has hit, and `enters` says from which side.
Probe: Any = ti.types.struct(has_ray=i32, ray=Ray, hit=Hit, address=i32, enters=i32)


@ti.func
def request_probe(wave: WaveRef, lane: Lane, ray: RayRef) -> None:
    if ti.static(wave.features.paths.probes_interior):
        wave.probes[lane].has_ray = True
        wave.probes[lane].ray = Ray(ray.origin, ray.direction, ray.near, FAR, PrimitiveId(NONE, NONE), NONE)


@ti.func
def _is_boundary(wave: Constant, lane: Lane, hit: HitRef, direction: Direction3Ref) -> i32:
    coords = coords_at(wave.scene, hit.primitive, hit.u, hit.v)
    address = wave.scene.objects[coords.object].interior
    flags = interior_at(wave, address).flags
    counts = (flags & CLOSED) != 0
    if ti.static(wave.features.paths.from_light):  # Light passes a shadowless object as if it were not there.
        counts = counts and (flags & SHADOWLESS) == 0
    if counts:
        front = is_front(wave.scene, coords, hit, direction) != 0
        wave.probes[lane].address, wave.probes[lane].enters = address, front != ((flags & INWARD) != 0)
    return counts


@ti.func
def _count_boundary(wave: WaveRef, lane: Lane) -> None:
    """What the ray has entered waits on the stack until it leaves again. What it meets later lies further out."""
    probe, stack = wave.probes[lane], wave.interiors
    if probe.hit.primitive.slot == NONE:
        probe.has_ray = False
        level = stack.depths[lane]
        while level > 0:  # A face that lies exactly on another may have been missed.
            level -= 1
            if (stack[lane, level].flags & ENTERED) != 0:
                remove(stack, lane, level)
        settle(wave, lane)
    else:
        met, entered = interior_at(wave, probe.address), NONE
        for level in range(stack.depths[lane]):
            other = stack[lane, level]
            if (other.flags & ENTERED) != 0 and other.material == met.material and other.medium == met.medium:
                entered = level
        if probe.enters or entered == NONE:
            met.flags |= probe.enters * ENTERED
            insert(wave, stack, lane, 0, met)
        else:
            remove(stack, lane, entered)
        probe.ray.near, probe.ray.source = probe.hit.distance, wave.probes.hit.primitive.load(lane)


@ti.func
def probe_interiors(wave: WaveRef) -> None:
    """Fills the stacks of the lanes for which `request_probe` has been called."""
    if ti.static(wave.features.paths.probes_interior):
        while any_of(wave.probes.has_ray, wave):
            trace(
                wave.traversal,
                wave.probes.ray,
                wave.probes.has_ray,
                wave.probes.hit,
                False,
                _is_boundary,
                wave,
            )
            for_each(wave.probes.has_ray, _count_boundary, wave)
