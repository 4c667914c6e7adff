"""Plays a file's animations after it has been read, for motion blur and motion vectors."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.gltf import schema
from pathtracer.formats.gltf.accessors import read_floats
from pathtracer.formats.gltf.animation import Channel, animated_paths, playing_channels, posed_nodes
from pathtracer.formats.gltf.container import Container, element
from pathtracer.formats.gltf.meshes import Meshes
from pathtracer.formats.gltf.nodes import placed_nodes
from pathtracer.formats.gltf.skins import joint_matrices
from pathtracer.formats.selection import Selection
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.motion import Mover
from pathtracer.scene.scene import Animation
from pathtracer.scene.transform import pseudo_inverse, without_stretch

_KEPT_POSES = 512
_Pose = tuple[list[schema.Node], dict[int, np.ndarray]]


def animations_of(container: Container) -> list[Animation]:
    """Lists the animations with their durations. One that is damaged is refused only when it is played."""
    found = []
    for animation in container.document.animations:
        ends = [0.0]
        for accessor in {keyframes.input for keyframes in animation.samplers}:
            with suppress(InputError):
                ends.append(float(read_floats(container, accessor, "SCALAR").max()))
        found.append(Animation(animation.name, max(ends)))
    return found


class Player:
    """Poses a file's nodes at any time. `worlds` are their matrices as they were read, parents first.

    Only that first pose is reported on: the omissions of the others are collected here, and dropped.
    """

    def __init__(
        self, container: Container, selection: Selection, meshes: Meshes, worlds: dict[int, np.ndarray]
    ) -> None:
        self._selection, self._worlds = selection, worlds
        self._poses: dict[float, _Pose] = {}
        self._moved: set[int] = set()
        self._morphed: set[int] = set()
        self._inputs: dict[int, set[int]] = {}  # Each node has the accessors of its key times.
        self._times: dict[frozenset[int], np.ndarray] = {}
        if not container.document.animations:
            return
        self._container = container.detached()
        self._meshes = meshes
        with omissions.collecting():
            paths = list(animated_paths(container, selection.replace(time=selection.time or 0)))
        for node, path, accessor in paths:
            (self._morphed if path == "weights" else self._moved).add(node)
            self._inputs.setdefault(node, set()).add(accessor)
        for index in worlds:
            if index in self._moved:
                for child in container.document.nodes[index].children:
                    self._moved.add(child)
                    self._inputs.setdefault(child, set()).update(self._inputs[index])

    def mover(self, index: int, part: int | None = None, mesh: Mesh | None = None) -> Mover | None:
        """Returns the mover of a `part` of the node's mesh, or else of its camera or light; None if it is still."""
        if not (self._moved or self._morphed):
            return None
        skin = None if part is None else self._container.document.nodes[index].skin
        joints = () if skin is None else self._container.document.skins[skin].joints
        moves = index in self._moved and skin is None
        deforms = part is not None and (index in self._morphed or not self._moved.isdisjoint(joints))
        if not (moves or deforms):
            return None
        start = self._selection.time or 0
        inputs = frozenset().union(*(self._inputs.get(node, ()) for node in (index, *joints)))
        mover = _NodeMover(self, index if moves else None, part is None, start, self._worlds[index], inputs)
        return replace(mover, part=(index, part), mesh=mesh) if deforms and part is not None else mover

    def finish(self) -> None:
        """Lets go of the file's images, once all its meshes have been read."""
        if self._moved or self._morphed:
            self._meshes = self._meshes.for_another_pose(self._container)

    def times(self, accessors: frozenset[int]) -> np.ndarray:
        """Returns the times that these accessors hold, each once and in order."""
        if accessors not in self._times:
            times = [read_floats(self._container, accessor, "SCALAR")[:, 0] for accessor in accessors]
            self._times[accessors] = np.unique(np.concatenate(times, dtype=np.float64))
        return self._times[accessors]

    def world(self, index: int, time: float) -> np.ndarray:
        return self._pose(time)[1][index]

    def mesh(self, index: int, part: int, time: float) -> Mesh:
        nodes, worlds = self._pose(time)
        with element(nodes, "nodes", index) as node, omissions.collecting():
            assert node.mesh is not None
            joints = None if node.skin is None else joint_matrices(self._container, node.skin, worlds)
            return self._meshes.for_another_pose(self._container).parts(
                node.mesh, node.weights, joints, part
            )[0][0]

    @cached_property
    def _channels(self) -> list[Channel]:
        return playing_channels(self._container, self._selection.replace(time=0))

    def _pose(self, time: float) -> _Pose:
        if time not in self._poses:
            if len(self._poses) == _KEPT_POSES:
                self._poses.clear()
            with omissions.collecting():
                nodes = posed_nodes(self._container, self._channels, time, only_nodes=True)
                worlds = dict(placed_nodes(self._container, nodes, self._selection.gltf_scene))
            self._poses[time] = nodes, worlds
        return self._poses[time]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_channels"} | {"_poses": {}}


@dataclass(frozen=True, eq=False)
class _NodeMover(Mover):
    """Moves one node. In the present pose the `node` has the matrix `world`, and the `part` has that `mesh`.

    `frame` places the whole file. `inputs` are the accessors of the times of the keys that move the node.
    """

    player: Player
    node: int | None
    is_rigid: bool
    start: float
    world: np.ndarray
    inputs: frozenset[int]
    part: tuple[int, int] | None = None
    mesh: Mesh | None = None
    frame: np.ndarray = field(default_factory=lambda: np.eye(4))

    def matrix(self, time: float) -> np.ndarray:
        if self.node is None:
            return np.eye(4)
        return self._placed(self.player.world(self.node, self.start + time)) @ self._inverse_start

    @property
    def deforms(self) -> bool:
        return self.part is not None

    @cached_property
    def _inverse_start(self) -> np.ndarray:
        return pseudo_inverse(self._placed(self.world))

    def _placed(self, world: np.ndarray) -> np.ndarray:
        return self.frame @ (without_stretch(world) if self.is_rigid else world)

    def shapes(self, time: float) -> tuple[Mesh, Mesh] | None:
        return (
            (self.mesh, self.player.mesh(*self.part, self.start + time)) if self.part and self.mesh else None
        )

    def key_times(self) -> np.ndarray:
        return self.player.times(self.inputs) - self.start

    def later(self, time: float) -> Self:
        world = self.world if self.node is None else self.player.world(self.node, self.start + time)
        shapes = self.shapes(time)
        return replace(self, start=self.start + time, world=world, mesh=shapes[1] if shapes else None)

    def following(self, matrix: np.ndarray) -> Self:
        return replace(self, frame=matrix @ self.frame)
