"""Samples the light that a medium scatters into a ray, at one point of each segment.

The lights are sampled twice with the same numbers. The first sample tells which light it will be, and so where on the
ray to take the second: by the equiangular density or by transmittance, joined by MIS. In a grid, the point by
transmittance is the path's own collision.
"""

from typing import Any

from pathtracer.compute.elementary import exp, log
from pathtracer.compute.lanes import any_of, for_all, for_each
from pathtracer.compute.types import Lane, Normal3, Point3, Spectrum, WaveRef, f32, i32, ti, u32, vec2
from pathtracer.compute.vectors import FAR, dot, largest
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.integrator.bidirectional.weights import weigh_scattered_light
from pathtracer.integrator.core.interior import copy_for_shadow
from pathtracer.integrator.core.job import BSDF_ALONE, LIGHT_ALONE
from pathtracer.integrator.core.medium import ray_in_box, through_medium
from pathtracer.integrator.core.state import collect, transmittance
from pathtracer.integrator.glass import pane_shadows
from pathtracer.integrator.lighting.direct_light import shadow_ray
from pathtracer.integrator.lighting.mis import power_heuristic
from pathtracer.integrator.rays.shadow_walk import trace_shadows
from pathtracer.integrator.volume.segments import channel_of, numbers_of
from pathtracer.lights import punctual
from pathtracer.lights.sampler import sample_lights
from pathtracer.lights.types import SKY
from pathtracer.media import equiangular, grid, phase
from pathtracer.media.types import GRID
from pathtracer.sampling.sobol import VertexNumbers, keyed_number

_NUMBER = 0x45000000  # This names its random numbers.
_LEAST_ANGLE = 1e-3  # Equiangular sampling needs a stretch that spans so many half turns.
_NEAR_IN_GRID = 0.5  # In a grid it is used only for a light within this fraction of the stretch's length.
_LEAST_DEPTH = 0.01  # A stretch is sampled as if it were this deep, or 1 - exp(-depth) would lose its digits.

# The fields that the light sampler reads come first. `probability` is that of equiangular sampling, and `weight`
# multiplies the light. `flag` marks the lanes that aimed at a point in a grid.
VolumeLight: Any = ti.types.struct(
    position=Point3,
    normal=Normal3,
    light_pmf=i32,
    numbers=VertexNumbers,
    wanted=i32,
    flag=i32,
    stretch=vec2,
    swept=equiangular.Sweep,
    probability=f32,
    u=f32,
    distance=f32,
    weight=Spectrum,
)


@ti.func
def _want_light(wave: WaveRef, lane: Lane) -> None:
    segment, properties = wave.segments[lane], wave.path_media[lane].properties
    is_there = segment.stretch.x < segment.stretch.y
    if ti.static(wave.features.paths.bidirectional):
        is_there = is_there and not wave.extra_paths[lane].kind
    wave.volume_lights[lane].wanted = (
        segment.in_medium and segment.may_scatter and properties.is_lit and is_there
    )


@ti.func
def _look_for_light(wave: WaveRef, lane: Lane) -> None:
    path, segment, lit = wave.paths[lane], wave.segments[lane], wave.volume_lights[lane]
    numbers = numbers_of(wave, lane)
    lit.numbers.light = numbers.light
    if ti.static(wave.features.lights.takes_four_numbers):
        lit.numbers.environment = numbers.environment
    lit.u = keyed_number(path.sampler, u32(_NUMBER) + u32(wave.path_media[lane].segments))
    start, end = segment.stretch
    reach = 1 / ti.max(largest(wave.path_media[lane].properties.extinction), 1e-9)
    lit.position = path.ray.origin + (start + ti.min(0.5 * (end - start), reach)) * path.ray.direction
    lit.light_pmf, lit.stretch, lit.probability = wave.job.guide.light_pmf, segment.stretch, 0


