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
        ("brightness", "f4"),  # the RMS of the radiance that a path finds onward
        ("scatter", "i4"),  # a table of directions
        ("scatter_share", "f4"),  # the chance of using it in place of the diffuse lobe
        # Of the patches' chances within that share; the table has the rest.
        ("patch_sums", "f4", PATCHES + 1),
        ("chances", "i4"),  # of the lights
        ("panels", "i4"),  # a table for the portals
        ("sky_share", "f4"),  # the chance of using it in place of choosing a light
    ]
)
GUIDE = np.dtype(
    [
        ("depth", "i4"),
        ("splits", "i4"),
        ("cells", "i4"),
        ("chances", "i4"),
        ("patches", "i4"),
        ("patch_count", "i4"),
        ("portals", PORTALS),
        ("photon_maps", "i4"),  # one for each replicate, if there are any
        ("photon_radius", "f4"),
    ]
)
# A sample of a pixel is the mean of `paths` paths. Roulette spares what may add 1 / `importance` or more.
# `pixel` is set for a launch, and counts from its first.
SAMPLE_BUDGET = np.dtype([("paths", "i4"), ("importance", "f4"), ("pixel", "i4")])
# Without a pilot no light is too little, and roulette spares a path while its throughput is above a third.
PLAIN_SURVIVAL, PLAIN_IMPORTANCE = 3, 1e30
PLAIN_BRIGHTNESS = PLAIN_SURVIVAL / PLAIN_IMPORTANCE
# Whatever the pilot has learned, a sample finds each path at least this share as often as without it. So, but
# for its MIS weight, no path adds more than twice as much.
LEAST_LIKELIHOOD = 0.5
LEAST_CHOICE = 0.25  # of its plain chance, which a light keeps in learned chances

NOTED_VERTICES = 4
# What a pilot path tells of one vertex. Light is summed over the channels. What is counted from 1 is 0 for none.
NOTE = np.dtype(
    [
        ("key", "f4", 6),  # the position and the normal
        ("cell", "f4"),  # from 1
        ("before", "f4"),  # what the path had gathered when it arrived
        ("direct", "f4"),  # what light sampling added
        ("light", "f4"),  # the number of the light that was chosen, from 1
        ("weight", "f4"),  # roughly the onward throughput; 0 if roulette ended the path
        ("bin", "f4"),  # of the onward direction, from 1
        ("density", "f4"),  # of that direction
        ("ratio", "f4"),  # of that density to the BSDF's
        ("lift", "f4"),  # the relative change of that direction's density, for each unit of `scatter_share`
        ("sky_bin", "f4"),  # of the portals, from 1, if the light was the sky
        ("sky_part", "f4"),  # the part of its density that came from the portals
        ("escape_bin", "f4"),  # the same two, if the next segment found the sky
        ("escape_part", "f4"),
    ]
)
Notes = dict[str, np.ndarray]  # the fields of many, each in one piece
PATCH_SUMS = word_offset(CELL, "patch_sums")
NOTE_WORDS, CELL_WORDS = NOTE.itemsize // 4, CELL.itemsize // 4


class GuideView(View):
    def __init__(self, words: Any) -> None:
        self.words = words
        self.cells = Table(words, CELL, 1)
        self.patches = Table(words, PATCH, 1)
        self.numbers = Table(words, "f4")
