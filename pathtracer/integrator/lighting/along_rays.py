"""Adds the light that a ray finds besides that of its hit: lights with a size, emitters that it passes, and the sky."""

from typing import Any

from pathtracer.compute.lanes import for_all, for_each
from pathtracer.compute.lazy_taichi import builds_code
from pathtracer.compute.types import Lane, Normal3, WaveRef, i32, ti
from pathtracer.compute.vectors import FAR
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.bidirectional.weights import share_of_path_tracing
from pathtracer.integrator.core.job import BSDF_ALONE
from pathtracer.integrator.core.state import sees_background
from pathtracer.integrator.glass import panes
from pathtracer.integrator.guiding import portals
from pathtracer.integrator.guiding.recording import OFFSETS, record_sky
from pathtracer.integrator.lighting.additive_emitters import shade_additive_emitters
from pathtracer.integrator.lighting.mis import add_found_light, first_vertex, transmittance_to
from pathtracer.lights import environment
from pathtracer.lights.choice import intersect_punctual, sky_at
from pathtracer.lights.types import MOST_INTERSECTED, LightSample


@ti.func
def _intersect_punctual_lights(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    origin, direction = path.ray.origin, path.ray.direction
    in_view = ti.select(wave.job.transparent, 0, wave.lights.table.visible_count)
    has_bounced = path.bounces > 0
    if ti.static(wave.features.media.subsurface):  # The way into a subsurface material is not counted.
        has_bounced = has_bounced or wave.path_media[lane].is_walking
    count = ti.select(has_bounced, wave.lights.table.non_delta_count, in_view)
    is_sampled = path.pdf < FAR and wave.job.strategy != BSDF_ALONE
    if is_sampled and not panes.is_shifted(wave, lane):
        count = ti.min(count, MOST_INTERSECTED)
    for index in range(count):
        light = intersect_punctual(
            wave.scene, wave.lights, path.light_pmf, index, origin, path.normal, direction, path.time
        )
        is_near, ahead = light.distance < FAR, light.distance - path.travelled
        is_reached = ahead >= 0 and (
            light.distance <= wave.interactions[lane].hit.distance or path.unshadowed
        )
        if is_reached and (is_near or index < MOST_INTERSECTED or not is_sampled):
            radiance = light.radiance * transmittance_to(wave, lane, light.distance)
            if ti.static(wave.features.paths.bidirectional):
                first, pmf = first_vertex(wave, lane, is_near), wave.job.guide.light_pmf
                plain = intersect_punctual(
                    wave.scene, wave.lights, pmf, index, first.position, Normal3(0), direction, path.time
                )
                radiance *= share_of_path_tracing(wave, lane, first, plain, plain.pdf)
            add_found_light(wave, lane, radiance, light.pdf * (1 - path.portal_probability), is_near)


@builds_code
def _open_rays(wave: Any) -> Any:
    """Returns the flags of the lanes whose rays may find light."""
    return wave.segments.finds_lights if wave.features.media.present else wave.paths.has_ray


@ti.func
def _look_for_sky(wave: WaveRef, lane: Lane) -> None:
    path, here = wave.paths[lane], wave.interactions[lane]
    here.escapes = _open_rays(wave)[lane] & (i32(here.hit.primitive.slot == NONE) | path.unshadowed)
    if ti.static(wave.features.lights.environment_map):
        here.sky_place = environment.place_of(wave.lights.table.environment, path.ray.direction)


@ti.func
def _find_sky(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    through = transmittance_to(wave, lane, wave.interactions[lane].hit.distance)
    if sees_background(wave, lane) and wave.job.transparent:
        if ti.static(wave.features.paths.composited or wave.features.media.present):
            weight = path.throughput * through * path.eta_scale
            if ti.static(wave.features.paths.composited):
                path.matte.through += weight
            path.alpha -= weight.sum() / 3
        else:
            path.alpha = 0
    else:
        origin, direction = path.ray.origin, path.ray.direction
        if ti.static(wave.features.surface.panes):
            origin = ti.select(wave.runs[lane].is_shifted, wave.runs[lane].origin, origin)
        sky = sky_at(wave.scene, wave.lights, path.light_pmf, wave.interactions[lane].sky_place)
        if ti.static(wave.features.lights.environment_map):
            if path.pdf < FAR and path.portal_probability > 0:
                density = portals.mixed_density(wave, path, origin, direction, sky.pdf)
                sky.pdf = density.pdf
                record_sky(wave, path.record, OFFSETS["escape_bin"], density)
            if ti.static(wave.features.paths.bidirectional):
                plain = sky_at(
                    wave.scene, wave.lights, wave.job.guide.light_pmf, wave.interactions[lane].sky_place
                )
                through *= share_of_path_tracing(
                    wave, lane, first_vertex(wave, lane, False), LightSample(direction, FAR), plain.pdf
                )
        add_found_light(wave, lane, sky.radiance * through, sky.pdf, False)


@ti.func
def find_light_along_rays(wave: WaveRef) -> None:
    if ti.static(wave.features.lights.punctual):
        if wave.lights.table.non_delta_count > 0:
            for_each(_open_rays(wave), _intersect_punctual_lights, wave)
    if ti.static(wave.features.surface.additive_emitters):
        shade_additive_emitters(wave, _open_rays(wave))
    for_all(_look_for_sky, wave)
    for_each(wave.interactions.escapes, _find_sky, wave)
