"""Starts a light path at a near light that is chosen by its power, in a direction that the light shines in."""

from pathtracer.compute.types import Direction3, Lane, Normal3, Point3, WaveRef, f32, i32, ti, vec2, vec3
from pathtracer.compute.vectors import FAR, PI, cross, dot, perpendicular
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.integrator.bidirectional.scores import mean_radiance
from pathtracer.integrator.core.interior import insert, interior_at, settle
from pathtracer.integrator.core.interior_probe import request_probe
from pathtracer.lights import area, emission_tree, panel, photometry, punctual
from pathtracer.lights.choice import light_probability, surface_pdf
from pathtracer.lights.types import EMITTER_WORDS
from pathtracer.packed.point import Point, SurfaceCoords, point_of, point_on_sphere, shape_at
from pathtracer.sampling import warps
from pathtracer.sampling.discrete import choose
from pathtracer.sampling.sobol import to_unit

# A spot with a size lights some points from outside its cone, so this fraction of its paths ignore the cone.
_PAST_CONE = 0.1


@ti.func
def _leave_emitter(wave: WaveRef, lane: Lane, index: i32, place: vec2, u: vec2) -> None:
    scene, lights = ti.static(wave.scene, wave.lights)
    path, emitted, numbers = wave.paths[lane], wave.emitted[lane], wave.interactions[lane].numbers
    light = wave.light_sampler.state[lane].surface
    light.varies = False
    area.fetch(scene, lights.emitters[lights.table.emitters + index * EMITTER_WORDS], path.time, light)
    flat, size = warps.triangle(place), light.area
    weights = vec3(1 - flat.x - flat.y, flat)
    if ti.static(scene.features.lights.emission_trees):
        root = scene.heap[lights.table.emission_roots + index]
        region = emission_tree.choose_region(scene.heap, root, numbers.environment.x)
        weights = region.offset + region.scale * weights
        size *= region.scale * region.scale / region.probability
    shape = light.shape
    position = shape.a + ((shape.b - shape.a) * weights.y + (shape.c - shape.a) * weights.z)
    point = Point(position, light.normal, size, light.ray_offset)
    if ti.static(scene.features.bvh.spheres):
        if shape.radius != 0:
            weights = warps.spherical_cap(place, 2)
            point = point_on_sphere(shape, weights)
    normal = ti.select(light.double_sided and numbers.lobe < 0.5, -point.normal, point.normal)
    direction = warps.cosine_hemisphere(u, normal)
    radiance = light.emission
    if ti.static(area.may_vary(scene.features)):
        if light.varies:
            radiance = area.emission(scene, light.slot, weights, path.time, direction)
    path.throughput *= radiance * (PI * size * ti.select(light.double_sided, 2, 1))
    origin = point.position + 2 * point.ray_offset * normal
    path.ray = Ray(origin, direction, 0, FAR, PrimitiveId(NONE, NONE), NONE)
    emitted.slot, emitted.weights, emitted.radiance = light.slot, weights, mean_radiance(radiance)


@ti.func
def _leave_lamp(wave: WaveRef, lane: Lane, number: i32, place: vec2, u: vec2) -> None:
    """What such a light gives depends on the point that it lights, so `arrive` applies that."""
    path = wave.paths[lane]
    light = punctual.light_at(wave.scene, wave.lights, number, path.time)
    has_axis = dot(light.direction, light.direction) > 0
    axis, height = (
        ti.select(has_axis, light.direction, Direction3(0, 0, 1)),
        ti.select(has_axis, 1 - light.cutoff, 2.0),
    )
    past = ti.select(light.radius > 0, _PAST_CONE, 0.0)
    is_past = wave.interactions[lane].numbers.lobe < past
    direction = warps.cone(u, axis, ti.select(is_past, 2.0, height))
    is_in_cone = not is_past or 1 - dot(direction, axis) < height
    density = f32(is_in_cone)
    if ti.static(wave.features.lights.profiles):
        if light.web != 0:
            if not is_past:
                direction = photometry.sample_beam(wave.scene, light, u)
            density *= photometry.beam_density(wave.scene, light, direction)
    path.throughput *= 2 * PI / (past / 2 + (1 - past) * density / height)
    across, disk = perpendicular(direction), warps.disk(place)
    outward = (
        disk.x * across
        + disk.y * cross(direction, across)
        + ti.sqrt(ti.max(1 - disk.norm_sqr(), 0)) * direction
    )
    origin = light.position + light.radius * outward
    if ti.static(wave.features.lights.profiles):
        if panel.is_panel(light):
            origin = panel.origin_on(light, place, direction)
    path.ray = Ray(origin, direction, 0, FAR, PrimitiveId(NONE, NONE), NONE)


@ti.func
def emit(wave: WaveRef, lane: Lane, u: vec2) -> None:
    """`u` chooses the direction."""
    path, emitted, numbers, table = (
        wave.paths[lane],
        wave.emitted[lane],
        wave.interactions[lane].numbers,
        wave.lights.table,
    )
    choice = choose(wave.guide.words, wave.job.lamp_sums, wave.job.lamp_count, numbers.light.x)
    emitted.light, place = table.first_near + choice.index, vec2(choice.remainder, to_unit(numbers.light.y))
    path.throughput *= 1 / choice.probability
    if emitted.light >= table.first_triangle:
        _leave_emitter(wave, lane, emitted.light - table.first_triangle, place, u)
    elif ti.static(wave.features.lights.punctual):
        _leave_lamp(wave, lane, emitted.light - 1, place, u)
    request_probe(wave, lane, path.ray)


@ti.func
def enter_open_medium(wave: WaveRef, lane: Lane) -> None:
    if wave.job.lamp_interiors != 0:
        address = wave.guide.words[
            wave.job.lamp_interiors + wave.emitted[lane].light - wave.lights.table.first_near
        ]
        if address != 0:
            insert(wave, wave.interiors, lane, 0, interior_at(wave, address))
            settle(wave, lane)


@ti.func
def arrive(wave: WaveRef, lane: Lane, position: Point3) -> None:
    """Finds the light sample that the path's first vertex would have for it."""
    scene, lights = ti.static(wave.scene, wave.lights)
    path, emitted, pmf = wave.paths[lane], wave.emitted[lane], wave.job.guide.light_pmf
    emitted.is_delta = False
    if emitted.light >= lights.table.first_triangle:
        slot = scene.bvh.slots[emitted.slot]
        coords = SurfaceCoords(slot.owner, slot.triangle, emitted.weights, path.time)
        shape = shape_at(scene, emitted.slot, coords)
        point = point_of(wave.features, shape, coords.weights)
        distance, cosine = (position - point.position).norm(), dot(path.ray.direction, point.normal)
        emitted.light_pdf = surface_pdf(
            scene, lights, pmf, coords, shape, point, position, Normal3(0), distance, cosine
        )
    elif ti.static(wave.features.lights.punctual):
        light = punctual.light_at(scene, lights, emitted.light - 1, path.time)
        seen, outline = punctual.received(scene, light, position, path.ray.direction)
        emitted.is_delta, emitted.radiance = seen.is_delta, mean_radiance(seen.radiance)
        emitted.light_pdf = seen.pdf * light_probability(
            scene, lights, pmf, emitted.light, position, Normal3(0)
        )
        path.throughput *= seen.radiance / ti.max(emitted.radiance, 1e-30)
        emitted.power *= emitted.radiance * outline
