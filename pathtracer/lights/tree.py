"""Chooses among many lights by how much each may give to a point, through a tree of clusters.

After Conty Estevez and Kulla, Importance Sampling of Many Lights with Adaptive Tree Splitting (2018), but with
eight children to a node, judged all at once. A cluster's intensity is taken as a constant plus a lifted cosine lobe. No
light that has power is ever ruled out, so a poor estimate costs noise and never light.
"""

from typing import Any

import numpy as np

from pathtracer.compute.records import Heap, Table
from pathtracer.compute.types import (
    ArrayRef,
    LightTreeRef,
    Normal3,
    Normal3Ref,
    Point3,
    Point3Ref,
    PreferenceRef,
    Ref,
    ValueRef,
    f32,
    i32,
    ti,
    u32,
)
from pathtracer.compute.vectors import dot
from pathtracer.geometry.binary_tree import boxes_around, build_forest
from pathtracer.geometry.wide_tree import collapse
from pathtracer.sampling.discrete import Choice
from pathtracer.sampling.sobol import mix, to_unit

WIDTH = 8
_DOUBT = 0.02  # A cluster keeps this fraction of its estimate when it, or the surface, faces away.
_LEAST_STRATIFIED = 2.0**-10  # Below this probability, too few bits of the random number are left.
_TOTAL, _LEAST = 1e6, 1e-8  # Intensities are scaled so that no estimate leaves float32's range.

_LANES = ("f4", WIDTH)
_XYZ = [(axis, *_LANES) for axis in "xyz"]
# A child is a node, or the complement of a light's number. A place is a node times WIDTH, plus a lane.
NODE = np.dtype(
    [
        ("centre", _XYZ),
        ("radius", *_LANES),
        ("even", *_LANES),
        ("lobe", _XYZ),
        ("lift", *_LANES),
        ("peak", *_LANES),
        ("children", "i4", WIDTH),
        ("place", "i4"),  # This is its place in its parent, or -1 for the root.
    ]
)
_NODE_WORDS = NODE.itemsize // 4
TREE = np.dtype([("nodes", "i4"), ("places", "i4")])  # `places` has the place of each light, or -1.
# With that `probability`, the choice at the root multiplies each child's estimate by its factor.
PREFERENCE = np.dtype([("probability", "f4"), ("factors", *_LANES)])
# The builder is told this of each light. Its intensity toward d is `even` + max(`lobe` . d, 0).
SOURCE = np.dtype([("low", "f4", 3), ("high", "f4", 3), ("even", "f8"), ("lobe", "f8", 3)])


