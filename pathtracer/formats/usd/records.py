"""Defines the plain data that the process which holds a stage hands to the one which builds the scene."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

BY_COPY = "instance"  # A primvar with this interpolation has an index for each of a `Pose`'s copies.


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


class Source(NamedTuple):
    """Says which stage is meant. `stamps` are the sizes and times of its layers' files, once it has been opened."""

    path: Path
    variant: str | None
    stamps: tuple[tuple[str, int, int], ...] = ()


class Place(NamedTuple):
    """Where a prim stands: at its `path`, within the `instancers`, outermost first, each with a prototype's index."""

    path: str
    instancers: tuple[tuple[str, int], ...] = ()


class Pose(NamedTuple):
    """A prim's matrix to our world. In a point instancer, each of the (n, 3, 4) `copies` is applied before that."""

    matrix: np.ndarray
    copies: np.ndarray | None = None


class Gprim(NamedTuple):
    """One use of some geometry, which is read from the prim at `shared`. All instances of it name the same prim.

    `materials` has the path of the bound one, or "", and then one for each subset. `inherited` are the constant
    primvars of its ancestors, and those that its instancers have for each copy.

    `moves` tells whether its matrix changes, and `copies_move` whether its copies do.
    """

    place: Place
    pose: Pose
    shared: str
    materials: tuple[str, ...]
    inherited: dict[str, "Attribute"]
    moves: bool
    copies_move: bool
    light: Prim | None = None  # It has one if LightAPI is applied to it.
    id: int | None = None


class Placed(NamedTuple):
    """A light or a camera, with what a `Gprim` says of its motion."""

    prim: Prim
    place: Place
    copies: np.ndarray | None
    moves: bool


class Attribute(NamedTuple):
    """A primvar. `values` has a row for each element or, if there are `indices`, for each distinct one."""

    interpolation: str
    values: np.ndarray
    indices: np.ndarray | None = None
    color_space: str = ""


class Geometry(NamedTuple):
    """A mesh, a shape, points or curves, by their `kind`, with the `values` of the attributes that define them.

    `primvars` go by the names that were asked for. `subsets` list faces, in the order of a `Gprim`'s materials.
    """

    path: str
    kind: str
    values: dict[str, Any]
    primvars: dict[str, Attribute]
    subsets: list[np.ndarray]
    deforms: bool


class Contents(NamedTuple):
    """All that a stage shows at the time code `time`, but for its geometry. `networks` go by their materials' paths."""

    source: Source
    facts: StageFacts
    time: float
    codes_per_second: float
    end: float | None
    gprims: list[Gprim]
    lights: list[Placed]
    cameras: list[Placed]
    networks: dict[str, Any]
    render_settings: Prim | None
    has_hidden: bool
