"""The records that all kinds of light share."""

from typing import Any

import numpy as np

from pathtracer.compute.records import Table, View
from pathtracer.compute.types import Direction3, Point3, Spectrum, f32, i32, ti
from pathtracer.lights.tree import PREFERENCE, TREE
from pathtracer.scene.lights import LIGHT_KINDS

MOST_INTERSECTED = 32  # Every ray is tested against at most so many of the punctual lights with a size.

PUNCTUAL = np.dtype(
    [
        ("intensity", "f4", 3),
        ("position", "f4", 3),
        ("direction", "f4", 3),  # The light travels this way.
        ("distant", "i4"),
        ("radius", "f4"),  # For a distant light, this is the sine of its half angle.
        ("visible", "i4"),  # The camera sees it.
        ("kind", "i4"),
        *dict.fromkeys(field for kind in LIGHT_KINDS.values() for field in kind.own_fields),
        (
            "web",
            "i4",
        ),  # If the light has a profile, `photometry` has its values and its CDFs at these addresses.
        ("beam", "i4"),
        ("up", "f4", 3),
        ("mean_direction", "f4", 3),
        ("solid_angle", "f4"),  # It shines into this. A distant light has 1, and a profile its flux.
        ("cutoff", "f4"),  # It gives nothing where the cosine with `direction` is below this.
        ("inverse_range", "f4"),
        ("segments", "i4"),  # If any light moves, each has keys that place it, as an object's MOTION has.
        ("keys", "i4"),
        ("is_sampled_only", "i4"),  # It is past MOST_INTERSECTED, so only light sampling finds it.
        ("glow", "i4"),  # If the light stands for a medium, `glow` has a record at this address.
    ]
)
ENVIRONMENT = np.dtype(
    [
        ("constant", "f4", 3),  # This is the radiance if there is no map.
        ("texels", "i4"),  # Each has red, green, blue, and the sampling density on the unit square.
        ("size", "i4", 2),
        ("row_sums", "i4"),
        ("column_sums", "i4"),
        ("axes", "f4", (3, 3)),  # These are the map's axes in the world.
    ]
)
# An emitter is an emissive triangle or sphere. A shadow ray ends `ray_offset` short of it.
EMITTER = np.dtype([("slot", "i4"), ("normal", "f4", 3), ("area", "f4"), ("ray_offset", "f4")])
EMITTER_WORDS = EMITTER.itemsize // 4
# Lights are numbered in this order: the environment, distant punctual lights, other punctual lights, media that glow,
# and emitters.
# `count` is that of the items to choose among. Each light is an item, but a tree is one for all from `first_near` on.
LIGHTS = np.dtype(
    [
        ("count", "i4"),  # This is 0 if there is nothing to sample.
        ("environment", ENVIRONMENT),
        ("punctual", "i4"),
        # This lists the punctual lights with a size: first the visible, then the distant, each by falling radius.
        ("non_delta", "i4"),
        ("non_delta_count", "i4"),
        ("visible_count", "i4"),  # The camera sees so many of those.
        ("first_near", "i4"),
        ("tree", TREE),
        ("first_triangle", "i4"),
        ("emitters", "i4"),
        ("emission_roots", "i4"),  # Each emitter has the address of its emission tree, or 0.
    ]
)

# A sample of the environment has this `slot`. That of a medium is lower: it is minus the medium's address.
SKY = -2
# A sample is light that arrives from `direction`. `pdf` is per solid angle. For a delta light it is a probability, and
# `radiance` is an irradiance. A shadow ray aims at `end`, or has no end if `distance` is FAR.
# A light that `is_sampled_only` has a size, but counts as a delta light for the rays that leave rough surfaces.
LightSample: Any = ti.types.struct(
    direction=Direction3,
    distance=f32,
    radiance=Spectrum,
    pdf=f32,
    is_delta=i32,
    end=Point3,
    slot=i32,
    is_sampled_only=i32,
)
# This is light that a ray has found, with the density with which light sampling would have found it.
Emission: Any = ti.types.struct(radiance=Spectrum, pdf=f32)


class LightsView(View):
    """The packed lights as kernels see them. `words` hold the rows that `pack_pmfs` makes."""

    def __init__(self, heap: Any, address: Any, words: Any) -> None:
        self.words = words
        self.preferences = Table(words, PREFERENCE, 1)
        self.table = Table(heap, LIGHTS, 1)[address]
        self.punctual, self.emitters = Table(heap, PUNCTUAL, 1), Table(heap, EMITTER, 1)
