"""How an object, a camera or a light moves."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, InstanceOf, model_validator

from pathtracer.errors import InputError
from pathtracer.scene.base import Description, Vector
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import affine_matrix, undoing

_MOVED_ATTRIBUTES = ("normals", "tangents")


class Mover(ABC):
    """Times are seconds from the scene as it stands."""

    @abstractmethod
    def matrix(self, time: float) -> np.ndarray:
        """In world space: it is applied after the object's transform."""

    @abstractmethod
    def shapes(self, time: float) -> tuple[Mesh, Mesh] | None:
        """If it deforms a mesh: that mesh as it stands, and as it is then."""

    @abstractmethod
    def later(self, time: float) -> Self:
        """For what has been moved to that time."""

    @abstractmethod
    def key_times(self) -> np.ndarray:
        """The times of its keys, in order. It moves smoothly between them."""

    def following(self, matrix: np.ndarray) -> Self:
        """For what that matrix has placed elsewhere."""
        return self

    def deformed(self, mesh: Mesh, time: float) -> Mesh:
        if (shapes := self.shapes(time)) is None:
            return mesh
        before, after = shapes
        if len(before.positions) != len(mesh.positions):
            raise InputError(
                f"its motion moves {len(before.positions):,} vertices, but its mesh has {len(mesh.positions):,}"
            )
        turned = {name: rows for name in _MOVED_ATTRIBUTES if (rows := getattr(after, name)) is not None}
        return mesh.replace(positions=mesh.positions - before.positions + after.positions, **turned)


class Motion(Description, Mover):
    """A steady motion, keys, or both. All is in world space.

    `velocity` is in metres a second. `spin` is the axis of a turn about `pivot`, with a length in degrees a second.
    Keys are `transforms` or `meshes`, one for each of the `times`. The object moves as the transforms change, by arcs
    where they turn, and is held before the first and after the last. The scene as it stands is at the time `start`.
    """

    velocity: Vector = (0.0, 0.0, 0.0)
    spin: Vector = (0.0, 0.0, 0.0)
    pivot: Vector = (0.0, 0.0, 0.0)
    times: tuple[float, ...] = ()
    transforms: tuple[Annotated[np.ndarray, BeforeValidator(affine_matrix)], ...] = ()
    meshes: tuple[InstanceOf[Mesh], ...] = ()
    start: float = 0.0

    @model_validator(mode="after")
    def _keyed(self) -> Self:
        if bool(self.times) != bool(self.transforms or self.meshes):
            raise ValueError("`times` and `transforms` or `meshes` go together")
        for name in "transforms", "meshes":
            if len(getattr(self, name)) not in (0, len(self.times)):
                raise ValueError(f"{name}: has {len(getattr(self, name))} keys for {len(self.times)} times")
        if (np.diff(self.times) <= 0).any():
            raise ValueError("times: should increase")
        if len({len(mesh.positions) for mesh in self.meshes}) > 1:
            raise ValueError("meshes: should all have the same count of vertices")
        if not all(np.linalg.det(matrix) for matrix in self.transforms):
            raise ValueError("transforms: should not scale anything to nothing")
        return self

    def matrix(self, time: float) -> np.ndarray:
        return self._placement(self.start + time) @ undoing(self._placement(self.start))

    def shapes(self, time: float) -> tuple[Mesh, Mesh] | None:
        return (self._shape(self.start), self._shape(self.start + time)) if self.meshes else None

    def later(self, time: float) -> Self:
        return self.replace(start=self.start + time)

    def key_times(self) -> np.ndarray:
        return np.array(self.times) - self.start

    def _placement(self, time: float) -> np.ndarray:
        from scipy.spatial.transform import Rotation

        steady, keyed = np.eye(4), np.eye(4)
        steady[:3, :3] = Rotation.from_rotvec(np.multiply(self.spin, time), degrees=True).as_matrix()
        steady[:3, 3] = self.pivot - steady[:3, :3] @ self.pivot + np.multiply(self.velocity, time)
        if self.transforms:
            first, second, share = self._keys_around(time)
            (turn, stretch), (next_turn, next_stretch) = self._factors[first], self._factors[second]
            between = Rotation.from_rotvec(share * Rotation.from_matrix(turn.T @ next_turn).as_rotvec())
            keyed = _blend(self.transforms[first], self.transforms[second], share)
            keyed[:3, :3] = turn @ between.as_matrix() @ _blend(stretch, next_stretch, share)
        return steady @ keyed

    @cached_property
    def _factors(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each key as a rotation after a stretch (Shoemake and Duff, 1992). A mirroring is a stretch along X."""
        factors = []
        for matrix in self.transforms:
            left, _, right = np.linalg.svd(matrix[:3, :3])
            turn = left @ right @ np.diag([np.sign(np.linalg.det(matrix)), 1, 1])
            factors.append((turn, turn.T @ matrix[:3, :3]))
        return factors

    def _shape(self, time: float) -> Mesh:
        first, second, share = self._keys_around(time)
        keys = {
            name: (getattr(self.meshes[first], name), getattr(self.meshes[second], name))
            for name in ("positions", *_MOVED_ATTRIBUTES)
        }
        return self.meshes[first].replace(
            **{name: _blend(a, b, share) for name, (a, b) in keys.items() if a is not None and b is not None}
        )

    def _keys_around(self, time: float) -> tuple[int, int, float]:
        place = float(np.interp(time, self.times, range(len(self.times))))
        return int(place), min(int(place) + 1, len(self.times) - 1), place % 1


def _blend(first: Any, second: Any, share: float) -> np.ndarray:
    return first + share * (second - first)


def as_mover(value: Any) -> Any:
    return Motion(**value) if isinstance(value, dict) else value


OptionalMover = Annotated[InstanceOf[Mover] | None, BeforeValidator(as_mover)]