@ti.func
def _clip_to_cone(wave: WaveRef, lane: Lane) -> None:
    """Shortens the stretch to a spot's beam. That is right only if the choice of the light ignores the point."""
    table, lit, ray = wave.lights.table, wave.volume_lights[lane], wave.paths[lane].ray
    index = wave.volume_sampler.state[lane].choice.index
    if table.first_near <= index < table.first_triangle:
        light = punctual.light_at(wave.scene, wave.lights, index - 1, wave.paths[lane].time)
        if light.cutoff > 0:
            cone = equiangular.in_cone(
                ray.origin, ray.direction, light.position, light.direction, light.cutoff
            )
            lit.stretch = vec2(ti.max(lit.stretch.x, cone.x), ti.min(lit.stretch.y, cone.y))
            lit.wanted = lit.stretch.x < lit.stretch.y


@ti.func
def _sweep(wave: WaveRef, lane: Lane) -> None:
    """Sets the probability of equiangular sampling, which falls with the light that comes from where it aims."""
    lit, light, ray = wave.volume_lights[lane], wave.volume_sampler.state[lane].light, wave.paths[lane].ray
    properties = wave.path_media[lane].properties
    is_near = lit.wanted and light.pdf > 0 and light.distance < FAR
    swept = equiangular.sweep(ray.origin, ray.direction, lit.stretch, ti.select(is_near, light.end, 0.0))
    depth = -largest(-properties.extinction) * (equiangular.sample(swept, 0.5) - lit.stretch.x)
    probability = ti.select(swept.angle > _LEAST_ANGLE, 0.05 + 0.85 * exp(-ti.max(depth, 0)), 0.0)
    start, end = lit.stretch
    nearest = ti.max(swept.aside, start - swept.along, swept.along - end)
    probability = ti.select(
        properties.kind == GRID,
        0.5 * (probability > 0 and nearest < _NEAR_IN_GRID * (end - start)),
        probability,
    )
    lit.swept, lit.probability = swept, ti.select(is_near, probability, 0.0)


@ti.func
def _choose_point(wave: WaveRef, lane: Lane) -> None:
    path, segment, lit = wave.paths[lane], wave.segments[lane], wave.volume_lights[lane]
    properties, probability = wave.path_media[lane].properties, lit.probability
    start, end = lit.stretch
    by_angle = lit.u < probability
    u = ti.min(
        ti.select(by_angle, lit.u, lit.u - probability) / ti.select(by_angle, probability, 1 - probability),
        0.9999999,
    )
    rates = ti.max(properties.extinction, _LEAST_DEPTH / ti.max(end - start, 1e-20))
    stopped = 1 - exp(-rates * (end - start))
    weights = (
        path.throughput * exp(-properties.extinction * (start - segment.stretch.x)) * properties.scattering
    )
    weights = weights / rates * stopped
    rate = channel_of(rates, weights, segment.u_channel)
    distance = start - log(1 - u * channel_of(stopped, weights, segment.u_channel)) / rate
    distance = ti.min(ti.max(ti.select(by_angle, equiangular.sample(lit.swept, u), distance), start), end)
    total = weights.x + weights.y + weights.z
    density = dot(weights / total, rates * exp(-rates * (distance - start)) / stopped) * (1 - probability)
    density += ti.select(probability > 0, probability * equiangular.density(lit.swept, distance), 0.0)
    weight = properties.scattering * exp(-properties.extinction * (distance - segment.stretch.x)) / density
    wanted = i32(total > 0 and density > 0)
    if ti.static(wave.features.media.grids):
        in_grid = properties.kind == GRID
        distance = ti.select(in_grid and not by_angle, segment.distance, distance)
        aimed = ti.select(probability > 0, probability * equiangular.density(lit.swept, distance), 0.0)
        own = segment.weight * (segment.extinction / (aimed + (1 - probability) * segment.extinction))
        weight = ti.select(in_grid, own, weight)
        wanted = ti.select(in_grid, by_angle or (segment.collides and start <= distance <= end), wanted)
        lit.flag = lit.wanted and in_grid and by_angle
    lit.wanted = lit.wanted and wanted
    lit.distance, lit.weight = ti.select(lit.wanted, distance, 0.0), weight
    lit.position = path.ray.origin + lit.distance * path.ray.direction


