"""Samples a visible microfacet normal at each vertex."""

from typing import Any

from pathtracer.bsdf import microfacet
from pathtracer.compute.lanes import fill, for_all, for_first, visit
from pathtracer.compute.types import Direction3, Lane, Normal3, WaveRef, f32, i32, ti, vec2

FacetSample: Any = ti.types.struct(distribution=f32, alpha=vec2, outgoing=Direction3, u=vec2, normal=Normal3)


@ti.func
def _sample_facet(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    distribution = wave.materials[lane].distribution
    surface, outgoing = here.vertex.surface, here.vertex.outgoing
    here.facet = microfacet.sample_visible(wave.features, distribution, surface.alpha, outgoing, here.u)


@ti.func
def _flag_facet(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    surface = here.vertex.surface
    here.needs_facet = here.scatters & i32(here.numbers.lobe >= surface.lobes.diffuse and surface.alpha.x > 0)
    here.facet = Normal3(0, 0, 1)


@ti.func
def _request_facet(wave: WaveRef, lane: Lane) -> None:
    here, facet = wave.interactions[lane], wave.facets[wave.queue.position]
    facet.distribution = wave.materials[lane].distribution
    facet.alpha = here.vertex.surface.alpha
    facet.outgoing = here.vertex.outgoing
    facet.u = here.u


@ti.func
def _sample_requested_facet(wave: WaveRef, index: Lane) -> None:
    facet = wave.facets[index]
    facet.normal = microfacet.sample_visible(
        wave.features, facet.distribution, facet.alpha, facet.outgoing, facet.u
    )


@ti.func
def _take_facet(wave: WaveRef, lane: Lane) -> None:
    wave.interactions[lane].facet = wave.facets[wave.queue.position].normal


@ti.func
def sample_facets(wave: WaveRef) -> None:
    """Beckmann's distribution costs so much to sample that only the lanes which need a normal should pay."""
    if ti.static(wave.features.bsdf.beckmann):
        for_all(_flag_facet, wave)
        fill(wave.queue, wave.interactions.needs_facet)
        visit(wave.queue, _request_facet, wave, False)
        for_first(wave.queue.count, _sample_requested_facet, wave)
        visit(wave.queue, _take_facet, wave, True)
    elif ti.static(wave.features.bsdf.glossy):
        for_all(_sample_facet, wave)
