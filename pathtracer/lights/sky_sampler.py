"""Samples the environment map for the lanes of a wave that have chosen it."""

from typing import Any

from pathtracer.compute.lanes import Lanes, Queue, for_first, visit
from pathtracer.compute.lazy_taichi import Static
from pathtracer.compute.types import Direction3, Lane, SkySamplerRef, ValueRef, ti, uvec2
from pathtracer.lights import environment
from pathtracer.lights.types import Emission
from pathtracer.sampling.discrete import Choice, Search, begin_search, bisect, end_search

_SkySample: Any = ti.types.struct(
    bits=uvec2, search=Search, row=Choice, direction=Direction3, place=environment.SkyPlace, found=Emission
)


class SkySampler(Static):
    """Holds the `requests`, in the order of the `queue`.

    `samples` goes by lane. Until a sample is delivered, its `pdf` is the probability with which the sky was chosen.
    """

    def __init__(self, scene: Any, sky: Any, width: int, samples: Lanes) -> None:
        self.scene, self.sky, self.width, self.samples = scene, sky, width, samples
        self.queue = Queue(width)
        self.requests = Lanes(_SkySample, width)


@ti.func
def request(sampler: SkySamplerRef, lane: Lane, bits: ValueRef, probability: ValueRef) -> None:
    sampler.requests[sampler.queue.count].bits, sampler.samples[lane].pdf = bits, probability
    sampler.queue.push(lane, 1)


@ti.func
def _search_rows(sampler: SkySamplerRef, index: Lane) -> None:
    state = sampler.requests[index]
    state.search = begin_search(sampler.sky.row_sums, state.bits.y)


@ti.func
def _search_columns(sampler: SkySamplerRef, index: Lane) -> None:
    state = sampler.requests[index]
    sky = sampler.sky
    state.row = end_search(sampler.scene.heap, state.search)
    state.search = begin_search(sky.column_sums + state.row.index * (sky.size.x + 1), state.bits.x)


@ti.func
def _choose_direction(sampler: SkySamplerRef, index: Lane) -> None:
    state = sampler.requests[index]
    column = end_search(sampler.scene.heap, state.search)
    state.direction, state.place = environment.sample_texel(sampler.sky, state.row, column)


@ti.func
def _look_up(sampler: SkySamplerRef, index: Lane) -> None:
    state = sampler.requests[index]
    state.found = environment.bilinear(sampler.scene, sampler.sky, state.place)


@ti.func
def _deliver(sampler: SkySamplerRef, lane: Lane) -> None:
    state = sampler.requests[sampler.queue.position]
    pdf = state.found.pdf * sampler.samples[lane].pdf
    sampler.samples[lane] = environment.light_sample(state.direction, state.found.radiance, pdf)


@ti.func
def sample_sky(sampler: SkySamplerRef) -> None:
    """Samples the sky for each lane that has made a `request`."""
    count = sampler.queue.count
    size = sampler.sky.size
    if count > 0:
        for_first(count, _search_rows, sampler)
        bisect(sampler.scene.heap, sampler.requests.search, sampler.width, count, size.y)
        for_first(count, _search_columns, sampler)
        bisect(sampler.scene.heap, sampler.requests.search, sampler.width, count, size.x)
        for_first(count, _choose_direction, sampler)
        for_first(count, _look_up, sampler)
        visit(sampler.queue, _deliver, sampler, True)
