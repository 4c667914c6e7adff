"""The records that all kinds of light share."""

from typing import Any

import numpy as np

from pathtracer.compute.records import Table, View
from pathtracer.compute.types import f32, i32, ti, vec3
from pathtracer.lights.tree import PREFERENCE, TREE
from pathtracer.scene.lights import LIGHT_KINDS

MOST_INTERSECTED = 32  # of the punctual lights with a size, how many every segment is tested against

PUNCTUAL = np.dtype(
    [
        ("intensity", "f4", 3),
        ("position", "f4", 3),
        ("direction", "f4", 3),  # the way that the light travels
        ("distant", "i4"),
        ("radius", "f4"),  # of a distant light, the sine of half its angle
        ("visible", "i4"),  # to the camera
        ("kind", "i4"),
        *dict.fromkeys(field for kind in LIGHT_KINDS.values() for field in kind.own_fields),
        ("solid_angle", "f4"),  # that it shines into; 1 for a distant light
        ("cutoff", "f4"),  # the cosine of the angle from `direction` past which it gives nothing
        ("inverse_range", "f4"),
        ("segments", "i4"),  # If any light moves, each has keys that place it, as an object's MOTION has.
        ("keys", "i4"),
        ("is_sampled_only", "i4"),  # whether it is left to light sampling, as it is past MOST_INTERSECTED
    ]
)
ENVIRONMENT = np.dtype(
    [
        ("constant", "f4", 3),  # where there is no map
        ("texels", "i4"),  # red, green, blue, and the sampling density on the unit square
        ("size", "i4", 2),
        ("row_sums", "i4"),
        ("column_sums", "i4"),
        ("axes", "f4", (3, 3)),  # of the image, in the world
    ]
)
# An emissive triangle or sphere. A shadow ray ends `ray_offset` short of it.
EMITTER = np.dtype([("slot", "i4"), ("normal", "f4", 3), ("area", "f4"), ("ray_offset", "f4")])
# Lights are numbered: the environment, the distant punctual lights, the other ones, the emissive surfaces.
# `count` is of the items to choose among. Each light is one, but a tree is one item for all from `first_near` on.
LIGHTS = np.dtype(
    [
        ("count", "i4"),  # 0 if there is nothing to sample
        ("environment", ENVIRONMENT),
        ("punctual", "i4"),
        ("non_delta", "i4"),  # the numbers of the punctual lights that have a size, the largest first
        ("non_delta_count", "i4"),
        ("visible_count", "i4"),  # those that the camera sees come before all
        ("first_near", "i4"),
        ("tree", TREE),
        ("first_triangle", "i4"),
        ("emitters", "i4"),
        ("emission_roots", "i4"),  # for each emitter, the address of its tree in `emission_tree`, or 0
    ]
)

SKY = -2  # the `slot` of a sample of the environment
# Light that arrives from `direction`. `pdf` is per solid angle; for a delta light it is a plain
# probability, and `radiance` an irradiance. A shadow ray aims at `end`, or without end if `distance` is FAR.
LightSample: Any = ti.types.struct(
    direction=vec3, distance=f32, radiance=vec3, pdf=f32, is_delta=i32, end=vec3, slot=i32
)
# Light that a ray has found, and the density with which light sampling would have found it.
Emission: Any = ti.types.struct(radiance=vec3, pdf=f32)


class LightsView(View):
    """`words` hold what `light_pmf` packs."""

    def __init__(self, heap: Any, address: Any, words: Any) -> None:
        self.words = words
        self.preferences = Table(words, PREFERENCE, 1)
        self.table = Table(heap, LIGHTS, 1)[address]
        self.punctual, self.emitters = Table(heap, PUNCTUAL, 1), Table(heap, EMITTER, 1)
