"""A point on a surface as one viewer sees it, ready for its BSDF."""

from typing import Any

from pathtracer.bsdf.types import MODEL_CODES, Surface
from pathtracer.compute.types import (
    Direction3Ref,
    InteractionRef,
    MaterialRef,
    Normal3Ref,
    PointRef,
    PrimitiveRef,
    SceneRef,
    ShadingRef,
    i32,
    ti,
    vec3,
)
from pathtracer.compute.vectors import FAR, combine, dot, project
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.packed.point import Point
from pathtracer.packed.shading import frame_around, specular_normal

# `x`, `y` and `z` are the shading frame, which `outgoing` and the normals of `surface` are in.
# A Lambert surface has no need of one: it is not `turned`, and works in world space.
SurfaceInteraction: Any = ti.types.struct(
    point=Point, surface=Surface, outgoing=vec3, x=vec3, y=vec3, z=vec3, turned=i32
)


@ti.func
def interaction_at(
    scene: SceneRef,
    point: PointRef,
    material: MaterialRef,
    shading: ShadingRef,
    to_viewer: Direction3Ref,
    horizon: Normal3Ref,
) -> SurfaceInteraction:
    """`horizon` is the normal of the plane that parts reflection from transmission, on the triangle's front."""
    inside = dot(to_viewer, point.normal) < 0
    side = ti.select(inside, -1.0, 1.0)
    normal = shading.normal * side
    true_normal = horizon * side
    vertex = SurfaceInteraction(point, Surface(1, inside, normal, true_normal), to_viewer)
    if ti.static(scene.features.bsdf.glossy):
        vertex.turned = material.model != MODEL_CODES["lambert"]
        if vertex.turned:
            frame = frame_around(scene, specular_normal(normal, true_normal, to_viewer), shading.tangent)
            vertex.x, vertex.y, vertex.z = frame
            vertex.surface.diffuse_normal = project(frame, normal)
            vertex.surface.true_normal = project(frame, true_normal)
            if ti.static(scene.features.bsdf.extended):
                coat_normal = specular_normal(shading.coat_normal * side, true_normal, to_viewer)
                vertex.surface.coat_normal = project(frame, coat_normal)
            vertex.outgoing = project(frame, to_viewer)
            vertex.outgoing.z = ti.max(vertex.outgoing.z, 1e-7)
    return vertex


@ti.func
def facing_normal(vertex: InteractionRef) -> vec3:
    """The triangle's, on the viewer's side, in world space."""
    return ti.select(vertex.surface.inside, -vertex.point.normal, vertex.point.normal)


@ti.func
def to_local(scene: SceneRef, vertex: InteractionRef, direction: vec3) -> vec3:
    if ti.static(scene.features.bsdf.glossy):
        if vertex.turned:
            direction = project([vertex.x, vertex.y, vertex.z], direction)
    return direction


@ti.func
def to_world(scene: SceneRef, vertex: InteractionRef, direction: vec3) -> vec3:
    if ti.static(scene.features.bsdf.glossy):
        if vertex.turned:
            direction = combine([vertex.x, vertex.y, vertex.z], direction)
    return direction


@ti.func
def spawn_ray(point: PointRef, primitive: PrimitiveRef, direction: vec3) -> Ray:
    """A ray that leaves the point, which is on the triangle at `primitive`."""
    offset = ti.select(dot(direction, point.normal) < 0, -point.ray_offset, point.ray_offset)
    return Ray(
        point.position + offset * point.normal,
        direction,
        0,
        FAR,
        PrimitiveId(primitive.slot, primitive.instance),
        NONE,
    )
