"""Reads the header of an OpenVDB file, and the name, the type and the transform of each of its grids."""

import mmap
import struct
from typing import Any, NamedTuple

import numpy as np

from pathtracer.errors import InputError

DAMAGED = "is cut short or damaged"
_MAGIC = b" BDV\0\0\0\0"
_VERSIONS = range(222, 226)  # From OpenVDB 1.0 to 13.
_HALF = "_HalfFloat"


class Stream:
    """Reads little-endian values from a position that moves on."""

    def __init__(self, data: mmap.mmap, position: int = 0) -> None:
        self.data, self.position = data, position

    def take(self, size: int) -> bytes:
        start, self.position = self.position, self.position + size
        if not 0 <= start <= self.position <= len(self.data):
            raise InputError(DAMAGED)
        return self.data[start : self.position]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def string(self) -> str:
        return self.take(*self.unpack("I")).decode(errors="replace")

    def bits(self, count: int) -> np.ndarray:
        return np.unpackbits(np.frombuffer(self.take(count // 8), np.uint8), bitorder="little").view(bool)

    def metadata(self) -> dict[str, str]:
        """Returns each entry's value as text, which means something only for those that are strings."""
        entries = [(self.string(), self.string(), self.string()) for _ in range(*self.unpack("I"))]
        return {name: value for name, _, value in entries}


class Entry(NamedTuple):
    """A grid that is an instance has no tree, and uses that of the grid whose `key` is its `parent`."""

    key: str
    tree_type: str
    is_half: bool
    parent: str
    start: int

    @property
    def name(self) -> str:
        return self.key.partition("\x1e")[0]  # A number follows that character where names repeat.


class Heading(NamedTuple):
    """What precedes a grid's tree. `matrix` takes the indices (x, y, z, 1) of a voxel to its centre."""

    compression: int
    is_level_set: bool
    matrix: np.ndarray


def read_entries(stream: Stream) -> list[Entry]:
    if stream.data[: len(_MAGIC)] != _MAGIC:
        raise InputError("is not an OpenVDB file")
    _, version, _, _, has_offsets, _ = stream.unpack("8sIII?36s")
    if version not in _VERSIONS:
        raise InputError(f"has version {version} of the format; {_VERSIONS[0]} to {_VERSIONS[-1]} are read")
    stream.metadata()
    entries, (count,) = [], stream.unpack("i")
    if count > 1 and not has_offsets:
        raise InputError("has several grids and was written as a stream, with no index; save it as a file")
    for _ in range(count):
        key, tree_type, parent, (_, _, end) = (
            stream.string(),
            stream.string(),
            stream.string(),
            stream.unpack("3q"),
        )
        entries.append(
            Entry(key, tree_type.removesuffix(_HALF), tree_type.endswith(_HALF), parent, stream.position)
        )
        if has_offsets:
            if not stream.position < end <= len(stream.data):
                raise InputError(DAMAGED)
            stream.position = end
    return entries


def read_heading(stream: Stream) -> Heading:
    (compression,), metadata, kind = stream.unpack("I"), stream.metadata(), stream.string()
    matrix, plain = np.eye(4), kind.removeprefix("Uniform")
    if kind in ("AffineMap", "UnitaryMap"):
        matrix = np.reshape(stream.unpack("16d"), (4, 4)).T
    elif plain not in ("TranslationMap", "ScaleMap", "ScaleTranslateMap"):
        raise InputError(f"has a {kind:.40} as its transform; resample it to one that is linear")
    if "Translat" in plain:
        matrix[:3, 3] = stream.unpack("3d")
    if "Scale" in plain:
        matrix[:3, :3] = np.diag(stream.unpack("15d")[:3])  # The rest are derived from the scale.
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise InputError("has a transform that is flat or not finite")
    return Heading(compression, metadata.get("class") == "level set", matrix)
