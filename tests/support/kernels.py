"""Kernel code that several tests share."""

from pathtracer.compute.lanes import Lanes
from pathtracer.compute.types import ti
from pathtracer.sampling.discrete import Search, begin_search, bisect, end_search


@ti.func
def choose(words: ti.template(), sums, count, bits):
    """One of `count` items, in a wave of one lane."""
    searches = Lanes(Search, 1)
    searches[0] = begin_search(sums, bits)
    bisect(words, searches, 1, 1, count)
    return end_search(words, searches[0])
