"""At a surface: sets up the shadow ray and the next segment, or ends the path.

BSDF evaluation is large, and Taichi inlines every call. So one loop evaluates the light's direction and the BSDF's.
"""

from typing import Any

from pathtracer.backend import Ref, f32, ti, vec2, vec3
from pathtracer.bsdf import scattering
from pathtracer.bsdf.types import Direction, Scattering
from pathtracer.device.vertex import to_local, to_world
from pathtracer.film.film import MEDIA_OVERFLOWS
from pathtracer.geometry.traversal import NONE, Ray
from pathtracer.integrator import guidance, media
from pathtracer.integrator.job import BSDF_ALONE, LIGHT_ALONE
from pathtracer.integrator.state import collect, power_heuristic, transmittance
from pathtracer.lights.types import LightSample
from pathtracer.sampling import directions
from pathtracer.vectors import FAR, dot, largest

# A path among white walls never dims, so past this length it must risk ending all the same. The variance
# stays finite for albedos up to the square root of the cap.
_UNCAPPED_BOUNCES = 128
_SURVIVAL_CAP = 63 / 64
_LEAST_SURVIVAL = 0.1  # bounds the harm where the pilot has judged a place too dark
_SHADOW_WORTH = 3  # a shadow ray costs less than the rest of a path, and its light is known


@ti.func
def leaving(point: Ref, place: Ref, direction: vec3) -> Ray:
    offset = ti.select(dot(direction, point.normal) < 0, -point.clearance, point.clearance)
    return Ray(point.position + offset * point.normal, direction, 0, FAR, place, NONE, False)


@ti.func
def _shadow_ray(point: Ref, place: Ref, light: Ref) -> Ray:
    ray = leaving(point, place, light.direction)
    ray.any_hit = True
    if light.distance < FAR:
        span = light.end - ray.origin
        ray.far = ti.sqrt(dot(span, span))
        ray.direction = span / ti.max(ray.far, 1e-30)
        ray.target = light.slot
    return ray


@ti.func
def _roulette(context: Ref, path: Ref, albedo: vec3, u: f32) -> f32:
    """Arvo and Kirk, Particle Transport and Image Synthesis (1990). Returns the factor that makes up for it."""
    weight = largest(path.throughput * albedo) * path.compression
    survival = ti.max(weight * path.importance * context.guide.cells[path.cell].brightness, _LEAST_SURVIVAL)
    survival = ti.select(
        path.bounces == 0,
        1,
        ti.min(survival, ti.select(path.bounces < _UNCAPPED_BOUNCES, 1.0, _SURVIVAL_CAP)),
    )
    path.alive = u < survival
    gain = ti.select(path.alive, 1 / survival, 0)
    if path.note >= 0:
        context.notes[path.note + guidance.WEIGHT] = weight * gain
    return gain


@ti.func
def _sample_both(context: Ref, path: Ref, vertex: Ref, material: Ref, numbers: Ref) -> Any:
    """A light and an onward direction, with the BSDF's value and density for each."""
    scene, words = ti.static(context.scene, context.guide.words)
    light, cell = LightSample(), context.guide.cells[path.cell]
    wants_light = context.job.strategy != BSDF_ALONE and not scattering.is_only_singular(vertex.surface)
    if wants_light and context.lights.table.count > 0:
        light = guidance.guided_light(context, path, vertex.point.position, numbers)
    u, chosen = numbers.direction, Direction()
    if path.alive:
        own = ti.select(numbers.lobe < vertex.surface.lobes.diffuse, cell.scatter_share, 0)
        if u.x < own:
            chosen.incoming = to_local(
                scene, vertex, directions.sample(words, cell.scatter, vec2(u.x / own, u.y))
            )
            chosen.valid = dot(chosen.incoming, vertex.surface.true_normal) >= 0
        else:
            u.x = ti.min((u.x - own) / (1 - own), 0.9999999)
            chosen = scattering.sample(scene, material, vertex.surface, vertex.outgoing, numbers.lobe, u)
    lit, onward = Scattering(), Scattering()
    for turn in range(ti.select(light.pdf > 0 and largest(abs(light.radiance)) > 0, 0, 1), 1 + chosen.valid):
        incoming = ti.select(turn, chosen.incoming, to_local(scene, vertex, light.direction))
        onward = scattering.evaluate(
            scene, material, vertex.surface, vertex.outgoing, incoming, turn * chosen.singular
        )
        if turn == 0:
            lit, onward = onward, Scattering()
    return light, lit, chosen, onward


