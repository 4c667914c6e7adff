"""Reads a primitive's attributes, indices and morph targets, plain or compressed with Draco."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats.gltf import schema
from pathtracer.formats.gltf.accessors import read_floats, read_indices
from pathtracer.formats.gltf.container import Container


class Vertices:
    def __init__(self, container: Container, primitive: schema.Primitive) -> None:
        self._container = container
        self.primitive = primitive
        self._draco = primitive.extensions.draco

    def attribute(
        self, name: str, *types: str, fractions: bool = False, weights: Sequence[float] = ()
    ) -> np.ndarray:
        """Returns an attribute's rows, with the morph targets added by their `weights`."""
        with located(f"attributes.{name}"):
            if name not in self.primitive.attributes:
                raise InputError("is missing")
            index = self.primitive.attributes[name]
            rows = read_floats(
                self._container,
                index,
                *types,
                fractions=fractions,
                stored=self._unpacked(name),
                finite=name.startswith(("JOINTS", "WEIGHTS")),
            )
        for number, (target, weight) in enumerate(zip(self.primitive.targets, weights, strict=False)):
            if weight and name in target:
                with located(f"targets[{number}].{name}"):
                    offsets = read_floats(
                        self._container,
                        target[name],
                        *(["VEC3"] if name == "TANGENT" else types),
                        finite=name == "POSITION",
                    )
                    if len(offsets) != len(rows):
                        raise InputError(f"has {len(offsets)} elements for {len(rows)} vertices")
                    rows[:, : offsets.shape[1]] += weight * offsets[:, : rows.shape[1]]
        return rows

    def indices(self, count: int) -> np.ndarray:
        with located("indices"):
            if self._draco:
                return np.ravel(self._decoded.faces)
            index = self.primitive.indices
            return np.arange(count) if index is None else read_indices(self._container, index)

    def _unpacked(self, name: str) -> np.ndarray | None:
        if not self._draco or name not in self._draco.attributes:
            return None
        attribute = self._decoded.get_attribute_by_unique_id(self._draco.attributes[name])
        if attribute is None:
            raise InputError(f"the Draco mesh has no attribute {self._draco.attributes[name]}")
        return attribute["data"]

    @cached_property
    def _decoded(self) -> Any:
        import DracoPy

        assert self._draco
        try:
            mesh = DracoPy.decode(bytes(self._container.view(self._draco.buffer_view)))
        except (DracoPy.FileTypeException, ValueError, TypeError) as error:
            raise InputError(f"the Draco mesh cannot be decoded ({error})") from None
        if not isinstance(mesh, DracoPy.DracoMesh):
            raise InputError("the Draco data is a point cloud")
        return mesh
