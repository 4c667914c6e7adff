"""Does work once for things that many objects share, such as a mesh or a material."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np

_Result = TypeVar("_Result")
_Item = TypeVar("_Item")


def map_distinct(function: Callable[..., _Result], *columns: Sequence[Any]) -> list[_Result]:
    """Does what `map` does, but calls the function only once for arguments that are the very same objects."""
    ids = [map(id, column) for column in columns]
    keys = list(zip(*ids, strict=True) if len(ids) > 1 else ids[0])
    rows = dict(zip(keys, range(len(keys)), strict=True))
    results = {key: function(*(column[row] for column in columns)) for key, row in rows.items()}
    return [results[key] for key in keys]


@dataclass(frozen=True)
class Shared(Generic[_Item]):
    """A list that may be very long, held as a short list of `values` and the index of each item among those."""

    values: Sequence[_Item]
    indices: np.ndarray

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, row: Any) -> _Item:
        return self.values[self.indices[row]]

    def __iter__(self) -> Iterator[_Item]:
        return map(self.values.__getitem__, self.indices.tolist())

    def runs(self, rows: np.ndarray) -> Iterator[tuple[_Item, np.ndarray]]:
        """Cuts the rows into runs that have the same index, and yields each after its item."""
        edges = np.flatnonzero(np.diff(self.indices[rows], prepend=-1, append=-1)).tolist()
        return ((self[rows[first]], rows[first:end]) for first, end in pairwise(edges))

    def map(self, function: Callable[[_Item], Any], dtype: Any) -> np.ndarray:
        """Returns the function's result for each item, and calls it only once for each that is distinct."""
        return np.array(map_distinct(function, self.values), dtype)[self.indices]
