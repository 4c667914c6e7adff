"""Makes a dense array of one grid of an OpenVDB file."""

import mmap
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pathtracer.errors import InputError, located, suggestion, warn
from pathtracer.images.vdb.archive import DAMAGED, Entry, Stream, read_entries, read_heading
from pathtracer.images.vdb.tree import Tree, is_readable


def read_vdb(
    path: Path, name: str, default: str, check_shape: Callable[[tuple[int, ...]], None]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the (z, y, x, channels) values in the box of the active voxels, and the matrix from (x, y, z, 1).

    Without a `name` it reads the only grid, or else the one called `default`. `check_shape` may refuse the array.
    """
    if not path.stat().st_size:
        raise InputError("is empty")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        entries = read_entries(Stream(data))
        entry = _chosen(entries, name, default)
        with located(f"grid '{entry.name}'"), np.errstate(over="ignore", invalid="ignore"):
            heading = read_heading(Stream(data, entry.start))
            owner = next((each for each in entries if each.key == (entry.parent or entry.key)), None)
            if owner is None or owner.parent or owner.tree_type != entry.tree_type:
                raise InputError(DAMAGED)
            stream = Stream(data, owner.start)
            tree = Tree(stream, owner, read_heading(stream).compression)
            place = f"{path.name}: grid '{entry.name}'"
            if (tree.low > tree.high).any():
                warn(f"{place} has no active voxels")
                return np.zeros((1, 1, 1, 1), np.float32), heading.matrix
            check_shape((*(tree.high - tree.low + 1)[::-1].tolist(), tree.channels))
            values = tree.dense()
    if heading.is_level_set:
        warn(f"{place} is a level set; it becomes a density of 1 inside and 0 outside")
        values = (0.5 - values / float(np.cbrt(abs(np.linalg.det(heading.matrix))))).clip(0, 1)
    elif tree.background.any():
        warn(f"{place} has a background that is not 0; it ends at the box of the active voxels")
    if (lowest := values.min()) < 0:
        warn(f"{place} has values down to {lowest:.3g}; those below 0 become 0")
        np.maximum(values, 0, out=values)
    matrix = heading.matrix.copy()
    matrix[:, 3] = heading.matrix @ [*tree.low, 1]
    return values, matrix


def _chosen(entries: list[Entry], name: str, default: str) -> Entry:
    names = [entry.name for entry in entries]
    if not entries:
        raise InputError("has no grids")
    if name and name not in names:
        raise InputError(f"has no grid '{name}'; {suggestion(name, names)}")
    if not name and len(entries) > 1 and not (default and default in names):
        raise InputError(
            f"has the grids {', '.join(names)}; choose one by adding #{names[0]} to the file's name"
        )
    entry = entries[names.index(name or default) if len(entries) > 1 else 0]
    if names.count(entry.name) > 1:
        warn(f"{names.count(entry.name)} grids are named '{entry.name}'; only the first is read")
    if not is_readable(entry):
        raise InputError(
            f"grid '{entry.name}' is a {entry.tree_type:.40}; only floats and their vectors are read"
        )
    return entry
