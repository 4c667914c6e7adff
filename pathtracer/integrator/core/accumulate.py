"""Adds direct light to its path, and each path that has ended to its task."""

from typing import Any

from pathtracer.compute.lanes import for_all
from pathtracer.compute.lazy_taichi import builds_code
from pathtracer.compute.types import Constant, Lane, PathRef, Spectrum, WaveRef, f32, i32, ti
from pathtracer.compute.vectors import is_finite, largest
from pathtracer.film.channels import BACKGROUND, BEHIND_CATCHER, NORMAL, SHADOWED, UNSHADOWED, Channels
from pathtracer.integrator.core.state import WITH_OBJECTS, collect
from pathtracer.options.aovs import ALPHA, COLOR, LIGHT_AOVS


def _channels(features: Any) -> Channels:
    return Channels(
        features.paths.light_aovs, features.paths.composited, guides=features.paths.visitor == "guides"
    )


def channels(features: Any) -> int:
    """Returns the count of floats that a path adds to the sums."""
    return len(_channels(features).row_names)


@ti.func
def _light_layer(path: PathRef, index: Constant) -> Spectrum:
    return Spectrum([path.layers[3 * index + color] for color in range(3)])


@builds_code
def gathered(wave: Any, lane: Any, gain: Any, finite: Any) -> Any:
    """Returns what a path adds to each row of the film's channels, with all its light multiplied by `gain`.

    A path that is not finite adds only its alpha. One that repeats a caught path adds only the unshadowed light.
    An extra path adds only the light of the vertex that it has joined.
    """
    features, path, is_repeat = wave.features, wave.paths[lane], wave.tasks[lane].repeats
    values = {COLOR: path.radiance * gain}
    if features.paths.visitor == "guides":
        values[NORMAL] = path.facing
    if features.paths.light_aovs:
        values |= {name: _light_layer(path, index) * gain for index, name in enumerate(LIGHT_AOVS)}
    if features.paths.composited:
        matte = path.matte
        will_repeat = (matte.caught == WITH_OBJECTS) * matte.differs
        values |= {BACKGROUND: matte.through, BEHIND_CATCHER: matte.behind, SHADOWED: matte.light * gain}
        values[UNSHADOWED] = ti.select(will_repeat, 0.0, values[SHADOWED])
    values = {name: ti.select(finite, value, 0.0) for name, value in values.items()} | {ALPHA: path.alpha}
    if features.paths.composited:
        values |= {name: ti.select(is_repeat, 0.0, values[name]) for name in values if name != UNSHADOWED}
    if features.paths.bidirectional:
        extra = wave.extra_paths[lane]
        for name, value in values.items():
            is_light = name in (COLOR, SHADOWED, *LIGHT_AOVS)
            values[name] = ti.select(extra.kind, ti.select(extra.has_joined * is_light, value, 0.0), value)
    names = _channels(features).record.names or ()
    return ti.types.vector(channels(features), f32)(*(values[name] for name in names))


@ti.func
def _accumulate(wave: WaveRef, lane: Lane) -> None:
    task = wave.tasks[lane]
    path = wave.paths[lane]
    direct = wave.interactions[lane].direct
    bounces = path.bounces
    if ti.static(wave.features.surface.panes):
        bounces += wave.walks[lane].crossings
    collect(wave.features, path, direct.radiance, bounces, direct.diffuse_fraction)
    direct.radiance = Spectrum(0)
    ended = task.busy & (1 - path.alive)
    finite = is_finite(path.radiance.x + path.radiance.y + path.radiance.z)
    gain = 1.0
    if ti.static(wave.features.paths.composited):
        finite &= is_finite(path.matte.light.sum())
    if ti.static(wave.features.paths.clamped):
        gain = wave.job.clamp / ti.max(largest(path.radiance), largest(path.matte.light), wave.job.clamp)
    values = gathered(wave, lane, gain, finite)
    is_done = ended
    if ti.static(wave.features.paths.bidirectional):
        is_done &= i32(wave.extra_paths[lane].kind == 0)
        wave.extra_paths[lane].left -= ended - is_done
    if ti.static(wave.features.paths.composited):
        # A caught path that the other objects have changed is traced again without them.
        repeats = i32(path.matte.caught == WITH_OBJECTS) & path.matte.differs & is_done
        task.repeats = ti.select(ended, repeats, task.repeats)
        is_done &= 1 - repeats
    sample = task.sample + ti.select(ended, values, 0.0)
    left = task.paths_left - is_done
    completes = is_done & i32(left == 0)
    if ti.static(wave.features.paths.bidirectional):
        wave.extra_paths[lane].is_planned &= 1 - completes
    task.total += ti.select(completes, sample / task.paths, 0.0)
    task.sample, task.paths_left = ti.select(completes, 0.0, sample), ti.select(completes, task.paths, left)
    task.non_finite += ended & (1 - finite)
    task.index += is_done
    task.due = ended


@ti.func
def accumulate(wave: WaveRef) -> None:
    for_all(_accumulate, wave)
