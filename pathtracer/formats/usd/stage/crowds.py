"""Joins the many instances of one prototype into arrays, so that each costs a matrix and not an object."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pxr import Usd

from pathtracer.errors import InputError
from pathtracer.formats.usd.copies import check_count
from pathtracer.formats.usd.records import Gprim, Pose

MAX_PRIMS = 10**7
MOST_NAMED = 256  # So many instances that are alike stay objects of their own.


@dataclass
class Crowd:
    """`parts` has each `Gprim`'s index, and its matrix within the instance. `roots` are the instances' matrices."""

    parts: dict[int, np.ndarray]
    roots: list[np.ndarray] = field(default_factory=list)


class Crowds:
    """A key stands for all that decides an instance's look. It has no crowd if its instances cannot be joined."""

    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()
        self.found: dict[Hashable, Crowd | None] = {}

    def is_numerous(self, key: Hashable) -> bool:
        """Counts one more instance."""
        self._counts[key] += 1
        return self._counts[key] > MOST_NAMED

    def apply(self, gprims: list[Gprim]) -> None:
        for crowd in filter(None, self.found.values()):
            check_count(len(crowd.roots))
            roots = np.array(crowd.roots)[:, :3]
            for index, local in crowd.parts.items():
                gprims[index] = gprims[index]._replace(pose=Pose(np.eye(4), roots @ local))


def check_prim_count(stage: Any) -> None:
    """Refuses a stage whose nested instances multiply past the limit, without visiting each."""
    counts: dict[Any, int] = {}

    def count(root: Any) -> int:
        if root not in counts:
            prims = Usd.PrimRange(root)
            counts[root] = sum(count(prim.GetPrototype()) if prim.IsInstance() else 1 for prim in prims)
        return counts[root]

    if stage.GetPrototypes() and count(stage.GetPseudoRoot()) > MAX_PRIMS:
        raise InputError(f"has more than {MAX_PRIMS:,} prims, counting those of every instance")
