"""Takes a shadow ray through a pane. `panes` says which runs of them count.

A ray is refracted into a solid pane, and then reflected or let out at random, as a path would be.
Each surface is a bounce, unless it has `null_transmission`.
"""

from typing import Any

from pathtracer.analysis.panes import SOLID, THIN
from pathtracer.bsdf import albedos, fresnel, scattering
from pathtracer.bsdf.types import Angles
from pathtracer.compute.types import (
    CoordsRef,
    Direction3,
    HitRef,
    InteractionRef,
    Lane,
    MaterialRef,
    ResponseRef,
    Spectrum,
    WaveRef,
    f32,
    i32,
    ti,
    u32,
)
from pathtracer.compute.vectors import FAR, dot, normalize
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.core.interior import cross, interior_at
from pathtracer.integrator.core.state import transmittance
from pathtracer.integrator.glass.panes import MOST_CROSSINGS, is_parallel
from pathtracer.packed.interaction import facing_normal, interaction_at, spawn_ray
from pathtracer.packed.material import by_name, resolve
from pathtracer.packed.point import coords_at, point_at
from pathtracer.packed.shading import shading_at
from pathtracer.sampling.sobol import keyed_number

_NUMBER = 0x50000000  # This names its random numbers.

# `direction` is toward the light, and `absorption` that of the solid pane which the ray `is_inside`.
# `crossings` counts the surfaces that were bounces, and `passes` the others.
ShadowWalk: Any = ti.types.struct(
    may_shift=i32, is_inside=i32, crossings=i32, passes=i32, direction=Direction3, absorption=Spectrum
)


@ti.func
def begin_at(wave: WaveRef, lane: Lane, step: i32) -> None:
    """The ray is in `step` more solids than the path. A solid pane is passed only from the vacuum."""
    path, ray, walk = wave.paths[lane], wave.interactions[lane].direct.ray, wave.walks[lane]
    walk.may_shift = wave.job.has_solid_panes and ray.far >= FAR and path.solids + step <= 0
    walk.is_inside, walk.crossings, walk.passes, walk.direction = False, 0, 0, ray.direction


@ti.func
def begin(wave: WaveRef, lane: Lane) -> None:
    """Begins the walk of a shadow ray that leaves a surface, before the path itself has crossed it."""
    here = wave.interactions[lane]
    transmits = dot(here.direct.ray.direction, facing_normal(here.vertex)) < 0
    crosses = here.solid and transmits and not wave.materials[lane].relative_ior
    begin_at(wave, lane, ti.select(here.vertex.surface.inside, -1, 1) * crosses)


@ti.func
def may_pass(wave: WaveRef, lane: Lane, hit: HitRef) -> i32:
    owner = coords_at(wave.scene, hit.primitive, hit.u, hit.v).object
    return wave.walks[lane].may_shift or wave.scene.objects[owner].pane == THIN


@ti.func
def _refract(
    wave: WaveRef,
    lane: Lane,
    vertex: InteractionRef,
    material: MaterialRef,
    response: ResponseRef,
    reflectance: f32,
) -> Spectrum:
    """Gives the ray its next direction at a solid pane with that Fresnel `reflectance`, and returns its weight."""
    direct, walk, path = wave.interactions[lane].direct, wave.walks[lane], wave.paths[lane]
    normal, eta = facing_normal(vertex), vertex.surface.eta
    cosine = -dot(direct.ray.direction, normal)
    weight = response.transmission / (eta * eta)
    direction = normalize(
        direct.ray.direction / eta + (cosine / eta - fresnel.refracted_cosine(cosine, eta)) * normal
    )
    if walk.is_inside:
        name = u32(_NUMBER) + u32(path.bounces * MOST_CROSSINGS + walk.crossings)
        if keyed_number(wave.paths.sampler.load(lane), name) < reflectance:
            weight = response.reflection / reflectance
            direction = direct.ray.direction + 2 * cosine * normal
        else:
            weight *= is_parallel(direction, walk.direction) / (1 - reflectance)
            direction = walk.direction
            walk.is_inside = False
        weight *= transmittance(wave.features, walk.absorption, direct.hit.distance)
    else:
        walk.is_inside, walk.absorption = True, material.absorption
    direct.ray = spawn_ray(vertex.point, direct.hit.primitive, direction)
    return weight


@ti.func
def _cross(wave: WaveRef, lane: Lane, coords: CoordsRef, kind: i32) -> Spectrum:
    scene = ti.static(wave.scene)
    direct, walk = wave.interactions[lane].direct, wave.walks[lane]
    values = resolve(scene, coords, scene.materials[scene.objects[coords.object].material].all_textures, None)
    material = by_name(scene, values)
    point = point_at(scene, direct.hit.primitive.slot, coords)
    vertex = interaction_at(
        scene,
        point,
        material,
        shading_at(scene, coords, point, material),
        -direct.ray.direction,
        point.normal,
    )
    albedos.fill_in(scene, material, vertex.surface, vertex.outgoing)
    scattering.prepare(scene, material, vertex.surface, vertex.outgoing)
    is_inside = vertex.surface.inside
    if kind == SOLID:
        scattering.set_eta(vertex.surface, ti.select(is_inside, 1 / material.ior, material.ior))
    scattering.measure(scene, material, vertex.surface, vertex.outgoing)
    view = ti.max(dot(vertex.outgoing, vertex.surface.diffuse_normal), 0)
    angles = Angles(view, view, vertex.outgoing.z, 0, vertex.surface.view_albedos)
    response = scattering.respond(scene, material, vertex.surface, angles)
    weight = Spectrum(0)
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
    if ti.static(scene.features.media.present):
        if dot(direct.ray.direction, facing_normal(vertex)) < 0:
            interior = interior_at(wave, scene.objects[coords.object].interior)
            cross(wave, wave.shadow_interiors, lane, interior, not is_inside, True)
    return weight


@ti.func
def meet(wave: WaveRef, lane: Lane) -> Spectrum:
    """Returns the fraction of light that passes the ray's hit. A ray that ends within a pane lets none pass."""
    direct, walk, path = wave.interactions[lane].direct, wave.walks[lane], wave.paths[lane]
    weight = Spectrum(1 - walk.is_inside)
    if direct.hit.primitive.slot != NONE:
        weight = Spectrum(0)
        coords = coords_at(wave.scene, direct.hit.primitive, direct.hit.u, direct.hit.v)
        kind = wave.scene.objects[coords.object].pane
        is_null = 0
        if ti.static(wave.features.bsdf.null_panes):
            address = wave.scene.objects[coords.object].material
            is_null = wave.scene.materials[address].parameters.null_transmission
        left = ti.min(wave.job.max_bounces - path.bounces + is_null, MOST_CROSSINGS - walk.passes)
        walk.passes += is_null
        if kind and walk.crossings < left and direct.hit.distance > 0:
            weight = _cross(wave, lane, coords, kind)
            walk.crossings += 1 - is_null
    return weight
