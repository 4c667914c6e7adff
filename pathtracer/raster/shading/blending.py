"""Blends a layer under the layers in front of it."""

from typing import Any

import numpy as np

from pathtracer.compute.records import store
from pathtracer.compute.types import FragmentRef, ShadeContextRef, f32, i32, ti, vec3, vec4
from pathtracer.compute.vectors import largest
from pathtracer.raster.visibility.depth_test import EMPTY

# What the layers in front of a sample let through: in all, and by their alpha alone. Then the absorption of the
# solid that the sample is in, from a distance on.
VEIL = np.dtype([("through", "f4", 3), ("open", "f4"), ("absorption", "f4", 3), ("since", "f4")])
Veil: Any = ti.types.vector(VEIL.itemsize // 4, f32)
_DARK = 1e-4  # behind a veil that lets less through, no more blended layers are looked for


@ti.func
def passed_by(fragment: FragmentRef) -> vec3:
    return 1 - fragment.coverage + fragment.coverage * fragment.transmission


@ti.func
def showing(context: ShadeContextRef, id: i32, fragment: FragmentRef, through: vec3, open: f32) -> vec4:
    """What the sample adds to its pixel. Alpha is added last, from what is still open."""
    alpha = f32(context.job.is_last)
    if id == EMPTY and context.job.transparent:
        through = ti.max(through - open, 0)
        alpha = 1 - open
    return vec4(through * fragment.coverage * fragment.radiance, alpha)


@ti.func
def blend(context: ShadeContextRef, index: i32, id: i32, fragment: FragmentRef) -> vec4:
    through = vec3(1)
    open = 1.0
    if context.job.is_veiled:
        veil = context.veils[index]
        through = veil.through * ti.exp(
            -ti.min(veil.absorption * ti.max(fragment.distance - veil.since, 0), 1e3)
        )
        open = veil.open
        passing = through * passed_by(fragment)
        absorption = ti.select(fragment.absorption < 0, veil.absorption, fragment.absorption)
        store(
            context.veil_floats,
            index,
            Veil(passing, open * (1 - fragment.coverage), absorption, fragment.distance),
        )
        if largest(passing) < _DARK:
            context.layer[2 * index + 1] = EMPTY
    return showing(context, id, fragment, through, open)
