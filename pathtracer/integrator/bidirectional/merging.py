"""Estimates the light of the photons around a vertex.

One of them is chosen by its flux and its likely weight, and stands for all.
So the BSDF is evaluated once, as for a light sample.
"""

from typing import Any

from pathtracer.compute.types import (
    Constant,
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
from pathtracer.integrator.bidirectional.scores import cosine_in_medium, hypot, use_of, weight_of
from pathtracer.integrator.core.light_vertices import (
    HASH_FACTORS,
    TIME_FACTOR,
    VERTEX_WORDS,
    light_vertex,
    receiver_of,
    set_of,
)
from pathtracer.integrator.glass.dispersion import overlap_of_colors
from pathtracer.packed.interaction import facing_normal
from pathtracer.sampling.sobol import keyed_number

_NUMBER, _NUMBER_IN_MEDIA = 0x47000000, 0x48000000  # These name its random numbers.
# So many photons are read at a path's first rough vertex, and at the others.
_FIRST_READS, _LATER_READS = 32, 12
_SAME_SURFACE = 0.5
_Integers: Any = ti.types.vector(8, i32)
_Numbers: Any = ti.types.vector(8, f32)
# `flux` is that of all photons around, for each unit of area or volume. `vertex` is the chosen one's address, or 0.
_Merged: Any = ti.types.struct(vertex=i32, flux=Spectrum)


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
    return photon.receiver == receiver_of(wave, here.coords.object) and facing > _SAME_SURFACE


@ti.func
def _choose(
    wave: WaveRef, lane: Lane, grid: Ref, position: Point3, score: f32, name: u32, in_medium: Constant
) -> _Merged:
    """Weighs the photons by Epanechnikov's kernel.

    Eight cells are sampled, each the more densely the nearer it is. `name` names two random numbers.
    """
    words = ti.static(wave.guide.words)
    path, radius = wave.paths[lane], grid.radius
    slices, time_slice = 0.0, 0
    if ti.static(wave.features.moves):
        slices = set_of(wave, lane).times.count
        time_slice = i32(path.time * slices)
    place = position * (0.5 / radius) - 0.5
    corner = ti.floor(place, i32)
    firsts, counts, overlaps = _Integers(0), _Integers(0), _Numbers(0)
    for index in ti.static(range(8)):
        step = (index >> ti.Vector([0, 1, 2])) & 1
        bucket = grid.buckets.starts + _bucket(corner + step, time_slice, grid.mask)
        firsts[index], counts[index] = words[bucket], words[bucket + 1] - words[bucket]
        sides = ti.select(step, place - corner, 1 - (place - corner))
        overlaps[index] = sides.x * sides.y * sides.z
    reads = ti.min(ti.select(path.has_scattered, _LATER_READS, _FIRST_READS), 2 * counts.sum())
    stride = (counts * overlaps).sum() / reads
    shift = keyed_number(wave.paths.sampler.load(lane), name)
    u = keyed_number(wave.paths.sampler.load(lane), name + u32(1))
    total = 0.0
    merged = _Merged()
    for read in range(reads):
        rest = (read + shift) * stride
        rank, overlap = 0, 0.0
        for index in ti.static(range(8)):
            if rest >= 0 and counts[index] * overlaps[index] > 0:
                overlap = overlaps[index]
                rank = firsts[index] + i32(ti.min(rest / overlap, counts[index] - 1))
            rest -= counts[index] * overlaps[index]
        address = grid.buckets.vertices + rank * VERTEX_WORDS
        photon = light_vertex(wave, address)
        offset = photon.position - position
        weight = 1 - dot(offset, offset) / (radius * radius)
        if weight > 0 and overlap > 0 and i32(photon.time * slices) == time_slice:
            is_accepted = 1 if ti.static(in_medium) else _lies_on_surface(wave, lane, photon)
            if is_accepted and i32(photon.bounces) < wave.job.max_bounces - path.bounces:
                flux = photon.flux * overlap_of_colors(wave, path.wavelength, photon.wavelength)
                worth = abs(flux).sum() * weight_of(score, photon.others)
                if worth > 0:
                    weight *= worth * stride / overlap
                    total += weight
                    fraction = weight / total
                    if u < fraction:
                        merged = _Merged(address, flux / worth)
                    u = ti.select(u < fraction, u / fraction, (u - fraction) / (1 - fraction))
                    u = ti.min(u, 0.9999999)
    merged.flux *= total * (15 / (8 * PI * radius) if ti.static(in_medium) else 2 / PI) / (radius * radius)
    return merged


@ti.func
def _merge(
    wave: WaveRef, lane: Lane, grid: Ref, position: Point3, width: f32, name: u32, in_medium: Constant
) -> _Merged:
    """Plays roulette first, by the most weight that merging can have at a vertex of that width."""
    scores, merged = wave.scores[lane], _Merged()
    use = use_of(scores.merging * width, hypot(scores.others, scores.arrival * width))
    if keyed_number(wave.paths.sampler.load(lane), name + u32(2)) < use:
        merged = _choose(wave, lane, grid, position, scores.merging * width, name, in_medium)
        merged.flux *= 1 / use
    return merged


@ti.func
def merge_on_surface(wave: WaveRef, lane: Lane) -> _Merged:
    name, position = (
        u32(_NUMBER) + u32(3 * wave.paths[lane].bounces),
        wave.interactions[lane].vertex.point.position,
    )
    return _merge(wave, lane, set_of(wave, lane).on_surfaces, position, PI, name, False)


@ti.func
def merge_in_medium(wave: WaveRef, lane: Lane, position: Point3) -> _Merged:
    name, width = (
        u32(_NUMBER_IN_MEDIA) + u32(3 * wave.path_media[lane].segments),
        4 * PI * cosine_in_medium(wave, lane, position),
    )
    return _merge(wave, lane, set_of(wave, lane).in_media, position, width, name, True)
