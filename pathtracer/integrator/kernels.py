"""The kernel that adds path samples to the film: each thread takes a wave of paths through the stages."""

from typing import Any

from pathtracer.backend import Floats, Nothing, Ref, Words, group_size, i32, loops_still_run, on_cpu, ti
from pathtracer.device.layout import SceneView
from pathtracer.integrator import ambient_occlusion, baking
from pathtracer.integrator.accumulate import accumulate
from pathtracer.integrator.fetch import fetch
from pathtracer.integrator.intersect import intersect_closest, intersect_shadow
from pathtracer.integrator.job import FINISHED
from pathtracer.integrator.notes import take_notes
from pathtracer.integrator.roulette import roulette
from pathtracer.integrator.shade_background import shade_background
from pathtracer.integrator.shade_emission import shade_emission
from pathtracer.integrator.shade_surface import shade_surface
from pathtracer.integrator.start_paths import start_paths
from pathtracer.integrator.tasks import assign_tasks, first_batch
from pathtracer.integrator.wave import Wave, clear
from pathtracer.lanes import for_all

# Each takes every lane's path one step. Together they add a vertex.
STAGES = (
    start_paths,
    intersect_closest,
    shade_background,
    fetch,
    shade_emission,
    shade_surface,
    roulette,
    intersect_shadow,
    take_notes,
    accumulate,
)


def _stages(features: Any) -> list[Any]:
    replaced = baking.STAGES if features.baking else {}
    if features.occlusion_only:
        replaced = replaced | ambient_occlusion.STAGES
    return list(filter(None, (replaced.get(stage, stage) for stage in STAGES)))


@ti.kernel
def add_samples(
    threads: i32,
    tasks: i32,
    features: Ref,
    nodes: Words,
    leaves: Words,
    instances: Words,
    heap: Words,
    texels: Words,
    guide: Words,
    job: Words,
    allotments: Words,
    sums: Floats,
    notes: Floats,
    counters: Words,
) -> Nothing:
    """`sums` has a row of `tasks` values for each channel."""
    ti.loop_config(block_dim=ti.static(1 if on_cpu() else group_size()))
    for thread in range(threads):
        scene = ti.static(SceneView(features, nodes, leaves, instances, heap, texels))
        wave = Wave(scene, guide, job, allotments, sums, notes, counters)
        for_all(clear, wave)
        batch = first_batch(wave, thread, tasks)
        while assign_tasks(wave, batch):
            for stage in ti.static(_stages(features)):
                stage(wave)
        if ti.static(not on_cpu()):
            counters[FINISHED] += loops_still_run(wave.job.width)
