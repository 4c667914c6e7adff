"""Estimates the light of the photons around a vertex.

One of them is chosen by its flux, and stands for all. So the BSDF is evaluated once, as for a light sample.
"""

from typing import Any

from pathtracer.bsdf import scattering
from pathtracer.bsdf.types import Scattering
from pathtracer.compute.lanes import for_all, for_each
from pathtracer.compute.records import Table
from pathtracer.compute.types import (
    Constant,
    Direction3,
    Lane,
    Point3,
    Ref,
    Spectrum,
    ValueRef,
    WaveRef,
    f32,
    i32,
    ti,
    u32,
)
from pathtracer.compute.vectors import PI, dot
from pathtracer.integrator.core.medium import scattering_at
from pathtracer.integrator.core.photon_records import HASH_FACTORS, PHOTON, PHOTON_WORDS, TIME_FACTOR, maps_of
from pathtracer.integrator.core.state import WITHOUT_OBJECTS, collect, diffuse_fraction
from pathtracer.integrator.volume.segments import collision_of
from pathtracer.media import phase
from pathtracer.packed.interaction import facing_normal, to_local
from pathtracer.sampling.sobol import keyed_number

_NUMBER, _NUMBER_IN_MEDIA = 0x47000000, 0x48000000  # These name its random numbers.
# So many photons are read at a path's first rough vertex, and at the others.
_FIRST_READS, _LATER_READS = 32, 12
_SAME_SURFACE, _LEAST_COSINE = 0.5, 0.01
_Integers: Any = ti.types.vector(8, i32)
_Numbers: Any = ti.types.vector(8, f32)

# The surface `is_target` if photons start at it, and those on it bear the mark `receiver`. `irradiance` is on a surface
# that faces the chosen photon, and `scattering` is the BSDF toward it. Both directions are in the shading frame.
Gathered: Any = ti.types.struct(
    is_target=i32,
    receiver=f32,
    is_found=i32,
    irradiance=Spectrum,
    to_photon=Direction3,
    to_light=Direction3,
    scattering=Scattering,
)


@ti.func
def _begin(wave: WaveRef, lane: Lane) -> None:
    here, gathered = wave.interactions[lane], wave.gathered[lane]
    is_rough = here.scatters and not scattering.is_only_delta(here.vertex.surface)
    gathered.is_found = is_rough and wave.job.guide.photon_maps
    if ti.static(wave.features.paths.composited):
        # Photons come by way of the objects that a catcher's second path lacks.
        gathered.is_found = gathered.is_found and wave.paths[lane].matte.caught != WITHOUT_OBJECTS


@ti.func
def _bucket(cell: ValueRef, time_slice: i32, mask: i32) -> i32:
    parts, parities = (cell >> 1) * ti.Vector(HASH_FACTORS), cell & 1
    hashed = parts.x ^ parts.y ^ parts.z ^ (time_slice * TIME_FACTOR)
    return (hashed & mask) << 3 | parities.dot(ti.Vector([1, 2, 4]))


@ti.func
def _lies_on_surface(wave: WaveRef, lane: Lane, photon: Ref) -> i32:
    here = wave.interactions[lane]
    facing, lobes = dot(photon.normal, facing_normal(here.vertex)), here.vertex.surface.lobes
    facing = ti.select(lobes.glass + lobes.translucent > 0, abs(facing), facing)
    return photon.receiver == wave.gathered[lane].receiver and facing > _SAME_SURFACE


@ti.func
def _choose(wave: WaveRef, lane: Lane, grid: Ref, position: Point3, name: u32, in_medium: Constant) -> Any:
    """Returns the address of a photon or 0, and the flux of all around, weighed by Epanechnikov's kernel.

    Eight cells are sampled, each the more densely the nearer it is. `name` names two random numbers.
    """
    words = ti.static(wave.guide.words)
    path, radius = wave.paths[lane], grid.radius
    slices, time_slice = 0.0, 0
    if ti.static(wave.features.moves):
        slices = maps_of(wave, lane).times.count
        time_slice = i32(path.time * slices)
    place = position * (0.5 / radius) - 0.5
    corner = ti.floor(place, i32)
    firsts, counts, overlaps = _Integers(0), _Integers(0), _Numbers(0)
    for index in ti.static(range(8)):
        step = (index >> ti.Vector([0, 1, 2])) & 1
        bucket = grid.starts + _bucket(corner + step, time_slice, grid.mask)
        firsts[index], counts[index] = words[bucket], words[bucket + 1] - words[bucket]
        sides = ti.select(step, place - corner, 1 - (place - corner))
        overlaps[index] = sides.x * sides.y * sides.z
    reads = ti.min(ti.select(path.has_scattered, _LATER_READS, _FIRST_READS), 2 * counts.sum())
    stride = (counts * overlaps).sum() / reads
    shift = keyed_number(wave.paths.sampler.load(lane), name)
    u = keyed_number(wave.paths.sampler.load(lane), name + u32(1))
    total = 0.0
    chosen = 0
    for read in range(reads):
        rest = (read + shift) * stride
        rank, overlap = 0, 0.0
        for index in ti.static(range(8)):
            if rest >= 0 and counts[index] * overlaps[index] > 0:
                overlap = overlaps[index]
                rank = firsts[index] + i32(ti.min(rest / overlap, counts[index] - 1))
            rest -= counts[index] * overlaps[index]
        address = grid.photons + rank * PHOTON_WORDS
        photon = ti.static(Table(words, PHOTON, 1))[address]
        offset = photon.position - position
        weight = 1 - dot(offset, offset) / (radius * radius)
        if weight > 0 and overlap > 0 and i32(photon.time * slices) == time_slice:
            is_accepted = 1 if ti.static(in_medium) else _lies_on_surface(wave, lane, photon)
            if is_accepted and i32(photon.bounces) < wave.job.max_bounces - path.bounces:
                weight *= photon.flux.sum() * stride / overlap
                total += weight
                fraction = weight / total
                chosen = ti.select(u < fraction, address, chosen)
                u = ti.min(ti.select(u < fraction, u / fraction, (u - fraction) / (1 - fraction)), 0.9999999)
    return chosen, total


