"""Keeps what was worked out from the geometry of some objects, without keeping their meshes alive."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from pathtracer.analysis.things import geometry_digest
from pathtracer.scene.scene import Object

_Result = TypeVar("_Result")


def kept_by_geometry(
    make: Callable[[Sequence[Object]], _Result], most: int
) -> Callable[[Sequence[Object]], _Result]:
    """Wraps `make` so that its `most` recent results serve all objects with the same meshes and transforms."""
    kept: dict[tuple, _Result] = {}

    def find(parts: Sequence[Object]) -> _Result:
        key = tuple((type(o.mesh), geometry_digest(o.mesh), o.transform.tobytes()) for o in parts)
        kept[key] = result = kept.pop(key) if key in kept else make(parts)
        if len(kept) > most:
            del kept[next(iter(kept))]
        return result

    return find
