"""Where the camera sees the background in place of a surface: holdouts, shadow catchers, and through glass.

A path that meets a catcher goes on, but its light is kept apart. If it then meets an object, it is traced again with
the same random numbers, and from the catcher on meets only catchers and lamps. `film.composite` takes the ratio of the
two lights. So the shadow is exactly zero where no path meets an object.
"""

from pathtracer.compute.lanes import for_all, for_each
from pathtracer.compute.types import Constant, Lane, Spectrum, WaveRef, i32, ti
from pathtracer.compute.vectors import dot
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.core.interior import settle
from pathtracer.integrator.core.state import WITH_OBJECTS, WITHOUT_OBJECTS, collect, sees_background
from pathtracer.lights import environment
from pathtracer.packed.layout import CATCHER, HIDDEN, HOLDOUT, LAMP, SHADOWLESS


@ti.func
def passes_unshadowed(wave: WaveRef, lane: Lane, owner: i32, is_shadow: Constant) -> i32:
    """An object that casts no shadows is passed by every ray that looks for light, unless the ray starts on it.

    Once a light path has bounced it may land on such an object, and `light_paths.shadowless` decides.
    """
    path = wave.paths[lane]
    passes = (ti.static(is_shadow) or path.has_scattered) and owner != wave.interactions[lane].coords.object
    if ti.static(wave.features.paths.from_light):
        passes = not wave.emitted[lane].has_arrived
    return (wave.scene.objects[owner].flags & SHADOWLESS) != 0 and passes


@ti.func
def is_hidden(wave: WaveRef, lane: Lane, owner: i32, is_shadow: Constant) -> i32:
    may_be_hidden = ti.static(wave.features.surface.flagged and not is_shadow)
    return may_be_hidden and wave.paths[lane].from_camera and (wave.scene.objects[owner].flags & HIDDEN) != 0


@ti.func
def is_absent(wave: WaveRef, lane: Lane, owner: i32, is_shadow: Constant) -> i32:
    """Tells whether the ray sees neither that object nor the medium that fills it."""
    path = wave.paths[lane]
    absent = passes_unshadowed(wave, lane, owner, is_shadow) or is_hidden(wave, lane, owner, is_shadow)
    if ti.static(wave.features.paths.composited):
        if path.matte.caught and (wave.scene.objects[owner].flags & (CATCHER | LAMP)) == 0:
            path.matte.differs = True
            absent = absent or path.matte.caught == WITHOUT_OBJECTS
    return absent


@ti.func
def _show_background(wave: WaveRef, lane: Lane) -> Spectrum:
    """Returns the sky's light that the path then shows, or for a transparent image the weight of the background."""
    path = wave.paths[lane]
    weight = path.throughput * path.eta_scale
    if wave.job.transparent:
        path.alpha -= weight.sum() / 3
    else:
        weight *= environment.emission(wave.scene, wave.lights.table.environment, path.ray.direction).radiance
    path.matte.clear = NONE
    return weight


@ti.func
def hold_out(wave: WaveRef, lane: Lane) -> None:
    """Ends the path, which shows the background in place of what it has met."""
    path = wave.paths[lane]
    weight = _show_background(wave, lane)
    path.alive, path.has_ray, path.from_camera = False, False, False
    if wave.job.transparent:
        path.matte.through += weight
    else:
        collect(wave.features, path, weight, path.bounces, path.diffuse_fraction)


@ti.func
def meet_matte(wave: WaveRef, lane: Lane) -> None:
    path = wave.paths[lane]
    flags = wave.scene.objects[wave.interactions[lane].coords.object].flags
    if (flags & (CATCHER | HOLDOUT)) != 0 and sees_background(wave, lane):
        if (flags & CATCHER) != 0:
            path.matte.behind = _show_background(wave, lane)
            path.matte.caught = WITH_OBJECTS + wave.tasks[lane].repeats
        else:
            hold_out(wave, lane)
            wave.interactions[lane].emits = False


@ti.func
def _stay_clear(wave: WaveRef, lane: Lane) -> None:
    path, here = wave.paths[lane], wave.interactions[lane]
    transmits = here.chosen.is_delta and dot(here.chosen.incoming, here.vertex.surface.true_normal) < 0
    stays_clear = wave.job.transparent_glass and transmits and path.matte.clear == path.bounces - 1
    clear = ti.select(stays_clear, path.bounces, NONE)
    if ti.static(wave.features.bsdf.null_panes):
        clear = ti.select(here.passes, path.matte.clear, clear)
    path.matte.clear = clear


@ti.func
def _drop_absent_light(wave: WaveRef, lane: Lane) -> None:
    slot, direct = wave.light_samples[lane].slot, wave.interactions[lane].direct
    matte = wave.paths[lane].matte
    if matte.caught and slot >= 0:
        if (wave.scene.objects[wave.scene.bvh.slots[slot].owner].flags & LAMP) == 0:
            matte.differs = True
            if matte.caught == WITHOUT_OBJECTS:
                direct.radiance, direct.needs_ray = Spectrum(0), False


@ti.func
def leave_surfaces(wave: WaveRef) -> None:
    """Runs once each path has its light sample and its next ray."""
    for_all(_stay_clear, wave)
    if ti.static(wave.features.media.present):
        if wave.job.transparent_glass:  # A medium behind the glass may still be a holdout.
            for_each(wave.paths.alive, settle, wave)
    for_each(wave.interactions.wants_light, _drop_absent_light, wave)
