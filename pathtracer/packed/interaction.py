"""A point on a surface as one viewer sees it, ready for its BSDF."""

from typing import Any

from pathtracer.bsdf.types import MODEL_CODES, Surface
from pathtracer.compute.types import (
    Direction3,
    Direction3Ref,
    InteractionRef,
    MaterialRef,
    Normal3,
    Normal3Ref,
    PointRef,
    PrimitiveRef,
    SceneRef,
    ShadingRef,
    i32,
    ti,
)
from pathtracer.compute.vectors import FAR, combine, dot, project
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.packed.point import Point
from pathtracer.packed.shading import frame_around, specular_normal

# `x`, `y` and `z` are the shading frame, in which `outgoing` and the normals of `surface` are given. A Lambert surface
# needs no frame. It is not `turned`, and works in world space.
SurfaceInteraction: Any = ti.types.struct(
    point=Point, surface=Surface, outgoing=Direction3, x=Direction3, y=Direction3, z=Normal3, turned=i32
)


@ti.func
def _specular_normal(
    scene: SceneRef, normal: Normal3, true_normal: Normal3Ref, to_viewer: Direction3Ref
) -> Normal3:
    """The turn depends on the viewer, so a light path goes without. It ends where it would need one."""
    if ti.static(not scene.features.paths.from_light):
        normal = specular_normal(normal, true_normal, to_viewer)
    return normal


@ti.func
def interaction_at(
    scene: SceneRef,
    point: PointRef,
    material: MaterialRef,
    shading: ShadingRef,
    to_viewer: Direction3Ref,
    horizon: Normal3Ref,
) -> SurfaceInteraction:
    """Builds the shading frame on the viewer's side.

    `horizon` is the normal of the plane that parts reflection from transmission, which is usually the triangle's own.
    """
    inside = dot(to_viewer, point.normal) < 0
    side = ti.select(inside, -1.0, 1.0)
    normal = shading.normal * side
    true_normal = horizon * side
    vertex = SurfaceInteraction(point, Surface(1, inside, normal, true_normal), to_viewer)
    if ti.static(scene.features.bsdf.glossy):
        vertex.turned = material.model != MODEL_CODES["lambert"]
        if vertex.turned:
            frame = frame_around(
                scene, _specular_normal(scene, normal, true_normal, to_viewer), shading.tangent
            )
            vertex.x, vertex.y, vertex.z = frame
            vertex.surface.diffuse_normal = project(frame, normal)
            vertex.surface.true_normal = project(frame, true_normal)
            if ti.static(scene.features.bsdf.extended):
                coat_normal = _specular_normal(scene, shading.coat_normal * side, true_normal, to_viewer)
                vertex.surface.coat_normal = project(frame, coat_normal)
            vertex.outgoing = project(frame, to_viewer)
            vertex.outgoing.z = ti.max(vertex.outgoing.z, 1e-7)
    return vertex


@ti.func
def facing_normal(vertex: InteractionRef) -> Normal3:
    """Returns the triangle's normal on the viewer's side, in world space."""
    return ti.select(vertex.surface.inside, -vertex.point.normal, vertex.point.normal)


@ti.func
def to_local(scene: SceneRef, vertex: InteractionRef, direction: Direction3) -> Direction3:
    if ti.static(scene.features.bsdf.glossy):
        if vertex.turned:
            direction = project([vertex.x, vertex.y, vertex.z], direction)
    return direction


@ti.func
def to_world(scene: SceneRef, vertex: InteractionRef, direction: Direction3) -> Direction3:
    if ti.static(scene.features.bsdf.glossy):
        if vertex.turned:
            direction = combine([vertex.x, vertex.y, vertex.z], direction)
    return direction


@ti.func
def spawn_ray(point: PointRef, primitive: PrimitiveRef, direction: Direction3) -> Ray:
    """Returns a ray that leaves the point, and ignores the triangle `primitive` on which that lies."""
    offset = ti.select(dot(direction, point.normal) < 0, -point.ray_offset, point.ray_offset)
    return Ray(
        point.position + offset * point.normal,
        direction,
        0,
        FAR,
        PrimitiveId(primitive.slot, primitive.instance),
        NONE,
    )
