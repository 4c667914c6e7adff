"""Defines the plain data that the process which holds a stage hands to the one which builds the scene."""

from typing import Any, NamedTuple

import numpy as np


class Asset(NamedTuple):
    """A file's name as it is `written`, and the `layer` that it is relative to, which may be "a.usdz[b.usdc]"."""

    written: str
    layer: str


class StageFacts(NamedTuple):
    """`to_world` is the 4x4 matrix from the stage's space to ours: it has the units and the up axis."""

    meters_per_unit: float
    up_axis: str
    to_world: np.ndarray


class Prim(NamedTuple):
    """A light or a camera at one time. `kind` is its type, such as "RectLight", and `schemas` are those applied to it.

    `matrix` takes column vectors from its own space to our world. `values` has every attribute that has a value or a
    fallback, by its whole name, as a number, a string, a NumPy array or an `Asset`, and each relationship that has
    targets, as a list of paths. `authored` names those that the file sets, and `color_spaces` has the colour space of
    each that states or inherits one.
    """

    path: str
    kind: str
    matrix: np.ndarray
    values: dict[str, Any]
    authored: frozenset[str] = frozenset()
    schemas: tuple[str, ...] = ()
    color_spaces: dict[str, str] = {}  # noqa: RUF012
