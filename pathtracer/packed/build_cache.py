"""Keeps the costly steps of packing a scene, for the next scene that has the same inputs to them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from pathtracer.analysis.digest import content_hash
from pathtracer.errors import collecting_warnings, warn
from pathtracer.packed.kernel_reuse import KernelReuse
from pathtracer.scene.mesh import Mesh

_Made = TypeVar("_Made")


class BuildCache:
    def __init__(self) -> None:
        self._last: dict[str, tuple[str, Any, list[str]]] = {}
        self.kernels = KernelReuse()

    def made(self, step: str, inputs: Iterable[Any], make: Callable[[], _Made]) -> _Made:
        """Returns the result of `make`, which is called only if the `inputs` of that step have changed.

        They must be all that it depends on. Its warnings are given again whenever its result is.
        """
        key = content_hash(inputs)
        if step not in self._last or self._last[step][0] != key:
            self._last.pop(step, None)  # This frees its memory first.
            with collecting_warnings() as warnings:
                self._last[step] = key, make(), warnings
        for message in self._last[step][2]:
            warn(message)
        return self._last[step][1]


def as_inputs(meshes: Sequence[Mesh]) -> list[Any]:
    """Lists each distinct mesh once, after an array that says which objects share one."""
    firsts: dict[int, int] = {}
    sharing = np.array([firsts.setdefault(id(mesh), index) for index, mesh in enumerate(meshes)])
    return [sharing, *(meshes[index] for index in firsts.values())]
