"""The two parameters of the transport loop. Each of their stages is a kernel function that takes the wave."""

from typing import Any, NamedTuple

from pathtracer.compute.lanes import for_each
from pathtracer.compute.types import WaveRef, ti


@ti.func
def _nothing(wave: WaveRef) -> None:
    pass


def for_live_paths(step: Any) -> Any:
    """Makes a stage that calls `step(wave, lane)` for each path that is alive."""

    @ti.func
    def stage(wave: WaveRef) -> None:
        for_each(wave.paths.alive, step, wave)

    return stage


class Source(NamedTuple):
    """Says where paths start, and so whether they carry radiance or flux."""

    start_paths: Any  # This gives each lane in `wave.starting` a ray or a hit, after `begin_path`.
    meet_surfaces: Any = _nothing  # This may end a path, or change its material, before the vertex is built.


class Visitor(NamedTuple):
    """Says what is done along a path. The loop calls the stages in this order."""

    along_rays: Any = _nothing  # Each ray has been traced, and its path is still at the start of it.
    in_media: Any = _nothing  # Each ray in a medium has its collision, if it has one.
    after_collisions: Any = _nothing  # Each path that has collided has its next ray.
    arrive: Any = _nothing  # Each path has its vertex on a surface, and that surface's material.
    visit: Any = _nothing  # The BSDF is ready to be sampled.
    connect: Any = _nothing  # It has been evaluated for the next direction, and for those that `visit` chose.
    depart: Any = _nothing  # The path has its next ray. This stage sets `has_ray` if the path is to go on.
    scatters: bool = True  # If this is false, `arrive` ends every path and the later stages are left out.
