"""Pickles a scene without the large arrays that the receiver already has."""

import io
import pickle
from typing import Any

import numpy as np

from pathtracer.analysis.digest import LARGE_BYTES, array_digest
from pathtracer.scene.scene import Scene

Arrays = dict[bytes, np.ndarray]


def large_arrays(scene: Scene) -> Arrays:
    found: Arrays = {}
    _Packer(io.BytesIO(), found, collects=True).dump(scene)
    return found


def pack(scene: Scene, known: Arrays) -> bytes:
    _Packer(delta := io.BytesIO(), known, collects=False).dump(scene)
    return delta.getvalue()


def unpack(delta: bytes, known: Arrays) -> Scene:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, digest: bytes) -> np.ndarray:
            return known[digest]

    return Unpacker(io.BytesIO(delta)).load()


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, known: Arrays, collects: bool) -> None:
        super().__init__(file)
        self._known, self._collects = known, collects

    def persistent_id(self, value: Any) -> bytes | None:
        if not isinstance(value, np.ndarray) or value.nbytes <= LARGE_BYTES:
            return None
        digest = array_digest(value)
        if self._collects:
            self._known[digest] = value
        return digest if digest in self._known else None
