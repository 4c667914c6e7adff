"""Decodes the tree of an OpenVDB grid, as Museth, VDB: High-Resolution Sparse Volumes with Dynamic Topology (2013).

Under the root are nodes of 32, then 16, then 8 entries a side, with z counting fastest. An entry above the leaves is
a child or a tile, which has one value for all its voxels. All of the topology comes first, and then the leaves' values.
"""

import re
import zlib
from collections.abc import Callable
from functools import cached_property

import numpy as np

from pathtracer.errors import InputError
from pathtracer.images.vdb.archive import DAMAGED, Entry, Stream
from pathtracer.util.extras import imported

_TYPES = {
    "float": ("<f4", 1),
    "double": ("<f8", 1),
    "half": ("<f2", 1),
    "vec3s": ("<f4", 3),
    "vec3d": ("<f8", 3),
}
_ZIP, _ACTIVE_ONLY, _BLOSC = 1, 2, 4
_LEAF, _LOWER, _UPPER = 8, 128, 4096  # The width of each kind of node, in voxels.
# A byte before a node's values says how its inactive ones are stored. For each such code, this has how many distinct
# inactive values follow, and whether a mask then chooses between two.
_INACTIVE = [(0, False), (0, False), (1, False), (0, True), (1, True), (2, True), (0, False)]
_ALL_STORED = 6


def is_readable(entry: Entry) -> bool:
    match = re.fullmatch(r"Tree_(\w+)_5_4_3", entry.tree_type)
    return match is not None and match[1] in _TYPES


class Tree:
    """Reads the topology at once, so that `low` and `high` are known: they are the first and last active voxel."""

    def __init__(self, stream: Stream, entry: Entry, compression: int) -> None:
        self._stream, self._compression = stream, compression
        kind, self.channels = _TYPES[entry.tree_type.split("_")[1]]
        self._type, self._stored = np.dtype(kind), np.dtype("<f2" if entry.is_half else kind)
        self._omits_empty = entry.is_half
        self.low, self.high = np.full(3, 2**62), np.full(3, -(2**62))
        self._leaves: list[np.ndarray] = []
        self._tiles: list[tuple[np.ndarray, int, np.ndarray]] = []
        stream.unpack("i")
        self.background = self._value()
        tile_count, child_count = stream.unpack("II")
        for _ in range(tile_count):
            self._add_tiles(
                np.array([stream.unpack("3i")]), _UPPER, self._value()[None], np.array(stream.unpack("?"))
            )
        for _ in range(child_count):
            self._read_node(np.array(stream.unpack("3i")), _UPPER, _LOWER)

    def dense(self) -> np.ndarray:
        """Returns the (z, y, x, channels) values from `low` to `high`, active or not. It can be called once."""
        grid = np.full((*(self.high - self.low + 1)[::-1], self.channels), self.background, np.float32)
        by_x = grid.transpose(2, 1, 0, 3)
        for origins, width, values in self._tiles:
            for (x, y, z), value in zip((origins - self.low).tolist(), values, strict=True):
                by_x[_span(x, width), _span(y, width), _span(z, width)] = value
        for origins in self._leaves:
            for x, y, z in (origins - self.low).tolist():
                leaf = self._values(self._stream.bits(_LEAF**3)).reshape(_LEAF, _LEAF, _LEAF, -1)
                within = by_x[_span(x, _LEAF), _span(y, _LEAF), _span(z, _LEAF)]
                width, height, depth, _ = within.shape
                within[:] = leaf[max(-x, 0) :, max(-y, 0) :, max(-z, 0) :][:width, :height, :depth]
        return grid

    def _read_node(self, origin: np.ndarray, width: int, step: int) -> None:
        side = width // step
        is_child, is_active = self._stream.bits(side**3), self._stream.bits(side**3)
        values = self._values(is_active)

        def origins(which: np.ndarray) -> np.ndarray:
            return origin + step * np.argwhere(which.reshape(side, side, side))

        is_tile = ~is_child & (is_active | (values != self.background).any(axis=1))
        self._add_tiles(origins(is_tile), step, values[is_tile], is_active[is_tile])
        children = origins(is_child)
        if step == _LOWER:
            for child in children:
                self._read_node(child, _LOWER, _LEAF)
            return
        self._leaves.append(children)
        masks = self._stream.bits(len(children) * _LEAF**3).reshape(-1, _LEAF, _LEAF, _LEAF)
        planes = np.stack([masks.any(axis=others) for others in ((2, 3), (1, 3), (1, 2))], axis=1)
        is_used = planes[:, 0].any(axis=1)
        firsts, lasts = planes.argmax(axis=2), _LEAF - 1 - planes[:, :, ::-1].argmax(axis=2)
        self._include((children + firsts)[is_used], (children + lasts)[is_used])

    def _add_tiles(self, origins: np.ndarray, width: int, values: np.ndarray, is_active: np.ndarray) -> None:
        self._tiles.append((origins, width, values))
        self._include(origins[is_active], origins[is_active] + width - 1)

    def _include(self, firsts: np.ndarray, lasts: np.ndarray) -> None:
        self.low, self.high = (
            np.vstack([self.low, firsts]).min(axis=0),
            np.vstack([self.high, lasts]).max(axis=0),
        )

    def _value(self) -> np.ndarray:
        return np.frombuffer(self._stream.take(self._type.itemsize * self.channels), self._type)

    def _values(self, is_active: np.ndarray) -> np.ndarray:
        """Reads a row for each of a node's entries."""
        if (code := self._stream.take(1)[0]) >= len(_INACTIVE):
            raise InputError(DAMAGED)
        count, has_choice = _INACTIVE[code]
        inactive = [-self.background if code else self.background, self.background]
        inactive[:count] = [self._value() for _ in range(count)]
        takes_second = self._stream.bits(len(is_active)) if has_choice else None
        is_whole = code == _ALL_STORED or not self._compression & _ACTIVE_ONLY
        stored = self._block(len(is_active) if is_whole else int(np.count_nonzero(is_active)))
        if len(stored) == len(is_active):
            return stored
        values = np.full((len(is_active), self.channels), inactive[0], self._type)
        if takes_second is not None:
            values[takes_second] = inactive[1]
        values[is_active] = stored
        return values

    def _block(self, count: int) -> np.ndarray:
        """Reads so many rows. A compressed block begins with its length, which is negative if it is left as it is."""
        size = count * self.channels * self._stored.itemsize
        if not self._compression & (_ZIP | _BLOSC) or (self._omits_empty and not count):
            data = self._stream.take(size)
        else:
            (length,) = self._stream.unpack("q")
            data = self._stream.take(abs(length))
            if length > 0:
                data = self._decompress(data, size)
        if len(data) != size:
            raise InputError(DAMAGED)
        return np.frombuffer(data, self._stored).reshape(count, self.channels)

    @cached_property
    def _decompress(self) -> Callable[[bytes, int], bytes]:
        """Gives a function of a block and the size that it should have. It never makes more bytes than that."""
        blosc = imported("blosc", "vdb", "reading OpenVDB") if self._compression & _BLOSC else None
        failure = blosc.blosc_extension.error if blosc else zlib.error

        def decompress(data: bytes, size: int) -> bytes:
            try:
                if blosc is None:
                    return zlib.decompressobj().decompress(data, size + 1)
                return blosc.decompress(data) if int.from_bytes(data[4:8], "little") == size else b""
            except failure:
                raise InputError(DAMAGED) from None

        return decompress


def _span(start: int, width: int) -> slice:
    return slice(max(start, 0), max(start + width, 0))
