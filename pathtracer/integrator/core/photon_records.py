"""The records of photons, of what they are aimed at, and of their maps."""

import numpy as np

# A target is a part of a triangle that may have a delta lobe, or a sphere around `corners[0]`.
# Rays start `offset` from it.
TARGET = np.dtype(
    [
        ("corners", "f4", (3, 3)),
        ("radius", "f4"),
        ("area", "f4"),
        ("offset", "f4"),
        ("object", "i4"),
        ("triangle", "i4"),
    ]
)
# `direction` is the way that it came from, and `normal` is on that side. `light_pdf` is that of its light sample.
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
    ]
)
# A map is a hashed grid of cells twice the radius wide. `starts` has the first photon of each bucket, and one more.
PHOTON_MAP = np.dtype([("starts", "i4"), ("photons", "i4"), ("mask", "i4")])
TARGET_WORDS, PHOTON_WORDS, MAP_WORDS = (record.itemsize // 4 for record in (TARGET, PHOTON, PHOTON_MAP))
# A bucket's lowest bits are the parities of its cell, so that the eight cells around a point never share one.
HASH_FACTORS = (73856093, 19349663, 83492791)
