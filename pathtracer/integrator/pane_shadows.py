"""Shadow rays that pass through panes, one surface in each round. `panes` says which runs of them count.

A ray is refracted into a solid pane, and then reflected or let out at random, as a path would be.
Each surface is a bounce.
"""

from typing import Any

from pathtracer.backend import f32, i32, ti, u32, vec3
from pathtracer.bsdf import albedos, fresnel, scattering
from pathtracer.bsdf.types import Angles
from pathtracer.geometry.ray import NONE
from pathtracer.geometry.traversal import trace
from pathtracer.integrator.intersect import stops_ray
from pathtracer.integrator.ior_stack import AT_CAMERA, transmittance
from pathtracer.integrator.panes import MOST_CROSSINGS, is_parallel
from pathtracer.lanes import any_of, for_each
from pathtracer.packed.interaction import facing_normal, interaction_at, spawn_ray
from pathtracer.packed.material import by_name, resolve
from pathtracer.packed.point import coords_at, point_at
from pathtracer.packed.shading import shading_at
from pathtracer.refs import (
    Constant,
    CoordsRef,
    HitRef,
    InteractionRef,
    Lane,
    MaterialRef,
    ResponseRef,
    Vec3Ref,
    WaveRef,
)
from pathtracer.sampling.sobol import keyed_number
from pathtracer.scene.panes import SOLID, THIN
from pathtracer.vectors import FAR, dot, largest, normalize

_NUMBER = 0x50000000  # the name of its random numbers

# `direction` is toward the light, and `absorption` that of the solid pane which the ray `is_inside`.
ShadowWalk: Any = ti.types.struct(
    may_shift=i32, is_inside=i32, crossings=i32, direction=vec3, absorption=vec3
)


@ti.func
def begin(wave: WaveRef, lane: Lane) -> None:
    """Before the path's IOR stack changes. A solid pane is passed only from the vacuum."""
    path, here, walk = wave.paths[lane], wave.interactions[lane], wave.walks[lane]
    direction = here.direct.ray.direction
    transmits = dot(direction, facing_normal(here.vertex)) < 0
    step = ti.select(here.vertex.surface.inside, -1, 1) * (
        here.solid and transmits and not wave.materials[lane].relative_ior
    )
    depth = ti.select(path.solids == AT_CAMERA, wave.job.solid_count, path.solids) + step
    walk.may_shift = wave.job.has_solid_panes and here.direct.ray.far >= FAR and depth <= 0
    walk.is_inside, walk.crossings, walk.direction = False, 0, direction


@ti.func
def _stops_shadow(wave: Constant, lane: Lane, hit: HitRef, direction: Vec3Ref) -> i32:
    """A hit at no distance ends the search, where nothing nearer could take the ray around it."""
    stops = 1
    if ti.static(wave.features.alpha_tested):
        stops = stops_ray((wave, True), lane, hit, direction)
    owner = coords_at(wave.scene, hit.primitive, hit.u, hit.v).object
    if not (wave.walks[lane].may_shift or wave.scene.objects[owner].pane == THIN):
        hit.distance = 0
    return stops


@ti.func
def _refract(
    wave: WaveRef,
    lane: Lane,
    vertex: InteractionRef,
    material: MaterialRef,
    response: ResponseRef,
    share: f32,
) -> vec3:
    """Gives the ray its next direction at a solid pane, and returns its weight. `share` of the light is reflected."""
    direct, walk, path = wave.interactions[lane].direct, wave.walks[lane], wave.paths[lane]
    normal, eta = facing_normal(vertex), vertex.surface.eta
    cosine = -dot(direct.ray.direction, normal)
    weight = response.transmission / (eta * eta)
    direction = normalize(
        direct.ray.direction / eta + (cosine / eta - fresnel.refracted_cosine(cosine, eta)) * normal
    )
    if walk.is_inside:
        name = u32(_NUMBER) + u32(path.bounces * MOST_CROSSINGS + walk.crossings)
        if keyed_number(wave.paths.sampler.load(lane), name) < share:
            weight = response.reflection / share
            direction = direct.ray.direction + 2 * cosine * normal
        else:
            weight *= is_parallel(direction, walk.direction) / (1 - share)
            direction = walk.direction
            walk.is_inside = False
        weight *= transmittance(wave.features, walk.absorption, direct.hit.distance)
    else:
        walk.is_inside, walk.absorption = True, material.absorption
    direct.ray = spawn_ray(vertex.point, direct.hit.primitive, direction)
    return weight


@ti.func
def _cross(wave: WaveRef, lane: Lane, coords: CoordsRef, kind: i32) -> vec3:
    scene = ti.static(wave.scene)
    direct, walk = wave.interactions[lane].direct, wave.walks[lane]
    values = resolve(scene, coords, scene.materials[scene.objects[coords.object].material].all_textures, None)
    material = by_name(scene, values)
    point = point_at(scene, direct.hit.primitive.slot, coords)
    vertex = interaction_at(
        scene, point, material, shading_at(scene, coords, point, material), -direct.ray.direction
    )
    albedos.fill_in(scene, material, vertex.surface, vertex.outgoing)
    scattering.prepare(scene, material, vertex.surface, vertex.outgoing)
    is_inside = vertex.surface.inside
    if kind == SOLID:
        scattering.set_eta(vertex.surface, ti.select(is_inside, 1 / material.ior, material.ior))
    view = ti.max(dot(vertex.outgoing, vertex.surface.diffuse_normal), 0)
    angles = Angles(view, view, vertex.outgoing.z, 0, vertex.surface.view_albedos)
    response = scattering.respond(scene, material, vertex.surface, angles)
    weight = vec3(0)
    is_black = is_inside and scene.materials[scene.objects[coords.object].material].black_back
    if vertex.surface.alpha.x == 0 and not is_black:
        if kind == THIN and not walk.is_inside:
            weight = response.transmission
            direct.ray.near, direct.ray.source = (
                direct.hit.distance,
                wave.interactions.direct.hit.primitive.load(lane),
            )
        elif kind == SOLID and walk.may_shift and i32(is_inside != 0) == walk.is_inside:
            weight = _refract(wave, lane, vertex, material, response, angles.dielectric)
    return weight


@ti.func
def _meet(wave: WaveRef, lane: Lane) -> None:
    direct, walk, path = wave.interactions[lane].direct, wave.walks[lane], wave.paths[lane]
    weight = vec3(1 - walk.is_inside)
    has_hit = direct.hit.primitive.slot != NONE
    if has_hit:
        weight = vec3(0)
        coords = coords_at(wave.scene, direct.hit.primitive, direct.hit.u, direct.hit.v)
        kind = wave.scene.objects[coords.object].pane
        left = ti.min(wave.job.max_bounces - path.bounces, MOST_CROSSINGS)
        if kind and walk.crossings < left and direct.hit.distance > 0:
            weight = _cross(wave, lane, coords, kind)
            walk.crossings += 1
    direct.radiance *= weight
    direct.needs_ray = has_hit and largest(weight) > 0


@ti.func
def intersect_shadow(wave: WaveRef) -> None:
    direct = wave.interactions.direct
    while any_of(direct.needs_ray, wave):
        trace(wave.traversal, direct.ray, direct.needs_ray, direct.hit, False, _stops_shadow, wave)
        for_each(direct.needs_ray, _meet, wave)
