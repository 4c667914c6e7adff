"""Reads Mitsuba's `.serialized` files of versions 3 and 4: compressed meshes, and a table of where each starts."""

import struct
import zlib

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats.repairs import repaired_mesh
from pathtracer.scene.mesh import Mesh

_MAGIC = b"\x1c\x04"
_NORMALS, _UVS, _COLORS, _DOUBLE = 0x1, 0x2, 0x8, 0x2000
_CHUNK = 2**20


def serialized_mesh(data: bytes, index: int, with_colors: bool) -> Mesh:
    if not data.startswith(_MAGIC):
        raise InputError("is not a serialized mesh")
    try:
        (version,) = struct.unpack_from("<H", data, 2)
        if version not in (3, 4):
            raise InputError(f"has version {version}; only 3 and 4 are supported")
        content = _inflated(memoryview(data)[_start(data, version, index) + 4 :])
        return _mesh(content, version, with_colors)
    except InputError:
        raise
    except (struct.error, zlib.error, ValueError, OverflowError):
        raise InputError("is cut off or damaged") from None


def _start(data: bytes, version: int, index: int) -> int:
    if index == 0:
        return 0
    (count,) = struct.unpack("<I", data[-4:])
    if not 0 <= index < count:
        raise InputError(f"shape_index {index} is out of range; the file has {count} meshes")
    entry = struct.Struct("<I" if version == 3 else "<Q")
    return entry.unpack_from(data, -4 - entry.size * (count - index))[0]


def _inflated(data: memoryview) -> bytes:
    """Decompresses one mesh in chunks, because zlib would otherwise copy all the meshes that follow it."""
    stream = zlib.decompressobj()
    pieces = []
    for start in range(0, len(data), _CHUNK):
        pieces.append(stream.decompress(data[start : start + _CHUNK]))
        if stream.eof:
            break
    return b"".join(pieces)


def _mesh(content: bytes, version: int, with_colors: bool) -> Mesh:
    (flags,) = struct.unpack_from("<I", content)
    offset = 4 if version == 3 else content.index(0, 4) + 1  # Version 4 has a name to skip.
    vertices, triangles = struct.unpack_from("<QQ", content, offset)
    offset += 16
    arrays = {}
    real = "<f8" if flags & _DOUBLE else "<f4"
    for name, is_present, kind, shape in (
        ("positions", True, real, (vertices, 3)),
        ("normals", flags & _NORMALS, real, (vertices, 3)),
        ("uvs", flags & _UVS, real, (vertices, 2)),
        ("colors", flags & _COLORS, real, (vertices, 3)),
        ("triangles", True, "<u4", (triangles, 3)),
    ):
        if is_present:
            arrays[name] = np.frombuffer(content, kind, shape[0] * shape[1], offset).reshape(shape)
            offset += arrays[name].nbytes
    colors = arrays.pop("colors", None)
    return repaired_mesh(**arrays, colors=colors.clip(0) if with_colors and colors is not None else None)