@ti.func
def _diffuse_share(scattered: Ref) -> vec3:
    return ti.select(scattered.value > 0, scattered.diffuse / scattered.value, 0.0)


@ti.func
def scatter(context: Ref, path: Ref, solids: Ref, vertex: Ref, material: Ref, numbers: Ref) -> None:
    """Set up the shadow ray and the next segment."""
    scene = ti.static(context.scene)
    address, passage = scene.objects[vertex.spot.object].material, media.Boundary()
    scattering.prepare(scene, material, vertex.surface, vertex.outgoing)
    solid = False
    if ti.static(scene.features.transmissive):
        solid = scattering.bounds_solid(scene, material, vertex.surface)
        if solid:
            passage = media.boundary(solids, address, material, vertex.surface.inside)
            scattering.set_eta(vertex.surface, passage.eta)
    point, diffuse = vertex.point, vertex.surface.lobes.diffuse
    normal = ti.select(vertex.surface.inside, -point.normal, point.normal)
    guidance.enter_cell(context, path, point.position, normal)
    if ti.static(scene.features.light_tree):
        path.normal = ti.select(vertex.surface.lobes.glass > 0, 0.0, normal)
    gain = _roulette(context, path, diffuse * material.base_color + (1 - diffuse), numbers.roulette)
    light, lit, chosen, onward = _sample_both(context, path, vertex, material, numbers)
    if ti.static(scene.features.light_layers):
        path.direct_share = path.share
        if path.bounces == 0:
            path.direct_share, path.share = _diffuse_share(lit), _diffuse_share(onward)

    # Without shadows, light that a surface reflects is never blocked. Light through or within a solid still is.
    in_the_open = not context.job.shadows and not (vertex.surface.inside and solid)
    if largest(lit.value) > 0:
        side = dot(light.direction, vertex.point.normal) * dot(path.ray.direction, vertex.point.normal)
        unshadowed = in_the_open and side <= 0
        alone = light.singular or context.job.strategy == LIGHT_ALONE or (unshadowed and light.slot != NONE)
        weight = ti.select(alone, 1.0, power_heuristic(light.pdf, lit.pdf))
        path.direct = path.throughput * lit.value * (light.radiance / light.pdf) * weight
        path.shadow = _shadow_ray(vertex.point, vertex.place, light)
        if ti.static(scene.features.transmissive):
            absorption = ti.select(
                side > 0 and solid, passage.absorption, media.absorption_at(solids, solids.depth)
            )
            path.direct *= transmittance(scene, absorption, light.distance)
        if unshadowed:
            collect(scene.features, path, path.direct, path.bounces + 1, path.direct_share)
            path.shadow.any_hit = False
        worth = largest(abs(path.direct)) * path.importance * _SHADOW_WORTH
        if worth < 1 and path.bounces > 0:
            path.shadow.any_hit &= 1 - numbers.roulette < worth
            path.direct /= worth

    path.unshadowed = in_the_open and dot(chosen.incoming, vertex.surface.true_normal) >= 0
    density = onward.pdf
    if density > 0 and not chosen.singular:
        density = guidance.onward_density(context, path, vertex, chosen.incoming, density)
    path.throughput *= ti.select(density > 0, onward.value * (gain / density), 0.0)
    path.alive = largest(path.throughput) > 0
    path.pdf = ti.select(chosen.singular, FAR, onward.pdf)
    path.ray = leaving(vertex.point, vertex.place, to_world(scene, vertex, chosen.incoming))
    if ti.static(scene.features.transmissive):
        if solid and chosen.valid and dot(chosen.incoming, vertex.surface.true_normal) < 0:
            path.compression *= vertex.surface.eta * vertex.surface.eta
            if media.cross(solids, passage, address, material, vertex.surface.inside):
                context.counters[MEDIA_OVERFLOWS] += 1
    path.bounces += 1
