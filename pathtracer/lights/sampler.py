"""Chooses one light for each lane of a wave, and samples it. `choice` has the matching densities."""

from typing import Any

from pathtracer.backend import Ref, f32, i32, ti, vec2, vec3
from pathtracer.geometry.ray import NONE
from pathtracer.lanes import Lanes, Queue, Static, any_of, assign_where, for_all, for_each
from pathtracer.lights import area, environment, punctual, tree
from pathtracer.lights.types import EMITTER, PUNCTUAL, SKY, LightSample
from pathtracer.sampling.discrete import choose
from pathtracer.sampling.sobol import to_unit
from pathtracer.vectors import FAR

_EMITTER_WORDS, _PUNCTUAL_WORDS = EMITTER.itemsize // 4, PUNCTUAL.itemsize // 4
# `probability` and `remainder` are of the choice of the light; `weights` are of the point on a `surface`.
_Sampling: Any = ti.types.struct(
    light=LightSample, probability=f32, remainder=f32, is_surface=i32, surface=area.AreaLight, weights=vec3
)


class LightSampler(Static):
    """The inputs are lanes of positions, of normals and of `VertexNumbers`."""

    def __init__(
        self, scene: Any, lights: Any, queue: Queue, positions: Lanes, normals: Lanes, numbers: Lanes
    ) -> None:
        self.scene, self.lights, self.queue, self.width = scene, lights, queue, queue.width
        self.positions, self.normals, self.numbers = positions, normals, numbers
        self.state = Lanes(_Sampling, self.width)


@ti.func
def _forget(sampler: Ref, lane: Ref) -> None:
    state = sampler.state[lane]
    state.is_surface, state.surface.varies, state.light.pdf, state.light.slot = False, False, 0, NONE


@ti.func
def _choose_light(sampler: Ref, lane: Ref) -> None:
    """Samples it too, unless it is a surface."""
    scene, lights = ti.static(sampler.scene, sampler.lights)
    table, numbers, state = lights.table, sampler.numbers[lane], sampler.state[lane]
    position, normal = sampler.positions[lane], sampler.normals[lane]
    choice = choose(scene.heap, table.sums, table.count, numbers.light.x)
    if ti.static(scene.features.light_tree):
        if choice.index == table.first_near:
            near = tree.choose(
                scene.heap, table.tree, position, normal, choice.remainder, numbers.environment.x
            )
            choice.index += near.index
            choice.probability *= near.probability
            choice.remainder = ti.min(near.remainder, 0.9999999)
    state.probability, state.remainder = choice.probability, choice.remainder
    if choice.index >= table.first_triangle:
        emitter = lights.emitters[table.emitters + (choice.index - table.first_triangle) * _EMITTER_WORDS]
        area.fetch(scene, emitter, state.surface)
        state.is_surface = True
    elif choice.index > 0:
        if ti.static(scene.features.punctual_lights):
            record = lights.punctual[table.punctual + (choice.index - 1) * _PUNCTUAL_WORDS]
            light = punctual.sample(record, position, vec2(choice.remainder, to_unit(numbers.light.y)))
            light.singular |= record.unsought
            light.pdf *= choice.probability
            state.light = light
    elif ti.static(scene.features.environment_map):
        direction, sky = environment.sample(scene, table.environment, numbers.environment)
        state.light = LightSample(
            direction, FAR, sky.radiance, sky.pdf * choice.probability, False, vec3(0), SKY
        )


@ti.func
def _sample_surface(sampler: Ref, lane: Ref) -> None:
    state, position = sampler.state[lane], sampler.positions[lane]
    u, is_surface = vec2(state.remainder, to_unit(sampler.numbers[lane].light.y)), state.is_surface
    light, state.weights = area.sample(sampler.scene.features, state.surface, position, u)
    light.pdf *= state.probability
    assign_where(is_surface, state.light, light)


@ti.func
def _apply_emission(sampler: Ref, lane: Ref) -> None:
    state = sampler.state[lane]
    state.light.radiance *= area.emission(
        sampler.scene, state.light.slot, state.weights, -state.light.direction
    )


@ti.func
def sample_lights(sampler: Ref, wanted: Ref) -> None:
    """Sets `state.light`. Its `pdf` is 0 in the lanes that are not `wanted`, and if there is nothing to sample."""
    for_all(_forget, sampler)
    if sampler.lights.table.count > 0:
        for_each(wanted, _choose_light, sampler)
    if any_of(sampler.state.is_surface, sampler):
        for_all(_sample_surface, sampler)
        if ti.static(area.may_vary(sampler.scene.features)):
            for_each(sampler.state.surface.varies, _apply_emission, sampler)
