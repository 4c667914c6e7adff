"""Estimates how far light gets through a medium, with tentative collisions at the greatest density of each cell.

`random` is the state of a stream of numbers, which each call advances.
"""

from typing import Any

from pathtracer.compute.elementary import exp, log
from pathtracer.compute.types import MediaRef, MediumRef, SceneRef, Spectrum, ValueRef, f32, ti, u32, vec2
from pathtracer.compute.vectors import FAR, dot, largest
from pathtracer.media import grid
from pathtracer.media.types import GRID
from pathtracer.sampling.sobol import mix, to_unit

_FAINT = 0.1  # Below this transmittance a ray is subject to roulette.

# `distance` is FAR if there is no collision. `weight` multiplies the light from there on, and `emitted` is the light up
# to there. `extinction` is that of the densest channel at the collision.
Collision: Any = ti.types.struct(distance=f32, weight=Spectrum, emitted=Spectrum, extinction=f32)


@ti.func
def next_number(random: ValueRef) -> f32:
    random += u32(0x9E3779B9)
    return to_unit(mix(random))


@ti.func
def _ratio_tracking(
    media: MediaRef, medium: MediumRef, ray: ValueRef, stretch: vec2, random: ValueRef
) -> Spectrum:
    """Estimates a grid's transmittance, by tracking only what lies above each cell's least density.

    It follows Novák et al., Residual Ratio Tracking (2014).
    """
    extinction = medium.properties.extinction
    rate = largest(extinction)
    march = grid.begin_march(medium, ray, stretch)
    weight = Spectrum(1)
    known = 0.0
    depth = -log(next_number(random))
    while march.start < march.end:
        span = grid.next_span(media, medium, march)
        known += span.least * span.length
        majorant = rate * (span.most - span.least)
        while depth < majorant * span.length:
            point = ray.origin + (span.start + depth / majorant) * ray.direction
            weight *= ti.max(
                1 - extinction * (grid.density_at(media, medium, point) - span.least) / majorant, 0
            )
            depth -= log(next_number(random))
            if largest(weight) < _FAINT:
                if next_number(random) * _FAINT < largest(weight):
                    weight *= _FAINT / largest(weight)
                else:
                    weight, depth, march.end = Spectrum(0), FAR, march.start
        depth -= majorant * span.length
    return weight * exp(-extinction * known)


@ti.func
def transmittance(
    scene: SceneRef, media: MediaRef, medium: MediumRef, ray: ValueRef, stretch: vec2, random: ValueRef
) -> Spectrum:
    result = Spectrum(1)
    if medium.properties.is_bounded:
        stretch = grid.clipped(ray, stretch.x, stretch.y)
    if medium.properties.kind != GRID:
        result = exp(-medium.properties.extinction * ti.max(stretch.y - stretch.x, 0))
    elif ti.static(scene.features.media.grids):
        result = _ratio_tracking(media, medium, ray, stretch, random)
    return result


@ti.func
def delta_tracking(
    scene: SceneRef,
    media: MediaRef,
    medium: MediumRef,
    ray: ValueRef,
    stretch: vec2,
    color: Spectrum,
    absorption: Spectrum,
    u: f32,
    random: ValueRef,
) -> Collision:
    """Samples the first real collision in a grid, for a path whose throughput is `color`.

    A collision is real by the mean extinction of the channels, weighted by that colour. That is MIS across them (Kutz
    et al., Spectral and Decomposition Tracking, 2017), and keeps the sum of the colour. The one number `u` decides at
    every collision, so that the distances are stratified. If it is 1, none is real. `absorption` is that of a solid
    around the grid, and dims only what is `emitted`.
    """
    extinction = medium.properties.extinction
    march = grid.begin_march(medium, ray, stretch)
    found = Collision(FAR, Spectrum(1), Spectrum(0), 0)
    depth = -log(next_number(random))
    may_collide = u < 1
    while march.start < march.end:
        span = grid.next_span(media, medium, march)
        majorant = medium.rate * span.most
        while depth < majorant * span.length:
            distance = span.start + depth / majorant
            point = ray.origin + distance * ray.direction
            density = grid.density_at(media, medium, point) / majorant
            if medium.properties.emits:
                emission = medium.emission
                if ti.static(scene.features.media.scaled_grids):
                    emission *= grid.scale_at(media, medium.emission_scale, point)
                found.emitted += found.weight * emission * density * exp(absorption * (stretch.x - distance))
            real, weights = ti.min(extinction * density, 1), color * found.weight
            probability = ti.select(may_collide, dot(weights, real) / dot(weights, Spectrum(1)), 0.0)
            depth -= log(next_number(random))
            if u < probability:
                found.distance, found.extinction = distance, largest(real) * majorant
                found.weight *= medium.properties.scattering * density / probability
                if ti.static(scene.features.media.scaled_grids):
                    found.weight *= grid.scale_at(media, medium.scattering_scale, point)
            else:
                u = ti.min((u - probability) / (1 - probability), 0.9999999)
                found.weight *= (1 - real) / (1 - probability)
            if found.distance < FAR or largest(found.weight * color) < 1e-30:
                depth, march.end = FAR, march.start
        depth -= majorant * span.length
    return found
