"""The densities with which `sampler` would have chosen the light that a ray finds by itself.

`normal` is that of the surface which is lit, on the side that takes light; or zero if both do. `chances` is the
address of those that it chose by.
"""

from pathtracer.backend import Ref, f32, i32, ti
from pathtracer.lights import area, environment, punctual, tree, triangle
from pathtracer.lights.chances import SUMS
from pathtracer.lights.types import PUNCTUAL, Emission, LightSample
from pathtracer.sampling.discrete import probability_of

_PUNCTUAL_WORDS = PUNCTUAL.itemsize // 4


@ti.func
def _chance(scene: Ref, lights: Ref, chances: i32, index: i32, position: Ref, normal: Ref) -> f32:
    table, item, within = lights.table, index, 1.0
    if ti.static(scene.features.light_tree):
        if index >= table.first_near and table.count > table.first_near:
            item = table.first_near
            within = tree.probability_of(
                scene.heap, table.tree, lights.preferences[chances], position, normal, index - item
            )
    chance = 0.0
    if item < table.count:
        chance = probability_of(lights.words, chances + SUMS, item) * within
    return chance


@ti.func
def sky_at(scene: Ref, lights: Ref, chances: i32, place: Ref) -> Emission:
    """`place` is as `environment.place_of` gives it, and is not read without a map."""
    result = Emission(lights.table.environment.constant, 0)
    if ti.static(scene.features.environment_map):
        result = environment.bilinear(scene, lights.table.environment, place)
        result.pdf *= ti.select(lights.table.count > 0, probability_of(lights.words, chances + SUMS, 0), 0)
    return result


@ti.func
def sized_light_along(
    scene: Ref, lights: Ref, chances: i32, index: i32, origin: Ref, normal: Ref, direction: Ref
) -> LightSample:
    number = scene.heap[lights.table.sized + index]
    result = punctual.crossing(
        lights.punctual[lights.table.punctual + number * _PUNCTUAL_WORDS], origin, direction
    )
    if result.pdf > 0:
        result.pdf *= _chance(scene, lights, chances, 1 + number, origin, normal)
    return result


@ti.func
def surface_pdf(
    scene: Ref,
    lights: Ref,
    chances: i32,
    spot: Ref,
    shape: Ref,
    point: Ref,
    origin: Ref,
    normal: Ref,
    distance: f32,
    cosine: f32,
) -> f32:
    index = lights.table.first_triangle + scene.objects[spot.object].first_light + spot.triangle
    return _chance(scene, lights, chances, index, origin, normal) * area.solid_angle_pdf(
        scene.features, shape, point, origin, distance, cosine, triangle.pdf(shape, origin)
    )
