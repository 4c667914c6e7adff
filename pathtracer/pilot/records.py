"""The records that pass between the pilot's trainer and the path kernel."""

from typing import Any

import numpy as np

from pathtracer.compute.records import Table, View, word_offset
from pathtracer.lights.portals import PORTALS
from pathtracer.sampling.patches import PATCH, PATCHES

# A binary tree, stored level by level, cuts the space of positions and normals into cells. A split is the float at
# which it cuts, with the axis in its lowest bits.
AXIS_MASK = 7
CELL = np.dtype(
    [
        ("brightness", "f4"),  # This is the RMS of the radiance that a path finds onward.
        ("scatter", "i4"),  # This is the address of a table of directions.
        ("guide_probability", "f4"),  # It replaces the diffuse lobe with this probability.
        # This is the CDF of the patches, given that the lobe is replaced. The table has the rest.
        ("patch_sums", "f4", PATCHES + 1),
        ("light_pmf", "i4"),  # This is the address of the lights' probabilities.
        ("panels", "i4"),  # This is the address of a table for the portals.
        ("portal_probability", "f4"),  # It replaces the choice of a light with this probability.
    ]
)
# These say how light paths are used, and give the factors of each technique's score. Without them all are 0.
TECHNIQUES = np.dtype(
    [
        ("sets", "i4"),  # This is the address of the LIGHT_SET of each replicate.
        ("targets", "i4"),  # This is the address of the table of the densities with which they start.
        ("emitting", "f4"),  # This is the fraction of them that near lights emit, over those lights' flux.
        ("depth", "i4"),  # So many samples of a replicate share a set. It is a power of two.
        ("connections", "i4"),  # A sample makes so many.
        (
            "thinning",
            "f4",
        ),  # If this is not 0, only one light path in so many more goes on from a diffuse vertex.
        ("connecting", "f4"),
        ("splatting", "f4"),
        ("merging", "f4", 2),  # This is on surfaces, and in media.
    ]
)
GUIDE = np.dtype(
    [
        ("depth", "i4"),
        ("splits", "i4"),
        ("cells", "i4"),
        ("light_pmf", "i4"),
        ("patches", "i4"),
        ("patch_count", "i4"),
        ("portals", PORTALS),
        ("techniques", TECHNIQUES),
    ]
)
# A sample of a pixel is the mean of `paths` paths. Roulette spares what may add 1 / `importance` or more.
# `pixel` is set for a launch, and counts from its first.
SAMPLE_BUDGET = np.dtype([("paths", "i4"), ("importance", "f4"), ("pixel", "i4")])
# Without a pilot no light is too little, and roulette spares a path while its throughput is above a third.
PLAIN_SURVIVAL, PLAIN_IMPORTANCE = 3, 1e30
PLAIN_BRIGHTNESS = PLAIN_SURVIVAL / PLAIN_IMPORTANCE
# Whatever the pilot has learned, a sample finds each path at least this fraction as often as without it. So, but for
# its MIS weight, no path adds more than twice as much.
LEAST_LIKELIHOOD = 0.5
LEAST_CHOICE = 0.25  # Whatever is learned, a light keeps this fraction of its plain probability.

RECORDED_VERTICES = 4
# A pilot path leaves this record of a vertex. Light is summed over the channels. What counts from 1 is 0 for none.
PILOT_VERTEX = np.dtype(
    [
        ("key", "f4", 6),  # These are the position and the normal.
        ("cell", "f4"),  # This counts from 1.
        ("before", "f4"),  # The path had gathered this much when it arrived.
        ("direct", "f4"),  # Light sampling added this much.
        ("light", "f4"),  # This light was chosen, counted from 1.
        ("weight", "f4"),  # This is roughly the onward throughput, and 0 if roulette ended the path.
        ("pdf", "f4"),  # The BSDF gives the onward direction this density. It is 0 for a delta lobe.
        ("bin", "f4"),  # The onward direction lies in this bin, counted from 1.
        ("density", "f4"),  # That direction was sampled with this density.
        ("ratio", "f4"),  # This is that density over the BSDF's.
        ("lift", "f4"),  # This is the relative change of that density, for each unit of `guide_probability`.
        ("sky_bin", "f4"),  # If the light was the sky, this is the portals' bin, counted from 1.
        ("sky_part", "f4"),  # This part of its density came from the portals.
        ("escape_bin", "f4"),  # These are the same two, if the next ray found the sky.
        ("escape_part", "f4"),
        ("segments", "f4"),  # A path's first record counts all its rays in media, which add to its cost.
    ]
)
Vertices = dict[str, np.ndarray]  # Each field of many vertices is one contiguous array.
PATCH_SUMS = word_offset(CELL, "patch_sums")
PILOT_VERTEX_WORDS, CELL_WORDS = PILOT_VERTEX.itemsize // 4, CELL.itemsize // 4


class GuideView(View):
    def __init__(self, words: Any) -> None:
        self.words = words
        self.cells = Table(words, CELL, 1)
        self.patches = Table(words, PATCH, 1)
        self.numbers = Table(words, "f4")
