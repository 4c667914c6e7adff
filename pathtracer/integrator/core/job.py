"""What one launch of a kernel is told, besides the scene."""

import hashlib

import numpy as np

from pathtracer.analysis.solids import MAX_DEPTH
from pathtracer.analysis.sweep import MOST_SEGMENTS
from pathtracer.compute.records import word_offset
from pathtracer.film.filters import QUANTILES
from pathtracer.integrator.core.light_vertices import TIME_SLICES
from pathtracer.packed.camera import CAMERA
from pathtracer.pilot.records import GUIDE
from pathtracer.sampling.pairing import PAIRING

# Light is found by both kinds of sampling, joined by MIS; or by BSDF sampling alone, which is the naive integrator;
# or by light sampling alone, wherever that can find it.
STRATEGIES = ("mis", "bsdf", "light")
BSDF_ALONE, LIGHT_ALONE = STRATEGIES.index("bsdf"), STRATEGIES.index("light")

WAVELENGTHS = 64
# These options reach the kernel as they are, by name.
OPTIONS = np.dtype(
    [
        ("transparent", "i4"),
        ("shadows", "i4"),
        ("ao_radius", "f4"),
        ("transparent_glass", "i4"),
        ("clamp", "f4"),
    ]
)
JOB = np.dtype(
    [
        ("camera", CAMERA),
        ("interiors", "i4", MAX_DEPTH),  # These addresses are of those around the camera, outermost first.
        ("interior_count", "i4"),
        ("medium", "i4"),  # This is the scene's own.
        ("lights", "i4"),
        ("emitter_bounds", "f4", (2, 3)),  # This box holds all surfaces that give light by themselves.
        ("has_background", "i4"),  # A ray can find light without hitting a surface.
        ("has_solid_panes", "i4"),
        ("targets", "i4"),  # This is the address of the light paths' TARGET records, among the guide's words.
        ("target_sums", "i4"),
        ("target_count", "i4"),
        (
            "lamp_sums",
            "i4",
        ),  # This is the address of the CDF by which a path chooses the near light that emits it.
        ("lamp_count", "i4"),
        (
            "lamp_interiors",
            "i4",
        ),  # If this is not 0, each of them has the INTERIOR of an open mesh there, or 0.
        ("share", "f4"),  # Each light path carries this fraction of the light.
        ("light_times", TIME_SLICES),
        ("cached_paths", "i4"),  # So many light paths store all their vertices.
        ("kept_vertices", "f4"),  # The others store this fraction of those that have a use.
        ("usual_score", "f4"),  # Splatting or merging has about this score.
        ("most_stored", "i4"),  # The records have room for so many vertices.
        ("guide", GUIDE),
        ("records_vertices", "i4"),  # Each task is one path, which records its vertices for the pilot.
        (
            "collision_records",
            "i4",
        ),  # If this is not 0, its collisions in media go so many records further on.
        ("corner", "i4", 2),  # This is where the window lies in the image.
        ("width", "i4"),  # The window's pixels are numbered row by row.
        ("first_pixel", "i4"),
        ("pixels", "i4"),
        ("tasks_of_pixel", "i4"),
        ("first_sample", "i4"),
        ("end_sample", "i4"),
        ("replicates", "i4"),
        ("seed", "u4", 2),
        ("max_bounces", "i4"),
        ("strategy", "i4"),
        ("independent", "i4"),
        *OPTIONS.descr,
        ("whitted", "i4"),
        ("starts", "i4"),  # This is the address of the START records of a light map's texels.
        ("white", "i4"),  # This is the address of the material that stands in for theirs.
        ("last_pixel", "i4", 2),  # This is the bottom right one of the whole image.
        ("filter_tails", "f4", 2),  # So much weight is cut from the filters of the two outermost pixels.
        ("camera_segments", "i4"),
        ("camera_keys", "f4", (MOST_SEGMENTS + 1, 4, 3)),  # Each key has the camera's axes and its position.
        ("spectrum", "f4", (WAVELENGTHS + 1, 4)),
        ("filter", "f4", QUANTILES + 1),
        ("pairing", "u4", PAIRING.size),
    ]
)
SPECTRUM_WORD, INTERIORS_WORD = word_offset(JOB, "spectrum"), word_offset(JOB, "interiors")
CAMERA_KEYS_WORD = word_offset(JOB, "camera_keys")
FILTER_WORD, PAIRING_WORD = word_offset(JOB, "filter"), word_offset(JOB, "pairing")

# A launch's counters begin with those of a film's tally. These count the threads that ended, the tasks taken, and the
# vertices that light paths have stored.
FINISHED, NEXT_TASK, STORED = 2, 3, 4


def seed_words(seed: int | str) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(str(seed).encode()).digest(), "<u4", 2)
