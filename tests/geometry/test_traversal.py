"""The BVH and the triangle test, against brute force in float64."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

import pathtracer as pt
from pathtracer.compute.arrays import upload
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Table, store, words_of
from pathtracer.compute.types import Floats, Nothing, Ref, Words, ti, vec4
from pathtracer.geometry.bvh import BvhFeatures, BvhView, Instances, Triangles, build_bvh, with_instances
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.geometry.traversal import trace_one

pytestmark = pytest.mark.usefixtures("device")
STACK = 96


@kernel
def _cast(
    width: Ref,
    instanced: Ref,
    nodes: Words,
    leaves: Words,
    placed: Words,
    rays: Floats,
    any_hit: Ref,
    out: Floats,
) -> Nothing:
    for index in range(ti.raw_div(out.shape[0], 4)):
        bvh = ti.static(
            BvhView(BvhFeatures(instanced, node_width=width, stack_size=STACK), nodes, leaves, placed)
        )
        vectors = ti.static(Table(rays, ("f4", 3)))
        ray = Ray(vectors[2 * index], vectors[2 * index + 1], 0, 1e30, PrimitiveId(NONE, NONE), NONE)
        hit = trace_one(bvh, ray, 0.0, any_hit, None, None)
        triangle = -1
        if hit.primitive.slot != NONE:
            triangle = bvh.slots[hit.primitive.slot].triangle
        store(out, index, vec4(hit.distance, hit.u, hit.v, triangle))


def build(corners, width=8, groups=None, instances=None):
    corners, labels = np.asarray(corners, np.float32), np.arange(len(corners), dtype=np.int32)
    bvh = build_bvh(Triangles(corners, labels, labels, np.array(groups or [len(corners)])), width)
    return with_instances(bvh, instances) if instances else bvh


def cast(bvh, origins, directions, any_hit=False):
    """Columns: distance, u, v, triangle (-1 for a miss)."""
    assert bvh.depth <= STACK
    rays = np.stack(np.broadcast_arrays(np.atleast_2d(origins), directions), axis=1).astype(np.float32)
    out = np.zeros((len(rays), 4), np.float32)
    arrays = [upload(words_of(array)) for array in (bvh.nodes, bvh.leaves, bvh.instances)]
    width = bvh.nodes["children"].shape[1]
    _cast(width, len(bvh.instances) > 0, *arrays, rays.ravel(), any_hit, out.ravel())
    return out


def brute_force(corners, origins, directions, margin):
    """The nearest hit on triangles grown by `margin` in barycentrics, from planes and signed areas."""
    a, b, c = (np.asarray(corners, float)[None, :, k] - origins[:, None].astype(float) for k in range(3))
    d = directions[:, None].astype(float)
    areas = np.stack([(np.cross(p, q) * d).sum(axis=2) for p, q in ((b, c), (c, a), (a, b))])
    normal = np.cross(b - a, c - a)
    with np.errstate(all="ignore"):
        distance = (a * normal).sum(axis=2) / (d * normal).sum(axis=2)
        inside = (areas / areas.sum(axis=0) >= -margin).all(axis=0)
    return np.where(inside & (distance > 0), distance, np.inf).min(axis=1)


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def assert_like_brute_force(bvh, corners, rng, scale=1.0):
    """A hit lies between those on slightly grown and slightly shrunken triangles."""
    targets = np.einsum(
        "nk,nkj->nj", rng.dirichlet([1, 1, 1], 200), corners[rng.integers(len(corners), size=200)]
    )
    origins = (rng.normal(size=(200, 3)) * scale).astype(np.float32)
    directions = unit(np.where(rng.random((200, 1)) < 0.8, targets - origins, rng.normal(size=(200, 3))))
    hits = cast(bvh, origins, directions)
    found = np.where(hits[:, 3] < 0, np.inf, hits[:, 0])
    nearest, farthest = (brute_force(corners, origins, directions, margin) for margin in (1e-3, -1e-3))
    assert np.isfinite(farthest).sum() > 100
    assert (found >= nearest * (1 - 1e-3) - 1e-5 * scale).all()
    assert (found <= farthest * (1 + 1e-3) + 1e-5 * scale).all()
    assert np.array_equal(cast(bvh, origins, directions, any_hit=True)[:, 3] < 0, hits[:, 3] < 0)


def soup(rng, count, size):
    return rng.normal(size=(count, 1, 3)) + size * rng.normal(size=(count, 3, 3))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    count=st.one_of(st.integers(1, 20), st.integers(21, 2500)),
    size=st.sampled_from([0.03, 0.3, 2]),
    scale=st.sampled_from([1e-3, 1, 1e4]),
    width=st.sampled_from([4, 8]),
)
def test_hits_equal_brute_force(seed, count, size, scale, width):
    rng = np.random.default_rng(seed)
    corners = (soup(rng, count, size) * scale).astype(np.float32)
    assert_like_brute_force(build(corners, width), corners, rng, scale)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    count=st.integers(1, 40),
    sizes=st.lists(st.integers(1, 60), min_size=1, max_size=4),
)
def test_instances_equal_brute_force_on_their_copies(seed, count, sizes):
    rng = np.random.default_rng(seed)
    meshes = [soup(rng, size, 0.4).astype(np.float32) for size in sizes]
    groups = rng.integers(len(sizes), size=count)
    steps = zip(
        rng.normal(size=(count, 3)),
        rng.uniform(0, 360, (count, 3)),
        rng.uniform(0.3, 1, (count, 3)),
        strict=True,
    )
    matrices = np.array(
        [pt.transform(translate=t, rotate=r, scale=s * rng.choice([-1, 1])) for t, r, s in steps]
    )
    copies = np.concatenate(
        [meshes[g] @ m[:3, :3].T + m[:3, 3] for g, m in zip(groups, matrices, strict=True)]
    )
    bvh = build(np.concatenate(meshes), groups=sizes, instances=Instances(groups, matrices, np.ones(count)))
    assert_like_brute_force(bvh, copies, rng)


def test_triangles_that_share_one_centroid():
    rng = np.random.default_rng(1)
    half = rng.uniform(0.1, 1, (3000, 3))  # every box is centred on the origin
    corners = np.stack([half, -half, half * rng.uniform(-1, 1, (3000, 3))], axis=1).astype(np.float32)
    assert_like_brute_force(build(corners), corners, rng)


def test_the_stack_is_sized_for_a_deep_tree():
    sizes = np.repeat(1.5 ** np.arange(-50.0, 50), 9) * np.tile(1 + np.arange(9) / 30, 100)
    corners = (sizes[:, None, None] * np.array([[1, -1, -1], [1, 2, -1], [1, -1, 2]])).astype(np.float32)
    bvh = build(corners)

    def levels(node):
        return 1 + max([0, *(levels(child) for child in bvh.nodes["children"][node] if child >= 0)])

    assert 4 < levels(0) <= bvh.depth
    hits = cast(bvh, corners[:, 0, :1] * [0.99, 0, 0], [1, 0, 0])
    assert np.array_equal(hits[:, 3], np.arange(len(corners)))


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_small_triangle(scale):
    corners = np.array([[[0, 0, 0], [2e-4, 0, 0], [0, 2e-4, 0]]]) * scale
    (hit,) = cast(build(corners), np.array([2e-4 / 3, 2e-4 / 3, -1]) * scale, [0, 0, 1])
    assert hit == pytest.approx([scale, 1 / 3, 1 / 3, 0], rel=1e-5)


def test_no_ray_passes_through_a_shared_edge():
    corners = np.array([[[-5, -5, 0], [5, -5, 0], [5, 5, 0]], [[-5, -5, 0], [5, 5, 0], [-5, 5, 0]]])
    along = np.append(np.linspace(-4.99, 4.99, 20000), 3.375)
    hits = cast(build(corners), [0, 0, 10], unit(np.stack([along, along, np.full_like(along, -10)], axis=1)))
    assert (hits[:, 3] >= 0).all()
    assert hits[-1, 0] == pytest.approx(11.0807, abs=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-3, 0), (1e4, 0), (1, 1e3)])
@pytest.mark.parametrize("instanced", [False, True])
def test_no_ray_leaves_a_closed_mesh_at_its_edges_or_corners(scale, shift, instanced):
    rng = np.random.default_rng(2)
    points = unit(rng.normal(size=(500, 3)))
    corners = (points[ConvexHull(points).simplices] * scale + shift).astype(np.float32)
    along = np.where(rng.random((200_000, 1)) < 0.2, 0, rng.random((200_000, 1)))
    picked = corners[rng.integers(len(corners), size=200_000)].astype(float)
    origins = (rng.uniform(-0.4, 0.4, (200_000, 3)) * scale + shift).astype(np.float32)
    directions = unit(picked[:, 0] + along * (picked[:, 1] - picked[:, 0]) - origins)
    bvh = build(
        corners, instances=Instances(np.array([0]), np.eye(4)[None], np.ones(1)) if instanced else None
    )
    assert (cast(bvh, origins, directions)[:, 3] >= 0).all()

    if not instanced and not shift:  # without the edge test these same rays do leak
        leaves = bvh.leaves.copy()
        leaves["size"] = 0
        assert (cast(replace(bvh, leaves=leaves), origins, directions)[:, 3] < 0).any()


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_a_ray_in_the_face_of_a_box(zero):
    quad = pt.shapes.quad()
    shifts = [(x + 0.5, y + 0.5, 0) for x in range(-6, 6) for y in range(-6, 6)]
    bvh = build(np.concatenate([quad.positions[quad.triangles] + shift for shift in shifts]))
    origins = [(x, y, 1) for x in range(-5, 6) for y in (0.3, 0, 1, -3)]
    assert (cast(bvh, origins, [zero, 0, -1])[:, 0] == 1).all()


def test_the_tree_is_the_same_on_every_run_and_costs_less_than_a_median_cut():
    corners = soup(np.random.default_rng(3), 50_000, 0.01)
    first, second = build(corners), build(corners)
    assert first.nodes.tobytes() == second.nodes.tobytes()
    assert first.leaves.tobytes() == second.leaves.tobytes()

    def area(low, high):
        size = np.maximum(high - low, 0)
        return (size * np.roll(size, 1, axis=-1)).sum()

    def median_cut(part):
        low, high = part.min(axis=(0, 1)), part.max(axis=(0, 1))
        if len(part) <= 8:
            return area(low, high)
        ordered = part[np.argsort(part[:, 0, np.argmax(high - low)])]
        return median_cut(ordered[: len(part) // 2]) + median_cut(ordered[len(part) // 2 :])

    leaf_boxes = first.nodes["bounds"].transpose(0, 2, 1)[first.nodes["children"] < 0]
    assert area(leaf_boxes[:, :3], leaf_boxes[:, 3:]) < median_cut(corners)
