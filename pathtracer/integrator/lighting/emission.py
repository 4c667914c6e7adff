"""Adds the light that a surface or a medium gives by itself."""

from pathtracer.bsdf.models import unlit_radiance
from pathtracer.compute.lanes import for_all, for_each
from pathtracer.compute.types import Lane, Normal3, WaveRef, ti
from pathtracer.compute.vectors import FAR, dot
from pathtracer.integrator.bidirectional.weights import share_of_path_tracing
from pathtracer.integrator.core.state import collect
from pathtracer.integrator.lighting.mis import add_found_light, add_found_surface, first_vertex
from pathtracer.lights.choice import glow_pdf
from pathtracer.lights.types import LightSample
from pathtracer.packed.shading import emission_at


@ti.func
def _add_emission(wave: WaveRef, lane: Lane) -> None:
    """A ray finds only one emitter. So where light passes all surfaces, light sampling has counted it alone."""
    scene = ti.static(wave.scene)
    path, here = wave.paths[lane], wave.interactions[lane]
    point = here.vertex.point
    direction = path.ray.direction
    cosine = -dot(direction, point.normal)
    shines = cosine > 0 or scene.materials[here.material_address].double_sided
    if shines and not (path.unshadowed and path.pdf < FAR):
        radiance = emission_at(scene, here.coords, point, wave.materials[lane], -direction)
        add_found_surface(wave, lane, radiance, here.hit, here.coords, here.shape, point)


@ti.func
def _add_unlit(wave: WaveRef, lane: Lane) -> None:
    path, here = wave.paths[lane], wave.interactions[lane]
    shows = path.alive and not (here.black_back and here.vertex.surface.inside)
    color = ti.select(shows, path.throughput * unlit_radiance(wave.features, wave.materials[lane]), 0.0)
    collect(wave.features, path, color, path.bounces, path.diffuse_fraction)


@ti.func
def add_emission(wave: WaveRef) -> None:
    for_each(wave.interactions.emits, _add_emission, wave)
    if ti.static(wave.features.bsdf.unlit):
        for_all(_add_unlit, wave)


@ti.func
def add_glow(wave: WaveRef, lane: Lane) -> None:
    """Adds what the medium emits along the lane's segment."""
    scene, lights = ti.static(wave.scene, wave.lights)
    path, radiance, pdf = wave.paths[lane], wave.segments[lane].emitted, 0.0
    if ti.static(wave.features.lights.glows):
        index = wave.media.records[wave.path_media[lane].address].light
        if index != 0 and not path.unshadowed:
            pdf = glow_pdf(scene, lights, path.light_pmf, index, path.ray.origin, path.normal)
            if ti.static(wave.features.paths.bidirectional):
                first = first_vertex(wave, lane, True)
                plain = glow_pdf(scene, lights, wave.job.guide.light_pmf, index, first.position, Normal3(0))
                radiance *= share_of_path_tracing(wave, lane, first, LightSample(), plain)
    add_found_light(wave, lane, radiance, pdf * (1 - path.portal_probability), True)
