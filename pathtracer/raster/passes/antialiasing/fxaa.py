"""Lottes, FXAA (2009), as in version 3.11 with its default thresholds.

An edge is followed to both of its ends. The pixel is then blended with its neighbour across the edge, by the area that
a straight line between the ends would cut from it. Edges are found in display values, but linear values are blended, as
a box filter would.
"""

import numpy as np

from pathtracer.images.color import LUMINANCE

_THRESHOLD, _LEAST_CONTRAST, _SUBPIXEL = 0.166, 0.0833, 0.75
_REACH = 16  # An edge is followed for this many pixels each way.


def luma_of(frame: np.ndarray) -> np.ndarray:
    """Gives the brightness of the frame over white, roughly as a display would encode it."""
    light = np.nan_to_num(frame[..., :3] @ LUMINANCE).clip(0, 1) + 1 - frame[..., 3]
    return np.sqrt(light.clip(0, 1))


def fxaa(frame: np.ndarray) -> np.ndarray:
    luma = luma_of(frame)
    padded = np.pad(luma, 1, "edge")
    last = np.subtract(luma.shape, 1)
    around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3))
    cross = around[..., [0, 1, 1, 1, 2], [1, 0, 1, 2, 1]]
    contrast = np.ptp(cross, axis=2)
    is_edge = contrast >= np.maximum(_LEAST_CONTRAST, _THRESHOLD * cross.max(axis=2))
    pixels = np.argwhere(is_edge)
    around = around[is_edge]
    contrast = contrast[is_edge]

    def at(image: np.ndarray, places: np.ndarray) -> np.ndarray:
        return image[tuple(places.clip(0, last).T)]

    bends = [np.abs(np.diff(around, 2, axis)).reshape(-1, 3) @ (1, 2, 1) for axis in (1, 2)]
    across = np.where((bends[0] >= bends[1])[:, None], (1, 0), (0, 1))
    along = across[:, ::-1]
    own = around[:, 1, 1]
    is_steeper_ahead = np.abs(at(luma, pixels + across) - own) > np.abs(at(luma, pixels - across) - own)
    across = np.where(is_steeper_ahead[:, None], across, -across)
    other = at(luma, pixels + across)
    lengths = np.full((2, len(own)), _REACH + 0.5)
    leaves_darker = np.zeros((2, len(own)), bool)
    for side, sign in enumerate((1, -1)):
        for step in range(_REACH, 0, -1):
            places = pixels + sign * step * along
            change = (at(luma, places) + at(luma, places + across) - own - other) / 2
            ends = np.abs(change) >= np.abs(other - own) / 4
            lengths[side, ends] = step
            leaves_darker[side, ends] = change[ends] < 0
    nearer = lengths.argmin(axis=0), np.arange(len(own))
    is_inside = (leaves_darker[nearer] != (own < other)) & (lengths[nearer] <= _REACH)
    line = np.where(is_inside, 0.5 - lengths[nearer] / lengths.sum(axis=0), 0)
    mean = (around * [[1, 2, 1], [2, 0, 2], [1, 2, 1]]).sum(axis=(1, 2)) / 12
    speck = (np.abs(mean - own) / contrast).clip(0, 1)
    fraction = np.maximum(line, _SUBPIXEL * ((3 - 2 * speck) * speck**2) ** 2)[:, None]
    result = frame.copy()
    result[is_edge] += (fraction * (at(frame, pixels + across) - frame[is_edge])).astype(np.float32)
    return result
