"""Follows a path through panes, so that the light which it then finds is weighed against light sampling.

A run of panes is one that `pane_shadows` can follow too: through thin walls, and into solid panes and out of them in
the direction that it came. Both ways of sampling weigh by the densities at the vertex before the run. A solid pane
shifts the ray, so then only distant lights can be sampled.
"""

from typing import Any

from pathtracer.analysis.panes import SOLID, THIN
from pathtracer.compute.types import (
    Direction3,
    Direction3Ref,
    Lane,
    Normal3,
    Point3,
    Spectrum,
    WaveRef,
    f32,
    i32,
    ti,
)
from pathtracer.compute.vectors import FAR, dot
from pathtracer.geometry.ray import NONE, Ray

BROKEN, OUTSIDE, INSIDE = range(3)  # These are the states of a run. INSIDE is within a solid pane.
MOST_CROSSINGS = 64
_PARALLEL = 2e-4  # This is in radians.

# `kind` is that of the object that has been hit. The fields from `origin` on are those of the vertex before the run.
PaneRun: Any = ti.types.struct(
    kind=i32,
    state=i32,
    crossings=i32,
    is_shifted=i32,
    ray_origin=Point3,
    origin=Point3,
    direction=Direction3,
    pdf=f32,
    normal=Normal3,
    cell=i32,
    light_pmf=i32,
    portal_probability=f32,
)


@ti.func
def is_parallel(first: Direction3Ref, second: Direction3Ref) -> i32:
    return dot(first - second, first - second) < _PARALLEL**2


@ti.func
def is_shifted(wave: WaveRef, lane: Lane) -> i32:
    if ti.static(wave.features.surface.panes):
        return wave.runs[lane].is_shifted
    return 0


@ti.func
def forget(wave: WaveRef, lane: Lane) -> None:
    """Ends the run of a path whose hit is not on a pane."""
    run = wave.runs[lane]
    run.kind *= wave.paths[lane].alive
    run.state = ti.select(run.kind, run.state, BROKEN)
    run.is_shifted = ti.select(run.kind, run.is_shifted, 0)


@ti.func
def remember(wave: WaveRef, lane: Lane) -> None:
    """Keeps what the vertex before the run knew, since shading the pane will overwrite it."""
    path, run = wave.paths[lane], wave.runs[lane]
    run.ray_origin = path.ray.origin
    if run.state == BROKEN and path.pdf < FAR and not path.unshadowed:
        run.state, run.crossings = OUTSIDE, 0
        run.origin, run.direction = path.ray.origin, path.ray.direction
        run.pdf, run.normal = path.pdf, path.normal
        run.cell, run.light_pmf, run.portal_probability = path.cell, path.light_pmf, path.portal_probability


@ti.func
def advance(wave: WaveRef, lane: Lane, may_shift: i32) -> None:
    """Finds the run's next state, once the path has its next ray."""
    path, here, run = wave.paths[lane], wave.interactions[lane], wave.runs[lane]
    surface = here.vertex.surface
    transmits = dot(here.chosen.incoming, surface.true_normal) < 0
    state = BROKEN
    if here.chosen.is_delta and run.state != BROKEN and run.crossings < MOST_CROSSINGS:
        if run.kind == THIN:
            state = ti.select(run.state == OUTSIDE and transmits, OUTSIDE, BROKEN)
        elif run.state == OUTSIDE:
            state = ti.select(
                may_shift and transmits and not surface.inside and here.boundary.solids == 0, INSIDE, BROKEN
            )
        elif surface.inside:
            leaves = is_parallel(path.ray.direction, run.direction)
            state = ti.select(transmits, ti.select(leaves, OUTSIDE, BROKEN), INSIDE)
    run.is_shifted = state == OUTSIDE and (run.is_shifted or run.kind == SOLID)
    run.state = state
    run.crossings += 1


@ti.func
def restore(wave: WaveRef, lane: Lane) -> None:
    """Gives a path that has passed a pane the densities of the vertex before the run."""
    path, here, run = wave.paths[lane], wave.interactions[lane], wave.runs[lane]
    seeks_light = wave.job.whitted and run.state != BROKEN  # Such a path only stands for a shadow ray.
    advance(wave, lane, True)
    if seeks_light:
        here.direct.needs_ray, here.direct.radiance = False, Spectrum(0)
        if run.state == BROKEN:
            path.alive, path.has_ray = False, False
    if run.state == OUTSIDE:
        path.pdf, path.normal = run.pdf, run.normal
        path.cell, path.light_pmf, path.portal_probability = run.cell, run.light_pmf, run.portal_probability
        path.ray.direction = run.direction
        if run.kind == THIN:
            primitive = wave.interactions.hit.primitive.load(lane)
            path.ray = Ray(run.ray_origin, run.direction, here.hit.distance, FAR, primitive, NONE)
            path.travelled = here.hit.distance
