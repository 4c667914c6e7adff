"""Takes a path that has scattered, and its shadow ray, into or out of what lies behind the surface."""

from typing import Any

from pathtracer.analysis.subsurface import similar_albedo, single_scattering_albedo
from pathtracer.bsdf.types import MODEL_CODES
from pathtracer.compute.lanes import for_each
from pathtracer.compute.lazy_taichi import builds_code, variable
from pathtracer.compute.types import Lane, WaveRef, ti
from pathtracer.compute.vectors import FAR, dot
from pathtracer.integrator.core.interior import copy_for_shadow, cross, settle
from pathtracer.integrator.glass.refraction import interior_at_vertex
from pathtracer.scene.materials import OpenPBR


@builds_code
def _albedo_of(color: Any) -> Any:
    return single_scattering_albedo(variable(color))


@builds_code
def _with_anisotropy(albedo: Any, anisotropy: Any) -> Any:
    return similar_albedo(variable(albedo), variable(anisotropy))


@ti.func
def _begin_walk(wave: WaveRef, lane: Lane) -> None:
    """A subsurface material scatters with the colour of the point where the path enters it."""
    path, state, material = wave.paths[lane], wave.path_media[lane], wave.materials[lane]
    albedo = ti.max(_albedo_of(material.base_color), 0)
    if ti.static(OpenPBR in wave.features.bsdf.models):
        if material.model == MODEL_CODES[OpenPBR.model]:
            isotropic = ti.max(_albedo_of(material.subsurface_color), 0)
            albedo = _with_anisotropy(isotropic, state.properties.anisotropy)
    state.properties.scattering = state.properties.extinction * albedo
    state.enters, path.is_last = True, False
    path.pdf = ti.select(state.properties.is_lit and not wave.job.whitted, path.pdf, FAR)


@ti.func
def _cross_surface(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    interior, surface = interior_at_vertex(wave, lane), here.vertex.surface
    if ti.static(wave.features.media.present):
        if here.direct.needs_ray:
            copy_for_shadow(wave, lane)
            if (dot(here.direct.ray.direction, here.vertex.point.normal) < 0) != (surface.inside != 0):
                cross(wave, wave.shadow_interiors, lane, interior, not surface.inside, True)
    crosses = wave.paths[lane].alive and dot(here.chosen.incoming, surface.true_normal) < 0
    if crosses:
        cross(wave, wave.interiors, lane, interior, not surface.inside, True)
    if crosses or ti.static(wave.features.surface.flagged):
        settle(wave, lane)
    if ti.static(wave.features.media.subsurface):
        if crosses and wave.materials[lane].has_subsurface and not surface.inside:
            _begin_walk(wave, lane)


@ti.func
def cross_surfaces(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present):
        for_each(wave.interactions.scatters, _cross_surface, wave)
    elif ti.static(wave.features.bsdf.transmissive):
        for_each(wave.interactions.crosses, _cross_surface, wave)
