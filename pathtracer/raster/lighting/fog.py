"""The fog between the camera and a fragment, with light that is scattered once.

Distance fog takes the unshadowed light at one point of each volume. Light shafts take it at every step of a march,
through the shadow maps and the fog itself (Tóth and Umenhoffer, Real-time Volumetric Lighting, 2009).
The medium of a material gets all orders of the sky's light, by the estimate in `analysis.translucency`.
"""

from typing import Any

from pathtracer.compute.types import (
    Direction3,
    Direction3Ref,
    Point3Ref,
    RayRef,
    Ref,
    ShadeContextRef,
    Spectrum,
    ValueRef,
    f32,
    i32,
    ti,
)
from pathtracer.compute.vectors import FAR, dot, largest
from pathtracer.media import grid, phase
from pathtracer.media.types import GRID
from pathtracer.raster.lighting.fog_volumes import fog_transmittance, interval_in
from pathtracer.raster.lighting.lamps import arriving
from pathtracer.raster.lighting.layout import DIFFUSE_LEVEL
from pathtracer.raster.lighting.sky import sky_at
from pathtracer.raster.noise import noise
from pathtracer.raster.shadows import hard, variance

Fog: Any = ti.types.struct(radiance=Spectrum, transmittance=Spectrum)


@ti.func
def _scattered(
    context: ShadeContextRef, position: Point3Ref, direction: Direction3Ref, anisotropy: f32, has_sky: i32
) -> Spectrum:
    """Sums the light that the phase function turns toward the viewer, from the lamps and both halves of the sky."""
    lighting = ti.static(context.lighting)
    lamps = lighting.contents.lamp_count
    total = Spectrum(0)
    for index in range(lamps + 2 * has_sky):
        to_light, distance, light = Direction3(0, 1 - 2 * (index - lamps), 0), FAR, Spectrum(0)
        if index < lamps:
            lamp = lighting.lamps[index]
            found = arriving(lighting, lamp, position)
            to_light, distance = found.direction, found.distance
            light = found.radiance * phase.evaluate(anisotropy, dot(direction, to_light))
            if ti.static(context.passes.fog == "shafts"):
                if context.job.shadows and lamp.map_count > 0 and largest(light) > 0:
                    if ti.static(context.passes.shadow_filter == "variance"):
                        light *= variance.lit_fraction(lighting, lamp, position, to_light)
                    else:
                        light *= hard.lit_fraction(lighting, lamp, position, to_light)
        else:
            light = 0.5 * sky_at(lighting, DIFFUSE_LEVEL, to_light)
        if ti.static(context.passes.fog == "shafts"):
            if context.job.shadows and largest(light) > 0:
                light *= fog_transmittance(lighting, position, to_light, distance)
        total += light
    return total


@ti.func
def _diffused_sky(context: ShadeContextRef, volume: Ref, medium: Ref, length: f32) -> Spectrum:
    """Gives the sky's light that is scattered into a ray: what is neither absorbed nor passed straight on."""
    absorption = ti.max(medium.properties.extinction - medium.properties.scattering, 0)
    absorbed = volume.lost * (1 - ti.exp(-ti.min(absorption * length / ti.max(volume.lost, 1e-6), 1e3)))
    passed = ti.exp(-ti.min(medium.properties.extinction * length, 1e3))
    sky = Spectrum(0)
    for half in range(2):
        sky += 0.5 * sky_at(context.lighting, DIFFUSE_LEVEL, Direction3(0, 1 - 2 * half, 0))
    return sky * ti.max(1 - absorbed - passed, 0)


@ti.func
def _march(
    context: ShadeContextRef, fog: Ref, volume: Ref, ray: RayRef, start: f32, end: f32, shift: f32
) -> None:
    """Adds a part of the ray within one volume to the fog. Each step is integrated in closed form.

    In a homogeneous medium the steps grow as the transmittance falls. `shift` jitters the point that a step lights.
    """
    medium = context.lighting.media.records[volume.medium]
    is_grid, has_shafts = medium.properties.kind == GRID, ti.static(context.passes.fog == "shafts")
    steps = ti.select(is_grid or has_shafts, context.job.fog_steps, 1)
    length = end - start
    rate = ti.max(
        ti.select(is_grid, 0.0, medium.properties.extinction.min()), 1 / volume.reach, 0.01 / length
    )
    stopped = 1 - ti.exp(-ti.min(rate * length, 12))
    in_box = grid.in_box(medium, ray.origin, ray.direction)
    has_sky = context.lighting.contents.has_sky
    if has_sky and volume.is_material:
        fog.radiance += fog.transmittance * _diffused_sky(context, volume, medium, length)
        has_sky = False
    light = Spectrum(0)
    before = 0.0
    for step in range(steps):
        after = ti.select(step == steps - 1, length, -ti.log(1 - stopped * (step + 1) / steps) / rate)
        at = start - ti.log(1 - stopped * (step + ti.select(steps > 1, shift, 0.5)) / steps) / rate
        density, scattering, emission = Spectrum(1), medium.properties.scattering, medium.emission
        if is_grid:
            point = in_box.origin + at * in_box.direction
            density = grid.density_at(context.lighting.media, medium, point)
            scattering *= grid.scale_at(context.lighting.media, medium.scattering_scale, point)
            emission *= grid.scale_at(context.lighting.media, medium.emission_scale, point)
        if (has_shafts and largest(density * scattering) > 0) or (step == 0 and not has_shafts):
            place = ray.origin + ti.select(is_grid and not has_shafts, start + length / 2, at) * ray.direction
            light = _scattered(context, place, ray.direction, medium.properties.anisotropy, has_sky)
        extinction = medium.properties.extinction * density
        depth = ti.min(extinction * (after - before), 1e3)
        thin = ti.select(length < 0.5 * FAR, after - before, 0.0)
        seen = ti.select(depth < 1e-3, thin, (1 - ti.exp(-depth)) / ti.max(extinction, 1e-30))
        fog.radiance += fog.transmittance * seen * density * (scattering * light + emission)
        fog.transmittance *= ti.exp(-depth)
        before = after


@ti.func
def fog_along(context: ShadeContextRef, ray: RayRef, distance: f32, pixel: ValueRef) -> Fog:
    """Marches from one boundary of a volume to the next. Where volumes overlap, the smallest counts."""
    lighting = ti.static(context.lighting)
    fog = Fog(Spectrum(0), Spectrum(1))
    start = ray.near
    while start < distance:
        end, inner = distance, i32(-1)
        for index in range(lighting.contents.volume_count):
            enter, leave = interval_in(lighting, lighting.volumes[index], ray.origin, ray.direction, distance)
            if enter < leave and start < leave:
                end = ti.min(end, ti.select(enter <= start, leave, enter))
                inner = ti.select(enter <= start, index, inner)
        if inner >= 0:
            _march(context, fog, lighting.volumes[inner], ray, start, end, 0.01 + 0.98 * noise(pixel).x)
        start = end
    return fog
