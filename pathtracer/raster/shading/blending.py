"""Blends a shaded layer under the layers in front of it."""

from typing import Any

import numpy as np

from pathtracer.compute.records import store
from pathtracer.compute.types import FragmentRef, ShadeContextRef, Spectrum, f32, i32, ti, vec4
from pathtracer.compute.vectors import largest
from pathtracer.raster.visibility.depth_test import EMPTY

# This is what the layers so far leave of a sample. `transmittance` is all that they let through, and `uncovered` is
# what their alpha alone would. `absorption` is that of the solid that the view has entered, at `distance`.
IN_FRONT = np.dtype(
    [("transmittance", "f4", 3), ("uncovered", "f4"), ("absorption", "f4", 3), ("distance", "f4")]
)
InFront: Any = ti.types.vector(IN_FRONT.itemsize // 4, f32)
_DARK = 1e-4  # Peeling ends at a sample once its transmittance is below this.


@ti.func
def transmittance_of(fragment: FragmentRef) -> Spectrum:
    return 1 - fragment.coverage + fragment.coverage * fragment.transmission


@ti.func
def contribution(
    context: ShadeContextRef, id: i32, fragment: FragmentRef, transmittance: Spectrum, uncovered: f32
) -> vec4:
    """Gives the RGBA that the sample adds to its pixel. Only the last layer adds alpha."""
    alpha = f32(context.job.is_last)
    if id == EMPTY and context.job.transparent:
        transmittance = ti.max(transmittance - uncovered, 0)
        alpha = 1 - uncovered
    return vec4(transmittance * fragment.coverage * fragment.radiance, alpha)


@ti.func
def blend(context: ShadeContextRef, index: i32, id: i32, fragment: FragmentRef) -> vec4:
    transmittance = Spectrum(1)
    uncovered = 1.0
    if context.job.blends:
        front = context.in_front[index]
        transmittance = front.transmittance * ti.exp(
            -ti.min(front.absorption * ti.max(fragment.distance - front.distance, 0), 1e3)
        )
        uncovered = front.uncovered
        passing = transmittance * transmittance_of(fragment)
        absorption = ti.select(fragment.absorption < 0, front.absorption, fragment.absorption)
        store(
            context.in_front_floats,
            index,
            InFront(passing, uncovered * (1 - fragment.coverage), absorption, fragment.distance),
        )
        if largest(passing) < _DARK:
            context.layer[2 * index + 1] = EMPTY
    return contribution(context, id, fragment, transmittance, uncovered)
