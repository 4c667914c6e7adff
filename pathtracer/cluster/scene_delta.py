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
    pack(scene, found, collects=True)
    return found


def pack(scene: Scene, known: Arrays, collects: bool = False) -> bytes:
    """Pickles the scene with digests in place of the `known` arrays. If it `collects`, all large ones become known."""

    class Packer(pickle.Pickler):
        def persistent_id(self, value: Any) -> bytes | None:
            if not isinstance(value, np.ndarray) or value.nbytes <= LARGE_BYTES:
                return None
            digest = array_digest(value)
            if collects:
                known[digest] = value
            return digest if digest in known else None

    Packer(delta := io.BytesIO()).dump(scene)
    return delta.getvalue()


def unpack(delta: bytes, known: Arrays) -> Scene:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, digest: bytes) -> np.ndarray:
            return known[digest]

    return Unpacker(io.BytesIO(delta)).load()
