"""The records of photons, of what they are aimed at, and of their maps."""

from typing import Any

import numpy as np

from pathtracer.compute.records import Table
from pathtracer.compute.types import Lane, Ref, WaveRef, f32, ti

# A target is a part of a triangle that may have a delta lobe, or a sphere around `corners[0]`.
# If its object moves, `corners` are weights of the corners of the whole triangle, which lies in that `slot` of the BVH.
TARGET = np.dtype(
    [
        ("corners", "f4", (3, 3)),
        ("radius", "f4"),
        ("area", "f4"),
        ("object", "i4"),
        ("triangle", "i4"),
        ("slot", "i4"),
        (
            "open_interior",
            "i4",
        ),  # This is that of a medium whose mesh is open, and which the target lies behind or on.
    ]
)
# `direction` is the way that it came from, and `normal` is on that side. `light_pdf` is that of its light sample.
# A photon in a medium has the flux that was scattered there, and no normal.
PHOTON = np.dtype(
    [
        ("position", "f4", 3),
        ("normal", "f4", 3),
        ("direction", "f4", 3),
        ("flux", "f4", 3),
        ("bounces", "f4"),
        ("target", "f4"),
        ("light_pdf", "f4"),
        ("receiver", "f4"),  # This names the object that it lies on, if that casts no shadows.
        ("time", "f4"),
    ]
)
# A map is a hashed grid of cells twice the radius wide. `starts` has the first photon of each bucket, and one more.
PHOTON_MAP = np.dtype([("starts", "i4"), ("photons", "i4"), ("mask", "i4"), ("radius", "f4")])
# Where things move, a path can only gather photons of its own time. So the shutter is cut into `count` slices, and both
# kinds of path take the time that lies the fraction `phase` into theirs.
TIME_SLICES = np.dtype([("count", "f4"), ("phase", "f4")])
PHOTON_MAPS = np.dtype([("on_surfaces", PHOTON_MAP), ("in_media", PHOTON_MAP), ("times", TIME_SLICES)])
TARGET_WORDS, PHOTON_WORDS, MAPS_WORDS = (record.itemsize // 4 for record in (TARGET, PHOTON, PHOTON_MAPS))
# A bucket's lowest bits are the parities of its cell, so that the eight cells around a point never share one.
HASH_FACTORS, TIME_FACTOR = (73856093, 19349663, 83492791), 50331653


@ti.func
def maps_of(wave: WaveRef, lane: Lane) -> Any:
    """Returns the PHOTON_MAPS of the lane's replicate. The job must have some."""
    replicate = ti.raw_mod(ti.raw_div(wave.tasks[lane].slot, wave.job.pixels), wave.job.replicates)
    return ti.static(Table(wave.guide.words, PHOTON_MAPS, 1))[
        wave.job.guide.photon_maps + replicate * MAPS_WORDS
    ]


@ti.func
def sliced_time(time: f32, slices: Ref) -> f32:
    """A `count` of 0 leaves the time as it is."""
    return ti.select(slices.count > 0, (ti.floor(time * slices.count) + slices.phase) / slices.count, time)
