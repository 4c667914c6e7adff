"""Instances that move while the shutter is open. A ray's time runs from 0 to 1.

Transforms, and the vertices of a mesh that deforms, go straight from one key to the next. Such a mesh has a tree for
each segment between keys, so that its boxes stay small.
"""

from typing import Any

from pathtracer.compute.lazy_taichi import builds_code, variable
from pathtracer.compute.records import Loaded
from pathtracer.compute.types import BvhRef, Ref, TableRef, Vec3Ref, f32, i32, ti, vec3
from pathtracer.compute.vectors import combine, cross, dot, largest, project

# The columns of an affine matrix.
Placement: Any = ti.types.struct(x=vec3, y=vec3, z=vec3, translation=vec3)
# A leaf is `share` of the way through its `segment`, to the leaf that is `offset` leaves further on.
Blend: Any = ti.types.struct(segment=i32, share=f32, offset=i32)
_LEAST_VOLUME = (
    1e-9  # of a transform whose largest entry is 1: one that turns inside out passes through nothing
)


@ti.func
def segment_at(segments: i32, time: f32) -> Blend:
    segment = ti.min(i32(time * segments), segments - 1)
    return Blend(segment, time * segments - segment, 0)


@ti.func
def between_keys(vectors: TableRef, address: i32, segments: i32, time: f32) -> Placement:
    """Each key is four vectors."""
    blend = segment_at(segments, time)
    first = address + 12 * blend.segment
    return Placement(
        *[
            vectors[first + 3 * i] + blend.share * (vectors[first + 12 + 3 * i] - vectors[first + 3 * i])
            for i in range(4)
        ]
    )


@ti.func
def placement_at(bvh: BvhRef, address: i32, time: f32) -> Placement:
    """`address` is that of a MOTION."""
    return between_keys(bvh.vectors, bvh.motions[address].keys, bvh.motions[address].segments, time)


@ti.func
def blend_at(bvh: BvhRef, address: i32, time: f32) -> Blend:
    """It changes nothing where there is no motion, or none that deforms."""
    blend = Blend()
    if ti.static(bvh.deforming):
        if address != 0 and bvh.motions[address].shapes > 0:
            blend = segment_at(bvh.motions[address].shapes, time)
            blend.offset = bvh.motions[address].end_leaves
    return blend


@ti.func
def turned(placement: Ref, vector: Vec3Ref) -> vec3:
    return combine([placement.x, placement.y, placement.z], vector)


@ti.func
def cofactors(placement: Ref) -> Any:
    """Those of the matrix over its largest entry; the determinant of that; and the entry."""
    scale = ti.max(largest(ti.max(abs(placement.x), abs(placement.y), abs(placement.z))), 1e-30)
    x, y, z = placement.x / scale, placement.y / scale, placement.z / scale
    return Placement(cross(y, z), cross(z, x), cross(x, y)), dot(x, cross(y, z)), scale


@ti.func
def to_object_space(placement: Ref, origin: Vec3Ref, direction: Vec3Ref) -> tuple[vec3, vec3]:
    """Where the object has no volume, a ray that misses it."""
    rows, volume, scale = cofactors(placement)
    axes = [rows.x, rows.y, rows.z]
    start = project(axes, origin - placement.translation) / (volume * scale)
    way = project(axes, direction) / (volume * scale)
    is_flat = abs(volume) < _LEAST_VOLUME
    return ti.select(is_flat, 1e18, start), ti.select(is_flat, 1.0, way)


@builds_code
def blended_leaf(bvh: Any, index: Any, blend: Any) -> Any:
    """What the triangle test reads of a LEAF."""
    first, last = bvh.leaves[index], bvh.leaves[index + blend.offset]

    def corner(name: str) -> Loaded:
        ends = {
            axis: (getattr(getattr(first, name), axis), getattr(getattr(last, name), axis)) for axis in "xyz"
        }
        return Loaded(**{axis: variable(a + blend.share * (b - a)) for axis, (a, b) in ends.items()})

    return Loaded(a=corner("a"), b=corner("b"), c=corner("c"), size=first.size)
