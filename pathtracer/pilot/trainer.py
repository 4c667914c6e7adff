"""Turns the vertices that pilot paths record into a guide: the cells, and what each has learned."""

import numpy as np

from pathtracer.compute.records import Heap, word_offset
from pathtracer.lights.choice import pack_pmfs
from pathtracer.lights.pack import PackedLights
from pathtracer.lights.tree import PREFERENCE
from pathtracer.pilot.cells import pooled, split_space
from pathtracer.pilot.lights import LightChoices
from pathtracer.pilot.portals import Portals
from pathtracer.pilot.records import (
    CELL,
    GUIDE,
    PILOT_VERTEX,
    PILOT_VERTEX_WORDS,
    PLAIN_BRIGHTNESS,
    RECORDED_VERTICES,
    Vertices,
)
from pathtracer.pilot.scatter import BrightRays, Scatter

_CACHED_RECORDS = 2**12  # This many records are transposed at a time, so that they stay in the cache.
_BRIGHT = 8  # A ray counts as bright at this multiple of the mean radiance.
# Every cell gets this fraction of the scene's mean square, for the light that its paths missed.
_UNSEEN = 0.02


class GuideTrainer:
    """The first round's `vertices` only place the cells. All rounds together will have `growth` times as many."""

    def __init__(self, vertices: np.ndarray, growth: int, lights: PackedLights, has_sky: bool) -> None:
        keys = vertices["key"][vertices["cell"] > 0]
        keys = keys[np.isfinite(keys).all(axis=1)]
        self._splits = split_space(keys, len(keys) * growth)
        self._lights = lights
        count = len(self._splits)
        self._scatter = Scatter(count)
        self._portals = Portals(keys[:, :3], count) if has_sky and len(keys) else None
        self._choices = LightChoices(lights, count) if LightChoices.can_learn(lights) else None
        self._visits, self._squares = np.zeros((2, count))

    def add(self, records: np.ndarray, values: np.ndarray, scales: np.ndarray) -> None:
        """Learns from the `records` of paths that gathered `values`. `scales` is as `sample_budget.scales` gives it."""
        rows, vertices = _written(records)
        paths = rows // RECORDED_VERTICES
        cells = vertices["cell"].astype(int) - 1
        went_on = vertices["weight"] > 0
        count = len(self._splits)
        onward = np.maximum(values.ravel()[paths] - vertices["before"] - vertices["direct"], 0) * went_on
        self._visits += np.bincount(cells, went_on, count)
        self._squares += np.bincount(cells, (onward / np.maximum(vertices["weight"], 1e-20)) ** 2, count)
        variance = (values.var(axis=2, ddof=1) / scales**2).sum() * values.shape[2]
        scales = scales.ravel()[paths // values.shape[2]]
        onward = onward / scales
        direct = np.abs(vertices["direct"]) / scales
        if self._choices:
            self._choices.add(vertices, cells, direct)
        if self._portals:
            escaped = onward * (vertices["escape_bin"] > 0)
            self._portals.add(vertices, cells, direct, escaped)
            onward -= escaped
        self._scatter.add(vertices, cells, onward, variance, _bright_rays(records, rows, vertices, scales))

    def guide(self, final: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Returns the guide's words and its GUIDE record.

        Only the `final` guide has learned pmfs for the lights, since learning needs samples of the default pmf.
        """
        heap = Heap()
        cells = np.zeros(len(self._splits), CELL)
        record = np.zeros((), GUIDE)
        overall = self._squares.sum() / max(self._visits.sum(), 1)
        squares = pooled(self._squares, self._visits, self._visits, overall, 64) + _UNSEEN * overall
        cells["brightness"] = np.minimum(np.sqrt(squares), 1e35) if self._visits.any() else PLAIN_BRIGHTNESS
        self._scatter.pack(heap, cells, record, final)
        cells["light_pmf"] = record["light_pmf"] = heap.add(
            pack_pmfs(self._lights.pmf[None], np.zeros(1, PREFERENCE))
        )
        if self._choices and final:
            self._choices.pack(heap, cells)
        if self._portals:
            record["portals"] = self._portals.pack(heap, cells)
        record["depth"] = len(cells).bit_length() - 1
        record["splits"], record["cells"] = heap.add(self._splits), heap.add(cells)
        return heap.words(), record


def _bright_rays(records: np.ndarray, rows: np.ndarray, vertices: Vertices, scales: np.ndarray) -> BrightRays:
    """Finds the rays that ended where light sampling found far more than it does on average."""
    rays = np.flatnonzero(
        (np.diff(rows) == 1) & (rows[1:] % RECORDED_VERTICES > 0) & (vertices["bin"][:-1] > 0)
    )
    found = np.abs(vertices["direct"][rays + 1])
    ratios = vertices["ratio"][rays]
    radiance = found * ratios / np.maximum(vertices["weight"][rays], 1e-20)
    mean = (radiance / ratios).sum() / max(np.count_nonzero(vertices["bin"]), 1)
    bright = radiance > _BRIGHT * mean
    rays = rays[bright]
    keys = records["key"]
    return BrightRays(rays, found[bright] / scales[rays], keys[rows[rays], :3], keys[rows[rays + 1]])


def _written(records: np.ndarray) -> tuple[np.ndarray, Vertices]:
    """Returns the indices of the records that were written and are finite, and their fields other than `key`."""
    words = records.view(np.float32).reshape(-1, PILOT_VERTEX_WORDS)
    first = word_offset(PILOT_VERTEX, "cell")
    rows = np.flatnonzero(words[:, first] > 0)
    fields = np.empty((PILOT_VERTEX_WORDS - first, len(rows)), np.float32)
    for start in range(0, len(rows), _CACHED_RECORDS):
        part = slice(start, start + _CACHED_RECORDS)
        fields[:, part] = words.take(rows[part], axis=0)[:, first:].T
    if not np.isfinite(fields).all():
        finite = np.isfinite(fields).all(axis=0)
        rows = rows[finite]
        fields = fields[:, finite]
    return rows, dict(zip((PILOT_VERTEX.names or ())[1:], fields, strict=True))
