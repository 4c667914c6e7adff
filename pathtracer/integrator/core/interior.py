"""What a path or a shadow ray is inside: a stack of the solids and the media that it has entered.

Where they overlap, the one entered last fills the overlap. Around them all lies the scene's own medium, with an index
of 1. A solid without a medium holds the vacuum, so it displaces the fog around it.
"""

from typing import Any

import numpy as np

from pathtracer.analysis.solids import MAX_DEPTH
from pathtracer.compute.lanes import Lanes
from pathtracer.compute.lazy_taichi import Static
from pathtracer.compute.records import Table, struct_of
from pathtracer.compute.types import Lane, Ref, Spectrum, WaveRef, f32, i32, ti
from pathtracer.film.film import INTERIOR_OVERFLOWS
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.core.state import sees_background
from pathtracer.packed.layout import HIDDEN, HOLDOUT, LAMP, SHADOWLESS

# These flags follow those of the object. A mesh is INWARD if its fronts face what it holds, as a room's may.
SUBSURFACE, CLOSED, INWARD, ENTERED = (LAMP << bit for bit in range(1, 5))
# This describes what lies within an object. `material` is 0 unless it is a solid that refracts, and `medium` is 0
# unless it sets one.
INTERIOR = np.dtype(
    [("material", "i4"), ("ior", "f4"), ("absorption", "f4", 3), ("medium", "i4"), ("flags", "i4")]
)
Interior: Any = struct_of(INTERIOR)
# This is what a whole stack amounts to. `level` is that of the innermost of its `solids`. `flags` are those of the
# interior that gives the `medium`, with SUBSURFACE set if any interior has it.
Surroundings: Any = ti.types.struct(
    ior=f32, absorption=Spectrum, level=i32, solids=i32, medium=i32, flags=i32
)


class InteriorStacks(Static):
    """`stacks[lane, level]` is an `Interior`. Level 0 is the outermost."""

    def __init__(self, width: int) -> None:
        self._interiors, self.depths = Lanes(Interior, MAX_DEPTH * width), Lanes(i32, width)

    def __getitem__(self, place: tuple[Any, Any]) -> Any:
        lane, level = place
        return self._interiors[lane * MAX_DEPTH + level]


@ti.func
def interior_at(wave: WaveRef, address: i32) -> Interior:
    record = ti.static(Table(wave.scene.heap, INTERIOR, 1))[address]
    return Interior(record.material, record.ior, record.absorption, record.medium, record.flags)


@ti.func
def surroundings(
    wave: WaveRef, stack: Ref, lane: Lane, skipped_level: i32, skipped_flags: i32
) -> Surroundings:
    """Sums up the stack, without the interior at `skipped_level` and those that have any of the `skipped_flags`."""
    found = Surroundings(ior=1, level=NONE, medium=wave.job.medium)
    for level in range(stack.depths[lane]):
        interior = stack[lane, level]
        if level != skipped_level and (interior.flags & skipped_flags) == 0:
            if interior.material != 0:
                found.ior, found.absorption, found.level = interior.ior, interior.absorption, level
                found.solids += 1
            if interior.medium != 0:
                found.medium, found.flags = interior.medium, interior.flags | (found.flags & SUBSURFACE)
    return found


@ti.func
def level_left(stack: Ref, lane: Lane, left: Ref, has_surface: i32) -> i32:
    """Returns the level that a ray leaves at a boundary of the interior `left`, or NONE.

    One solid may have several materials. So a ray that never entered this one leaves the innermost that is like it,
    unless it passes the surface unseen: then it may well have passed the way in too.
    """
    found, best = NONE, 1
    for level in range(stack.depths[lane]):
        interior = stack[lane, level]
        same_medium = left.medium != 0 and interior.medium == left.medium
        same_kind = (interior.material != 0) == (left.material != 0)
        same_material = interior.material == left.material
        is_alike = (
            same_medium
            or (same_kind and left.material != 0)
            or (interior.flags & left.flags & SUBSURFACE) != 0
        )
        if is_alike and (has_surface or same_material or interior.material == 0):
            likeness = 1 + i32(same_medium) + 2 * i32(same_kind) + 4 * i32(same_material)
            if likeness >= best:
                found, best = level, likeness
    return found


