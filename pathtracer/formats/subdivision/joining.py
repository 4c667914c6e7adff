"""Joins meshes into one, in which each is subdivided and cut into triangles as it would be alone."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from pathtracer.formats.subdivision.controls import Control, Polygons, Primvar, Rules


def form_of(polygons: Polygons, rules: Rules | None) -> Hashable:
    """Meshes of one form can be joined."""
    primvars = frozenset(
        (name, each.interpolation, each.values.shape[1], each.indices is None)
        for name, each in polygons.primvars.items()
    )
    tokens = rules and (rules.scheme, rules.boundary, rules.face_varying, rules.triangle_rule)
    return polygons.positions.dtype, primvars, tokens


def starts_of(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Returns where each array begins once they are joined."""
    return np.cumsum([0, *map(len, arrays[:-1])])


def joined(meshes: Sequence[Polygons], label_step: int = 0) -> Polygons:
    """Each mesh's labels are `label_step` above those of the one before, but for the negative ones."""
    if len(meshes) == 1:
        return meshes[0]
    positions, labels = [mesh.positions for mesh in meshes], [mesh.labels for mesh in meshes]
    stepped = _renumbered(labels, label_step * np.arange(len(meshes)))
    return Polygons(
        np.concatenate(positions),
        np.concatenate([mesh.sizes for mesh in meshes]),
        _renumbered([mesh.vertices for mesh in meshes], starts_of(positions)),
        {name: _joined_primvar([mesh.primvars[name] for mesh in meshes]) for name in meshes[0].primvars},
        np.where(np.concatenate(labels) < 0, -1, stepped),
    )


def joined_control(controls: Sequence[Control], label_step: int = 0) -> Control:
    meshes, rules = [each.polygons for each in controls], [each.rules for each in controls]
    starts = starts_of([mesh.positions for mesh in meshes])
    return Control(
        joined(meshes, label_step),
        replace(
            rules[0],
            crease_edges=_renumbered([each.crease_edges.ravel() for each in rules], starts).reshape(-1, 2),
            crease_sharpness=np.concatenate([each.crease_sharpness for each in rules]),
            corners=_renumbered([each.corners for each in rules], starts),
            corner_sharpness=np.concatenate([each.corner_sharpness for each in rules]),
        ),
    )


def _renumbered(indices: list[np.ndarray], starts: np.ndarray) -> np.ndarray:
    numbers = starts.repeat(list(map(len, indices)))
    numbers += np.concatenate(indices, dtype=numbers.dtype)
    return numbers


def _joined_primvar(primvars: list[Primvar]) -> Primvar:
    values = [each.values for each in primvars]
    indices = [each.indices for each in primvars if each.indices is not None]
    return replace(
        primvars[0],
        values=np.concatenate(values),
        indices=_renumbered(indices, starts_of(values)) if indices else None,
    )