@ti.func
def _choose_on_surface(wave: WaveRef, lane: Lane) -> None:
    here, gathered, grid = wave.interactions[lane], wave.gathered[lane], maps_of(wave, lane).on_surfaces
    name, radius = u32(_NUMBER) + u32(2 * wave.paths[lane].bounces), grid.radius
    chosen, total = _choose(wave, lane, grid, here.vertex.point.position, name, False)
    gathered.is_found = chosen != 0
    if chosen != 0:
        photon = ti.static(Table(wave.guide.words, PHOTON, 1))[chosen]
        cosine = ti.max(dot(photon.direction, photon.normal), _LEAST_COSINE)
        gathered.irradiance = photon.flux / photon.flux.sum() * (2 * total / (PI * radius * radius * cosine))
        gathered.to_photon = to_local(wave.scene, here.vertex, photon.direction)


@ti.func
def choose_photons(wave: WaveRef) -> None:
    for_all(_begin, wave)
    for_each(wave.gathered.is_found, _choose_on_surface, wave)


@ti.func
def add_photon_light(wave: WaveRef, lane: Lane) -> None:
    """Adds the gathered light, and marks whether photons have brought what the path's next ray may find."""
    path, here, gathered = wave.paths[lane], wave.interactions[lane], wave.gathered[lane]
    light = ti.select(
        gathered.is_found, path.throughput * gathered.scattering.value * gathered.irradiance, 0.0
    )
    fraction = ti.select(path.bounces == 0, diffuse_fraction(gathered.scattering), path.diffuse_fraction)
    collect(wave.features, path, light, path.bounces + 2, fraction)
    # No photon comes by way of an object that casts no shadows.
    path.takes_photons = not here.chosen.is_delta or (path.takes_photons and gathered.receiver == 0)
    path.is_caustic = path.takes_photons and here.chosen.is_delta and gathered.is_target
    if ti.static(wave.features.paths.composited):
        path.matte.differs = path.matte.differs or (path.matte.caught != 0 and gathered.is_found)


@ti.func
def add_photon_light_in_medium(wave: WaveRef, lane: Lane) -> None:
    """Adds the light of the photons around a collision. Their flux holds the scattering coefficient already."""
    path, state = wave.paths[lane], wave.path_media[lane]
    properties = state.properties
    path.takes_photons, path.is_caustic = not (properties.is_subsurface or properties.is_holdout), False
    if ti.static(wave.features.surface.flagged):
        path.takes_photons = path.takes_photons and not state.is_shadowless
    gathers = path.takes_photons and wave.job.guide.photon_maps
    if ti.static(wave.features.paths.composited):
        gathers = gathers and path.matte.caught != WITHOUT_OBJECTS
    if gathers:
        position, throughput = collision_of(wave, lane)
        grid, name = maps_of(wave, lane).in_media, u32(_NUMBER_IN_MEDIA) + u32(2 * state.segments)
        chosen, total = _choose(wave, lane, grid, position, name, True)
        if chosen != 0:
            photon = ti.static(Table(wave.guide.words, PHOTON, 1))[chosen]
            coefficient = scattering_at(wave, lane, position)
            value = phase.evaluate(properties.anisotropy, dot(path.ray.direction, photon.direction))
            density = photon.flux / photon.flux.sum() * (15 / (8 * PI) * total / grid.radius**3)
            light = ti.select(coefficient > 0, throughput / coefficient * density * value, 0.0)
            fraction = ti.select(path.bounces == 0, 1.0, path.diffuse_fraction)
            collect(wave.features, path, light, path.bounces + 2, fraction)
            if ti.static(wave.features.paths.composited):
                path.matte.differs = path.matte.differs or path.matte.caught != 0
