"""Instances that move while the shutter is open. A ray's time runs from 0 to 1.

Transforms, and the vertices of a mesh that deforms, are interpolated linearly between keys. Such a mesh has a tree for
each segment between keys, so that its boxes stay small.
"""

from typing import Any

from pathtracer.compute.lazy_taichi import builds_code, variable
from pathtracer.compute.records import Loaded
from pathtracer.compute.types import (
    BvhRef,
    Direction3Ref,
    Point3,
    Point3Ref,
    Ref,
    TableRef,
    Vec3Ref,
    f32,
    i32,
    ti,
    vec3,
)
from pathtracer.compute.vectors import combine, cross, dot, largest, project

# A placement holds the columns of an affine matrix.
Placement: Any = ti.types.struct(x=vec3, y=vec3, z=vec3, translation=vec3)
# A time lies the fraction `fraction` of the way through its `segment`. During that segment, each leaf moves to the one
# that is `offset` leaves further on.
Blend: Any = ti.types.struct(segment=i32, fraction=f32, offset=i32)
# Below this determinant, a matrix whose largest entry is 1 counts as singular. An object that turns inside out
# between two keys passes through such a matrix.
_LEAST_VOLUME = 1e-9


@ti.func
def segment_at(segments: i32, time: f32) -> Blend:
    segment = ti.min(i32(time * segments), segments - 1)
    return Blend(segment, time * segments - segment, 0)


@ti.func
def between_keys(vectors: TableRef, address: i32, segments: i32, time: f32) -> Placement:
    """Interpolates the transforms that start at `address`. Each key is four columns of three words."""
    blend = segment_at(segments, time)
    first = address + 12 * blend.segment
    return Placement(
        *[
            vectors[first + 3 * i] + blend.fraction * (vectors[first + 12 + 3 * i] - vectors[first + 3 * i])
            for i in range(4)
        ]
    )


@ti.func
def placement_at(bvh: BvhRef, address: i32, time: f32) -> Placement:
    """Returns the transform, at `time`, of the MOTION record at `address`."""
    return between_keys(bvh.vectors, bvh.motions[address].keys, bvh.motions[address].segments, time)


@ti.func
def blend_at(bvh: BvhRef, address: i32, time: f32) -> Blend:
    """Finds `time` among the keys of a mesh that deforms. For any other mesh, the result blends nothing."""
    blend = Blend()
    if ti.static(bvh.deforming):
        if address != 0 and bvh.motions[address].shapes > 0:
            blend = segment_at(bvh.motions[address].shapes, time)
            blend.offset = bvh.motions[address].end_leaves
    return blend


@ti.func
def turned(placement: Ref, vector: Vec3Ref) -> vec3:
    """Applies the linear part of the transform to a vector."""
    return combine([placement.x, placement.y, placement.z], vector)


@ti.func
def cofactors(placement: Ref) -> Any:
    """Divides the matrix by its largest entry, and returns the result's cofactors, its determinant, and that entry."""
    scale = ti.max(largest(ti.max(abs(placement.x), abs(placement.y), abs(placement.z))), 1e-30)
    x, y, z = placement.x / scale, placement.y / scale, placement.z / scale
    return Placement(cross(y, z), cross(z, x), cross(x, y)), dot(x, cross(y, z)), scale


@ti.func
def to_object_space(placement: Ref, origin: Point3Ref, direction: Direction3Ref) -> tuple[Point3, vec3]:
    """Transforms a ray into the object's space. If the transform is singular, it gives a ray that misses."""
    rows, volume, scale = cofactors(placement)
    axes = [rows.x, rows.y, rows.z]
    local_origin = project(axes, origin - placement.translation) / (volume * scale)
    local_direction = project(axes, direction) / (volume * scale)
    is_flat = abs(volume) < _LEAST_VOLUME
    return ti.select(is_flat, 1e18, local_origin), ti.select(is_flat, 1.0, local_direction)


@builds_code
def blended_leaf(bvh: Any, index: Any, blend: Any) -> Any:
    """Interpolates those fields of a LEAF that the triangle test reads."""
    first, last = bvh.leaves[index], bvh.leaves[index + blend.offset]

    def corner(name: str) -> Loaded:
        ends = {
            axis: (getattr(getattr(first, name), axis), getattr(getattr(last, name), axis)) for axis in "xyz"
        }
        return Loaded(**{axis: variable(a + blend.fraction * (b - a)) for axis, (a, b) in ends.items()})

    return Loaded(a=corner("a"), b=corner("b"), c=corner("c"), size=first.size)