@ti.func
def insert(wave: WaveRef, stack: Ref, lane: Lane, level: i32, interior: Ref) -> None:
    """A stack that is full loses its innermost interior, and the render reports how often."""
    if stack.depths[lane] == MAX_DEPTH:
        wave.counters[INTERIOR_OVERFLOWS] += 1
        stack.depths[lane] -= 1
    above = stack.depths[lane]
    while above > level:
        stack[lane, above] = stack[lane, above - 1]
        above -= 1
    stack[lane, above] = interior
    stack.depths[lane] += 1


@ti.func
def remove(stack: Ref, lane: Lane, level: i32) -> None:
    if level != NONE:
        stack.depths[lane] -= 1
        for above in range(level, stack.depths[lane]):
            stack[lane, above] = stack[lane, above + 1]


@ti.func
def cross(wave: WaveRef, stack: Ref, lane: Lane, interior: Ref, enters: i32, has_surface: i32) -> None:
    """Enters or leaves an interior. Fog, which has no surface, does not displace a subsurface material."""
    if not enters:
        remove(stack, lane, level_left(stack, lane, interior, has_surface))
    elif interior.material != 0 or interior.medium != 0:
        level = stack.depths[lane]
        if level > 0 and not has_surface:
            level -= i32((stack[lane, level - 1].flags & SUBSURFACE) != 0)
        insert(wave, stack, lane, level, interior)


@ti.func
def settle(wave: WaveRef, lane: Lane) -> None:
    """Brings the path's absorption and its medium up to date with its stack."""
    path = wave.paths[lane]
    unseen = 0
    if ti.static(wave.features.surface.flagged):
        unseen = path.from_camera * HIDDEN
    around = surroundings(wave, wave.interiors, lane, NONE, unseen)
    path.absorption, path.solids = around.absorption, around.solids
    if ti.static(wave.features.media.present):
        if ti.static(wave.features.surface.flagged and wave.features.bsdf.transmissive):
            if path.from_camera:
                _scale_for_hidden_solids(wave, lane)
        state, address = wave.path_media[lane], around.medium
        if ti.static(wave.features.paths.composited):
            if (around.flags & (HOLDOUT | SUBSURFACE)) == HOLDOUT and sees_background(wave, lane):
                address = wave.media.records[address].held_out
        if address != state.address:  # A subsurface walk keeps the colour of the point where it entered.
            state.address, state.properties = address, wave.media.records[address].properties
        state.is_walking = (around.flags & SUBSURFACE) != 0
        if ti.static(wave.features.surface.flagged and wave.features.paths.bidirectional):
            state.is_shadowless = (around.flags & SHADOWLESS) != 0


@ti.func
def _scale_for_hidden_solids(wave: WaveRef, lane: Lane) -> None:
    """Radiance within a solid is greater by the square of its index, whether or not the camera sees the solid.

    That does not hold in a shadowless one, which light enters without being refracted.
    """
    path = wave.paths[lane]
    seen = surroundings(wave, wave.interiors, lane, NONE, SHADOWLESS | HIDDEN)
    scale = (surroundings(wave, wave.interiors, lane, NONE, SHADOWLESS).ior / seen.ior) ** 2
    path.throughput *= path.eta_scale / scale
    path.eta_scale = scale


@ti.func
def leave_shadowless_solids(wave: WaveRef, lane: Lane, own_material: i32) -> None:
    """The rays that look for light pass such solids unnoticed, so a path leaves them where it first scatters."""
    stack, level = wave.interiors, wave.interiors.depths[lane]
    while level > 0:
        level -= 1
        interior = stack[lane, level]
        if (
            (interior.flags & SHADOWLESS) != 0
            and interior.material != 0
            and interior.material != own_material
        ):
            remove(stack, lane, level)


@ti.func
def is_inner_face(stack: Ref, lane: Lane, interior: Ref, is_front: i32) -> i32:
    """Tells whether a subsurface material lies on both sides of a face. Solids that overlap then act as their union."""
    count = 0
    for level in range(stack.depths[lane]):
        count += i32(stack[lane, level].medium == interior.medium)
    return count >= ti.select(is_front, 1, 2)


@ti.func
def copy_for_shadow(wave: WaveRef, lane: Lane) -> None:
    wave.shadow_interiors.depths[lane] = wave.interiors.depths[lane]
    for level in range(wave.interiors.depths[lane]):
        wave.shadow_interiors[lane, level] = wave.interiors[lane, level]
