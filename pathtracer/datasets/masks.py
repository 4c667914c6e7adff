"""Encodes an object's pixels as run lengths for a manifest, and turns those into COCO's polygons."""

from typing import Any

import numpy as np

from pathtracer.film.image import Image


def with_masks(image: Image) -> list[dict[str, Any]]:
    """Returns the image's annotations, each with a `mask`. Its runs go down the columns, and the first is outside."""
    ids = image.aovs["object_id"].T.ravel()
    edges = np.append(np.flatnonzero(np.diff(ids, prepend=ids[:1] + 1)), len(ids))
    order = np.argsort(ids[edges[:-1]], kind="stable")
    owners, spans = ids[edges[order]].astype(np.int64), np.column_stack([edges[order], edges[order + 1]])

    def runs(id_: int) -> list[int]:
        first, last = owners.searchsorted([id_, id_ + 1])
        lengths = np.diff(np.concatenate([[0], spans[first:last].ravel(), [len(ids)]])).tolist()
        return lengths if lengths[-1] else lengths[:-1]

    return [
        {key: value for key, value in thing.items() if key != "silhouette"} | {"mask": runs(thing["id"])}
        for thing in image.metadata["annotations"]
    ]


def polygons(runs: list[int], height: int, box: list[int]) -> list[list[float]]:
    """Returns an outline x, y, x, y, ... for each piece of a mask. It holds exactly the centres of the piece's pixels.

    COCO's polygons have no holes, so each hole is joined to its piece's outline by a cut of no width.
    """
    from contourpy import contour_generator

    left, top, width, tall = box
    # The runs are laid out in columns that are only as tall as the box.
    column, row = np.divmod(np.cumsum(runs), height)
    ends = ((column - left) * tall + (row - top).clip(0, tall)).clip(0, width * tall)
    padded = np.zeros((tall + 2, width + 2))
    padded[1:-1, 1:-1] = np.repeat(np.arange(len(runs)) % 2, np.diff(ends, prepend=0)).reshape(width, tall).T
    pieces = contour_generator(z=padded, fill_type="OuterOffset").filled(0.5, 2)
    outlines = (_joined(np.split(points, starts[1:-1])) for points, starts in zip(*pieces, strict=True))
    return [(outline + np.array([left, top]) - 0.5).ravel().tolist() for outline in outlines]


def _joined(rings: list[np.ndarray]) -> np.ndarray:
    """Joins holes to the first ring, each by a cut straight up from its top to the next boundary above it."""
    outline, *holes = (ring[:-1] for ring in rings)
    if not holes:
        return _corners(outline)
    points = np.concatenate([outline, *holes])
    ends = np.cumsum([len(ring) for ring in (outline, *holes)])
    following = list(range(1, len(points) + 1))
    for first, end in zip([0, *ends[:-1].tolist()], ends, strict=True):
        following[end - 1] = first
    ranks = np.lexsort([points[:, 1], points[:, 0]]).tolist()
    above = dict(zip(ranks[1:], ranks, strict=False))
    # Both ends of a cut are passed twice. Their second copies are numbered after all the other points.
    sources = list(range(len(points)))
    for top in (ends[:-1] + [hole[:, 1].argmin() for hole in holes]).tolist():
        start, copy = above[top], len(sources)
        sources += [top, start]
        following += [following[top], following[start]]
        following[start], following[top] = copy, copy + 1
    order = [0]
    while following[order[-1]]:
        order.append(following[order[-1]])
    return _corners(points[np.take(sources, order)])


def _corners(ring: np.ndarray) -> np.ndarray:
    """Leaves out the points in the middle of straight edges."""
    around = np.concatenate([ring[-1:], ring, ring[:1]])
    steps = np.sign(around[1:] - around[:-1])
    return ring[(steps[1:] != steps[:-1]).any(axis=1)]
