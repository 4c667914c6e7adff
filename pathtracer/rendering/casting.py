"""Traces arrays of rays."""

from collections.abc import Iterator

import numpy as np

from pathtracer.compute import backend, gpu_checks
from pathtracer.compute.records import words_of
from pathtracer.integrator.probes import queries
from pathtracer.packed.feature_groups import groups_of
from pathtracer.packed.layout import PackedScene

_ROWS_IN_LAUNCH = 2**18  # This keeps a launch short enough for Ctrl-C and for a GPU's watchdog.


def cast(scene: PackedScene, rays: np.ndarray, any_hit: bool, cull_backfaces: bool) -> np.ndarray:
    """Returns a HIT record for each RAY record."""
    gpu_checks.require_trust({"surfaces"} & set(groups_of(scene.features)))
    width = scene.features.bvh.wave_width
    hits = np.zeros(-(-len(rays) // width) * width, queries.HIT)
    for part in parts(len(rays)):
        count = len(hits[part])
        padded = np.resize(rays[part], count) if len(rays[part]) < count else rays[part]
        arrays = words_of(padded), words_of(hits[part])
        queries.trace_rays(count // width, *scene, any_hit, int(not cull_backfaces), *arrays)
    if not hits["finished"].all():
        raise backend.unfinished()
    return hits[: len(rays)]


def parts(count: int) -> Iterator[slice]:
    return (slice(first, first + _ROWS_IN_LAUNCH) for first in range(0, count, _ROWS_IN_LAUNCH))
