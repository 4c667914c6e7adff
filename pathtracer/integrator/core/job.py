"""What one launch of a kernel is told, besides the scene."""

import hashlib

import numpy as np

from pathtracer.analysis.solids import MAX_DEPTH
from pathtracer.analysis.sweep import MOST_SEGMENTS
from pathtracer.compute.records import word_offset
from pathtracer.film.filters import QUANTILES
from pathtracer.packed.camera import CAMERA
from pathtracer.pilot.records import GUIDE
from pathtracer.sampling.pairing import PAIRING

# How light is found: by both kinds of sampling, joined by MIS; by BSDF sampling alone, which is the naive
# integrator; or by light sampling alone, wherever that can find it.
STRATEGIES = ("mis", "bsdf", "light")
BSDF_ALONE, LIGHT_ALONE = STRATEGIES.index("bsdf"), STRATEGIES.index("light")

WAVELENGTHS = 64
SOLID = np.dtype([("material", "i4"), ("ior", "f4"), ("absorption", "f4", 3)])
# The options that reach the kernel as they are, by name.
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
        ("solids", SOLID, MAX_DEPTH + 1),  # around the camera, from the vacuum inward
        ("solid_count", "i4"),
        ("absorption", "f4", 3),  # at the camera
        ("media", "i4", MAX_DEPTH + 1),  # around the camera, from the scene's own inward
        ("medium_count", "i4"),
        ("lights", "i4"),
        ("glow_bounds", "f4", (2, 3)),  # around all surfaces that give light by themselves
        ("has_background", "i4"),  # whether a ray can find light without hitting a surface
        ("has_solid_panes", "i4"),
        ("kept_sky", "f4"),  # the radiance of the sky that paths keep; photons carry the rest
        ("targets", "i4"),  # the address of the photons' TARGET records, in the guide's words
        ("target_sums", "i4"),
        ("target_count", "i4"),
        ("guide", GUIDE),
        ("is_pilot", "i4"),
        ("corner", "i4", 2),  # of the window, in the image
        ("width", "i4"),  # of the window, whose pixels are numbered row by row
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
        ("starts", "i4"),  # where a light map is baked, the address of its texels' START records
        ("white", "i4"),  # and of the material that stands in for theirs
        ("last_pixel", "i4", 2),  # of the image
        (
            "filter_tails",
            "f4",
            2,
        ),  # the weight that is cut from the outermost pixel's filter, and the next one's
        ("camera_segments", "i4"),
        ("camera_keys", "f4", (MOST_SEGMENTS + 1, 4, 3)),  # its axes and its position
        ("spectrum", "f4", (WAVELENGTHS + 1, 4)),
        ("filter", "f4", QUANTILES + 1),
        ("pairing", "u4", PAIRING.size),
    ]
)
SPECTRUM_WORD, MEDIA_WORD = word_offset(JOB, "spectrum"), word_offset(JOB, "media")
CAMERA_KEYS_WORD = word_offset(JOB, "camera_keys")
FILTER_WORD, PAIRING_WORD = word_offset(JOB, "filter"), word_offset(JOB, "pairing")

# A launch's counters are the first of a film's tally, and then these: of the threads that ended, and of tasks.
FINISHED, NEXT_TASK = 2, 3


def seed_words(seed: int | str) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(str(seed).encode()).digest(), "<u4", 2)
