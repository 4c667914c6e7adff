"""Finds what the rays of a wave hit.

One ray alone would wait for memory and mispredict a branch at nearly every step. So all rays advance together, in
rounds. A round has a loop for each kind of step, over the queue of the rays that need it, and the steps take no
branch. A ray's stack has a level for each node that still has children to visit.

The box and triangle tests are written so that LLVM turns them into vector instructions across the children of a
node and the triangles of a leaf. Distances are compared as integers, which orders non-negative floats and skips
the handling of NaN.
"""

from operator import or_
from typing import Any

from pathtracer.compute.lanes import Lanes, Queue, Rows, assign_where, fill, for_all, visit
from pathtracer.compute.lazy_taichi import Static, builds_code, variable
from pathtracer.compute.types import (
    BvhRef,
    Constant,
    HitRef,
    Lane,
    LanesRef,
    LocalRayRef,
    Point3,
    PrimitiveRef,
    RayRef,
    Ref,
    ValueRef,
    Vec3Ref,
    WorkspaceRef,
    f32,
    i32,
    ti,
    u32,
    vec3,
)
from pathtracer.compute.vectors import combine, reduced
from pathtracer.geometry.bvh import LEAF_SIZE, LEAF_WORDS
from pathtracer.geometry.motion import Blend, blend_at, blended_leaf, placement_at, to_object_space
from pathtracer.geometry.ray import NONE, Hit, PrimitiveId, Ray
from pathtracer.geometry.sphere import closest_approach, may_cross
from pathtracer.geometry.triangle import corner, edge_error, moller_trumbore, passes_inside_edges
from pathtracer.sampling.warps import fold

# A box's distance loses this many ulps and is rounded down to a multiple of it. That keeps the test conservative
# (Ize, Robust BVH Ray Traversal, 2013), and leaves room for the child's number.
_SLACK = 64
_MISSED = -1
# The flag of a leaf's first triangle has two bits. LLVM would fold a single one into a shift, and not vectorise that.
_CANDIDATE = 0x10001

# This is the ray in the space of the tree that it is traversing. Within an instance, its direction need not have a
# length of 1. `inverse` holds the reciprocals of the direction's components.
_LocalRay: Any = ti.types.struct(origin=Point3, direction=vec3, inverse=vec3, edge_error=f32)
# `top` indexes the top level of the ray's stack, which is empty while `top` is below the wave's width. `child` is the
# node, leaf or instance to visit next. The levels above `floor` belong to the tree of `instance`.
# `flags` has bits for the triangles and spheres of the leaf that need a closer look.
_Cursor: Any = ti.types.struct(top=i32, child=i32, instance=i32, floor=i32, flags=i32)
# A level holds a node and the key of the farthest child that the ray passes through. Taking that child pops it.
_Level: Any = ti.types.struct(node=i32, last=i32)


class Workspace(Static):
    """The memory for tracing `width` rays through a BVH. A thread makes one for all its rays."""

    def __init__(self, bvh: Any, width: int) -> None:
        self.bvh, self.width, depth = bvh, width, bvh.stack_size
        variable(depth)  # This puts the size of the local arrays in the key of Taichi's cache.
        self.cursors, self.levels = Lanes(_Cursor, width), Lanes(_Level, (depth + 1) * width)
        # A key is the distance to a child's box, with the child's number in its lowest bits.
        self.keys = Rows(i32, bvh.width, (depth + 1) * width)
        self.local_rays = Lanes(_LocalRay, 2 * width if bvh.instanced else width)
        # A distance is negative where rounding leaves it unsure whether the ray is inside the triangle's edges.
        self.distances, self.us, self.vs = (Rows(f32, LEAF_SIZE, width) for _ in range(3))
        self.spheres = Queue(width)
        # In a scene that moves, the caller sets the times.
        self.times, self.blends = Lanes(f32, width), Lanes(Blend, width)
        self.nodes, self.leaves, self.instances, self.candidates, self.resumed = (
            Queue(width) for _ in range(5)
        )


class _Query(Workspace):
    """A workspace together with the arguments of one call of `trace`."""

    def __init__(self, space: Workspace, **arguments: Any) -> None:
        vars(self).update(vars(space), **arguments)


