"""Rays, and what they hit."""

from typing import Any

from pathtracer.compute.types import f32, i32, ti, vec3

NONE = -1

# A triangle is identified by its slot, and by its instance where there are instances. Where some move,
# a hit also has the time of its ray.
PrimitiveId: Any = ti.types.struct(slot=i32, instance=i32, time=f32)
# The ray ignores the triangle `source` and the triangle in the slot `target`.
Ray: Any = ti.types.struct(origin=vec3, direction=vec3, near=f32, far=f32, source=PrimitiveId, target=i32)
# `u` and `v` weigh the second and third corner; on a sphere they are the folded normal. A miss has slot NONE.
Hit: Any = ti.types.struct(primitive=PrimitiveId, distance=f32, u=f32, v=f32)
