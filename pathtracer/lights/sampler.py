"""Chooses one light for each lane of a wave, and samples it. `choice` has the matching densities."""

from typing import Any

from pathtracer.compute.lanes import Lanes, Queue, any_of, assign_where, for_all, for_each
from pathtracer.compute.lazy_taichi import Static
from pathtracer.compute.types import Lane, LanesRef, LightSamplerRef, i32, ti, vec2, vec3
from pathtracer.geometry.ray import NONE
from pathtracer.lights import area, emission_tree, glow, punctual, sky_sampler, tree
from pathtracer.lights.choice import SUMS
from pathtracer.lights.types import EMITTER_WORDS, LightSample
from pathtracer.sampling.discrete import Choice, Search, begin_search, bisect, end_search
from pathtracer.sampling.sobol import to_unit

_Sampling: Any = ti.types.struct(
    light=LightSample,
    search=Search,
    choice=Choice,
    is_surface=i32,
    is_triangle=i32,
    surface=area.AreaLight,
    sampled=area.AreaSample,
)


class LightSampler(Static):
    """Holds the lanes that `sample_lights` works on.

    It reads each lane's position, normal, address of a pmf, `VertexNumbers` and time from the lanes that it is given.
    """

    def __init__(
        self,
        scene: Any,
        lights: Any,
        queue: Queue,
        positions: Lanes,
        normals: Lanes,
        light_pmf: Lanes,
        numbers: Lanes,
        times: Lanes,
    ) -> None:
        self.scene = scene
        self.lights = lights
        self.queue = queue
        self.width = queue.width
        self.positions, self.normals, self.numbers = positions, normals, numbers
        self.light_pmf, self.times = light_pmf, times
        self.state = Lanes(_Sampling, self.width)
        self.lanes = [self.state]  # The caller must clear all of these before use.
        if scene.features.lights.emission_trees:
            self.regions = Lanes(emission_tree.Region, self.width)
            self.lanes.append(self.regions)
        if scene.features.lights.environment_map:
            self.sky = sky_sampler.SkySampler(scene, lights.table.environment, self.width, self.state.light)
            self.lanes.append(self.sky.requests)


@ti.func
def _begin_choice(sampler: LightSamplerRef, lane: Lane) -> None:
    sampler.state[lane].search = begin_search(sampler.light_pmf[lane] + SUMS, sampler.numbers[lane].light.x)


@ti.func
def _end_choice(sampler: LightSamplerRef, lane: Lane) -> None:
    state = sampler.state[lane]
    state.choice = end_search(sampler.lights.words, state.search)
    state.is_surface = False
    state.surface.varies = False
    state.light.pdf = 0
    state.light.slot = NONE
    state.is_triangle = False


@ti.func
def _read_light(sampler: LightSamplerRef, lane: Lane) -> None:
    """Descends the tree, if that was chosen, and reads the light's record. A punctual light is sampled at once."""
    scene, lights = ti.static(sampler.scene, sampler.lights)
    table = lights.table
    numbers = sampler.numbers[lane]
    state = sampler.state[lane]
    position = sampler.positions[lane]
    normal = sampler.normals[lane]
    choice = state.choice
    if ti.static(scene.features.lights.tree):
        if choice.index == table.first_near and table.tree.nodes != 0:
            near = tree.choose(
                scene.heap,
                table.tree,
                lights.preferences[sampler.light_pmf[lane]],
                position,
                normal,
                choice.remainder,
                numbers.environment.x,
            )
            choice.index += near.index
            choice.probability *= near.probability
            choice.remainder = ti.min(near.remainder, 0.9999999)
    if choice.index >= table.first_triangle:
        emitter = lights.emitters[table.emitters + (choice.index - table.first_triangle) * EMITTER_WORDS]
        area.fetch(scene, emitter, sampler.times[lane], state.surface)
        if ti.static(scene.features.lights.emission_trees):
            root = scene.heap[table.emission_roots + choice.index - table.first_triangle]
            region = emission_tree.choose_region(scene.heap, root, numbers.light.y)
            emission_tree.narrow(state.surface.shape, region)
            state.surface.area *= region.scale * region.scale
            choice.probability *= region.probability
            sampler.regions[lane] = region
        state.is_surface = True
        state.is_triangle = state.surface.shape.radius == 0
    elif choice.index > 0:
        if ti.static(scene.features.lights.punctual):
            record = punctual.light_at(scene, lights, choice.index - 1, sampler.times[lane])
            light = punctual.sample(scene, record, position, vec2(choice.remainder, to_unit(numbers.light.y)))
            light.is_sampled_only = record.is_sampled_only and not light.is_delta
            light.is_delta |= record.is_sampled_only
            if ti.static(scene.features.lights.glows):
                if record.glow != 0:
                    light = glow.sample(
                        scene, record, position, choice.remainder, numbers.light.y, numbers.environment.y
                    )
            light.pdf *= choice.probability
            state.light = light
    elif ti.static(scene.features.lights.environment_map):
        sky_sampler.request(sampler.sky, lane, numbers.environment, choice.probability)