def pack_tree(heap: Heap, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the TREE record, and for each source the child of the root that it lies in.

    Some source must have power.
    """
    intensities = np.column_stack([sources["even"], np.linalg.norm(sources["lobe"], axis=1), sources["lobe"]])
    lit = np.flatnonzero(intensities.any(axis=1))
    forest = build_forest(boxes_around(sources["low"][lit], sources["high"][lit]), np.array([len(lit)]), 1)
    wide = collapse(forest, 1, WIDTH)[0]
    lights = lit[forest.items[:, 0]]
    low, high = np.split(wide["bounds"], 2, axis=1)
    children = wide["children"].ravel()
    leaves, inner = np.flatnonzero(children < 0), np.flatnonzero(children > 0)
    numbers = lights[~children[leaves]]

    nodes = np.zeros(len(wide), NODE)
    places = np.full(len(sources), -1, np.int32)
    children[leaves] = ~numbers
    places[numbers] = leaves
    nodes["children"] = children.reshape(-1, WIDTH)
    nodes["place"][0] = -1
    nodes["place"][children[inner]] = inner
    sums = _cluster_sums(intensities[numbers] * (_TOTAL / intensities[:, :2].sum()), leaves, nodes["place"])
    used = nodes["children"] != 0
    lobes, lifts = _fitted_lobes(sums[..., 1], sums[..., 2:])
    # Lobes that point different ways also give a constant, since too low an estimate costs more than one too high.
    spread = (sums[..., 1] - np.linalg.norm(sums[..., 2:], axis=2)) / 4
    nodes["peak"], nodes["lift"] = np.linalg.norm(lobes, axis=2), lifts - spread / 2
    nodes["even"] = np.maximum(sums[..., 0] + spread + _DOUBT * nodes["peak"], _LEAST) * used
    nodes["radius"] = np.linalg.norm(np.where(used[:, None], high - low, 0), axis=1) / 2
    for index, axis in enumerate("xyz"):
        nodes["centre"][axis] = (low + high)[:, index] / 2
        nodes["lobe"][axis] = lobes[..., index]
    branches = places.clip(min=0)
    while (below := branches >= WIDTH).any():
        branches[below] = nodes["place"][branches[below] // WIDTH]
    return np.array((heap.add(nodes), heap.add(places)), TREE), branches


def _fitted_lobes(peaks: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fits max(lobe . d + lift, 0) to many cosine lobes, given the sums of their `peaks` and of their `vectors`.

    Where they point all ways, half of each vector counts in every direction. The lift keeps the total power.
    """
    agreement = np.linalg.norm(vectors, axis=-1) / np.maximum(peaks, 1e-300)
    factors = (1 + agreement**2) / 2
    slopes = np.maximum(agreement * factors, 1 / 4)
    return vectors * factors[..., None], peaks * (np.sqrt(slopes) - slopes)


def _cluster_sums(intensities: np.ndarray, places: np.ndarray, node_places: np.ndarray) -> np.ndarray:
    """Adds each light's row to its own place and to all above it."""
    sums = np.zeros((len(node_places) * WIDTH, intensities.shape[1]))
    while len(places):
        sums += np.transpose([np.bincount(places, column, len(sums)) for column in intensities.T])
        places = node_places[places // WIDTH]
        intensities = intensities[places >= 0]
        places = places[places >= 0]
    return sums.reshape(len(node_places), WIDTH, -1)


@ti.func
def _estimates(node: Ref, position: Point3Ref, normal: Normal3Ref) -> Any:
    """Estimates the light from each child. A `normal` of zero stands for a surface that takes light from both sides."""
    x, y, z = node.centre.x - position.x, node.centre.y - position.y, node.centre.z - position.z
    radius = node.radius
    inverse = 1 / ti.sqrt(x * x + y * y + z * z + 0.3 * radius * radius + 1e-20)
    sent = 0.5 * radius * node.peak - (x * node.lobe.x + y * node.lobe.y + z * node.lobe.z)
    taken = 0.5 * radius + x * normal.x + y * normal.y + z * normal.z
    sent = sent * inverse + node.lift
    intensity = node.even + ti.select(sent > 0, sent, 0)
    cosine = ti.select(taken > 0, taken, 0) * inverse + (1 + _DOUBT - dot(normal, normal))
    return intensity * cosine * inverse * inverse


@ti.func
def _preferred(estimates: ValueRef, preference: PreferenceRef) -> Any:
    changed = estimates * preference.factors
    probability = preference.probability
    return estimates * (1 - probability) + changed * (probability * estimates.sum() / (changed.sum() + 1e-37))


@ti.func
def choose(
    heap: ArrayRef,
    tree: LightTreeRef,
    preference: PreferenceRef,
    position: Point3Ref,
    normal: Normal3Ref,
    u: f32,
    bits: u32,
) -> Choice:
    """Descends to a light. `u` is the random number for the upper levels, and `bits` give those for the lower."""
    child = 0
    pmf = 1.0
    while child >= 0:
        node = ti.static(Table(heap, NODE, 1))[tree.nodes + child * _NODE_WORDS]
        weights = _estimates(node, position, normal)
        if child == 0 and preference.probability > 0:
            weights = _preferred(weights, preference)
        ends = weights
        for index in ti.static(range(1, WIDTH)):
            ends[index] += ends[index - 1]
        total = ends[WIDTH - 1]
        target = ti.min(u, 0.999999) * total
        lane = ti.min(ti.select(ends <= target, 1, 0).sum(), WIDTH - 1)
        pmf *= weights[lane] / total
        bits = mix(bits + u32(0x9E3779B9))
        u = ti.select(
            pmf < _LEAST_STRATIFIED, to_unit(bits), ti.max(1 - (ends[lane] - target) / weights[lane], 0)
        )
        child = node.children[lane]
        child = ti.select(child == 0, -1, child)  # Only a position that is not finite leads to an empty lane.
    return Choice(~child, pmf, u)


@ti.func
def probability_of(
    heap: ArrayRef,
    tree: LightTreeRef,
    preference: PreferenceRef,
    position: Point3,
    normal: Normal3,
    light: i32,
) -> f32:
    place = heap[tree.places + light]
    pmf = ti.select(place < 0, 0.0, 1.0)
    while place >= 0:
        node = ti.static(Table(heap, NODE, 1))[tree.nodes + (place >> 3) * _NODE_WORDS]
        weights = _estimates(node, position, normal)
        if place < WIDTH and preference.probability > 0:
            weights = _preferred(weights, preference)
        pmf *= weights[place & (WIDTH - 1)] / weights.sum()
        place = node.place
    return pmf
