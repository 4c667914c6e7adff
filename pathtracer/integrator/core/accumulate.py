"""Adds direct light to its path, and each path that has ended to its task."""

from typing import Any

from pathtracer.compute.lanes import for_all
from pathtracer.compute.lazy_taichi import builds_code
from pathtracer.compute.types import Lane, Spectrum, WaveRef, f32, i32, ti
from pathtracer.compute.vectors import is_finite, largest
from pathtracer.integrator.core.state import WITH_OBJECTS, collect
from pathtracer.options.aovs import film_channels

_ALPHA = 3


def channels(features: Any) -> int:
    return film_channels(features.paths.light_aovs, features.paths.composited)


@builds_code
def gathered(features: Any, path: Any, gain: Any) -> Any:
    """Returns a value for each of the `channels`. All light is multiplied by `gain`."""
    parts = [path.radiance * gain, path.alpha, *[path.layers * gain] * features.paths.light_aovs]
    if features.paths.composited:
        matte = path.matte
        light = matte.light * gain
        is_repeated = (matte.caught == WITH_OBJECTS) * matte.differs
        parts += [matte.through, matte.behind, light, ti.select(is_repeated, 0.0, light)]
    return ti.types.vector(channels(features), f32)(*parts)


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
        finite &= is_finite(path.matte.light)
    if ti.static(wave.features.paths.clamped):
        gain = wave.job.clamp / ti.max(largest(path.radiance), path.matte.light, wave.job.clamp)
    values = ti.select(finite, gathered(wave.features, path, gain), 0.0)
    values[_ALPHA] = path.alpha
    is_done = ended
    if ti.static(wave.features.paths.composited):
        # A path that a catcher caught is traced again, for the last channel alone.
        for channel in ti.static(range(values.n - 1)):
            values[channel] = ti.select(task.repeats, 0.0, values[channel])
        repeats = i32(path.matte.caught == WITH_OBJECTS) & path.matte.differs
        task.repeats = ti.select(ended, repeats, task.repeats)
        is_done &= 1 - repeats
    sample = task.sample + ti.select(ended, values, 0.0)
    left = task.paths_left - is_done
    completes = is_done & i32(left == 0)
    task.total += ti.select(completes, sample / task.paths, 0.0)
    task.sample, task.paths_left = ti.select(completes, 0.0, sample), ti.select(completes, task.paths, left)
    task.non_finite += ended & (1 - finite)
    task.index += is_done
    task.due = ended


@ti.func
def accumulate(wave: WaveRef) -> None:
    for_all(_accumulate, wave)
