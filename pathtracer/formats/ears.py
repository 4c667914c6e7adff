"""Triangulation of a concave polygon by clipping ears (Meisters 1975), compiled by numba.

A scene's hash covers its triangles, so another triangulation, such as earcut's, would orphan stored renders.
"""

import numpy as np

from pathtracer.compute.native.loops import inlined, loop


@loop
def clip_ears(points: np.ndarray, ring: np.ndarray, triangles: np.ndarray) -> bool:
    """Fill `triangles` for the counter-clockwise outline `points[ring]`, using up `ring`.

    False if the ears ran out, which means that the outline crosses itself.
    """
    simple, at = True, 0
    for count in range(len(ring), 2, -1):
        tried = 0
        while simple and not _is_ear(points, ring, count, at):
            at = (at + 1) % count
            tried = tried + 1
            simple = tried < count
        for corner in range(3):
            triangles[len(ring) - count, corner] = ring[(at + count - 1 + corner) % count]
        for later in range(at, count - 1):
            ring[later] = ring[later + 1]
        at %= count - 1
    return simple


@inlined
def _is_ear(points: np.ndarray, ring: np.ndarray, count: int, at: int) -> bool:
    before, tip, after = ring[(at + count - 1) % count], ring[at], ring[(at + 1) % count]
    turn = _turn(points, before, tip, after)
    if turn <= 0:
        return turn == 0
    for other in ring[:count]:
        # The cut that joins a hole to the outline repeats points, and those do not block an ear.
        if _same(points, other, before) or _same(points, other, tip) or _same(points, other, after):
            continue
        if (
            _turn(points, before, tip, other) >= 0
            and _turn(points, tip, after, other) >= 0
            and _turn(points, after, before, other) >= 0
        ):
            return False
    return True


@inlined
def _turn(points: np.ndarray, a: int, b: int, c: int) -> float:
    """Twice the signed area, or zero if it is within rounding. Coordinates are at most 1."""
    x, y = points[a, 0], points[a, 1]
    area = (points[b, 0] - x) * (points[c, 1] - y) - (points[b, 1] - y) * (points[c, 0] - x)
    return area if abs(area) > 1e-14 else 0.0


@inlined
def _same(points: np.ndarray, a: int, b: int) -> bool:
    return points[a, 0] == points[b, 0] and points[a, 1] == points[b, 1]
