"""Where a point lies in a lamp's shadow maps, and whether a texel hides it.

Against self-shadowing, the point moves a texel along its normal, and each tap is compared with the depth of
the point's own plane at that tap, where that is nearer. What lies outside the maps is lit.
"""

from typing import Any

from pathtracer.compute.types import (
    CameraRef,
    LampRef,
    LightingRef,
    Normal3,
    Normal3Ref,
    Point3Ref,
    ReceiverRef,
    ShadowMapRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import EPSILON, FAR, dot, largest, project

_NORMAL_OFFSET = 1.0  # The point moves this many texels along its normal.
_DEPTH_ROUNDINGS = 64

# A receiver is a lit point in a map's space. `normal` and `height` give its plane. Its `depth` is compared with the map
# at `place`, which is in texels. `texel` is the width of one there, and `rounding` bounds the depth's error.
Receiver: Any = ti.types.struct(normal=Normal3, height=f32, depth=f32, place=vec2, texel=f32, rounding=f32)


@ti.func
def map_for(lighting: LightingRef, lamp: LampRef, position: Point3Ref) -> Any:
    """Gives the face of a cube that the point lies in front of, or the first cascade that holds it."""
    best = 0
    farthest = -FAR
    for index in range(lamp.map_count):
        record = lighting.maps[lamp.first_map + index]
        camera = record.camera
        ahead = dot(position - camera.position, camera.axes[2])
        if ti.static(lighting.features.passes.cascaded):
            if camera.orthographic:
                aside = abs(project(camera.axes, position - camera.position).xy).max()
                ahead = ti.select(aside <= record.half_width, 1.0 * lamp.map_count - index, index - 1e3)
        if ahead > farthest:
            best = index
            farthest = ahead
    return lighting.maps[lamp.first_map + best]


@ti.func
def receiver_in(record: ShadowMapRef, position: Point3Ref, lit_side: Normal3Ref, aside: vec3) -> Receiver:
    """`lit_side` is the triangle's normal on the lamp's side. The map is read at the offset `aside` from the point."""
    camera = record.camera
    margin = 2 * record.taps
    local, normal = project(camera.axes, position - camera.position), project(camera.axes, lit_side)
    rounding = _DEPTH_ROUNDINGS * EPSILON * (abs(local.z) + largest(abs(position)))
    local += normal * (
        _NORMAL_OFFSET * camera.pixel_size * ti.select(camera.orthographic, 1, local.z) + rounding
    )
    aim = local + project(camera.axes, aside)
    texel = camera.pixel_size * ti.select(camera.orthographic, 1, ti.max(aim.z, 1e-20))
    place = ti.min(ti.max(vec2(aim.x, -aim.y) / texel + camera.centre - 0.5, -margin), record.size + margin)
    return Receiver(normal, dot(normal, local), aim.z, place, texel, rounding)


@ti.func
def _nearest_of_plane(camera: CameraRef, receiver: ReceiverRef, texel: vec2) -> f32:
    film = (texel + 0.5 - camera.centre) * camera.pixel_size
    normal = receiver.normal
    slope = normal.x * film.x - normal.y * film.y
    above = ti.select(camera.orthographic, receiver.height - slope, receiver.height)
    below = ti.select(camera.orthographic, normal.z, normal.z + slope)
    return ti.select(below < 0, ti.min(above / below, receiver.depth), receiver.depth)


@ti.func
def gap_at(lighting: LightingRef, record: ShadowMapRef, receiver: ReceiverRef, column: i32, row: i32) -> f32:
    """Gives how far a texel lies in front of the receiver, or 0 if it does not hide it. It must be within the map."""
    stored = (
        ti.bit_cast(lighting.map_depth[record.start + row * record.size + column], f32) + receiver.rounding
    )
    gap = 0.0
    if stored < receiver.depth:
        if stored < _nearest_of_plane(record.camera, receiver, vec2(column, row)):
            gap = receiver.depth - stored
    return gap


@ti.func
def nearest_gap(lighting: LightingRef, record: ShadowMapRef, receiver: ReceiverRef) -> f32:
    texel = ti.floor(receiver.place + 0.5, i32)
    gap = 0.0
    if texel.min() >= 0 and texel.max() < record.size:
        gap = gap_at(lighting, record, receiver, texel.x, texel.y)
    return gap
