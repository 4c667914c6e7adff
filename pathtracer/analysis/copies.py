"""Numbers the copies that objects' `instances` make, and writes out those that cannot stay in an array."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pathtracer.errors import InputError, some_names
from pathtracer.scene.scene import Object, Scene
from pathtracer.util.memory import check_memory

MAX_WRITTEN_OUT = 2**18  # So many `instances` may be turned into objects for one purpose.
_COPIES_AT_ONCE = 2**13  # Their matrices fit in the processor's cache.
_BYTES_OF_COPY = 500  # Either renderer needs at least this much for each.


class Copies:
    """Gives every copy of every object a row. Row i is the first or only copy of object i; the others follow them all.

    Packed arrays, sweeps and the ids that kernels return all go by these rows.
    """

    def __init__(self, objects: Sequence[Object]) -> None:
        self._objects, self._count = objects, len(objects)
        self.later: dict[
            int, range
        ] = {}  # Each object with `instances` has the rows of all but its first copy.
        for index, item in enumerate(objects):
            if item.instances is not None:
                self.later[index] = range(self._count, self._count + item.copy_count - 1)
                self._count += item.copy_count - 1

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: int) -> Object:
        """Returns the copy in that row, as a plain object."""
        return self._objects[self.owners[row]].copies(self.ranks(row))[0]

    @cached_property
    def owners(self) -> np.ndarray:
        """Gives the index of each row's object."""
        indices = np.arange(len(self._objects), dtype=np.int32)
        return np.append(indices, indices[list(self.later)].repeat(list(map(len, self.later.values()))))

    def ranks(self, rows: Any) -> np.ndarray:
        """Returns the index of each row's copy among the `instances` of its object, which is 0 if that has none."""
        return np.where(rows < len(self._objects), 0, rows + 1 - self._starts[self.owners[rows]])

    @cached_property
    def _starts(self) -> np.ndarray:
        starts = np.zeros(len(self._objects), int)
        starts[list(self.later)] = [rows.start for rows in self.later.values()]
        return starts

    def rows_of(self, index: int) -> list[int]:
        return [index, *self.later.get(index, ())]

    def spread(self, values: Any) -> np.ndarray:
        """Turns a value for each object into one for each row."""
        return np.asarray(values)[self.owners]

    def table(self, values: Any, dtype: Any) -> np.ndarray:
        """Spreads the values into a table for the ids that kernels return: a row plus 1, or 0 for nothing."""
        return np.insert(self.spread(np.array(values, dtype)), 0, 0)

    @property
    def numbers(self) -> np.ndarray:
        """Gives the `table` of each object's index plus 1."""
        return np.insert(self.owners + 1, 0, 0)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yields runs of rows, in order, each with its (n, 4, 4) transforms to the world."""
        firsts = np.array([item.transform for item in self._objects]).reshape(-1, 4, 4)
        for index in self.later:
            firsts[index] = self._objects[index].placements(0)
        yield slice(0, len(firsts)), firsts
        for index, rows in self.later.items():
            for start in range(0, len(rows), _COPIES_AT_ONCE):
                part = rows[start : start + _COPIES_AT_ONCE]
                matrices = self._objects[index].placements(np.s_[1 + start : 1 + start + len(part)])
                yield slice(part.start, part.stop), matrices

    def transforms(self) -> np.ndarray:
        """Returns each row's transform to the world, in a new array."""
        check_memory(len(self) * _BYTES_OF_COPY, f"packing {len(self):,} objects and instances")
        transforms = np.empty((len(self), 4, 4))
        for rows, matrices in self.blocks():
            transforms[rows] = matrices
        return transforms


class WrittenOut(Object):
    """One of the copies of an object with `instances`. All with the same `source`, that object's index, share an id."""

    source: int


def needs_writing_out(item: Object) -> bool:
    """Tells whether it has `instances` that are lights or hold a volume. Each of those has records of its own."""
    if item.instances is None:
        return False
    parts = item.material.parts if item.material else []
    return item.medium is not None or any(
        part.emits or part.is_solid or part.has_subsurface for part in parts
    )


def with_plain_arrays(scene: Scene) -> Scene:
    """Writes out the `instances` that the renderers cannot take as an array."""
    indices = [index for index, item in enumerate(scene.objects) if needs_writing_out(item)]
    return written_out(scene, indices, "that glow, or that hold a solid or a medium,")


def written_out(scene: Scene, indices: Iterable[int], which: str) -> Scene:
    """Turns those objects' `instances` into objects. Each index stays valid, as the later copies go to the end.

    `which` describes them, for the refusal of too many.
    """
    repeated = {index: item for index in indices if (item := scene.objects[index]).instances is not None}
    if not repeated:
        return scene
    check_few(repeated, which)
    objects = list(scene.objects)
    for index, item in repeated.items():
        objects[index], *later = WrittenOut(**dict(item), source=index).copies()
        objects += later
    return scene.replace(objects=objects)


def check_few(objects: dict[int, Object], which: str) -> None:
    """Refuses to make objects of too many instances. The keys are indices in the scene, and `which` describes them."""
    repeated = {index: item for index, item in objects.items() if item.instances is not None}
    if (count := sum(item.copy_count for item in repeated.values())) > MAX_WRITTEN_OUT:
        names = some_names(item.name or f"objects[{index}]" for index, item in repeated.items())
        raise InputError(
            f"instances {which} each become an object, and there are {count:,} ({names}); "
            f"the limit is {MAX_WRITTEN_OUT:,}"
        )


def plain_objects(objects: dict[int, Object], which: str) -> list[Object]:
    """Lists each object's copies in its place. The arguments are as for `check_few`."""
    check_few(objects, which)
    return [copy for item in objects.values() for copy in item.copies()]
