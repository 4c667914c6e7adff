"""Does work once for things that many objects share, such as a mesh or a material."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

_Result = TypeVar("_Result")


def map_distinct(function: Callable[..., _Result], *columns: Sequence[Any]) -> list[_Result]:
    """Does what `map` does, but calls the function only once for arguments that are the very same objects."""
    ids = [map(id, column) for column in columns]
    keys = list(zip(*ids, strict=True) if len(ids) > 1 else ids[0])
    rows = dict(zip(keys, range(len(keys)), strict=True))
    results = {key: function(*(column[row] for column in columns)) for key, row in rows.items()}
    return [results[key] for key in keys]
