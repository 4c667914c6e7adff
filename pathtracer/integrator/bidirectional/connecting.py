"""Chooses the light vertex that a path connects to, among a few from the cache.

Davidovič et al., Progressive Light Transport Simulation on the GPU (2014), have the cache. The choice is by the light
that each candidate would bring if nothing were in its way (Talbot et al., Importance Resampling, 2005).
"""

from pathtracer.compute.types import Lane, Normal3, Point3, WaveRef, f32, i32, ti, u32
from pathtracer.compute.vectors import PI, dot
from pathtracer.integrator.bidirectional.scores import weight_of
from pathtracer.integrator.bidirectional.weights import connecting_score
from pathtracer.integrator.core.light_vertices import VERTEX_WORDS, light_vertex, set_of
from pathtracer.sampling.sobol import keyed_number

_NUMBER = 0x43000000  # This names its two random numbers.
_CANDIDATES = 8
_FROM_BEHIND = 0.05  # Where surfaces may transmit, a vertex that is seen from its dark side counts this much.


@ti.func
def _facing(cosine: f32, normal: Normal3, from_behind: f32) -> f32:
    """In a medium, where there is no normal, light spreads over four times the projected solid angle."""
    return ti.select(dot(normal, normal) > 0, ti.max(cosine, -cosine * from_behind), 0.25)


@ti.func
def choose_connection(wave: WaveRef, lane: Lane, position: Point3, normal: Normal3, transmits: i32) -> None:
    """Sets the path's `vertex`, if any candidate can light that point, and corrects its `gain` for the choice."""
    path, extra, light_set = wave.paths[lane], wave.extra_paths[lane], set_of(wave, lane)
    bucket = light_set.cache.starts + i32(path.time * light_set.times.count)
    first, count = wave.guide.words[bucket], wave.guide.words[bucket + 1] - wave.guide.words[bucket]
    sampler = wave.paths.sampler.load(lane)
    start, u = i32(keyed_number(sampler, u32(_NUMBER)) * count), keyed_number(sampler, u32(_NUMBER + 1))
    from_behind = ti.static(
        _FROM_BEHIND * (wave.features.bsdf.transmissive or wave.features.bsdf.translucent)
    )
    connecting, reads = connecting_score(wave, lane), ti.min(count, _CANDIDATES)
    total, worth_of_chosen = 0.0, 1.0
    for read in range(reads):
        rank = start + read - ti.select(start + read < count, 0, count)
        address = light_set.cache.vertices + (first + rank) * VERTEX_WORDS
        vertex = light_vertex(wave, address)
        offset = vertex.position - position
        inverse = 1 / ti.sqrt(dot(offset, offset) + 1e-30)
        geometry = _facing(dot(offset, normal) * inverse, normal, f32(transmits)) * inverse * inverse
        geometry *= _facing(-dot(offset, vertex.normal) * inverse, vertex.normal, from_behind)
        share = weight_of(connecting * PI * PI, (vertex.others + PI * vertex.direct) * geometry)
        worth = abs(vertex.flux).sum() * geometry * share
        if worth > 0 and i32(vertex.bounces) + 2 <= wave.job.max_bounces - path.bounces:
            total += worth
            fraction = worth / total
            if u < fraction:
                extra.vertex, worth_of_chosen = address, worth
            u = ti.min(ti.select(u < fraction, u / fraction, (u - fraction) / (1 - fraction)), 0.9999999)
    extra.gain *= total / worth_of_chosen * count / ti.max(reads, 1)
