"""Donnelly and Lauritzen, Variance Shadow Maps (2006): Chebyshev's bound, from blurred moments of the depth.

A texel holds the mean and the variance, since float32 would lose the variance in a second moment.
"""

import numpy as np

from pathtracer.compute.types import LampRef, LightingRef, Normal3, Point3Ref, f32, i32, ti, vec3
from pathtracer.raster.shadows.lookup import map_for, receiver_in
from pathtracer.raster.visibility.depth_test import EMPTY


def moments(maps: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Gives the mean and the variance of each texel, as words. An empty texel counts as the map's greatest depth."""
    from scipy import ndimage

    result = np.zeros((len(depths), 2), np.float32)
    for record in maps:
        texels = slice(record["start"], record["start"] + record["size"] ** 2)
        drawn = depths[texels] != EMPTY
        depth = depths[texels].view(np.float32).astype(float)
        depth = np.where(drawn, depth, depth[drawn].max() if drawn.any() else 1e15).reshape(
            record["size"], -1
        )
        width = (record["taps"] - 1) | 1
        mean, square = (ndimage.uniform_filter(depth**power, width).ravel() for power in (1, 2))
        result[texels, 0] = mean
        result[texels, 1] = np.maximum(square - mean**2, 0) * drawn.any()
    return result.view(np.int32)


@ti.func
def lit_fraction(lighting: LightingRef, lamp: LampRef, position: Point3Ref, lit_side: Normal3) -> f32:
    record = map_for(lighting, lamp, position)
    receiver = receiver_in(record, position, lit_side, vec3(0))
    fraction = 1.0
    cell = ti.floor(receiver.place, i32)
    if cell.min() >= 0 and cell.max() < record.size - 1:
        blend = receiver.place - cell
        gap = 0.0
        square = 0.0
        for corner in range(4):
            step = ti.Vector([corner & 1, corner >> 1])
            word = 2 * (record.start + (cell.y + step.y) * record.size + cell.x + step.x)
            mean, variance = ti.bit_cast(
                ti.Vector([lighting.map_depth[word], lighting.map_depth[word + 1]]), f32
            )
            weights = ti.select(step, blend, 1 - blend)
            gap += weights.x * weights.y * (receiver.depth - mean)
            square += weights.x * weights.y * ((receiver.depth - mean) ** 2 + variance)
        if gap > receiver.rounding:
            fraction = ti.max(1 - gap * gap / square, 0)
    return fraction
