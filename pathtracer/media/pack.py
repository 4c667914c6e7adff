"""Packs media. Their voxels have an array of their own, so that a single grid is never copied."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.analysis.volumes import Volume
from pathtracer.compute.records import Heap
from pathtracer.errors import InputError
from pathtracer.media.types import GRID, HOMOGENEOUS, MEDIUM
from pathtracer.scene.medium import GRIDS, Medium

# A cell may be so many mean free paths across, each of which may cost a null collision.
MAX_CELL_DEPTH = 2**14
# A cell has at least the first count of voxels along it, and a grid at most the second count of cells.
_LEAST_CELL, _MOST_CELLS = 4, 64
_CELL_DEPTH = 2  # Cells are made larger as long as they stay within this many mean free paths.
_EMISSION_SAMPLES = 8  # A ray across an emissive grid takes at least so many samples, at the highest density.


class MediumPacker:
    """Volumes that are alike share a record, so that a path may enter by one object and leave by another."""

    def __init__(self, heap: Heap, origin: np.ndarray) -> None:
        self._heap, self._origin = heap, origin
        self._addresses: dict[Any, int] = {}
        self.records: dict[int, np.ndarray] = {}  # The keys are their addresses.
        self._grids: dict[int, tuple[int, np.ndarray]] = {}
        self._cells: dict[tuple[int, int, bool], tuple[int, tuple[int, ...]]] = {}
        self.vacuum = heap.add(vacuum := np.zeros((), MEDIUM))
        vacuum["held_out"] = self.vacuum

    def voxels(self) -> np.ndarray:
        grids = [grid.ravel() for _, grid in self._grids.values()]
        return grids[0] if len(grids) == 1 else np.concatenate([np.zeros(0, np.float32), *grids])

    def add(
        self,
        volume: Volume,
        is_lit: bool = True,
        motion: int = 0,
        transform: Any = None,
        is_light: bool = False,
    ) -> int:
        """Returns the address of a volume's MEDIUM record. One that `is_light` is not shared with other objects.

        A volume whose object moves needs the address of that `motion`, and the `transform` at its start.
        """
        medium = volume.medium
        if not (medium.extinction.any() or medium.emits):
            return self.vacuum
        motion *= volume.box is not None
        key = _key(volume), motion, is_light and (volume.object,)
        if key not in self._addresses:
            record = self._record(volume)
            if motion and volume.box is not None:
                box = np.linalg.solve(transform, volume.box)
                record["to_box"], record["corner"] = np.linalg.inv(box[:3, :3]).T, box[:3, 3]
                record["motion"] = motion
            record["held_out"] = self._heap.add(_held_out(record))
            self._addresses[key] = self._heap.add(record)
            self.records[self._addresses[key]] = record
        address = self._addresses[key]
        properties = self.records[address]["properties"]
        properties["is_lit"] |= is_lit
        is_plain = not (properties["is_lit"] or properties["is_bounded"] or medium.emits)
        properties["is_short"] = is_plain and medium.extinction.all()
        return address

    def _record(self, volume: Volume) -> np.ndarray:
        medium, record = volume.medium, np.zeros((), MEDIUM)
        properties = record["properties"]
        properties["kind"] = HOMOGENEOUS if medium.density is None else GRID
        for name in ("extinction", "scattering", "anisotropy", "emits"):
            properties[name] = getattr(medium, name)
        properties["is_subsurface"] = volume.is_subsurface
        properties["is_endless"] = volume.object is None and volume.box is None
        record["emission"] = medium.emission
        if volume.box is not None:
            properties["is_bounded"] = True
            record["to_box"] = np.linalg.inv(volume.box[:3, :3]).T
            record["corner"] = volume.box[:3, 3] - self._origin
            if medium.density is not None:
                self._fill_grid(record, medium, medium.density, np.linalg.norm(volume.box[:3, :3], axis=0))
        return record

    def _fill_grid(self, record: np.ndarray, medium: Medium, grid: np.ndarray, sides: np.ndarray) -> None:
        size = np.array(grid.shape[2::-1])
        peak = float(grid.max()) or 1
        rate = max(medium.extinction.max(), medium.emits * _EMISSION_SAMPLES / (peak * sides.max()))
        voxel_depth = rate * peak * np.linalg.norm(sides / size)
        step = max(_LEAST_CELL, -(-size.max() // _MOST_CELLS))
        while step < size.max() and 2 * step * voxel_depth <= _CELL_DEPTH:
            step *= 2
        if (depth := rate * peak * np.linalg.norm(sides / size * np.minimum(step, size))) > MAX_CELL_DEPTH:
            raise InputError(
                f"the medium '{medium.name}' is too dense for its grid: {step} voxels are up to {depth:.3g} mean free "
                f"paths deep, and the limit is {MAX_CELL_DEPTH:,}; scale it down, or make it homogeneous"
            )
        self._point_to(record, grid, medium, medium.fades)
        for name, fades in ("emission_scale", medium.fades), ("scattering_scale", False):
            if (scale := getattr(medium, name)) is not None:
                holder = np.zeros((), MEDIUM)
                self._point_to(holder, scale, medium, fades)
                record[name] = self._heap.add(holder)
        if (key := (grid.ctypes.data, int(step), medium.fades)) not in self._cells:
            ranges = cell_ranges(grid, int(step), medium.fades)
            self._cells[key] = self._heap.add(ranges), ranges.shape[2::-1]
        record["cells"], record["cell_counts"] = self._cells[key]
        record["cell_scale"], record["rate"] = size / step, rate

    def _point_to(self, record: np.ndarray, grid: np.ndarray, medium: Medium, fades: bool) -> None:
        """Fills in the fields that `grid.density_at` reads."""
        start = sum(other.size for _, other in self._grids.values())
        record["voxels"] = self._grids.setdefault(grid.ctypes.data, (start, grid))[0]
        record["size"], record["channels"], record["fades"] = grid.shape[2::-1], grid.shape[3], fades
        record["span"], record["inset"] = record["size"], 0.5
        if medium.vertex_centered:
            record["span"], record["inset"] = record["size"] - 1, 0
        record["is_nearest"] = medium.filter == "nearest"


def _held_out(record: np.ndarray) -> np.ndarray:
    """Makes a medium that scatters all that this one stops, so that its collisions weigh as much as it hides."""
    held = record.copy()
    properties = held["properties"]
    properties["scattering"], properties["is_holdout"] = properties["extinction"], True
    properties["emits"] = held["emission"] = held["scattering_scale"] = 0
    return held


def _key(volume: Volume) -> tuple[Any, ...]:
    """Returns a key that is equal for volumes which differ only by the rounding of their boxes."""
    medium, box = volume.medium, volume.box
    place = None if box is None else (np.float32(np.abs(box).max()), *(box / np.abs(box).max()).round(7).flat)
    arrays = (getattr(medium, name) for name in GRIDS)
    grids = tuple(None if grid is None else (grid.ctypes.data, grid.shape) for grid in arrays)
    layout = medium.density is not None and (medium.filter, medium.fades, medium.vertex_centered)
    coefficients = medium.absorption, medium.scattering, medium.emission, medium.anisotropy
    return coefficients, grids, layout, place, volume.is_subsurface, volume.object is None


def cell_extremes(grid: np.ndarray, steps: Any, reduce: Callable[..., np.ndarray]) -> np.ndarray:
    """Reduces all channels of each cell, which is so many voxels along z, y and x.

    That includes a voxel past each side, which interpolation reaches.
    """
    for axis, step in enumerate(steps):
        along = np.moveaxis(grid, axis, 0)
        firsts = np.arange(0, len(along), step)
        spans = [along[max(int(first) - 1, 0) : math.ceil(first + step) + 1] for first in firsts]
        grid = np.stack([reduce(span, axis=0) for span in spans], axis)
    return reduce(grid, axis=3)


def cell_ranges(grid: np.ndarray, step: int, fades: bool) -> np.ndarray:
    """Returns the least and the greatest density in each cell, as (z, y, x, 2)."""
    least, most = (cell_extremes(grid, [step] * 3, reduce) for reduce in (np.min, np.max))
    if fades:
        least = np.pad(least[1:-1, 1:-1, 1:-1], 1)[tuple(map(slice, most.shape))]
    return np.stack([least, most], axis=3)
