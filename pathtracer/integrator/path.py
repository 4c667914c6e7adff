"""Follows one path from the camera.

Traversal is large, and Taichi inlines every call. So one loop traces shadow rays and path segments alike.
"""

from pathtracer.backend import Ref, f32, ti, vec3
from pathtracer.bsdf.types import MODEL_CODES
from pathtracer.device.material import by_name, resolve
from pathtracer.device.point import point_at, spot_at
from pathtracer.device.shading import emission_at, shading_at
from pathtracer.device.vertex import vertex_at
from pathtracer.device.visibility import Viewer, first_seen
from pathtracer.geometry.traversal import NONE, Hit
from pathtracer.integrator import baking, guidance, media, occlusion
from pathtracer.integrator.job import BSDF_ALONE, LIGHT_ALONE
from pathtracer.integrator.scatter import scatter
from pathtracer.integrator.state import Path, collect, power_heuristic, transmittance
from pathtracer.lights.choice import sized_light_along, sky_along, surface_pdf
from pathtracer.lights.types import MOST_SOUGHT
from pathtracer.sampling.sobol import vertex_numbers
from pathtracer.vectors import FAR, dot


@ti.func
def _gather(context: Ref, path: Ref, radiance: vec3, light_pdf: f32) -> None:
    """Add light that the segment has found."""
    job, weight = context.job, 1.0
    if light_pdf > 0 and path.pdf < FAR and job.strategy != BSDF_ALONE:
        weight = ti.select(job.strategy == LIGHT_ALONE, 0.0, power_heuristic(path.pdf, light_pdf))
    collect(context.scene.features, path, path.throughput * radiance * weight, path.bounces, path.share)


@ti.func
def _travel(context: Ref, path: Ref, solids: Ref, hit: Ref) -> None:
    """What happens along the segment: absorption, lights with a size, and the sky at its end."""
    scene, lights = ti.static(context.scene, context.lights)
    job, absorption = context.job, vec3(0)
    if ti.static(scene.features.transmissive):
        absorption = media.absorption_at(solids, solids.depth)
    if ti.static(scene.features.punctual_lights):
        count = ti.select(path.bounces > 0, lights.table.sized_count, 0)
        for index in range(
            ti.select(path.pdf < FAR and job.strategy != BSDF_ALONE, ti.min(count, MOST_SOUGHT), count)
        ):
            light = sized_light_along(scene, lights, index, path.ray.origin, path.normal, path.ray.direction)
            if light.distance <= hit.distance or path.unshadowed:
                _gather(
                    context,
                    path,
                    light.radiance * transmittance(scene, absorption, light.distance),
                    guidance.light_pdf(context, path, light.pdf),
                )
    path.throughput *= transmittance(scene, absorption, hit.distance)
    path.alive = hit.place.slot != NONE
    if not path.alive or path.unshadowed:
        if path.bounces == 0 and job.transparent:
            path.alpha = 0
        else:
            sky = sky_along(scene, lights, path.ray.direction)
            if path.pdf < FAR:
                sky.pdf = guidance.sky_pdf(context, path, path.ray.origin, path.ray.direction, sky.pdf, True)
            _gather(context, path, sky.radiance, sky.pdf)


@ti.func
def _arrive(context: Ref, path: Ref, solids: Ref, hit: Ref, sampler: Ref) -> None:
    """What happens at the surface: emission, then scattering."""
    scene = ti.static(context.scene)
    spot = spot_at(scene, hit.place, hit.u, hit.v)
    point, item = point_at(scene, hit.place.slot, spot), scene.objects[spot.object]
    record = scene.materials[item.material]
    values = resolve(scene, spot, record.all_textures, None)
    if ti.static(scene.features.baking):
        if path.bounces == 0:
            values = baking.white(context)
    material = by_name(values)
    cosine = -dot(path.ray.direction, point.normal)
    sampled = (
        path.unshadowed and path.pdf < FAR
    )  # a ray finds only one emitter, so light sampling stood alone
    if item.first_light >= 0 and (cosine > 0 or record.double_sided) and not sampled:
        pdf = surface_pdf(
            scene, context.lights, spot, point, path.ray.origin, path.normal, hit.distance, cosine
        )
        _gather(
            context,
            path,
            emission_at(scene, spot, point, material, -path.ray.direction),
            guidance.light_pdf(context, path, pdf),
        )
    path.alive = path.bounces < context.job.max_bounces and not (record.black_back and cosine < 0)
    path.alive &= not (context.job.whitted and path.pdf < FAR)
    if ti.static("unlit" in scene.features.models):
        if material.model == MODEL_CODES["unlit"]:
            color = ti.select(record.black_back and cosine < 0, 0.0, path.throughput * material.base_color)
            collect(scene.features, path, color, path.bounces, path.share)
            path.alive = False
    if path.alive:
        shading = shading_at(scene, spot, point, material)
        vertex = vertex_at(scene, hit.place, spot, point, material, shading, -path.ray.direction)
        scatter(context, path, solids, vertex, material, vertex_numbers(sampler, path.bounces))


@ti.func
def begin(context: Ref, camera_ray: Ref, solids: Ref, importance: f32) -> Path:
    path = Path(alive=True, ray=camera_ray, pdf=FAR, throughput=vec3(1), compression=1, alpha=1)
    path.importance, path.cell, path.note = importance, context.job.guide.cells, -1
    if ti.static(context.scene.features.transmissive):
        solids = media.start(context.job.media)  # noqa: F841, since it is a reference
    return path


@ti.func
def extend(context: Ref, path: Ref, solids: Ref, sampler: Ref, stack: Ref) -> None:
    """Trace the last vertex's shadow ray and its segment, where it has them, and go on to the next vertex."""
    scene = ti.static(context.scene)
    hit = Hit()
    for turn in range(1 - path.shadow.any_hit, 1 + path.alive):
        ray = path.ray
        if turn == 0:
            ray = path.shadow
        hit = first_seen(scene, ray, stack, Viewer(sampler, 2 * path.bounces - ray.any_hit, 0))
        if turn == 0:
            direct = ti.select(hit.place.slot == NONE, path.direct, 0.0)
            collect(scene.features, path, direct, path.bounces, path.direct_share)
            if path.note >= 0:  # the notes are read here, so that they are uploaded
                address = path.note + guidance.DIRECT
                context.notes[address] = context.notes[address] + direct.x + direct.y + direct.z
    path.shadow.any_hit = False
    if ti.static(scene.features.baking):
        if path.bounces == 0:
            hit = baking.first_hit(context, path)
    if ti.static(scene.features.occlusion_only):
        if path.alive:
            occlusion.arrive(context, path, hit, sampler)
    else:
        if path.alive:
            _travel(context, path, solids, hit)
        if path.alive:
            _arrive(context, path, solids, hit, sampler)
