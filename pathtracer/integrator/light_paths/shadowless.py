"""Lets a light path both light an object that casts no shadows, and pass it.

The path does one or the other at random, with twice the flux. Its vertex is marked with the object that it lands on, or
a surface just behind that would merge the same light twice.
"""

from pathtracer.compute.lanes import any_of, for_each
from pathtracer.compute.types import Lane, WaveRef, ti, u32
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.core.light_vertices import receiver_of
from pathtracer.integrator.rays.intersect import trace_rays
from pathtracer.integrator.volume.segments import measure_segment
from pathtracer.packed.point import coords_at
from pathtracer.sampling.sobol import keyed_number

_NUMBER = 0x53000000  # This names its random numbers.


@ti.func
def _begin_ray(wave: WaveRef, lane: Lane) -> None:
    wave.emitted[lane].passes, wave.emitted[lane].passed = True, NONE
    wave.emitted[lane].near = wave.paths[lane].ray.near


@ti.func
def _choose_passing(wave: WaveRef, lane: Lane) -> None:
    """The object still shadows itself, so a ray that has just passed it does not land on it."""
    path, hit, emitted = wave.paths[lane], wave.interactions[lane].hit, wave.emitted[lane]
    emitted.passes = False
    if hit.primitive.slot != NONE:
        owner = coords_at(wave.scene, hit.primitive, hit.u, hit.v).object
        emitted.passes = owner == emitted.passed
        if ti.static(wave.features.media.present):  # No light path enters the medium of a shadowless object.
            emitted.passes |= receiver_of(wave, owner) != 0 and wave.crossings[lane].interior != 0
        if receiver_of(wave, owner) != 0 and not emitted.passes:
            u = keyed_number(wave.paths.sampler.load(lane), u32(_NUMBER) + u32(emitted.choices))
            emitted.passes, emitted.passed, emitted.choices = u < 0.5, owner, emitted.choices + 1
            path.throughput *= 2
    if emitted.passes:
        path.ray.near, path.ray.source = hit.distance, wave.interactions.hit.primitive.load(lane)


@ti.func
def _measure_again(wave: WaveRef, lane: Lane) -> None:
    wave.paths[lane].ray.near = wave.emitted[lane].near
    measure_segment(wave, lane)


@ti.func
def pass_shadowless(wave: WaveRef) -> None:
    """Traces each ray on, until it meets an object that casts shadows or one that it is to land on."""
    if ti.static(wave.features.surface.flagged):
        for_each(wave.paths.has_ray, _begin_ray, wave)
        for_each(wave.emitted.passes, _choose_passing, wave)
        while any_of(wave.emitted.passes, wave):
            trace_rays(wave, wave.paths.ray, wave.emitted.passes, wave.interactions.hit, False)
            for_each(wave.emitted.passes, _choose_passing, wave)
        if ti.static(wave.features.media.present):
            for_each(wave.paths.has_ray, _measure_again, wave)
