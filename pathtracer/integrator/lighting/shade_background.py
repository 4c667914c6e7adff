"""What a ray meets besides a surface: lights with a size, emitters that it passes, absorption, and the sky."""

from pathtracer.compute.lanes import for_all, for_each
from pathtracer.compute.types import Lane, LanesRef, WaveRef, i32, ti, vec3
from pathtracer.compute.vectors import FAR, dot
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.core.job import BSDF_ALONE
from pathtracer.integrator.glass import panes
from pathtracer.integrator.glass.ior_stack import transmittance
from pathtracer.integrator.guiding import portals
from pathtracer.integrator.guiding.notes import AT, note_sky
from pathtracer.integrator.lighting.additive_emitters import shade_additive_emitters
from pathtracer.integrator.lighting.mis import add_found_light, transmittance_to
from pathtracer.integrator.rays.mattes import sees_background
from pathtracer.lights import environment
from pathtracer.lights.choice import sized_light_along, sky_at
from pathtracer.lights.types import MOST_SOUGHT


@ti.func
def _find_sized_lights(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    origin, direction = path.ray.origin, path.ray.direction
    in_view = ti.select(wave.job.transparent, 0, wave.lights.table.visible_count)
    count = ti.select(path.bounces > 0, wave.lights.table.sized_count, in_view)
    is_sampled = path.pdf < FAR and wave.job.strategy != BSDF_ALONE
    if is_sampled and not panes.is_shifted(wave, lane):
        count = ti.min(count, MOST_SOUGHT)
    for index in range(count):
        light = sized_light_along(
            wave.scene, wave.lights, path.chances, index, origin, path.normal, direction
        )
        is_near, ahead = light.distance < FAR, light.distance - panes.travelled(wave, lane)
        is_reached = ahead >= 0 and (
            light.distance <= wave.interactions[lane].hit.distance or path.unshadowed
        )
        if is_reached and (is_near or index < MOST_SOUGHT or not is_sampled):
            radiance = light.radiance * transmittance_to(wave, lane, light.distance)
            add_found_light(wave, lane, radiance, portals.light_pdf(wave, path, light.pdf), is_near, 0)


@ti.func
def look_for_sky(wave: WaveRef, lane: Lane, has_ray: i32) -> None:
    path, here = wave.paths[lane], wave.interactions[lane]
    here.escapes = has_ray & (i32(here.hit.primitive.slot == NONE) | path.unshadowed)
    if ti.static(wave.features.lights.environment_map):
        here.sky_place = environment.place_of(wave.lights.table.environment, path.ray.direction)


@ti.func
def reach_end(wave: WaveRef, lane: Lane) -> None:
    path, here = wave.paths[lane], wave.interactions[lane]
    look_for_sky(wave, lane, path.has_ray)
    distance = ti.select(path.has_ray, here.hit.distance - panes.travelled(wave, lane), 0.0)
    path.throughput *= transmittance(wave.features, path.absorption, distance)
    path.alive = path.alive - (path.has_ray & (i32(here.hit.primitive.slot == NONE) | path.is_last))
    path.has_ray = False


@ti.func
def find_sky(wave: WaveRef, lane: Lane) -> None:
    """With media, the path is still at the start of its ray."""
    path = wave.paths[lane]
    through = vec3(1)
    if ti.static(wave.features.media.present):
        through = transmittance_to(wave, lane, wave.interactions[lane].hit.distance)
    if sees_background(wave, lane) and wave.job.transparent:
        path.alpha = 0
        if ti.static(wave.features.paths.composited):
            path.matte.through = path.throughput * through * path.eta_scale
            path.alpha = 1 - path.matte.through.sum() / 3
        elif ti.static(wave.features.media.present):
            path.alpha = 1 - dot(path.throughput, through) / 3
    else:
        origin, direction = path.ray.origin, path.ray.direction
        if ti.static(wave.features.surface.panes):
            origin = ti.select(wave.runs[lane].is_shifted, wave.runs[lane].origin, origin)
        sky = sky_at(wave.scene, wave.lights, path.chances, wave.interactions[lane].sky_place)
        if ti.static(wave.features.lights.environment_map):
            if path.pdf < FAR and path.sky_share > 0:
                density = portals.mixed_density(wave, path, origin, direction, sky.pdf)
                sky.pdf = density.pdf
                note_sky(wave, path.note, AT["escape_bin"], density)
        add_found_light(wave, lane, sky.radiance * through, sky.pdf, False, wave.job.kept_sky)


@ti.func
def find_lights(wave: WaveRef, wanted: LanesRef) -> None:
    """Those that the rays pass."""
    if ti.static(wave.features.lights.punctual):
        if wave.lights.table.sized_count > 0:
            for_each(wanted, _find_sized_lights, wave)
    if ti.static(wave.features.surface.additive_emitters):
        shade_additive_emitters(wave, wanted)


@ti.func
def shade_background(wave: WaveRef) -> None:
    find_lights(wave, wave.paths.has_ray)
    for_all(reach_end, wave)
    for_each(wave.interactions.escapes, find_sky, wave)
