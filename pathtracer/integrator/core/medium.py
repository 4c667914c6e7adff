"""Takes a lane's rays into the space of a medium, which may move with its object."""

from pathtracer.compute.types import Direction3, Lane, Point3, RayRef, Spectrum, WaveRef, f32, i32, ti, vec2
from pathtracer.geometry.motion import placement_at, to_object_space
from pathtracer.media import grid, tracking
from pathtracer.media.types import GRID


@ti.func
def ray_in_box(wave: WaveRef, lane: Lane, address: i32, origin: Point3, direction: Direction3) -> grid.BoxRay:
    medium = wave.media.records[address]
    if ti.static(wave.features.bvh.moving):
        if medium.motion != 0:
            placement = placement_at(wave.scene.bvh, medium.motion, wave.paths[lane].time)
            origin, direction = to_object_space(placement, origin, direction)
    return grid.in_box(medium, origin, direction)


@ti.func
def scattering_at(wave: WaveRef, lane: Lane, position: Point3) -> Spectrum:
    """Returns the scattering coefficient of the path's medium."""
    state = wave.path_media[lane]
    coefficient = state.properties.scattering
    if ti.static(wave.features.media.grids):
        if state.properties.kind == GRID:
            medium = wave.media.records[state.address]
            point = ray_in_box(wave, lane, state.address, position, wave.paths[lane].ray.direction).origin
            coefficient *= grid.density_at(wave.media, medium, point)
            if ti.static(wave.features.media.scaled_grids):
                coefficient *= grid.scale_at(wave.media, medium.scattering_scale, point)
    return coefficient


@ti.func
def through_medium(wave: WaveRef, lane: Lane, address: i32, ray: RayRef, end: f32) -> Spectrum:
    """Estimates the transmittance of the medium at that address, from the ray's near end to the distance `end`."""
    medium, result = wave.media.records[address], Spectrum(1)
    if medium.properties.kind:
        random = wave.path_media[lane].random
        in_box = ray_in_box(wave, lane, address, ray.origin, ray.direction)
        result = tracking.transmittance(wave.scene, wave.media, medium, in_box, vec2(ray.near, end), random)
        wave.path_media[lane].random = random
    return result
