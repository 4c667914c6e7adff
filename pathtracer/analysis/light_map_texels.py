"""Finds the triangle that each texel of a light map lies in, and the sources of the padding around them."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from pathtracer.errors import InputError

_TESTS_AT_ONCE = 2**20
_ON_EDGE = 1e-5  # A texel whose least barycentric coordinate is below this lies on an edge.


def texel_owners(uvs: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the triangle at each texel's centre, or -1, and the weights of its last two corners there.

    `uvs` is (triangles, 3, 2).
    """
    owners = np.full(size[0] * size[1], -1)
    weights = np.zeros((size[0] * size[1], 2), np.float32)
    claims = np.zeros(len(owners), int)
    corners = uvs.astype(float) * size - 0.5
    for triangles, places in _candidates(corners, size):
        (ax, ay), (bx, by), (cx, cy) = (corners[triangles] - places[:, None]).transpose(1, 2, 0)
        areas = np.array([bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx])
        with np.errstate(all="ignore"):  # A triangle without area covers no texel.
            barycentrics = areas / areas.sum(axis=0)
        texels = places[:, 1] * size[0] + places[:, 0]
        least = np.nan_to_num(barycentrics.min(axis=0), nan=-1)
        inside = least >= -1e-9
        owners[texels[inside]] = triangles[inside]
        weights[texels[inside]] = barycentrics[1:, inside].T.clip(0, 1)
        claims += np.bincount(texels[least > _ON_EDGE], minlength=len(claims))
    if shared := np.count_nonzero(claims > 1):
        raise InputError(
            f"triangles overlap at {shared} texels; a light map needs a place of its own for each"
        )
    return owners, weights


def _candidates(corners: np.ndarray, size: tuple[int, int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields, in chunks, each pair of a triangle and a texel within its box."""
    low = np.ceil(corners.min(axis=1)).clip(0, size).astype(int)
    sides = np.maximum((np.floor(corners.max(axis=1)) + 1).clip(0, size).astype(int) - low, 0)
    ends = np.cumsum(sides.prod(axis=1))
    for first in range(0, ends[-1], _TESTS_AT_ONCE):
        numbers = np.arange(first, min(first + _TESTS_AT_ONCE, ends[-1]))
        triangles = np.searchsorted(ends, numbers, "right")
        rows, columns = np.divmod(ends[triangles] - 1 - numbers, sides[triangles, 0])
        yield triangles, low[triangles] + np.column_stack([columns, rows])


def padding_sources(covered: np.ndarray, padding: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the row and column that each texel copies: the nearest covered one within `padding`, or its own."""
    distances = ndimage.distance_transform_cdt(~covered)
    nearest = ndimage.distance_transform_edt(~covered, return_distances=False, return_indices=True)
    rows, columns = np.where(distances <= padding, nearest, np.indices(covered.shape))
    return rows, columns
