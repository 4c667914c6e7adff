"""The records of light paths: what they are aimed at, the vertices that they leave, and the sets that hold those."""

from typing import Any

import numpy as np

from pathtracer.compute.records import Table
from pathtracer.compute.types import Lane, Ref, WaveRef, f32, i32, ti
from pathtracer.packed.layout import SHADOWLESS

# A target is a part of a triangle, or of a sphere, whose `corners` are then numbers for `warps.spherical_cap`.
# If its object moves, `corners` are weights of the corners of the whole triangle, which lies in that `slot` of the BVH.
# `open_interior` is that of a medium whose mesh is open, and which the target lies behind or on.
TARGET = np.dtype(
    [
        ("corners", "f4", (3, 3)),
        ("centre", "f4", 3),
        ("radius", "f4"),
        ("area", "f4"),
        ("object", "i4"),
        ("triangle", "i4"),
        ("slot", "i4"),
        ("open_interior", "i4"),
    ]
)
# `bidirectional.scores` explains `cosine`, `others`, `edge` and `direct`.
LIGHT_VERTEX = np.dtype(
    [
        ("position", "f4", 3),
        ("normal", "f4", 3),  # This is on the side that the light came from. In a medium it is zero.
        ("direction", "f4", 3),  # The light came from there.
        ("flux", "f4", 3),  # In a medium this is yet to be multiplied by the scattering coefficient.
        ("cosine", "f4"),
        ("others", "f4"),
        ("edge", "f4"),
        ("direct", "f4"),
        ("bounces", "f4"),
        ("receiver", "f4"),  # This names the object that it lies on, if that casts no shadows.
        ("time", "f4"),
        ("wavelength", "f4"),
    ]
)
# The camera sees a splat through the point of its lens with those numbers, at that `place` from a pixel's centre.
SPLAT = np.dtype([("vertex", LIGHT_VERTEX), ("place", "f4", 2), ("lens", "f4", 2)])
# A light path writes this record, with the `place` counted from the image's corner. `path` counts from 1. Roulette has
# decided whether it is `splatted` and `merged`: each is 0, or multiplies the flux. It `is_caustic` if its first vertex
# lay on a smooth object.
TRACED = np.dtype(
    [
        ("splat", SPLAT),
        ("path", "f4"),
        ("target", "f4"),
        ("splatted", "f4"),
        ("merged", "f4"),
        ("is_caustic", "f4"),
    ]
)
# Vertices are sorted into buckets. `starts` has the index of each bucket's first, and one more.
BUCKETS = np.dtype([("starts", "i4"), ("vertices", "i4")])
# A map is a hashed grid of cells twice the radius wide.
PHOTON_MAP = np.dtype([("buckets", BUCKETS), ("mask", "i4"), ("radius", "f4")])
# Where things move, a path can only meet light paths of its own time. So the shutter is cut into `count` slices, and
# both kinds of path take the time that lies the fraction `phase` into theirs.
TIME_SLICES = np.dtype([("count", "f4"), ("phase", "f4")])
# A set serves a few samples of one replicate. `splats` has a bucket for each pixel, and `cache` for each slice of time.
LIGHT_SET = np.dtype(
    [
        ("splats", BUCKETS),
        ("cache", BUCKETS),
        ("on_surfaces", PHOTON_MAP),
        ("in_media", PHOTON_MAP),
        ("times", TIME_SLICES),
    ]
)
TARGET_WORDS, VERTEX_WORDS, SPLAT_WORDS, TRACED_WORDS, SET_WORDS = (
    record.itemsize // 4 for record in (TARGET, LIGHT_VERTEX, SPLAT, TRACED, LIGHT_SET)
)
# A bucket's lowest bits are the parities of its cell, so that the eight cells around a point never share one.
HASH_FACTORS, TIME_FACTOR = (73856093, 19349663, 83492791), 50331653
_EXACT_FLOATS = 2**24 - 1


@ti.func
def light_vertex(wave: WaveRef, address: i32) -> Any:
    return ti.static(Table(wave.guide.words, LIGHT_VERTEX, 1))[address]


@ti.func
def set_of(wave: WaveRef, lane: Lane) -> Any:
    """Returns the LIGHT_SET of the lane's replicate. The job must have some."""
    replicate = ti.raw_mod(ti.raw_div(wave.tasks[lane].slot, wave.job.pixels), wave.job.replicates)
    return ti.static(Table(wave.guide.words, LIGHT_SET, 1))[
        wave.job.guide.techniques.sets + replicate * SET_WORDS
    ]


@ti.func
def sliced_time(time: f32, slices: Ref) -> f32:
    """A `count` of 0 leaves the time as it is."""
    return ti.select(slices.count > 0, (ti.floor(time * slices.count) + slices.phase) / slices.count, time)


@ti.func
def receiver_of(wave: WaveRef, owner: i32) -> f32:
    """Returns the mark of the light vertices on that object. It is 0 for every object that casts shadows."""
    mark = 0.0
    if ti.static(wave.features.surface.flagged):
        mark = ti.select(wave.scene.objects[owner].flags & SHADOWLESS, f32(owner % _EXACT_FLOATS + 1), 0.0)
    return mark
