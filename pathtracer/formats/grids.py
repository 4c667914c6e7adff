"""Reads grids of densities from Mitsuba's .vol files and NumPy's .npy files."""

import struct
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.scene.medium import check_grid_shape
from pathtracer.util.files import check_file
from pathtracer.util.memory import check_memory

_VOL_HEADER = struct.Struct("<3sB5i6f")
_VOL_TYPES = {1: "<f4", 3: "u1"}  # The key is the file's encoding. Bytes stand for 0 to 1.
_CONVERT_VDB = (
    "OpenVDB is not read. Convert it in Blender's Python, which has the module openvdb: "
    "copy the grid to an array with copyToArray, and save that with numpy.save(path, array.T)"
)


class Grid(NamedTuple):
    """`values` are indexed [z, y, x], and `bounds` are the corners that the file gives, if any."""

    values: np.ndarray
    bounds: np.ndarray | None


def read_grid(path: Path) -> Grid:
    with located(path.name):
        check_file(path)
        if (suffix := path.suffix.lower()) in (".vdb", ".nvdb"):
            raise InputError(_CONVERT_VDB)
        try:
            grid = _read_npy(path) if suffix == ".npy" else _read_vol(path)
        except (ValueError, EOFError) as error:
            raise InputError(str(error)) from None
    grid.values.flags.writeable = False
    return grid


def _read_npy(path: Path) -> Grid:
    try:
        mapped = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, TypeError, SyntaxError, TokenError):
        raise InputError("is not a NumPy array of numbers, or is cut short") from None
    check_grid_shape(mapped.shape)
    check_memory(mapped.nbytes, f"the grid {path.name}")
    return Grid(np.load(path), None)


def _read_vol(path: Path) -> Grid:
    with path.open("rb") as file:
        header = file.read(_VOL_HEADER.size)
        if not header.startswith(b"VOL") or len(header) < _VOL_HEADER.size:
            raise InputError("is not a grid; expected Mitsuba's .vol or NumPy's .npy")
        _, version, encoding, x, y, z, channels, *corners = _VOL_HEADER.unpack(header)
        if version != 3 or encoding not in _VOL_TYPES:
            raise InputError(
                f"has version {version} and encoding {encoding}; only version 3 is read, as float32 (1) or bytes (3)"
            )
        kind = np.dtype(_VOL_TYPES[encoding])
        check_grid_shape((z, y, x, channels))
        size, stored = kind.itemsize * z * y * x * channels, path.stat().st_size - _VOL_HEADER.size
        if stored < size:
            raise InputError(f"is cut short: {x}x{y}x{z} voxels need {size:,} bytes, and it has {stored:,}")
        check_memory(4 * z * y * x * channels, f"the grid {path.name}")
        values = np.empty((z, y, x, channels), kind)
        file.readinto(values.data)
    return Grid(values if kind.kind == "f" else values / np.float32(255), np.reshape(corners, (2, 3)))
