"""Which solids a path is inside, so that glass within glass refracts and absorbs by the right amounts.

Where solids overlap, the one entered last fills the overlap. A surface with `relative_ior` is not tracked.
"""

from typing import Any

import numpy as np

from pathtracer.analysis.solids import MAX_DEPTH, solids_around
from pathtracer.bsdf.scattering import set_eta
from pathtracer.compute.elementary import exp
from pathtracer.compute.lanes import Lanes
from pathtracer.compute.lazy_taichi import Static
from pathtracer.compute.records import Table, struct_of, word_offset
from pathtracer.compute.types import FeaturesRef, Lane, Ref, WaveRef, f32, i32, ti, vec3
from pathtracer.film.film import IOR_STACK_OVERFLOWS
from pathtracer.integrator.core.job import JOB, SOLID
from pathtracer.integrator.core.state import Boundary
from pathtracer.integrator.glass.dispersion import disperse
from pathtracer.scene.camera import Camera
from pathtracer.scene.scene import Scene

AT_CAMERA = -1  # as a depth: the stack is the camera's, and is copied when it is first needed
_LEVELS = MAX_DEPTH + 1  # level 0 is the vacuum
_Solid: Any = struct_of(SOLID)
_FIRST_WORD, _SOLID_WORDS = word_offset(JOB, "solids"), SOLID.itemsize // 4


class IorStacks(Static):
    def __init__(self, width: int) -> None:
        self._solids = Lanes(_Solid, _LEVELS * width)

    def __getitem__(self, place: tuple[Any, Any]) -> Any:
        lane, level = place
        return self._solids[lane * _LEVELS + level]


def set_camera_solids(job: np.ndarray, scene: Scene, camera: Camera, material_addresses: np.ndarray) -> None:
    solids = job["solids"]
    solids["ior"] = 1
    for level, solid in enumerate(solids_around(scene, camera.position)[-MAX_DEPTH:], 1):
        job["solid_count"] = level
        job["absorption"] = solid.absorption
        solids[level] = material_addresses[solid.object], solid.ior, job["absorption"]


@ti.func
def transmittance(features: FeaturesRef, absorption: vec3, distance: f32) -> vec3:
    result = vec3(1)
    if ti.static(features.bsdf.transmissive):
        result = exp(-absorption * distance)
    return result


@ti.func
def _copy_stack(wave: WaveRef, lane: Lane, words: Ref, address: i32) -> None:
    for level in range(wave.paths[lane].solids + 1):
        wave.ior_stacks[lane, level] = ti.static(Table(words, SOLID, 1))[address + level * _SOLID_WORDS]


@ti.func
def begin_within(wave: WaveRef, lane: Lane, address: i32, count: i32) -> None:
    """For a photon at its first hit, which lies within the solids at that address among the guide's words."""
    path, here, material = wave.paths[lane], wave.interactions[lane], wave.materials[lane]
    path.solids = count
    _copy_stack(wave, lane, wave.guide.words, address)
    path.absorption = wave.ior_stacks[lane, count].absorption
    if here.solid and here.vertex.surface.inside and not material.relative_ior:
        path.solids += 1
        wave.ior_stacks[lane, count + 1] = _Solid(here.material_address, material.ior, material.absorption)
        path.absorption = material.absorption


@ti.func
def meet_boundary(wave: WaveRef, lane: Lane) -> None:
    """Leaving by a material that was never entered leaves the innermost solid: one solid may have several."""
    path, here, material = wave.paths[lane], wave.interactions[lane], wave.materials[lane]
    stack = wave.ior_stacks
    if ti.static(wave.features.bsdf.dispersive):
        disperse(wave, lane)
    if path.solids == AT_CAMERA:
        path.solids = wave.job.solid_count
        _copy_stack(wave, lane, wave.job_words, _FIRST_WORD)
    depth = path.solids
    inside = here.vertex.surface.inside
    result = Boundary(material.ior / stack[lane, depth].ior, material.absorption, 0)
    if material.relative_ior:
        result = Boundary(ti.select(inside, 1 / material.ior, material.ior), path.absorption, 0)
    elif inside:
        result.level = depth
        for level in range(1, depth + 1):
            if stack[lane, level].material == here.material_address:
                result.level = level
        beyond = ti.select(result.level == depth, ti.max(depth - 1, 0), depth)
        result.eta = ti.select(beyond == depth and depth > 0, 1.0, stack[lane, beyond].ior / material.ior)
        result.absorption = stack[lane, beyond].absorption
    here.boundary = result
    set_eta(here.vertex.surface, result.eta)


@ti.func
def cross_boundary(wave: WaveRef, lane: Lane) -> None:
    """Where the solids lie deeper than can be tracked, the new one replaces the innermost."""
    path, here, material = wave.paths[lane], wave.interactions[lane], wave.materials[lane]
    stack = wave.ior_stacks
    if not (here.vertex.surface.inside or material.relative_ior):
        if path.solids == MAX_DEPTH:
            wave.counters[IOR_STACK_OVERFLOWS] += 1
        path.solids = ti.min(path.solids + 1, MAX_DEPTH)
        stack[lane, path.solids] = _Solid(here.material_address, material.ior, material.absorption)
    elif here.boundary.level > 0:
        for level in range(here.boundary.level, path.solids):
            stack[lane, level] = stack[lane, level + 1]
        path.solids -= 1
    path.absorption = here.boundary.absorption
