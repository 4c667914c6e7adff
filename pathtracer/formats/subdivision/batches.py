"""Subdivides small meshes many at a time, as the parts of one, and on several cores.

A mesh takes hundreds of calls of NumPy, however few faces it has. Joined meshes share those, and their arrays are large
enough for NumPy to leave Python's lock free most of the time.
"""

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from pathtracer.formats.subdivision.controls import Control, Polygons, Primvar, Rules
from pathtracer.formats.subdivision.surface import limit_positions, subdivided, triangle_count

_BATCH_TRIANGLES = 2**15
_MOST_THREADS = 4
_MOST_AT_ONCE = 2**22  # The threads together work on no more triangles than this, which bounds their memory.
_Result = TypeVar("_Result")


def each_subdivided(controls: Sequence[Control], levels: Sequence[int]) -> Iterator[tuple[int, Polygons]]:
    """Yields each mesh's index, and what `subdivided` gives for it, in no set order. The meshes must have faces."""

    def work(members: list[Control], level: int) -> list[Polygons]:
        return _parted(subdivided(_joined(members), level), [member.polygons for member in members])

    return _in_batches(controls, levels, work)


def each_at_limit(controls: Sequence[Control]) -> Iterator[tuple[int, np.ndarray]]:
    """Works as `each_subdivided` does, for `limit_positions`."""

    def work(members: list[Control], _: int) -> list[np.ndarray]:
        starts = _starts([member.polygons.positions for member in members])
        return np.split(limit_positions(_joined(members)), starts[1:-1])

    bare = [Control(replace(polygons, primvars={}), rules) for polygons, rules in controls]
    return _in_batches(bare, [0] * len(bare), work)


def _in_batches(
    controls: Sequence[Control], levels: Sequence[int], work: Callable[[list[Control], int], list[_Result]]
) -> Iterator[tuple[int, _Result]]:
    batches: list[list[int]] = []
    filling: dict[Hashable, tuple[list[int], int]] = {}
    largest = _BATCH_TRIANGLES
    for index, (control, level) in enumerate(zip(controls, levels, strict=True)):
        key, size = (
            (_form(control), level),
            triangle_count(control.polygons.sizes, control.rules.scheme, level),
        )
        batch, total = filling.get(key, ([], _BATCH_TRIANGLES))
        if total + size > _BATCH_TRIANGLES:
            batch, total = [], 0
            batches.append(batch)
        batch.append(index)
        filling[key], largest = (batch, total + size), max(largest, size)
    threads = min(os.cpu_count() or 1, _MOST_THREADS, _MOST_AT_ONCE // largest, len(batches))
    pool = ThreadPoolExecutor(max(threads, 1))
    try:
        results = (pool.map if threads > 1 else map)(
            lambda batch: work([controls[index] for index in batch], levels[batch[0]]), batches
        )
        for batch, found in zip(batches, results, strict=True):
            yield from zip(batch, found, strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


def _form(control: Control) -> Hashable:
    """Meshes of one form can be joined."""
    polygons, rules = control
    primvars = frozenset(
        (name, each.interpolation, each.values.shape[1], each.indices is None)
        for name, each in polygons.primvars.items()
    )
    return primvars, rules.scheme, rules.boundary, rules.face_varying, rules.triangle_rule


def _starts(arrays: list[np.ndarray]) -> np.ndarray:
    """Returns where each array begins once they are joined, and then where the last one ends."""
    return np.cumsum([0, *map(len, arrays)])


def _renumbered(indices: list[np.ndarray], starts: np.ndarray) -> np.ndarray:
    return np.concatenate([each + start for each, start in zip(indices, starts, strict=False)])


def _joined(members: list[Control]) -> Control:
    if len(members) == 1:
        return members[0]
    meshes: list[Polygons] = [member.polygons for member in members]
    rules: list[Rules] = [member.rules for member in members]
    positions, sizes = [mesh.positions for mesh in meshes], np.concatenate([mesh.sizes for mesh in meshes])
    starts = _starts(positions)
    return Control(
        Polygons(
            np.concatenate(positions),
            sizes,
            _renumbered([mesh.vertices for mesh in meshes], starts),
            {name: _joined_primvar([mesh.primvars[name] for mesh in meshes]) for name in meshes[0].primvars},
            np.arange(len(sizes)),
        ),
        replace(
            rules[0],
            crease_edges=_renumbered([each.crease_edges for each in rules], starts),
            crease_sharpness=np.concatenate([each.crease_sharpness for each in rules]),
            corners=_renumbered([each.corners for each in rules], starts),
            corner_sharpness=np.concatenate([each.corner_sharpness for each in rules]),
        ),
    )


def _joined_primvar(primvars: list[Primvar]) -> Primvar:
    values = [each.values for each in primvars]
    indices = [each.indices for each in primvars if each.indices is not None]
    return replace(
        primvars[0],
        values=np.concatenate(values),
        indices=_renumbered(indices, _starts(values)) if indices else None,
    )


def _parted(whole: Polygons, meshes: list[Polygons]) -> list[Polygons]:
    """Each part's vertices keep their order, so a mesh is numbered alike whether it was subdivided alone or not."""
    if len(meshes) == 1:
        return [whole]
    faces = np.searchsorted(whole.faces, _starts([mesh.sizes for mesh in meshes]))
    corners = np.append(0, np.cumsum(whole.sizes))[faces]
    owners = np.full(len(whole.positions), len(meshes), np.min_scalar_type(len(meshes)))
    owners[whole.vertices] = np.arange(len(meshes), dtype=owners.dtype).repeat(np.diff(corners))
    order = np.argsort(owners, kind="stable")
    starts = np.searchsorted(owners[order], np.arange(len(meshes) + 1))
    numbers = np.empty(len(order), np.int32)
    numbers[order] = np.arange(len(order)) - starts[owners[order]]
    vertices, origins = numbers[whole.vertices], np.concatenate([mesh.faces for mesh in meshes])[whole.faces]

    def part(faces: slice, corners: slice, points: slice) -> Polygons:
        primvars = {
            name: Primvar(each.interpolation, each.values.take(order[points], axis=0))
            if each.indices is None
            else Primvar(each.interpolation, each.values, each.indices[corners])
            for name, each in whole.primvars.items()
        }
        positions = whole.positions.take(order[points], axis=0)
        return Polygons(positions, whole.sizes[faces], vertices[corners], primvars, origins[faces])

    return list(map(part, *([slice(*ends) for ends in pairwise(each)] for each in (faces, corners, starts))))
