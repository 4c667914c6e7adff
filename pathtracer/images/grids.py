"""Reads grids of densities from OpenVDB's .vdb, Mitsuba's .vol and NumPy's .npy files."""

import re
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.images.origins import Origin, derived, note_origin
from pathtracer.util.files import check_file
from pathtracer.util.memory import check_memory

MAX_GRID_VALUES = 2**29
_VOL_HEADER = struct.Struct("<3sB5i6f")
_VOL_TYPES = {1: "<f4", 3: "u1"}  # The key is the file's encoding. Bytes stand for 0 to 1.
_NAMED = re.compile(r"(.*\.vdb)#(.*)", re.IGNORECASE)


class Grid(NamedTuple):
    """`values` are indexed [z, y, x], and `bounds` are the corners that a .vol file gives.

    An OpenVDB file gives the `matrix` that takes the indices (x, y, z, 1) of a voxel to its centre.
    """

    values: np.ndarray
    bounds: np.ndarray | None = None
    matrix: np.ndarray | None = None


def check_grid_shape(shape: tuple[int, ...]) -> None:
    """Refuses a shape that no grid may have. A reader calls it before it reads the values."""
    if not (len(shape) == 3 or (len(shape) == 4 and shape[3] in (1, 3))) or min(shape) < 1:
        raise ValueError(f"should have shape (z, y, x) or (z, y, x, 3), got {shape}")
    if np.prod(shape, dtype=float) > MAX_GRID_VALUES:
        raise ValueError(f"has shape {shape}, and the limit is {MAX_GRID_VALUES:,} values")


def read_named_grid(written: str, use: str, find: Callable[[str], Path] = Path) -> Grid:
    """Reads "FILE" or "FILE.vdb#GRID". Of several grids, the default is the one that has the name of its `use`."""
    named = _NAMED.fullmatch(written)
    return read_grid(find(named[1] if named else written), named[2] if named else "", use)


def read_grid(path: Path, name: str = "", default: str = "density") -> Grid:
    with located(path.name):
        check_file(path)
        if (suffix := path.suffix.lower()) == ".nvdb":
            raise InputError("NanoVDB is not read; convert it to .vdb with OpenVDB's nanovdb_convert")
        try:
            if suffix == ".vdb":
                from pathtracer.images.vdb.reader import read_vdb

                values, matrix = read_vdb(path, name, default, partial(_check_fits, path))
                grid = Grid(values, matrix=matrix)
            else:
                grid = _read_npy(path) if suffix == ".npy" else _read_vol(path)
        except (ValueError, EOFError) as error:
            raise InputError(str(error)) from None
    grid.values.flags.writeable = False
    note_origin(grid.values, Origin((path.resolve(),)))
    return grid


def resampled(grid: Grid, like: Grid) -> np.ndarray:
    """Returns a grid's values at the voxels of another. They are interpolated, and 0 beyond the grid."""
    assert grid.matrix is not None and like.matrix is not None
    shape, by_z = like.values.shape[:3], [2, 1, 0, 3]
    # The rounding lets voxels that coincide keep their values exactly.
    matrix = np.linalg.solve(grid.matrix, like.matrix)[np.ix_(by_z, by_z)].round(9)
    if shape == grid.values.shape[:3] and np.array_equal(matrix, np.eye(4)):
        return grid.values
    from scipy.ndimage import affine_transform

    check_grid_shape((*shape, grid.values.shape[3]))
    channels = np.moveaxis(grid.values, 3, 0)
    moved = [affine_transform(each, matrix, 0, shape, order=1, mode="grid-constant") for each in channels]
    return derived(np.stack(moved, axis=3), grid.values)


def _check_fits(path: Path, shape: tuple[int, ...]) -> None:
    check_grid_shape(shape)
    check_memory(4 * int(np.prod(shape)), f"the grid {path.name}")


def _read_npy(path: Path) -> Grid:
    try:
        mapped = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, TypeError, SyntaxError, TokenError):
        raise InputError("is not a NumPy array of numbers, or is cut short") from None
    check_grid_shape(mapped.shape)
    check_memory(mapped.nbytes, f"the grid {path.name}")
    return Grid(np.load(path))


def _read_vol(path: Path) -> Grid:
    with path.open("rb") as file:
        header = file.read(_VOL_HEADER.size)
        if not header.startswith(b"VOL") or len(header) < _VOL_HEADER.size:
            raise InputError("is not a grid; expected OpenVDB's .vdb, Mitsuba's .vol or NumPy's .npy")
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
