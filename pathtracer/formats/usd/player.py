"""Plays a stage's time samples after it has been read, for motion blur and motion vectors."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.usd.calls import ask_stage
from pathtracer.formats.usd.copies import of_copy
from pathtracer.formats.usd.looks import in_working_space
from pathtracer.formats.usd.records import Contents, Place, Pose
from pathtracer.formats.usd.surfaces import Recipe, pieces_of
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.motion import Mover
from pathtracer.scene.transform import pseudo_inverse, without_stretch
from pathtracer.util import confinement

_KEPT_BYTES = 2**28


def primvar_names(recipe: Recipe) -> list[str]:
    return list(dict.fromkeys(name for wanted in recipe.wanted for name in wanted.widths))


class Player:
    """Asks the stage for poses, at times in seconds from the one at which it was read.

    It keeps the answers, and they travel with a pickled scene, so that a cluster's workers do not need the file.
    """

    def __init__(self, contents: Contents) -> None:
        self._source, self._base, self._rate = contents.source, contents.time, contents.codes_per_second
        self._confinement = confinement.present()
        self.places: dict[Place, int] = {}
        self._followed_by_copy: set[Place] = set()
        self._poses: dict[float, list[Pose]] = {}
        self._meshes: dict[tuple[str, Recipe, float], dict[int, Mesh]] = {}
        self._kept_bytes = 0

    def mover(self, place: Place, copy: int | None = None, **fields: Any) -> "PrimMover":
        if copy is not None:
            self._followed_by_copy.add(place)
        return PrimMover(self, self.places.setdefault(place, len(self.places)), copy, **fields)

    def world(self, row: int, copy: int | None, time: float) -> np.ndarray:
        if time not in self._poses:
            # Instances that move as a whole need only their outermost instancer's matrix.
            places = [
                Place(place.instancers[0][0])
                if place.instancers and place not in self._followed_by_copy
                else place
                for place in self.places
            ]
            poses = self._ask("poses", places, self._base + time * self._rate)
            self._keep(sum(array.nbytes for pose in poses for array in pose if array is not None))
            self._poses[time] = poses
        matrix, copies = self._poses[time][row]
        return matrix if copies is None or copy is None else of_copy(matrix, copies[copy])

    def mesh(self, path: str, recipe: Recipe, number: int, time: float) -> Mesh:
        if (key := (path, recipe, time)) not in self._meshes:
            (geometry,) = self._ask(
                "geometries", {path: primvar_names(recipe)}, self._base + time * self._rate
            )
            with omissions.collecting():
                ((pieces, _),) = pieces_of([(in_working_space(geometry), recipe)])
            self._keep(sum(4 * piece.mesh.positions.nbytes for piece in pieces))
            self._meshes[key] = {piece.number: piece.mesh for piece in pieces}
        if number not in self._meshes[key]:
            raise InputError(
                f"{path}: vanishes while it moves; use a shorter shutter, or load it at that time"
            )
        return self._meshes[key][number]

    @cached_property
    def key_times(self) -> list[np.ndarray]:
        return [(codes - self._base) / self._rate for codes in self._ask("key_times", list(self.places))]

    def _ask(self, function: str, *arguments: Any) -> Any:
        """Only the first pose is reported on, so the omissions of this one are dropped."""
        with confinement.confined_to(self._confinement), omissions.collecting():
            return ask_stage(function, self._source, *arguments, self._base)

    def _keep(self, size: int) -> None:
        self._kept_bytes += size
        if self._kept_bytes > _KEPT_BYTES:
            self._poses, self._meshes, self._kept_bytes = {}, {}, size


@dataclass(frozen=True, eq=False)
class PrimMover(Mover):
    """Moves the prim in one `row` of the player's places, or one `copy` of it. `frame` places the whole file.

    If it deforms, `shape` has the path of its geometry, the recipe and the number of its piece.
    """

    player: Player
    row: int
    copy: int | None = None
    is_rigid: bool = False
    shape: tuple[str, Recipe, int] | None = None
    start: float = 0
    frame: np.ndarray = field(default_factory=lambda: np.eye(4))

    def matrix(self, time: float) -> np.ndarray:
        return self._world(self.start + time) @ self._inverse_start if time else np.eye(4)

    @cached_property
    def _inverse_start(self) -> np.ndarray:
        return pseudo_inverse(self._world(self.start))

    def _world(self, time: float) -> np.ndarray:
        world = self.player.world(self.row, self.copy, time)
        return self.frame @ (without_stretch(world) if self.is_rigid else world)

    @property
    def deforms(self) -> bool:
        return self.shape is not None

    def shapes(self, time: float) -> tuple[Mesh, Mesh] | None:
        if self.shape is None:
            return None
        return self.player.mesh(*self.shape, self.start), self.player.mesh(*self.shape, self.start + time)

    def key_times(self) -> np.ndarray:
        return self.player.key_times[self.row] - self.start

    def later(self, time: float) -> Self:
        return replace(self, start=self.start + time)

    def following(self, matrix: np.ndarray) -> Self:
        return replace(self, frame=matrix @ self.frame)
