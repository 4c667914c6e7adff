"""Adds the light that a surface gives by itself, and ends the paths that may not scatter there."""

from pathtracer.bsdf.models import has, unlit_radiance
from pathtracer.compute.lanes import for_all, for_each
from pathtracer.compute.types import Lane, WaveRef, ti
from pathtracer.compute.vectors import FAR, dot
from pathtracer.integrator.core.state import collect
from pathtracer.integrator.guiding import portals
from pathtracer.integrator.lighting.mis import add_found_light
from pathtracer.integrator.rays.mattes import meet_mattes
from pathtracer.lights.choice import surface_pdf
from pathtracer.packed.shading import emission_at


@ti.func
def _add_emission(wave: WaveRef, lane: Lane) -> None:
    """A ray finds only one emitter. So where light passes all surfaces, light sampling has counted it alone."""
    scene = ti.static(wave.scene)
    path, here = wave.paths[lane], wave.interactions[lane]
    point = here.vertex.point
    origin = path.ray.origin
    direction = path.ray.direction
    cosine = -dot(direction, point.normal)
    shines = cosine > 0 or scene.materials[here.material_address].double_sided
    if shines and not (path.unshadowed and path.pdf < FAR):
        pdf = surface_pdf(
            scene,
            wave.lights,
            path.chances,
            here.coords,
            here.shape,
            point,
            origin,
            path.normal,
            here.hit.distance,
            cosine,
        )
        radiance = emission_at(scene, here.coords, point, wave.materials[lane], -direction)
        add_found_light(wave, lane, radiance, portals.light_pdf(wave, path, pdf), True, 0)


@ti.func
def end_path(wave: WaveRef, lane: Lane) -> None:
    path, here, material = wave.paths[lane], wave.interactions[lane], wave.materials[lane]
    alive = path.alive and not (here.black_back and here.vertex.surface.inside)
    if ti.static(wave.features.bsdf.unlit):
        color = ti.select(alive, path.throughput * unlit_radiance(wave.features, material), 0.0)
        collect(wave.features, path, color, path.bounces, path.diffuse_share)
        alive = alive and not has(wave.features, material, "radiance")
    is_past_rough = path.pdf < FAR
    if ti.static(wave.features.surface.panes):
        is_past_rough = is_past_rough and (path.unshadowed or not wave.runs[lane].kind)
    may_go_on = path.bounces < wave.job.max_bounces
    if ti.static(wave.features.bsdf.null_panes):
        may_go_on = may_go_on or material.null_transmission != 0
    path.alive = alive and may_go_on and not (wave.job.whitted and is_past_rough)


@ti.func
def shade_emission(wave: WaveRef) -> None:
    if ti.static(wave.features.paths.composited):
        meet_mattes(wave)
    for_each(wave.interactions.emits, _add_emission, wave)
    for_all(end_path, wave)
