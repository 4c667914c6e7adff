"""Rejects the hits that a ray does not see: the backs of culled faces and of twins, and what is not opaque."""

from typing import Any

from pathtracer.compute.types import CoordsRef, HitRef, SceneRef, Vec3Ref, ViewerRef, f32, i32, ti, u32, vec3
from pathtracer.compute.vectors import dot
from pathtracer.geometry.motion import blend_at
from pathtracer.geometry.triangle import faces_ray
from pathtracer.packed.layout import HIDDEN
from pathtracer.packed.material import coverage, opacity_and_emission
from pathtracer.packed.point import coords_at, is_sphere, is_twin
from pathtracer.sampling.sobol import Sampler, keyed_number, mix

# `segment` numbers the rays of a path; 0 is the camera's. With a `threshold` above 0 a blended surface is hit
# where its opacity reaches that, and otherwise at random.
Viewer: Any = ti.types.struct(sampler=Sampler, segment=i32, threshold=f32)


@ti.func
def is_front(scene: SceneRef, coords: CoordsRef, hit: HitRef, direction: Vec3Ref) -> i32:
    """Tells whether the ray meets the front of the surface. `direction` is in the space of the hit's tree."""
    item = scene.objects[coords.object]
    blend = blend_at(scene.bvh, item.motion, coords.time)
    front = faces_ray(scene.bvh, hit.primitive.slot, blend, direction) != (
        item.baked != 0 and item.handedness < 0
    )
    if ti.static(scene.features.bvh.spheres):
        if is_sphere(scene, coords):
            front = dot(coords.weights, direction) * item.radius < 0
    return front


@ti.func
def is_seen(scene: SceneRef, viewer: ViewerRef, hit: HitRef, direction: vec3) -> i32:
    coords = coords_at(scene, hit.primitive, hit.u, hit.v)
    item = scene.objects[coords.object]
    record = scene.materials[item.material]
    seen = 1
    if is_twin(scene, item.twins, coords.triangle) or (viewer.segment == 0 and record.cull_backfaces):
        seen = is_front(scene, coords, hit, direction)
    if ti.static(scene.features.surface.flagged):
        seen = seen and not (viewer.segment == 0 and (item.flags & HIDDEN) != 0)
    if seen and not item.opaque:
        opacity = coverage(scene, coords, opacity_and_emission(scene, coords, record.opacity_textures).x)
        threshold = viewer.threshold
        if threshold == 0:
            name = mix(u32(coords.object) * u32(0x9E3779B9) + u32(coords.triangle))
            if ti.static(scene.features.bvh.spheres):  # A ray meets a sphere twice.
                name += u32(is_sphere(scene, coords) and dot(coords.weights, direction) > 0)
            threshold = keyed_number(viewer.sampler, name + u32(viewer.segment) * u32(0x85EBCA6B))
        seen = opacity >= threshold
    return seen
