"""Which media a path or a shadow ray is in. Where they overlap, the one entered last fills the overlap.

Level 0 is the scene's medium. A solid without a medium holds the vacuum, so it displaces what lies around it.
"""

from typing import Any

from pathtracer.analysis.solids import MAX_DEPTH
from pathtracer.analysis.subsurface import single_scattering_albedo
from pathtracer.compute.lanes import Lanes
from pathtracer.compute.lazy_taichi import Static, builds_code, variable
from pathtracer.compute.records import struct_of
from pathtracer.compute.types import Lane, Ref, Vec3Ref, WaveRef, f32, i32, ti, u32, vec2, vec3
from pathtracer.compute.vectors import FAR, dot
from pathtracer.film.film import IOR_STACK_OVERFLOWS
from pathtracer.integrator.core.job import MEDIA_WORD
from pathtracer.media import tracking
from pathtracer.media.types import FILLING
from pathtracer.sampling.sobol import mix

_LEVELS = MAX_DEPTH + 1

# The medium that a path is in. It `is_walking` anywhere within a subsurface material, and `enters` one at this vertex.
# `segments` counts its rays in media, and `collisions` its vertices there, of which `bounces` count among the path's.
PathMedium: Any = ti.types.struct(
    address=i32,
    filling=struct_of(FILLING),
    is_walking=i32,
    enters=i32,
    segments=i32,
    collisions=i32,
    bounces=i32,
    random=u32,
)
# Of the hit that a ray accepted last: its object's medium, if the ray passes it without scattering, and else 0.
Crossing: Any = ti.types.struct(medium=i32, is_front=i32)


@builds_code
def _albedo_of(color: Any) -> Any:
    return single_scattering_albedo(variable(color))


class MediumStacks(Static):
    def __init__(self, width: int) -> None:
        self._addresses, self.depths = Lanes(i32, _LEVELS * width), Lanes(i32, width)

    def __getitem__(self, place: tuple[Any, Any]) -> Any:
        lane, level = place
        return self._addresses[lane * _LEVELS + level]


@ti.func
def _is_subsurface(wave: WaveRef, address: i32) -> i32:
    return wave.media.records[address].filling.is_subsurface


@ti.func
def cross(wave: WaveRef, stack: Ref, lane: Lane, medium: i32, enters: i32, has_surface: i32) -> None:
    """Fog does not displace a subsurface material. A path may enter by one such material and leave by another."""
    depth = stack.depths[lane]
    top = stack[lane, depth]
    is_within = _is_subsurface(wave, top)
    if enters:
        if depth == MAX_DEPTH:
            wave.counters[IOR_STACK_OVERFLOWS] += 1
        depth = ti.min(depth + 1, MAX_DEPTH)
        stack[lane, depth] = medium
        if is_within and not has_surface:
            stack[lane, depth - 1], stack[lane, depth] = medium, top
    else:
        found = ti.select(is_within and _is_subsurface(wave, medium), depth, 0)
        for level in range(1, depth + 1):
            found = ti.select(stack[lane, level] == medium, level, found)
        if found > 0:
            for level in range(found, depth):
                stack[lane, level] = stack[lane, level + 1]
            depth -= 1
    stack.depths[lane] = depth


@ti.func
def refill(wave: WaveRef, lane: Lane) -> None:
    """After its stack has changed. A walk keeps the colour of the point where it entered."""
    stack, state = wave.medium_stacks, wave.path_media[lane]
    address = stack[lane, stack.depths[lane]]
    if address != state.address:
        state.address, state.filling = address, wave.media.records[address].filling
    if ti.static(wave.features.media.subsurface):
        state.is_walking = False
        for level in range(1, stack.depths[lane] + 1):
            state.is_walking |= _is_subsurface(wave, stack[lane, level])


@ti.func
def reset(wave: WaveRef, lane: Lane) -> None:
    stack, state, sampler = wave.medium_stacks, wave.path_media[lane], wave.paths[lane].sampler
    stack.depths[lane] = wave.job.medium_count
    for level in range(wave.job.medium_count + 1):
        stack[lane, level] = wave.job_words[MEDIA_WORD + level]
    state.address, state.enters, state.segments, state.collisions, state.bounces = 0, False, 0, 0, 0
    state.random = mix(sampler.key ^ mix(sampler.reversed_index + u32(0x4D454449)))
    refill(wave, lane)


@ti.func
def copy_for_shadow(wave: WaveRef, lane: Lane) -> None:
    wave.shadow_stacks.depths[lane] = wave.medium_stacks.depths[lane]
    for level in range(wave.medium_stacks.depths[lane] + 1):
        wave.shadow_stacks[lane, level] = wave.medium_stacks[lane, level]


@ti.func
def leave_surface(wave: WaveRef, lane: Lane) -> None:
    """Once the vertex has its shadow ray and the path its next ray. Either may go through the surface."""
    path, here, state = wave.paths[lane], wave.interactions[lane], wave.path_media[lane]
    medium, surface = wave.scene.objects[here.coords.object].medium, here.vertex.surface
    if here.direct.needs_ray:
        copy_for_shadow(wave, lane)
        if medium != 0 and (dot(here.direct.ray.direction, here.vertex.point.normal) < 0) != (
            surface.inside != 0
        ):
            cross(wave, wave.shadow_stacks, lane, medium, not surface.inside, True)
    if medium != 0 and path.alive and dot(here.chosen.incoming, surface.true_normal) < 0:
        cross(wave, wave.medium_stacks, lane, medium, not surface.inside, True)
        refill(wave, lane)
        if ti.static(wave.features.media.subsurface):
            if wave.materials[lane].has_subsurface and not surface.inside:
                albedo = ti.max(_albedo_of(wave.materials[lane].base_color), 0)
                state.filling.scattering = state.filling.extinction * albedo
                state.enters, path.is_last = True, False
                path.pdf = ti.select(state.filling.is_lit and not wave.job.whitted, path.pdf, FAR)


@ti.func
def through_medium(
    wave: WaveRef, lane: Lane, address: i32, origin: Vec3Ref, direction: Vec3Ref, start: f32, end: f32
) -> vec3:
    random = wave.path_media[lane].random
    result = tracking.transmittance(
        wave.scene, wave.media, address, origin, direction, vec2(start, end), random
    )
    wave.path_media[lane].random = random
    return result