@ti.func
def _localise(origin: Point3, direction: vec3) -> _LocalRay:
    inverse = 1 / ti.select(abs(direction) < 1e-20, 1e-20, direction)
    return _LocalRay(origin, direction, inverse, edge_error(direction))


@ti.func
def _local_ray(query: WorkspaceRef, lane: Lane) -> Any:
    index = lane
    if ti.static(query.bvh.instanced):
        index += ti.select(query.cursors[lane].instance == NONE, 0, query.width)
    return query.local_rays[index]


@ti.func
def _begin(query: WorkspaceRef, lane: Lane) -> None:
    ray = query.rays[lane]
    wanted = query.wanted[lane]
    assign_where(wanted, query.hits[lane], Hit(PrimitiveId(NONE, NONE), ray.far, 0, 0))
    query.local_rays[lane] = _localise(ray.origin, ray.direction)
    query.cursors[lane] = _Cursor(top=lane, child=0, instance=NONE)


@ti.func
def _test_boxes(query: WorkspaceRef, lane: Lane) -> None:
    """Tests a node's children, pushes those that the ray passes through as a level, and takes the nearest."""
    cursor = query.cursors[lane]
    ray = _local_ray(query, lane)
    bounds = query.bvh.nodes[cursor.child].bounds
    enter = ti.Vector([ti.bit_cast(query.rays[lane].near, i32)] * query.bvh.width)
    leave = ti.Vector([ti.bit_cast(query.hits[lane].distance, i32)] * query.bvh.width)
    origin, inverse = ray.origin, ray.inverse
    for axis in ti.static(range(3)):
        low = ti.bit_cast((bounds[axis] - origin[axis]) * inverse[axis], i32)
        high = ti.bit_cast((bounds[axis + 3] - origin[axis]) * inverse[axis], i32)
        enter, leave = ti.max(enter, ti.min(low, high)), ti.min(leave, ti.max(low, high))
    # Numbered from 0, the first child would need no operation, and so break the pattern that LLVM vectorises.
    numbers = ti.static([_SLACK // 2 + child for child in range(query.bvh.width)])
    enter = (enter & -_SLACK) | ti.Vector(numbers)
    keys = ti.select(enter - _SLACK <= leave, enter, _MISSED)
    top = cursor.top + query.width
    query.keys[top] = keys
    last = reduced(ti.max, keys)
    query.levels[top] = _Level(cursor.child, last)
    _take_child(query, lane, top, _nearest(keys), last, i32(last != _MISSED))


@ti.func
def _nearest(keys: ValueRef) -> i32:
    """Returns the least key. The keys are compared as unsigned numbers, so that _MISSED is the greatest."""
    return ti.bit_cast(reduced(ti.min, ti.bit_cast(keys, u32)), i32)


@ti.func
def _resume(query: WorkspaceRef, lane: Lane) -> None:
    """Takes the next child of the stack's top level, or pops the level if that child lies beyond the nearest hit."""
    cursor = query.cursors[lane]
    top = cursor.top
    found = 1
    key = _nearest(query.keys[top])
    if ti.static(not query.any_hit):
        found = i32(key - _SLACK <= ti.bit_cast(query.hits[lane].distance, i32))
    if ti.static(query.bvh.instanced):
        cursor.instance |= -i32(top <= cursor.floor)
    _take_child(query, lane, top, key, query.levels[top].last, found)


@ti.func
def _take_child(query: WorkspaceRef, lane: Lane, top: i32, key: i32, last: i32, found: i32) -> None:
    """Takes the child with `key` from the level `top`, if one was `found`, and queues the ray for its next step."""
    cursor = query.cursors[lane]
    level = query.levels[top]
    number = key & (query.bvh.width - 1)
    child = query.bvh.child(level.node, number)
    query.keys[top, number], cursor.child = _MISSED, child
    is_leaf = found & i32(child < 0)
    query.nodes.push(lane, found ^ is_leaf)
    if ti.static(query.bvh.instanced):
        is_instance = is_leaf & i32(cursor.instance == NONE)
        query.instances.push(lane, is_instance)
        is_leaf ^= is_instance
    query.leaves.push(lane, is_leaf)
    top = ti.select(key == last or not found, top - query.width, top)
    cursor.top = top
    query.resumed.push(lane, (1 ^ found) & i32(top >= query.width))


@ti.func
def _enter_instance(query: WorkspaceRef, lane: Lane) -> None:
    cursor, ray = query.cursors[lane], query.rays[lane]
    record = query.bvh.instances[~cursor.child]
    to_object = record.to_object
    origin, direction = combine(to_object, ray.origin - record.origin), combine(to_object, ray.direction)
    root = record.root
    if ti.static(query.bvh.moving):
        if record.motion != 0:
            placement = placement_at(query.bvh, record.motion, query.times[lane])
            origin, direction = to_object_space(placement, ray.origin, ray.direction)
    if ti.static(query.bvh.deforming):
        query.blends[lane] = blend_at(query.bvh, record.motion, query.times[lane])
        root += query.blends[lane].segment
    query.local_rays[lane + query.width] = _localise(origin, direction)
    cursor.instance = ~cursor.child
    cursor.floor = cursor.top
    cursor.child = root
    query.nodes.push(lane, 1)


@ti.func
def _source_slot(query: WorkspaceRef, lane: Lane) -> i32:
    """Returns the slot of the triangle that the ray starts on, or NONE if that belongs to another instance."""
    source = query.rays[lane].source
    slot = source.slot
    if ti.static(query.bvh.instanced):
        slot |= -i32(source.instance != query.cursors[lane].instance)
    return slot


def _bits(pattern: int) -> list[int]:
    return [pattern << index for index in range(LEAF_SIZE)]


@builds_code
def _leaf(query: Any, lane: Any, index: Any) -> Any:
    return (
        blended_leaf(query.bvh, index, query.blends[lane]) if query.bvh.deforming else query.bvh.leaves[index]
    )


@ti.func
def _test_triangles(query: WorkspaceRef, lane: Lane) -> None:
    cursor = query.cursors[lane]
    local = _local_ray(query, lane)
    leaf = _leaf(query, lane, ~cursor.child)
    near = query.rays[lane].near
    far = query.hits[lane].distance
    origin, direction = local.origin, local.direction
    found = moller_trumbore(leaf, origin, direction, local.edge_error)
    query.distances[lane] = ti.select(found.margin > found.error, found.distance, -found.distance)
    query.us[lane], query.vs[lane] = found.u, found.v
    passes = near < found.distance and found.distance < far and found.margin >= -found.error
    flags = reduced(or_, ti.select(passes, ti.Vector(ti.static(_bits(_CANDIDATE))), 0))
    cursor.flags = flags
    has_spheres = 0
    if ti.static(query.bvh.spheres):
        has_spheres = i32(reduced(ti.min, ti.bit_cast(leaf.size, i32)) < 0)
        query.spheres.push(lane, has_spheres)
    _leave_leaf(query, lane, flags, 1 ^ has_spheres)


@ti.func
def _test_spheres(query: WorkspaceRef, lane: Lane) -> None:
    cursor = query.cursors[lane]
    local = _local_ray(query, lane)
    leaf = query.bvh.leaves[~cursor.child]
    near = query.rays[lane].near
    far = query.hits[lane].distance
    origin, direction = local.origin, local.direction
    passes = may_cross(leaf.a, leaf.size, origin, direction, near, far)
    flags = cursor.flags | reduced(or_, ti.select(passes, ti.Vector(ti.static(_bits(_CANDIDATE))), 0))
    cursor.flags = flags
    _leave_leaf(query, lane, flags, 1)


@ti.func
def _leave_leaf(query: WorkspaceRef, lane: Lane, flags: i32, is_tested: i32) -> None:
    query.candidates.push(lane, is_tested & i32(flags > 0))
    query.resumed.push(lane, is_tested & i32(flags <= 0) & i32(query.cursors[lane].top >= query.width))


@ti.func
def _offer(query: WorkspaceRef, lane: Lane, candidate: HitRef, direction: Vec3Ref) -> None:
    accepted = 1
    if ti.static(bool(query.accept)):
        accepted = query.accept(query.context, lane, candidate, direction)
    if accepted:
        query.hits[lane] = candidate


@ti.func
def _test_sphere(
    query: WorkspaceRef, lane: Lane, primitive: PrimitiveRef, size: f32, local: LocalRayRef
) -> None:
    """A ray that starts on a sphere can meet only its far side, and only if it heads inward."""
    centre = corner(query.bvh, primitive.slot, 0)
    along, x, y, z, square = closest_approach(centre, size, local.origin, local.direction)
    leaves = i32(primitive.slot == _source_slot(query, lane))
    for side in range(leaves, ti.select(square > 0 and (along > 0 or not leaves), 2, 0)):
        step = ti.sqrt(square) * (2 * side - 1)
        if query.rays[lane].near < along + step < query.hits[lane].distance:
            candidate = Hit(primitive, along + step, *fold(vec3(x, y, z) + step * local.direction))
            _offer(query, lane, candidate, local.direction)


@ti.func
def _test_triangle(
    query: WorkspaceRef, lane: Lane, primitive: PrimitiveRef, index: ValueRef, local: LocalRayRef
) -> None:
    unsure = query.distances[lane, index] < 0
    candidate = Hit(
        primitive, abs(query.distances[lane, index]), query.us[lane, index], query.vs[lane, index]
    )
    valid = i32(primitive.slot != _source_slot(query, lane) and primitive.slot != query.rays[lane].target)
    valid = valid and candidate.distance < query.hits[lane].distance
    if valid and unsure:
        valid = passes_inside_edges(
            query.bvh, primitive.slot, query.blends[lane], local.origin, local.direction
        )
        candidate.u = ti.min(ti.max(candidate.u, 0), 1)
        candidate.v = ti.min(ti.max(candidate.v, 0), 1 - candidate.u)
    if valid:
        _offer(query, lane, candidate, local.direction)


@ti.func
def _settle_candidates(query: WorkspaceRef, lane: Lane) -> None:
    cursor = query.cursors[lane]
    local = _local_ray(query, lane)
    flags = cursor.flags
    mask = flags & (2**LEAF_SIZE - 1)
    while mask != 0:
        index = ti.math.popcnt(~mask & (mask - 1))
        mask &= mask - 1
        primitive = PrimitiveId(~cursor.child * LEAF_WORDS + index, cursor.instance)
        if ti.static(query.bvh.moving):
            primitive.time = query.times[lane]
        size = 0.0
        if ti.static(query.bvh.spheres):
            size = query.bvh.slots[primitive.slot].size
            if size < 0:
                _test_sphere(query, lane, primitive, size, local)
        if size >= 0:
            _test_triangle(query, lane, primitive, index, local)
    goes_on = i32(cursor.top >= query.width)
    if ti.static(query.any_hit):
        goes_on &= i32(query.hits[lane].primitive.slot == NONE)
    query.resumed.push(lane, goes_on)


@ti.func
def trace(
    space: WorkspaceRef,
    rays: LanesRef,
    wanted: LanesRef,
    hits: LanesRef,
    any_hit: Constant,
    accept: Constant,
    context: Ref,
) -> None:
    """Finds the nearest hit of each lane that is `wanted` or, with `any_hit`, the first hit that turns up.

    If `accept` is given, a hit counts only if `accept(context, lane, hit, direction)` is true.
    """
    query = _Query(
        space, rays=rays, wanted=wanted, hits=hits, any_hit=any_hit, accept=accept, context=context
    )
    for_all(_begin, query)
    fill(query.nodes, wanted)
    while query.nodes.count + query.leaves.count + query.instances.count + query.resumed.count > 0:
        if ti.static(query.bvh.instanced):
            visit(query.instances, _enter_instance, query, True)
        visit(query.leaves, _test_triangles, query, True)
        if ti.static(query.bvh.spheres):
            visit(query.spheres, _test_spheres, query, True)
        visit(query.nodes, _test_boxes, query, True)
        visit(query.candidates, _settle_candidates, query, True)
        visit(query.resumed, _resume, query, True)


@ti.func
def trace_one(bvh: BvhRef, ray: RayRef, time: f32, any_hit: Constant, accept: Constant, context: Ref) -> Hit:
    """Does what `trace` does for a thread that has a single ray, and returns the hit."""
    rays, hits = Lanes(Ray, 1), Lanes(Hit, 1)
    rays[0] = ray
    space = Workspace(bvh, 1)
    space.times[0] = time
    trace(space, rays, [1], hits, any_hit, accept, context)
    return hits.load(0)
