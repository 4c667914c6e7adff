"""Finds all the pairs of boxes that touch, by descending two trees together."""

from collections.abc import Iterator

import numpy as np

_CHUNK = 2**14
_CODE_BITS = 16
_SAMPLE = 2**10
_MAX_LEAD = 2**6  # A fourth axis may be split at most this much more finely than space.


class BoxTree:
    """Holds a set of boxes for any number of searches.

    The boxes are (2, boxes, axes): the low and the high corners, with x, y and z first.
    """

    def __init__(self, boxes: np.ndarray) -> None:
        self._tree = _tree(boxes) if boxes.shape[1] else None

    def touching(self, other: "BoxTree") -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the pairs that touch, in chunks, as their indices in this set and in the other."""
        return _descend(*self._tree, *other._tree) if self._tree and other._tree else iter(())


def touching_pairs(first: np.ndarray, second: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return BoxTree(first).touching(BoxTree(second))


def _descend(
    ours: list[np.ndarray], our_order: np.ndarray, theirs: list[np.ndarray], their_order: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    pending = [(len(ours) - 1, len(theirs) - 1, np.zeros(1, np.int64), np.zeros(1, np.int64))]
    while pending:
        level, other_level, a, b = pending.pop()
        for (low, high), (other_low, other_high) in zip(ours[level], theirs[other_level], strict=True):
            touches = np.flatnonzero((low[a] <= other_high[b]) & (high[a] >= other_low[b]))
            a, b = a[touches], b[touches]
        if not (level or other_level):
            yield our_order[a], their_order[b]
            continue
        if level >= other_level:
            level, a, b = level - 1, np.append(2 * a, 2 * a + 1), np.tile(b, 2)
        else:
            other_level, a, b = other_level - 1, np.tile(a, 2), np.append(2 * b, 2 * b + 1)
        pending += [
            (level, other_level, a[i : i + _CHUNK], b[i : i + _CHUNK]) for i in range(0, len(a), _CHUNK)
        ]


def _tree(boxes: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Returns the tree's levels from the leaves up, each (axes, 2, nodes), and the order of the leaves."""
    order = _leaf_order(boxes)
    levels = [np.ascontiguousarray(boxes.take(order, axis=1).transpose(2, 0, 1))]
    while (count := levels[-1].shape[2]) > 1:
        if count % 2:
            empty = np.broadcast_to([[np.inf], [-np.inf]], (boxes.shape[2], 2, 1))
            levels[-1] = np.concatenate([levels[-1], empty], axis=2)
        low, high = levels[-1].transpose(1, 0, 2)
        levels.append(
            np.stack([np.minimum(low[:, ::2], low[:, 1::2]), np.maximum(high[:, ::2], high[:, 1::2])], axis=1)
        )
    return levels, order


def _leaf_order(boxes: np.ndarray) -> np.ndarray:
    """Sorts the boxes' centres into Morton order, in up to four axes.

    The fourth axis has other units than space, so each is measured in the size of a typical box. The one that tells
    more boxes apart is then split first.
    """
    centres = boxes[0, :, :4] + boxes[1, :, :4]
    if centres.shape[1] == 3:
        return morton_order(centres)
    axes = np.ascontiguousarray(centres.T)
    axes -= axes.min(axis=1)[:, None]
    sample = boxes[:, :: len(centres) // _SAMPLE + 1]
    sizes = sample[1] - sample[0]
    axes[:3] /= max(np.median(sizes[:, :3].max(axis=1)), 1e-30)
    axes[3] /= max(np.median(sizes[:, 3]), axes[3].max() / (_MAX_LEAD * max(axes[:3].max(), 1)), 1e-30)
    cells = (axes * ((2 ** (_CODE_BITS - 1) - 1) / (axes.max() or 1))).astype(np.int64)
    return np.argsort(morton_codes(cells))


def morton_order(points: np.ndarray) -> np.ndarray:
    axes = np.ascontiguousarray(points.T)
    cells = (axes - axes.min(axis=1)[:, None]) / (np.ptp(axes, axis=1).max() or 1) * (2**_CODE_BITS - 1)
    return np.argsort(morton_codes(cells.astype(np.int64)), kind="stable")


def morton_codes(cells: np.ndarray) -> np.ndarray:
    """Interleaves the bits of (axes, n) whole numbers of up to 16 bits. All of them must fit in 63."""
    spread = (np.arange(256)[:, None] >> np.arange(8) & 1) @ (1 << len(cells) * np.arange(8))
    codes = np.zeros(cells.shape[1], np.int64)
    for axis, values in enumerate(cells):
        codes |= (spread[values & 255] | spread[values >> 8] << 8 * len(cells)) << axis
    return codes
