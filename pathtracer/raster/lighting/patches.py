"""Gathers points on emitters into a few patches that are alike in place and normal. Each is lit as one lamp."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pathtracer.raster.lighting.layout import LAMP
from pathtracer.raster.shadows.maps import patch_maps

_FLAT_ENOUGH = 0.9  # A patch is flat if its mean normal is at least this long.
# The emitters are parted into at most _MOST_GROUPS groups, and the widest group is then halved _CUTS times.
_MOST_GROUPS, _CUTS = 32, 31
_TURNS = np.arange(45) * np.pi / 90
# A cut has a gain, which is power times spread or -1 if it is impossible, and the side of each point.
_Cut = tuple[float, np.ndarray]


class Patch(NamedTuple):
    lamp: np.ndarray  # This is a LAMP record, which lacks only the place of its maps.
    maps: np.ndarray


def gather_patches(points: np.ndarray) -> list[Patch]:
    """Up to _MOST_GROUPS emitters have patches of their own, however dim they are beside the others."""
    if not len(points):
        return []
    groups = _divide([points], _between_objects, _MOST_GROUPS - 1)
    return list(map(_patch, _divide(groups, _through_the_middle, _CUTS)))


def _divide(groups: list[np.ndarray], cut: Callable[[np.ndarray], _Cut], times: int) -> list[np.ndarray]:
    """Halves, again and again, the group that gains most by it."""
    cuts = [cut(group) for group in groups]
    for _ in range(times):
        best = int(np.argmax([gain for gain, _ in cuts]))
        if cuts[best][0] < 0:
            break
        group = groups.pop(best)
        side = cuts.pop(best)[1]
        groups += [group[side], group[~side]]
        cuts += map(cut, groups[-2:])
    return groups


def _powers(points: np.ndarray) -> np.ndarray:
    return np.abs(points["intensity"]).sum(axis=1)


def _along_the_widest(traits: np.ndarray, power: np.ndarray) -> _Cut:
    traits = traits - np.average(traits, 0, power)
    spreads = power @ traits**2
    side = traits[:, spreads.argmax()] > 0
    return spreads.sum() if 0 < side.sum() < len(side) else -1, side


def _between_objects(points: np.ndarray) -> _Cut:
    owners, owner = np.unique(points["coords"]["object"], return_inverse=True)
    if len(owners) == 1:
        return -1, owner
    centres = (
        np.column_stack([np.bincount(owner, axis) for axis in points["position"].T])
        / np.bincount(owner)[:, None]
    )
    gain, side = _along_the_widest(centres[owner], _powers(points))
    return (gain, side) if gain >= 0 else (0, owner == 0)


def _through_the_middle(points: np.ndarray) -> _Cut:
    """Cuts by place or by normal. A flat group is cut along its sides, so that rectangles stay rectangles."""
    power = _powers(points)
    offsets = points["position"] - np.average(points["position"], 0, power)
    size = np.sqrt(np.average(offsets**2, 0, power).sum())
    axes = _tightest_axes(offsets, np.average(points["normal"], 0, power))
    return _along_the_widest(np.hstack([offsets @ axes.T, size * points["normal"]]), power)


def _tightest_axes(offsets: np.ndarray, facing: np.ndarray) -> np.ndarray:
    """Gives three axes. For a flat group the first two are the sides of the smallest rectangle around it."""
    if np.linalg.norm(facing) < _FLAT_ENOUGH:
        return np.eye(3)
    normal, *plane = np.linalg.svd(facing[None])[2]
    firsts = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)]) @ plane
    seconds = np.cross(normal, firsts)
    few = offsets[:: 1 + len(offsets) // 2048]
    best = np.argmin(np.ptp(few @ firsts.T, axis=0) * np.ptp(few @ seconds.T, axis=0))
    return np.array([firsts[best], seconds[best], normal])


def _patch(points: np.ndarray) -> Patch:
    """Makes a patch whose disc and rectangle have the same second moments as the points."""
    power = _powers(points)
    position, facing = (np.average(points[name], 0, power) for name in ("position", "normal"))
    offsets = points["position"] - position
    axes = _tightest_axes(offsets, facing)
    spreads = np.average((offsets @ axes.T) ** 2, 0, power)
    radius, flatness = np.sqrt(2 * spreads.sum()), np.linalg.norm(facing)
    lamp = np.zeros((), LAMP)
    lamp["source"]["position"], lamp["source"]["intensity"] = position, points["intensity"].sum(axis=0)
    lamp["is_patch"], lamp["radius"], lamp["facing"] = True, radius, facing
    # The patch must not shadow itself, so its maps ignore what is near or, if it is flat, look from above its bulge.
    if flatness < _FLAT_ENOUGH:
        return Patch(lamp, patch_maps(position, radius))
    lamp["half_sides"] = axes[:2] * np.sqrt(3 * spreads[:2, None])
    lift = (offsets @ facing).max() / flatness + 0.01 * radius
    return Patch(lamp, patch_maps(position + facing / flatness * lift, 0, facing))
