"""Gives the densities with which `sampler` would have chosen the light that a ray finds by itself.

`normal` is that of the surface which is lit, on the side that takes light, or zero if both do. `light_pmf` is the
address of the distribution that it chose its light by: a PREFERENCE record for the tree, and then the CDF of the items
that LIGHTS counts. The scene has a default one, and the pilot learns others.
"""

import numpy as np

from pathtracer.compute.types import (
    CoordsRef,
    Direction3Ref,
    LightsRef,
    Normal3Ref,
    Point3Ref,
    PointRef,
    SceneRef,
    ShapeRef,
    SkyPlaceRef,
    f32,
    i32,
    ti,
)
from pathtracer.lights import area, emission_tree, environment, glow, punctual, tree, triangle
from pathtracer.lights.tree import PREFERENCE
from pathtracer.lights.types import Emission, LightSample
from pathtracer.packed.point import Shape
from pathtracer.sampling.discrete import cumulative, probability_of

SUMS = PREFERENCE.itemsize // 4  # The CDF starts at this word of a `light_pmf`.


def pack_pmfs(weights: np.ndarray, preferences: np.ndarray) -> np.ndarray:
    """Packs each row of the items' weights, with its PREFERENCE record, as a row of words."""
    return np.hstack([preferences.view(np.int32).reshape(len(weights), SUMS), cumulative(weights)])


@ti.func
def light_probability(
    scene: SceneRef, lights: LightsRef, light_pmf: i32, index: i32, position: Point3Ref, normal: Normal3Ref
) -> f32:
    """Returns the probability that the light with that index is chosen."""
    table = lights.table
    item = index
    within = 1.0
    if ti.static(scene.features.lights.tree):
        if index >= table.first_near and table.tree.nodes != 0:
            item = table.first_near
            within = tree.probability_of(
                scene.heap, table.tree, lights.preferences[light_pmf], position, normal, index - item
            )
    probability = 0.0
    if item < table.count:
        probability = probability_of(lights.words, light_pmf + SUMS, item) * within
    return probability


@ti.func
def sky_at(scene: SceneRef, lights: LightsRef, light_pmf: i32, place: SkyPlaceRef) -> Emission:
    """Returns the sky's radiance and density at a `place` from `environment.place_of`, which only a map reads."""
    result = Emission(lights.table.environment.constant, 0)
    if ti.static(scene.features.lights.environment_map):
        result = environment.bilinear(scene, lights.table.environment, place)
        result.pdf *= ti.select(lights.table.count > 0, probability_of(lights.words, light_pmf + SUMS, 0), 0)
    return result


@ti.func
def intersect_punctual(
    scene: SceneRef,
    lights: LightsRef,
    light_pmf: i32,
    index: i32,
    origin: Point3Ref,
    normal: Normal3Ref,
    direction: Direction3Ref,
    time: f32,
) -> LightSample:
    """Returns what a ray gets from the light at that index in `non_delta`. The `pdf` is 0 if it misses."""
    number = scene.heap[lights.table.non_delta + index]
    result = punctual.crossing(scene, punctual.light_at(scene, lights, number, time), origin, direction)
    if result.pdf > 0:
        result.pdf *= light_probability(scene, lights, light_pmf, 1 + number, origin, normal)
    return result


@ti.func
def glow_pdf(
    scene: SceneRef, lights: LightsRef, light_pmf: i32, index: i32, origin: Point3Ref, normal: Normal3Ref
) -> f32:
    """Returns the density that MIS gives to a direction from `origin` to the medium that is that light."""
    density = glow.density(scene, punctual.light_at(scene, lights, index - 1, 0), origin)
    return density * light_probability(scene, lights, light_pmf, index, origin, normal)


@ti.func
def surface_pdf(
    scene: SceneRef,
    lights: LightsRef,
    light_pmf: i32,
    coords: CoordsRef,
    shape: ShapeRef,
    point: PointRef,
    origin: Point3Ref,
    normal: Normal3Ref,
    distance: f32,
    cosine: f32,
) -> f32:
    """Returns the density by solid angle with which a point on an emissive surface is sampled from `origin`."""
    emitter = scene.objects[coords.object].first_light + coords.triangle
    probability = light_probability(
        scene, lights, light_pmf, lights.table.first_triangle + emitter, origin, normal
    )
    part, part_area = Shape(shape.a, shape.b, shape.c, radius=shape.radius), point.area
    if ti.static(scene.features.lights.emission_trees):
        root = scene.heap[lights.table.emission_roots + emitter]
        region = emission_tree.region_at(scene.heap, root, coords.weights)
        emission_tree.narrow(part, region)
        part_area *= region.scale**2
        probability *= region.probability
    by_angle = triangle.pdf(part, origin)
    return probability * area.solid_angle_pdf(
        scene.features, part, part_area, origin, distance, cosine, by_angle
    )