@ti.func
def _weigh_in_grid(wave: WaveRef, lane: Lane) -> None:
    """MIS takes the density of the collisions to be the extinction, since their transmittance is not known."""
    path, state, lit = wave.paths[lane], wave.path_media[lane], wave.volume_lights[lane]
    medium = wave.media.records[state.address]
    point = ray_in_box(wave, lane, state.address, lit.position, path.ray.direction).origin
    density = grid.density_at(wave.media, medium, point)
    rival = (1 - lit.probability) * largest(state.properties.extinction * density)
    lit.weight = (
        state.properties.scattering
        * density
        / (lit.probability * equiangular.density(lit.swept, lit.distance) + rival)
    )
    if ti.static(wave.features.media.scaled_grids):
        lit.weight *= grid.scale_at(wave.media, medium.scattering_scale, point)
    lit.wanted = largest(lit.weight) > 0
    if lit.wanted:
        lit.weight *= through_medium(wave, lane, state.address, path.ray, lit.distance)


@ti.func
def _set_up_light(wave: WaveRef, lane: Lane) -> None:
    """The shadow ray's place is free until a surface is shaded. The bounce is taken back once it is traced."""
    path, lit, light = wave.paths[lane], wave.volume_lights[lane], wave.volume_sampler.state[lane].light
    direct = wave.interactions[lane].direct
    value = phase.evaluate(
        wave.path_media[lane].properties.anisotropy, dot(path.ray.direction, light.direction)
    )
    is_found = lit.wanted and light.pdf > 0 and (wave.job.shadows or light.slot >= SKY)
    alone = light.is_delta or wave.job.strategy == LIGHT_ALONE or (not wave.job.shadows and light.slot >= 0)
    weight = ti.select(alone, 1.0, power_heuristic(light.pdf, value)) * value / light.pdf
    radiance = path.throughput * lit.weight * (light.radiance * weight)
    radiance *= transmittance(wave.features, path.absorption, lit.distance - path.travelled + light.distance)
    direct.radiance = ti.select(is_found, radiance, 0.0)
    direct.needs_ray = is_found and largest(abs(radiance)) > 0 and wave.job.shadows
    direct.ray = shadow_ray(Ray(lit.position, light.direction, 0, FAR, PrimitiveId(NONE, NONE), NONE), light)
    path.bounces += 1
    if ti.static(wave.features.surface.panes):
        pane_shadows.begin_at(wave, lane, 0)


@ti.func
def _add_light(wave: WaveRef, lane: Lane) -> None:
    path, direct = wave.paths[lane], wave.interactions[lane].direct
    bounces = path.bounces
    if ti.static(wave.features.surface.panes):
        bounces += wave.walks[lane].crossings
    collect(
        wave.features,
        path,
        direct.radiance,
        bounces,
        ti.select(path.bounces == 1, 1.0, path.diffuse_fraction),
    )
    direct.radiance = Spectrum(0)
    path.bounces -= 1


@ti.func
def add_scattered_light(wave: WaveRef) -> None:
    table = wave.lights.table
    for_all(_want_light, wave)
    if table.count > 0 and wave.job.strategy != BSDF_ALONE and any_of(wave.volume_lights.wanted, wave):
        for_all(_look_for_light, wave)
        # This is a loop because sampling is large, and Taichi inlines every call.
        for turn in range(i32(table.count <= table.first_near), 2):
            if turn == 1:
                for_all(_choose_point, wave)
                if ti.static(wave.features.media.grids):
                    for_each(wave.volume_lights.flag, _weigh_in_grid, wave)
            sample_lights(wave.volume_sampler, wave.volume_lights.wanted)
            if turn == 0:
                if ti.static(wave.features.lights.punctual and not wave.features.lights.tree):
                    for_each(wave.volume_lights.wanted, _clip_to_cone, wave)
                for_all(_sweep, wave)
        for_all(_set_up_light, wave)
        if ti.static(wave.features.paths.bidirectional):
            for_each(wave.interactions.direct.needs_ray, weigh_scattered_light, wave)
        for_each(wave.interactions.direct.needs_ray, copy_for_shadow, wave)
        trace_shadows(wave)
        for_all(_add_light, wave)
