"""The kernel that adds path samples to the film: each thread takes a wave of paths through the stages."""

from typing import Any, NamedTuple

from pathtracer.compute.backend import on_cpu
from pathtracer.compute.driver_quirks import group_size, loops_still_run
from pathtracer.compute.lanes import count_of
from pathtracer.compute.launching import kernel
from pathtracer.compute.types import Constant, FeaturesRef, Floats, Nothing, Ref, WaveRef, Words, i32, ti
from pathtracer.integrator.camera_paths.start_paths import start_paths
from pathtracer.integrator.core.accumulate import accumulate
from pathtracer.integrator.core.job import FINISHED
from pathtracer.integrator.core.tasks import assign_tasks, first_batch
from pathtracer.integrator.guiding.notes import take_notes
from pathtracer.integrator.light_paths import photon_tracing
from pathtracer.integrator.lighting.shade_background import shade_background
from pathtracer.integrator.lighting.shade_emission import shade_emission
from pathtracer.integrator.modes import ambient_occlusion, baking
from pathtracer.integrator.rays import shadow_walk
from pathtracer.integrator.rays.intersect import intersect_closest, intersect_shadow
from pathtracer.integrator.surface.fetch import fetch
from pathtracer.integrator.surface.roulette import roulette
from pathtracer.integrator.surface.shade_surface import shade_surface
from pathtracer.integrator.volume import shade_volume, volume_segment
from pathtracer.integrator.wave import Wave, clear
from pathtracer.packed.layout import SceneView

_FULL_ENOUGH, _FULL_ENOUGH_WITH_MEDIA = 0.75, 0.5


@ti.func
def _nothing(wave: WaveRef) -> None:
    pass


class Stages(NamedTuple):
    """Each takes every lane's path one step. These are the path tracer's."""

    start_paths: Any = start_paths
    sample_distances: Any = _nothing
    intersect_closest: Any = intersect_closest
    shade_background: Any = shade_background
    fetch: Any = fetch
    shade_emission: Any = shade_emission
    shade_surface: Any = shade_surface
    roulette: Any = roulette
    intersect_shadow: Any = intersect_shadow
    take_notes: Any = take_notes
    accumulate: Any = accumulate


def _stages_for(features: Any) -> Stages:
    stages = Stages()
    if (features.surface.panes or features.media.present) and features.paths.visitor != "occlusion":
        stages = stages._replace(intersect_shadow=shadow_walk.intersect_shadow)
    if features.media.present:
        stages = stages._replace(
            sample_distances=volume_segment.sample_distances, shade_background=shade_volume.shade_volume
        )
    if features.paths.from_light:
        stages = stages._replace(
            start_paths=photon_tracing.start_paths,
            intersect_closest=photon_tracing.intersect_closest,
            shade_background=photon_tracing.shade_background,
            shade_emission=photon_tracing.end_paths,
            shade_surface=photon_tracing.shade_surface,
            **dict.fromkeys(("roulette", "intersect_shadow", "take_notes"), _nothing),
        )
    if features.paths.source == "texel":
        stages = stages._replace(intersect_closest=baking.intersect_closest, fetch=baking.fetch_white)
    if features.paths.visitor == "occlusion":
        stages = stages._replace(
            shade_background=ambient_occlusion.shade_background,
            fetch=fetch,  # a baked surface keeps its normal map
            shade_emission=_nothing,
            shade_surface=ambient_occlusion.shade_surface,
            roulette=_nothing,
            take_notes=_nothing,
        )
    return stages


@ti.func
def _is_full_enough(wave: WaveRef) -> i32:
    """Shading costs as much for an empty lane as for a full one, so the hits wait until many lanes have one."""
    waiting = count_of(wave.paths.alive, wave)
    if ti.static(wave.features.media.present):
        waiting -= count_of(wave.paths.has_ray, wave)
    share = ti.static(_FULL_ENOUGH_WITH_MEDIA if wave.features.media.present else _FULL_ENOUGH)
    return waiting >= share * count_of(wave.tasks.busy, wave)


@ti.func
def _integrate(stages: Constant, wave: WaveRef, batch: Ref) -> None:
    while assign_tasks(wave, batch):
        stages.start_paths(wave)
        stages.sample_distances(wave)
        stages.intersect_closest(wave)
        stages.shade_background(wave)
        if _is_full_enough(wave):
            if ti.static(wave.features.media.present):
                shade_volume.set_aside(wave)
            stages.fetch(wave)
            stages.shade_emission(wave)
            stages.shade_surface(wave)
            stages.roulette(wave)
            stages.intersect_shadow(wave)
            stages.take_notes(wave)
            if ti.static(wave.features.media.present):
                shade_volume.take_up(wave)
        stages.accumulate(wave)


@kernel
def add_samples(
    threads: i32,
    tasks: i32,
    features: FeaturesRef,
    nodes: Words,
    leaves: Words,
    instances: Words,
    heap: Words,
    texels: Words,
    voxels: Floats,
    guide: Words,
    job: Words,
    budgets: Words,
    sums: Floats,
    notes: Floats,
    counters: Words,
) -> Nothing:
    """`sums` has a row of `tasks` values for each channel."""
    ti.loop_config(block_dim=ti.static(1 if on_cpu() else group_size()))
    for thread in range(threads):
        scene = ti.static(SceneView(features, nodes, leaves, instances, heap, texels, voxels))
        wave = Wave(scene, guide, job, budgets, sums, notes, counters)
        clear(wave)
        batch = first_batch(wave, thread, tasks)
        _integrate(ti.static(_stages_for(features)), wave, batch)
        if ti.static(not on_cpu()):
            counters[FINISHED] += loops_still_run(wave.job.width)
