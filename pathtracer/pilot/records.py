"""The records that pass between the pilot's lessons and the path kernel."""

from typing import Any

import numpy as np

from pathtracer.lights.openings import OPENINGS
from pathtracer.records import Table, View

# A binary tree, stored level by level, cuts the space of positions and normals into cells.
SPLIT = np.dtype([("axis", "i4"), ("at", "f4")])
CELL = np.dtype(
    [
        ("brightness", "f4"),  # the RMS of the radiance that a path finds onward
        ("scatter", "i4"),  # a table of directions
        ("scatter_share", "f4"),  # the chance of using it in place of the diffuse lobe
        ("panels", "i4"),  # a table for the openings
        ("sky_share", "f4"),  # the chance of using it in place of choosing a light
    ]
)
GUIDE = np.dtype([("depth", "i4"), ("splits", "i4"), ("cells", "i4"), ("openings", OPENINGS)])
# A sample of a pixel is the mean of `paths` paths. Roulette spares what may add 1 / `importance` or more.
ALLOTMENT = np.dtype([("paths", "i4"), ("importance", "f4"), ("pixel", "i4")])
# Without a pilot no light is too little, and roulette spares a path while its throughput is above a third.
PLAIN_IMPORTANCE, PLAIN_BRIGHTNESS = 1e30, 3e-30

NOTED_VERTICES = 4
# What a pilot path tells of one vertex. Light is summed over the channels. What is counted from 1 is 0 for none.
NOTE = np.dtype(
    [
        ("key", "f4", 6),  # the position and the normal
        ("cell", "f4"),  # from 1
        ("before", "f4"),  # what the path had gathered when it arrived
        ("direct", "f4"),  # what light sampling added
        ("weight", "f4"),  # roughly the onward throughput; 0 if roulette ended the path
        ("bin", "f4"),  # of the onward direction, from 1
        ("lift", "f4"),  # the relative change of that direction's density, for each unit of `scatter_share`
        ("sky_bin", "f4"),  # of the openings, from 1, if the light was the sky
        ("sky_part", "f4"),  # the part of its density that came from the openings
        ("escape_bin", "f4"),  # the same two, if the next segment found the sky
        ("escape_part", "f4"),
    ]
)
NOTE_WORDS, CELL_WORDS = NOTE.itemsize // 4, CELL.itemsize // 4


class GuideView(View):
    def __init__(self, words: Any) -> None:
        self.words, self.splits, self.cells = words, Table(words, SPLIT, 1), Table(words, CELL, 1)
