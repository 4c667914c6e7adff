"""Finds all the pairs of boxes that touch, by descending two trees together."""

from collections.abc import Iterator

import numpy as np

_CHUNK = 2**16
_CODE_BITS = 16


def touching_pairs(first: np.ndarray, second: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """In chunks, the index in either set. A set is (2, boxes, axes), low and high corners with x, y and z first."""
    if not (first.shape[1] and second.shape[1]):
        return
    (ours, our_order), (theirs, their_order) = _tree(first), _tree(second)
    pending = [(len(ours) - 1, len(theirs) - 1, np.zeros(1, np.int64), np.zeros(1, np.int64))]
    while pending:
        level, other_level, a, b = pending.pop()
        for (low, high), (other_low, other_high) in zip(ours[level], theirs[other_level], strict=True):
            touches = (low[a] <= other_high[b]) & (high[a] >= other_low[b])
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
    """Its levels from the leaves up, each (axes, 2, nodes); and the leaves' order, which is Morton's."""
    order = morton_order(boxes[0, :, :3] + boxes[1, :, :3])
    levels = [np.ascontiguousarray(boxes[:, order].transpose(2, 0, 1))]
    while (count := levels[-1].shape[2]) > 1:
        if count % 2:
            empty = np.broadcast_to([[np.inf], [-np.inf]], (boxes.shape[2], 2, 1))
            levels[-1] = np.concatenate([levels[-1], empty], axis=2)
        low, high = levels[-1].transpose(1, 0, 2)
        levels.append(
            np.stack([np.minimum(low[:, ::2], low[:, 1::2]), np.maximum(high[:, ::2], high[:, 1::2])], axis=1)
        )
    return levels, order


def morton_order(points: np.ndarray) -> np.ndarray:
    cells = (
        (points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1) * (2**_CODE_BITS - 1)
    ).astype(np.int64)
    return np.argsort(
        sum(((cells >> bit) & 1) @ (1, 2, 4) << 3 * bit for bit in range(_CODE_BITS)), kind="stable"
    )
