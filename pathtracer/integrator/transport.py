"""The one loop that carries paths through a scene, and the kernel that runs it.

A thread takes a wave of paths through the stages together. Like pbrt's random walk, the loop knows neither where its
paths start nor what they are for: a `Source` and a `Visitor` tell it.
"""

from pathtracer.compute.backend import on_cpu
from pathtracer.compute.driver_quirks import group_size, loops_still_run
from pathtracer.compute.launching import kernel
from pathtracer.compute.types import Constant, FeaturesRef, Floats, Nothing, Ref, WaveRef, Words, i32, ti
from pathtracer.integrator.camera_paths import CAMERA_SOURCE
from pathtracer.integrator.core.accumulate import accumulate
from pathtracer.integrator.core.job import FINISHED
from pathtracer.integrator.core.tasks import assign_tasks, first_batch
from pathtracer.integrator.light_paths.source import LIGHT_SOURCE
from pathtracer.integrator.light_paths.storing import STORING
from pathtracer.integrator.lighting.visitor import LIGHTING
from pathtracer.integrator.modes.ambient_occlusion import OCCLUSION
from pathtracer.integrator.modes.baking import TEXEL_SOURCE
from pathtracer.integrator.modes.guides import GUIDES
from pathtracer.integrator.surface.fetch import build_vertices, read_surfaces
from pathtracer.integrator.surface.scatter import bounce, prepare_bsdfs, sample_bsdfs
from pathtracer.integrator.volume.advance import advance, enough_are_at_surfaces, set_aside, take_up
from pathtracer.integrator.volume.segments import find_collisions, find_segments
from pathtracer.integrator.wave import Wave, clear
from pathtracer.packed.layout import SceneView

SOURCES = {"camera": CAMERA_SOURCE, "light": LIGHT_SOURCE, "texel": TEXEL_SOURCE}
VISITORS = {"lighting": LIGHTING, "storing": STORING, "occlusion": OCCLUSION, "guides": GUIDES}


@ti.func
def transport(source: Constant, visitor: Constant, wave: WaveRef, batch: Ref) -> None:
    while assign_tasks(wave, batch):
        source.start_paths(wave)
        find_segments(wave)
        visitor.along_rays(wave)
        find_collisions(wave)
        visitor.in_media(wave)
        advance(wave)
        visitor.after_collisions(wave)
        if enough_are_at_surfaces(wave):
            set_aside(wave)
            read_surfaces(wave)
            source.meet_surfaces(wave)
            build_vertices(wave)
            visitor.arrive(wave)
            if ti.static(visitor.scatters):
                prepare_bsdfs(wave)
                visitor.visit(wave)
                sample_bsdfs(wave)
                visitor.connect(wave)
                bounce(wave)
                visitor.depart(wave)
            take_up(wave)
        accumulate(wave)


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
    records: Floats,
    counters: Words,
) -> Nothing:
    """`sums` has a row of `tasks` values for each channel. The visitor writes vertices to `records`."""
    ti.loop_config(block_dim=ti.static(1 if on_cpu() else group_size()))
    for thread in range(threads):
        scene = ti.static(SceneView(features, nodes, leaves, instances, heap, texels, voxels))
        wave = Wave(scene, guide, job, budgets, sums, records, counters)
        clear(wave)
        batch = first_batch(wave, thread, tasks)
        source, visitor = ti.static(SOURCES[features.paths.source], VISITORS[features.paths.visitor])
        transport(source, visitor, wave, batch)
        if ti.static(not on_cpu()):
            counters[FINISHED] += loops_still_run(wave.job.width)