@ti.func
def _numbers(sampler: LightSamplerRef, lane: Lane) -> vec2:
    second = to_unit(sampler.numbers[lane].light.y)
    if ti.static(sampler.scene.features.lights.emission_trees):
        second = sampler.regions[lane].remainder
    return vec2(sampler.state[lane].choice.remainder, second)


@ti.func
def _sample_triangle(sampler: LightSamplerRef, lane: Lane) -> None:
    state = sampler.state[lane]
    state.sampled = area.sample_triangle(state.surface, sampler.positions[lane], _numbers(sampler, lane))


@ti.func
def _sample_sphere(sampler: LightSamplerRef, lane: Lane) -> None:
    state = sampler.state[lane]
    is_sphere = state.surface.shape.radius != 0
    sampled = area.sample_sphere(state.surface, sampler.positions[lane], _numbers(sampler, lane))
    assign_where(is_sphere, state.sampled, sampled)


@ti.func
def _sample_surface(sampler: LightSamplerRef, lane: Lane) -> None:
    state = sampler.state[lane]
    is_surface = state.is_surface
    light = area.light_sample(sampler.scene.features, state.surface, sampler.positions[lane], state.sampled)
    light.pdf *= state.choice.probability
    assign_where(is_surface, state.light, light)


@ti.func
def _apply_emission(sampler: LightSamplerRef, lane: Lane) -> None:
    state = sampler.state[lane]
    weights = vec3(state.sampled.weights)
    if ti.static(sampler.scene.features.lights.emission_trees):
        weights = sampler.regions[lane].offset + sampler.regions[lane].scale * weights
    state.light.radiance *= area.emission(
        sampler.scene, state.light.slot, weights, sampler.times[lane], -state.light.direction
    )


@ti.func
def sample_lights(sampler: LightSamplerRef, wanted: LanesRef) -> None:
    """Sets `state.light`. Its `pdf` is 0 in the lanes that are not `wanted`, and if there is nothing to sample."""
    if sampler.lights.table.count > 0:
        for_all(_begin_choice, sampler)
        bisect(
            sampler.lights.words,
            sampler.state.search,
            sampler.width,
            sampler.width,
            sampler.lights.table.count,
        )
        for_all(_end_choice, sampler)
        for_each(wanted, _read_light, sampler)
        if ti.static(sampler.scene.features.lights.environment_map):
            sky_sampler.sample_sky(sampler.sky)
        if any_of(sampler.state.is_surface, sampler):
            if any_of(sampler.state.is_triangle, sampler):
                for_all(_sample_triangle, sampler)
            if ti.static(sampler.scene.features.bvh.spheres):
                for_all(_sample_sphere, sampler)
            for_all(_sample_surface, sampler)
            if ti.static(area.may_vary(sampler.scene.features)):
                for_each(sampler.state.surface.varies, _apply_emission, sampler)
