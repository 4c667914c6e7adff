"""Turns a scene's subject under lights, and before a camera, that hold still.

The world's axes stay with the subject, and all else is turned the other way. The picture is the same, and the
cameras' poses and the layers of position then fit one model, which is what a dataset needs.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pathtracer.analysis.bounds import subject_of, world_bounds
from pathtracer.scene.base import Description, Vector, is_real
from pathtracer.scene.camera import Camera
from pathtracer.scene.light import Light
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.motion import Motion, Mover
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import transform

_STILL = Motion()


class Turn(Description):
    """An angle about the vertical through `pivot`, counter-clockwise from above. `speed` is in degrees a second."""

    degrees: float
    speed: float = 0.0
    pivot: Vector | None = None


class Turntable:
    """Applies a frame's `turn`, which is a number of degrees or a dict of the fields of `Turn`."""

    def __init__(self, scene: Scene, value: Any) -> None:
        turn = (
            Turn(**value)
            if isinstance(value, dict)
            else Turn(degrees=float(value) if is_real(value) else value)
        )
        self._scene, self._box = scene, world_bounds(subject_of(scene))
        pivot = np.mean(self._box, axis=0) if turn.pivot is None else np.array(turn.pivot)
        back = transform(translate=pivot, rotate=(0, -turn.degrees % 360, 0))
        self._back = back @ transform(translate=-pivot)
        self._spin = Motion(spin=(0, turn.speed, 0), pivot=pivot) if turn.speed else None

    def scene(self) -> Scene:
        scene = self._scene
        changes: dict[str, Any] = {
            "objects": list(map(self._object, scene.objects)),
            "lights": list(map(self._light, scene.lights)),
        }
        if sky := scene.environment:
            changes["environment"] = sky.replace(orientation=self._back[:3, :3] @ sky.orientation)
        return scene.replace(**changes)

    def camera(self, camera: Camera) -> Camera:
        position, target = (self._back[:3] @ (*point, 1) for point in (camera.position, camera.target))
        up = self._back[:3, :3] @ camera.up
        return camera.replace(position=position, target=target, up=up, motion=self._held(camera.motion))

    def _object(self, item: Object) -> Object:
        if not item.is_subject:
            return item.replace(transform=self._back @ item.transform, motion=self._held(item.motion))
        return item.replace(motion=self._spun(item.motion)) if self._spin else item

    def _light(self, light: Light) -> Light:
        """A light within the subject's box is a part of it, as a lamp's bulb is."""
        position = getattr(light, "position", None)
        if position is not None and (self._box[0] <= position).all() and (position <= self._box[1]).all():
            return light.replace(motion=self._spun(light.motion))
        return light.placed(self._back).replace(motion=self._held(light.motion))

    def _held(self, motion: Mover | None) -> Mover | None:
        return motion and _Carried(motion, self._back, _STILL)

    def _spun(self, motion: Mover | None) -> Mover | None:
        return _Carried(motion, np.eye(4), self._spin) if motion and self._spin else motion or self._spin


@dataclass(frozen=True, eq=False)
class _Carried(Mover):
    """The motion of a thing that has been moved by `placement`, and that `carrier` moves on."""

    own: Mover
    placement: np.ndarray
    carrier: Motion

    def matrix(self, time: float) -> np.ndarray:
        return (
            self.carrier.matrix(time) @ self.placement @ self.own.matrix(time) @ np.linalg.inv(self.placement)
        )

    @property
    def deforms(self) -> bool:
        return self.own.deforms

    def shapes(self, time: float) -> tuple[Mesh, Mesh] | None:
        return self.own.shapes(time)

    def later(self, time: float) -> Self:
        return replace(self, own=self.own.later(time), placement=self.carrier.matrix(time) @ self.placement)

    def key_times(self) -> np.ndarray:
        return self.own.key_times()
