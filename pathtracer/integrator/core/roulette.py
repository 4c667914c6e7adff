"""Ends, at random, paths and shadow rays that can add little, and lets the rest make up for them.

Arvo and Kirk, Particle Transport and Image Synthesis (1990). Nothing is ended at the first vertex, and no
path at its last, where only one ray would be saved.
"""

from pathtracer.analysis.volumes import LONG_WALK
from pathtracer.compute.types import Lane, WaveRef, f32, i32, ti
from pathtracer.compute.vectors import largest
from pathtracer.pilot.records import LEAST_LIKELIHOOD, PLAIN_SURVIVAL

# A path among white walls never dims, so past this length it must risk ending all the same. The variance
# stays finite for albedos up to the square root of the cap.
_UNCAPPED_BOUNCES = 128
_SURVIVAL_CAP, _CAP_IN_MEDIUM = 63 / 64, 1023 / 1024
_LEAST_SURVIVAL = 0.1
_SHADOW_WORTH = 3  # A shadow ray costs less than the rest of a path, and its light is known.


@ti.func
def _bounded(wave: WaveRef, lane: Lane, survival: f32) -> f32:
    """Limits a probability of survival, which is 1 at a path's first and last vertex."""
    path = wave.paths[lane]
    bounces = path.bounces
    if ti.static(wave.features.media.present):
        bounces -= wave.path_media[lane].bounces
    cap = ti.select(bounces <= _UNCAPPED_BOUNCES, 1.0, _SURVIVAL_CAP)
    is_spared = path.bounces == 1 or path.bounces == wave.job.max_bounces
    return ti.select(is_spared, 1.0, ti.min(ti.max(survival, _LEAST_SURVIVAL), cap))


@ti.func
def _plain_survival(wave: WaveRef, lane: Lane) -> f32:
    """Returns the probability of survival that the path would have without the pilot."""
    path = wave.paths[lane]
    return PLAIN_SURVIVAL * (
        largest(path.throughput) * path.eta_scale * path.likelihood / wave.tasks[lane].paths
    )


@ti.func
def survival_in_medium(wave: WaveRef, lane: Lane) -> f32:
    """A path finds its way out of a medium that has an end, so there its cap comes much later."""
    state = wave.path_media[lane]
    survival = ti.max(_plain_survival(wave, lane), _LEAST_SURVIVAL)
    cap = ti.select(state.collisions <= LONG_WALK, 1.0, _CAP_IN_MEDIUM)
    return ti.select(state.properties.is_endless, _bounded(wave, lane, survival), ti.min(survival, cap))


@ti.func
def play_roulette(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    here = wave.interactions[lane]
    importance = wave.tasks[lane].importance
    u = here.numbers.roulette
    direct = here.direct
    is_first = path.bounces == 1
    least = LEAST_LIKELIHOOD / ti.max(path.likelihood, 1e-30)
    plain = _bounded(wave, lane, _plain_survival(wave, lane))
    survival = _bounded(wave, lane, ti.max(here.weight * importance * here.guiding.brightness, least * plain))
    path.alive &= i32(u < survival)
    path.has_ray = path.alive
    gain = ti.select(path.alive, 1 / survival, 0.0)
    path.throughput *= gain
    path.likelihood *= survival / plain
    here.weight *= gain

    worth = ti.max(largest(abs(direct.radiance)) * importance * _SHADOW_WORTH, here.guiding.least_shadow)
    worth = ti.select(direct.needs_ray and not is_first, ti.min(worth, 1.0), 1.0)
    direct.radiance = ti.select(1 - u < worth, direct.radiance * (1 / worth), 0.0)
    direct.needs_ray &= i32(1 - u < worth)
