"""Jimenez et al., SMAA: Enhanced Subpixel Morphological Antialiasing (2012), as 1x at its medium preset.

Each run of edge between two rows becomes a line, which is bent up or down by the edges that cross its ends. A pixel is
blended with its neighbour by the area that the line cuts from it. Edges are found in display values, but linear values
are blended.
"""

import numpy as np

from pathtracer.raster.passes.antialiasing.fxaa import luma_of

# An edge is dropped if one beside it has more than _ADAPTATION times its contrast.
_THRESHOLD, _ADAPTATION = 0.1, 2
_REACH = 16  # An edge is followed for this many pixels each way.
_ROUNDED = 32  # A U-shaped pattern is rounded if it is shorter than this many pixels.


def _edges(luma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finds whether each pixel has an edge above it, and to its left. Both results have one more row and column."""
    padded = np.pad(luma, 2, "edge")
    above, left = np.abs(padded - np.roll(padded, 1, 0)), np.abs(padded - np.roll(padded, 1, 1))
    around = [
        above,
        left,
        *(np.roll(steps, by, axis) for axis, steps in enumerate((above, left)) for by in (-1, 1)),
    ]
    least = np.maximum(np.maximum.reduce(around) / _ADAPTATION, _THRESHOLD)
    above, left = (np.pad((steps >= least)[2:-2, 2:-2], (0, 1)) for steps in (above, left))
    return above, left


def _blend_weights(along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Gives how much each pixel takes of the one above it and of the one below, stacked on a first axis.

    `along` has the edges that run along the rows, and `across` those that cross them.
    """
    rows, columns = np.nonzero(along)
    places = np.arange(along.shape[1])
    # A run ends where its edge does, or where another edge crosses it.
    bends = np.roll(across, 1, 0).astype(int) - across  # The line bends up where this is 1.
    is_crossed = across | np.roll(across, 1, 0)
    is_cut = is_crossed | (along != np.roll(along, 1, 1))
    starts = np.maximum.accumulate(np.where(is_cut, places, 0), axis=1)[rows, columns]
    ends = np.minimum.accumulate(np.where(is_cut, places, places[-1])[:, ::-1], axis=1)[:, ::-1]
    ends = np.stack([starts, ends[rows, columns + 1]])
    is_found = np.abs(ends - (columns + 0.5)) <= _REACH + 0.5
    heights = 0.5 * bends[rows, ends] * is_found
    heights = np.where(is_crossed[rows, ends] & is_found & (heights == 0), -heights[::-1], heights)
    reaches = np.minimum(np.abs(ends - (columns + 0.5)), _REACH + 0.5)
    length = reaches.sum(axis=0)
    # Each half of the line falls from its height at the end to 0 in the middle.
    near, far = (np.maximum(1 - 2 * (reaches + side) / length, 0) for side in (-0.5, 0.5))
    areas = np.abs(heights) * length / 4 * (near**2 - far**2)
    rounded = np.sqrt(areas / 2)
    areas = np.where(
        heights.prod(axis=0) > 0, rounded + (areas - rounded) * (length / _ROUNDED).clip(0, 1), areas
    )
    weights = np.zeros((2, *along.shape), np.float32)
    weights[0, rows, columns] = (areas * (heights < 0)).sum(axis=0)
    weights[1, rows - 1, columns] = (areas * (heights > 0)).sum(axis=0)
    return weights


def smaa(frame: np.ndarray) -> np.ndarray:
    above, left = _edges(luma_of(frame))
    pairs = (
        _blend_weights(above, left)[:, :-1, :-1],
        _blend_weights(left.T, above.T).transpose(0, 2, 1)[:, :-1, :-1],
    )
    is_sideways = pairs[1].max(axis=0) > pairs[0].max(axis=0)
    result = frame.copy()
    for axis, pair in enumerate(pairs):
        for weights, step in zip(pair, (1, -1), strict=True):
            pixels = np.nonzero((weights > 0) & (is_sideways == axis))
            others = tuple(place - step * (index == axis) for index, place in enumerate(pixels))
            amounts = weights[pixels] ** 2 / pair.sum(axis=0)[pixels]
            result[pixels] += amounts[:, None] * (frame[others] - frame[pixels])
    return result
