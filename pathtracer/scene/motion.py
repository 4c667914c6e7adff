"""Describes how an object, a camera or a light moves."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, InstanceOf, model_validator

from pathtracer.errors import InputError
from pathtracer.scene.base import Description, Vector
from pathtracer.scene.mesh import Mesh, vertex_attributes
from pathtracer.scene.transform import affine_matrix, nearest_rotation, pseudo_inverse

_MOVED_ATTRIBUTES = ("normals", "tangents")


class Mover(ABC):
    """Moves one part of a scene. Its times count in seconds from the scene's present pose."""

    @abstractmethod
    def matrix(self, time: float) -> np.ndarray:
        """Returns the movement up to `time` in world space. It is applied after the object's transform."""

    @property
    @abstractmethod
    def deforms(self) -> bool:
        """Tells whether it changes the shape of a mesh."""

    @abstractmethod
    def shapes(self, time: float) -> tuple[Mesh, Mesh] | None:
        """Returns the mesh as it is now and as it is at `time`, or None if it deforms no mesh."""

    @abstractmethod
    def later(self, time: float) -> Self:
        """Returns the mover that goes on from the pose at `time`."""

    @abstractmethod
    def key_times(self) -> np.ndarray:
        """Returns the times of the keys, in order. The movement is smooth between them."""

    def following(self, matrix: np.ndarray) -> Self:
        """Returns the mover for the same object after `matrix` has placed it elsewhere."""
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
    """A steady motion, keyframes, or both, in world space.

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
        return Movers([self]).matrices(np.array([time], float))[0, 0]

    @property
    def deforms(self) -> bool:
        return bool(self.meshes)

    def shapes(self, time: float) -> tuple[Mesh, Mesh] | None:
        return (self._shape(self.start), self._shape(self.start + time)) if self.meshes else None

    def later(self, time: float) -> Self:
        return self.model_copy(update={"start": float(self.start + time)})  # The keys need no second check.

    def key_times(self) -> np.ndarray:
        return np.array(self.times) - self.start

    def keyed_transforms(self, times: np.ndarray) -> np.ndarray:
        """Interpolates the `transforms` at these times, which are on the same clock as `start`."""
        first, second, fractions = self._keys_around(times)
        matrices, turns, arcs, stretches = self._factors
        keyed = _blend(matrices[first], matrices[second], fractions[:, None, None])
        between = _rotations(fractions[:, None] * arcs[first])
        keyed[:, :3, :3] = (
            turns[first] @ between @ _blend(stretches[first], stretches[second], fractions[:, None, None])
        )
        return keyed

    @cached_property
    def _factors(self) -> tuple[np.ndarray, ...]:
        """Holds each key's matrix, its rotation, the rotation vector from that to the next key's, and its stretch.

        A key is a rotation after a stretch (Shoemake and Duff, 1992). A mirroring is a stretch along X.
        """
        from scipy.spatial.transform import Rotation

        matrices = np.array(self.transforms)
        mirrors = np.tile(np.eye(3), (len(matrices), 1, 1))
        mirrors[:, 0, 0] = np.sign(np.linalg.det(matrices))
        turns = nearest_rotation(matrices) @ mirrors
        arcs = Rotation.from_matrix(turns.mT @ np.concatenate([turns[1:], turns[-1:]])).as_rotvec()
        return matrices, turns, arcs, turns.mT @ matrices[:, :3, :3]

    def _shape(self, time: float) -> Mesh:
        first, second, fraction = (each.item() for each in self._keys_around(np.array(time)))
        before, after = vertex_attributes(self.meshes[first]), vertex_attributes(self.meshes[second])
        names = before.keys() & after.keys() & {"positions", *_MOVED_ATTRIBUTES}
        blended = {name: _blend(before[name], after[name], fraction) for name in names}
        return self.meshes[first].replace(**blended)

    def _keys_around(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        places = np.interp(times, self.times, np.arange(len(self.times)))
        first = places.astype(int)
        return first, np.minimum(first + 1, len(self.times) - 1), places % 1


class Movers:
    """Evaluates many movers at many times. All that are a `Motion` are evaluated in the same NumPy calls."""

    def __init__(self, movers: Sequence[Mover]) -> None:
        self._movers: Sequence[Any] = movers
        self._is_motion = np.array([isinstance(mover, Motion) for mover in movers], bool)
        self._is_keyed = np.array(
            [isinstance(mover, Motion) and bool(mover.transforms) for mover in movers], bool
        )
        rows = np.flatnonzero(self._is_motion)
        self._steady = np.zeros((len(movers), 10))
        self._inverse_starts = np.zeros((len(movers), 4, 4))
        if len(rows):
            motions = (mover for mover in movers if isinstance(mover, Motion))
            self._steady[rows] = [(*each.velocity, *each.spin, *each.pivot, each.start) for each in motions]
            self._inverse_starts[rows] = pseudo_inverse(self._placements(rows, np.zeros(1))[:, 0])

    def matrices(self, times: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Returns, as (movers, times, 4, 4), the `matrix` of each mover, or of those in `rows`, at each time."""
        rows = np.arange(len(self._movers)) if rows is None else rows
        result = np.empty((len(rows), len(times), 4, 4))
        is_motion = self._is_motion[rows]
        if len(motions := rows[is_motion]):
            result[is_motion] = self._placements(motions, times) @ self._inverse_starts[motions, None]
        if others := [self._movers[row] for row in rows[~is_motion].tolist()]:
            for column, time in enumerate(times.tolist()):  # A file's movers share one pose a time.
                result[~is_motion, column] = [mover.matrix(time) for mover in others]
        return result

    def _placements(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        velocity, spin, pivot, start = np.split(self._steady[rows, None], [3, 6, 9], axis=2)
        times = start + times[:, None]
        steady, keyed = np.tile(np.eye(4), (2, *times.shape[:2], 1, 1))
        if (spins := spin.any(axis=(1, 2))).any():
            steady[spins, :, :3, :3] = _rotations((spin * times)[spins], degrees=True)
        steady[..., :3, 3] = pivot - (steady[..., :3, :3] @ pivot[..., None])[..., 0] + velocity * times
        for index in np.flatnonzero(self._is_keyed[rows]).tolist():
            keyed[index] = self._movers[rows[index]].keyed_transforms(times[index, :, 0])
        return steady @ keyed


def _rotations(vectors: np.ndarray, degrees: bool = False) -> np.ndarray:
    """Turns (..., 3) rotation vectors into matrices."""
    from scipy.spatial.transform import Rotation

    return (
        Rotation.from_rotvec(vectors.reshape(-1, 3), degrees=degrees).as_matrix().reshape(*vectors.shape, 3)
    )


def _blend(first: Any, second: Any, fraction: float | np.ndarray) -> np.ndarray:
    return first + fraction * (second - first)


def as_mover(value: Any) -> Any:
    return Motion(**value) if isinstance(value, dict) else value


OptionalMover = Annotated[InstanceOf[Mover] | None, BeforeValidator(as_mover)]
