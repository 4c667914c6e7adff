"""Rays, and what they hit."""

from typing import Any

from pathtracer.compute.types import Direction3, Point3, f32, i32, ti

NONE = -1

# A triangle is identified by its slot, and by its instance if the scene has instances. If some of those move,
# `time` is that of the ray that hit it.
PrimitiveId: Any = ti.types.struct(slot=i32, instance=i32, time=f32)
# The ray ignores the triangle `source` and the triangle in the slot `target`.
Ray: Any = ti.types.struct(
    origin=Point3, direction=Direction3, near=f32, far=f32, source=PrimitiveId, target=i32
)
# `u` and `v` are the barycentrics of the second and third corner. On a sphere they are the normal in the octahedral
# map. A miss has the slot NONE.
Hit: Any = ti.types.struct(primitive=PrimitiveId, distance=f32, u=f32, v=f32)
