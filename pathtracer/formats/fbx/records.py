"""Holds what is taken from an FBX file, as plain data that can leave the process in which ufbx runs."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class TextureRecord:
    """`names` are the paths that the file gives, the relative one first. `content` is the image, if it is embedded."""

    names: tuple[str, ...]
    content: bytes
    uv_set: str
    placement: np.ndarray  # A 3x3 matrix from (u, v, 1) to the image, with v upward in both.
    wrap: tuple[str, str]


@dataclass(frozen=True)
class Input:
    """One of a material's properties. `value` has three numbers, which are equal unless it is a colour."""

    value: np.ndarray | None = None
    texture: TextureRecord | None = None


@dataclass(frozen=True)
class MaterialRecord:
    """`inputs` are those that the file sets, by ufbx's names. The classic properties have the prefix "fbx."."""

    name: str
    kind: Literal["classic", "blender", "physical"]
    inputs: dict[str, Input]
    features: set[str]


@dataclass(frozen=True)
class Attribute:
    values: np.ndarray
    indices: np.ndarray  # There is one for each corner.


@dataclass(frozen=True)
class MeshRecord:
    """`slots` has each face's index into the materials of a node, or -1 for a hole."""

    sizes: np.ndarray
    slots: np.ndarray
    positions: Attribute
    normals: Attribute
    uv_sets: list[tuple[str, Attribute]]
    colors: Attribute | None


@dataclass(frozen=True)
class NodeRecord:
    name: str
    mesh: int
    materials: list[int]
    transform: np.ndarray


@dataclass(frozen=True)
class Contents:
    """Nodes refer to `meshes` and `materials` by their keys. Each of `cameras` has the fields of a `Camera`."""

    nodes: list[NodeRecord]
    meshes: dict[int, MeshRecord]
    materials: dict[int, MaterialRecord]
    cameras: list[dict[str, Any]]
