"""Finds the point on a surface from a triangle and its barycentrics, or from a sphere and a direction."""

from typing import Any

from pathtracer.compute.elementary import atan2pi
from pathtracer.compute.types import (
    Constant,
    CoordsRef,
    Direction3Ref,
    FeaturesRef,
    Normal3,
    Point3,
    Point3Ref,
    PrimitiveRef,
    SceneRef,
    ShapeRef,
    TableRef,
    Vec3Ref,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import PI, combine, cross, dot, largest, project
from pathtracer.geometry.motion import blend_at, placement_at, turned
from pathtracer.geometry.sphere import sphere_ray_offset
from pathtracer.geometry.triangle import blended_corner, ray_offset
from pathtracer.sampling.warps import unfold

# These name a triangle of an object, and the `weights` of its corners. On a sphere, `weights` is the outward normal.
SurfaceCoords: Any = ti.types.struct(object=i32, triangle=i32, weights=vec3, time=f32)
# A shape is a triangle in world space, to which an instance's `shift` is still to be added. Its corners were computed
# from values up to `magnitude`. If `radius` is not 0, it is a sphere around `a` with the axis `pole`.
Shape: Any = ti.types.struct(
    a=Point3, b=Point3, c=Point3, handedness=f32, shift=vec3, magnitude=f32, radius=f32, pole=vec3
)
# `normal` is the triangle's, on its front. Rays start `ray_offset` away from `position`. `first` and `second` are the
# edges from the first corner or, on a sphere, the derivatives by u and v.
Point: Any = ti.types.struct(
    position=Point3, normal=Normal3, area=f32, ray_offset=f32, first=vec3, second=vec3
)


@ti.func
def is_sphere(scene: SceneRef, coords: CoordsRef) -> i32:
    return scene.objects[coords.object].radius != 0 if ti.static(scene.features.bvh.spheres) else 0


@ti.func
def is_twin(scene: SceneRef, twins: i32, triangle: i32) -> i32:
    """Tells whether another triangle lies back to back with this one. `twins` is that field of its OBJECT."""
    bit = 0
    if twins != 0:
        bit = (scene.heap[twins + (triangle >> 5)] >> (triangle & 31)) & 1
    return bit


@ti.func
def coords_at(scene: SceneRef, primitive: PrimitiveRef, u: f32, v: f32) -> SurfaceCoords:
    slot = scene.bvh.slots[primitive.slot]
    owner = slot.owner
    if ti.static(scene.features.bvh.instanced):
        if owner == 0:
            owner = scene.bvh.instances[primitive.instance].owner
    coords = SurfaceCoords(owner, slot.triangle, vec3(1 - u - v, u, v))
    if ti.static(scene.features.bvh.moving):
        coords.time = primitive.time
    if ti.static(scene.features.bvh.spheres):
        if is_sphere(scene, coords):
            coords.weights = unfold(vec2(u, v))
    return coords


@ti.func
def slot_at(scene: SceneRef, first_slot: i32, coords: CoordsRef) -> i32:
    """Returns the slot of a moving triangle. A mesh that deforms has a tree for each segment of the shutter."""
    address, slot = scene.objects[coords.object].motion, first_slot
    motion = scene.bvh.motions[address]
    if motion.shapes > 0:
        segment = blend_at(scene.bvh, address, coords.time).segment
        slot = scene.bvh.integers[motion.slots + segment * motion.triangle_count + coords.triangle]
    return slot


@ti.func
def shape_at(scene: SceneRef, slot: i32, coords: CoordsRef) -> Shape:
    item = scene.objects[coords.object]
    blend = blend_at(scene.bvh, item.motion, coords.time)
    a, b, c = [blended_corner(scene.bvh, slot, index, blend) for index in range(3)]
    shape = Shape(a, b, c, item.handedness)
    if ti.static(scene.features.bvh.instanced):
        if not item.baked:
            linear = item.linear
            extent = ti.max(abs(a), abs(b), abs(c))
            shape.a, shape.b, shape.c = combine(linear, a), combine(linear, b), combine(linear, c)
            # The next ray is rounded again on its way into object space, along every axis.
            shape.magnitude = 4 * largest(combine([abs(linear[0]), abs(linear[1]), abs(linear[2])], extent))
            shape.shift = item.translation
    if ti.static(scene.features.bvh.moving):
        if item.motion != 0:  # It gets no shift, since a light is sampled from its corners.
            at = placement_at(scene.bvh, item.motion, coords.time)
            shape.a, shape.b, shape.c = [turned(at, point) + at.translation for point in (a, b, c)]
            reach = combine([abs(at.x), abs(at.y), abs(at.z)], ti.max(abs(a), abs(b), abs(c)))
            shape.magnitude, shape.shift = 8 * largest(reach) + largest(abs(at.translation)), vec3(0)
            shape.handedness = ti.select(dot(at.x, cross(at.y, at.z)) < 0, -1.0, 1.0)
    if ti.static(scene.features.bvh.spheres):
        shape.radius = item.radius
        shape.pole = item.linear[1]
    return shape


@ti.func
def point_of(features: FeaturesRef, shape: ShapeRef, weights: vec3) -> Point:
    """Finds the point from the corners, and not from the ray, so that its error does not grow with distance."""
    a = shape.a
    b = shape.b
    c = shape.c
    shift = vec3(0)
    magnitude = ti.max(abs(a), abs(b), abs(c))
    if ti.static(features.bvh.instanced):
        shift = shape.shift
        magnitude = ti.max(magnitude, shape.magnitude) + abs(shift)
    point = point_among(a, b, c, shift, magnitude, shape.handedness, weights)
    if ti.static(features.bvh.spheres):
        if shape.radius != 0:
            point = point_on_sphere(shape, weights)
    return point


@ti.func
def point_at(scene: SceneRef, slot: i32, coords: CoordsRef) -> Point:
    return point_of(scene.features, shape_at(scene, slot, coords), coords.weights)


@ti.func
def point_on_sphere(shape: ShapeRef, outward: Direction3Ref) -> Point:
    centre = shape.a
    radius = abs(shape.radius)
    around = cross(shape.pole, outward)
    down = cross(around, outward) * (PI * radius / ti.sqrt(dot(around, around) + 1e-37))
    return Point(
        centre + radius * outward,
        ti.select(shape.radius < 0, -outward, outward),
        4 * PI * radius * radius,
        sphere_ray_offset(centre, radius, outward),
        around * (2 * PI * shape.handedness),
        down,
    )


@ti.func
def point_among(
    a: Point3Ref,
    b: Point3Ref,
    c: Point3Ref,
    shift: Vec3Ref,
    magnitude: Vec3Ref,
    handedness: f32,
    weights: Vec3Ref,
) -> Point:
    """Finds the point of a triangle whose corners are in world space but for `shift`.

    See `ray_offset` for `magnitude`.
    """
    first, second = b - a, c - a
    normal = cross(first, second)
    # Dividing by this keeps the square of a tiny or huge area in range.
    scale = ti.max(largest(abs(normal)), 1e-37)
    normal *= 1 / scale
    size = ti.sqrt(ti.max(dot(normal, normal), 1e-20))
    normal *= handedness / size
    position = a + (first * weights.y + second * weights.z) + shift
    gap = ray_offset(first, second, normal, size * scale, magnitude)
    return Point(position, normal, 0.5 * size * scale, gap, first, second)


@ti.func
def interpolate(scene: SceneRef, coords: CoordsRef, table: TableRef, address: i32, width: Constant) -> Any:
    """Interpolates a vertex attribute, which is read through `table` from `address` on, `width` words a vertex."""
    rows = address + scene.triangles[scene.objects[coords.object].triangles + 3 * coords.triangle] * width
    return (
        table[rows.x] * coords.weights.x + table[rows.y] * coords.weights.y + table[rows.z] * coords.weights.z
    )


@ti.func
def uv_step(scene: SceneRef, coords: CoordsRef, uv_set: i32, weights: vec3) -> vec2:
    """Sums the corners' texture coordinates by any weights. A set that the mesh lacks gives zero."""
    item = scene.objects[coords.object]
    uv = vec2(0)
    if uv_set < item.uv_sets:
        corners = SurfaceCoords(coords.object, coords.triangle, weights)
        uv = interpolate(scene, corners, scene.vec2s, item.uvs + 2 * uv_set, 2 * item.uv_sets)
    return uv


@ti.func
def uv_at(scene: SceneRef, coords: CoordsRef, uv_set: i32) -> vec2:
    uv = uv_step(scene, coords, uv_set, coords.weights)
    if ti.static(scene.features.bvh.spheres):
        if is_sphere(scene, coords) and uv_set == 0:
            x, y, z = project(scene.objects[coords.object].linear, coords.weights)
            uv = atan2pi(vec2(x, ti.sqrt(x * x + z * z)), vec2(z, y)) * vec2(0.5, 1) + vec2(0.5, 0)
    return uv
