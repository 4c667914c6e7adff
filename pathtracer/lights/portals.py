"""Samples the sky through the portals of a room, as a table on the sides of a box around it.

A direction is named by where it leaves the box. Every point of the room then sees a window in the same bins, so that
few samples are enough to find it. Each side has coarse panels, whose probabilities can differ from place to place. Each
panel has fine bins, whose probabilities are the same everywhere.
"""

from typing import Any

import numpy as np

from pathtracer.compute.types import (
    ArrayRef,
    Direction3,
    Direction3Ref,
    Point3Ref,
    PortalsRef,
    f32,
    i32,
    ti,
    uvec2,
    vec3,
)
from pathtracer.compute.vectors import component, dot, largest
from pathtracer.sampling import discrete
from pathtracer.sampling.sobol import to_unit

_PANEL_BITS, _BIN_BITS = 2, 4
PANELS_ACROSS, BINS_ACROSS = 2**_PANEL_BITS, 2**_BIN_BITS  # These count across a side and a panel.
PANELS, BINS = 6 * PANELS_ACROSS**2, BINS_ACROSS**2
_ACROSS = PANELS_ACROSS * BINS_ACROSS

# `tables` is the address of a CDF for the bins of each panel.
PORTALS = np.dtype([("low", "f4", 3), ("size", "f4", 3), ("tables", "i4")])
# `bin` counts through all panels.
Exit: Any = ti.types.struct(bin=i32, pdf=f32)


@ti.func
def look_up(
    words: ArrayRef, box: PortalsRef, panels: i32, origin: Point3Ref, direction: Direction3Ref
) -> Exit:
    """Returns the bin by which a ray leaves the box, and its density, which is 0 if the ray misses the box.

    `panels` is the address of the panels' CDF. It takes no branch, so that it can run across lanes.
    """
    scale = 1 / box.size
    start = (origin - box.low) * scale
    step = direction * scale
    step = ti.select(abs(step) < 1e-25, 1e-25, step)
    ahead = ti.select(step > 0, 1.0, 0.0)
    inverse = 1 / step
    leaves = (ahead - start) * inverse
    axis = ti.select(leaves.x < ti.min(leaves.y, leaves.z), 0, ti.select(leaves.y < leaves.z, 1, 2))
    distance = component(leaves, axis)
    point = (start + distance * step) * _ACROSS
    flat = ti.select(axis == 0, point.yz, ti.select(axis == 1, point.zx, point.xy))
    square = ti.cast(ti.min(ti.max(flat, 0), _ACROSS - 1), i32)
    coarse = square >> _BIN_BITS
    fine = square & (BINS_ACROSS - 1)
    panel = ((2 * axis + i32(component(ahead, axis))) * PANELS_ACROSS + coarse.y) * PANELS_ACROSS + coarse.x
    within = fine.y * BINS_ACROSS + fine.x
    probability = discrete.probability_of(words, panels, panel)
    probability *= discrete.probability_of(words, bins_of(box, panel), within)
    spread = (distance * scale.x) * (distance * scale.y) * (scale.z * abs(component(inverse, axis)))
    passes = distance > ti.max(largest((1 - ahead - start) * inverse), 0)
    return Exit(
        ti.select(passes, panel * BINS + within, 0), ti.select(passes, probability * _ACROSS**2 * spread, 0.0)
    )


@ti.func
def bins_of(box: PortalsRef, panel: i32) -> i32:
    """Returns the address of the CDF of a panel's bins."""
    return box.tables + panel * (BINS + 1)


@ti.func
def direction_through(box: PortalsRef, panel: i32, within: i32, origin: Point3Ref, rest: uvec2) -> Direction3:
    """Samples a direction through the bin `within` of a panel. It gives zero if that would enter the box."""
    coarse = ti.Vector([panel, panel >> _PANEL_BITS]) & (PANELS_ACROSS - 1)
    fine = ti.Vector([within, within >> _BIN_BITS]) & (BINS_ACROSS - 1)
    side = panel >> (2 * _PANEL_BITS)
    axis = side >> 1
    turned = vec3(side & 1, (coarse * BINS_ACROSS + fine + to_unit(rest)) / _ACROSS)
    offset = (
        box.low
        - origin
        + box.size * ti.select(axis == 0, turned, ti.select(axis == 1, turned.zxy, turned.yzx))
    )
    outward = component(offset, axis) * (turned.x - 0.5) > 0
    return offset * ti.select(outward, 1 / ti.sqrt(dot(offset, offset)), 0)
