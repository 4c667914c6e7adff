"""The options that place and aim a camera."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from pathtracer.analysis.bounds import subject_of, world_bounds
from pathtracer.analysis.defaults import framing_camera
from pathtracer.cli.arguments import numbers, option
from pathtracer.errors import InputError
from pathtracer.options.resolve import choose_camera
from pathtracer.scene.camera import Camera
from pathtracer.scene.motion import Motion
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import Settings
from pathtracer.scene.transform import transform

_LENS = ("fov", "projection", "focal_length", "f_stop", "focus_on")


@dataclass(frozen=True)
class View:
    eye: Annotated[str | None, option("X,Y,Z", "Move the camera here.")] = None
    look_at: Annotated[
        str | None, option("X,Y,Z", "Turn the camera to this. Default: the scene's centre.")
    ] = None
    orbit: Annotated[
        str | None,
        option("AZ,EL[,DIST]", "View it from these degrees, from +Z toward +X and up, and this distance."),
    ] = None
    up: Annotated[str | None, option("X,Y,Z", "The camera's up vector.")] = None
    fov: Annotated[float | None, option("DEGREES", "The camera's vertical field of view.")] = None
    projection: Annotated[
        str | None, option("NAME", "perspective, fisheye, orthographic or equirectangular.")
    ] = None

    focal_length: Annotated[float | None, option("MM", "In place of --fov.")] = None
    sensor_size: Annotated[str | None, option("W,H", "In millimetres. Default: 36,24.")] = None
    f_stop: Annotated[float | None, option("N", "The aperture, for depth of field.")] = None
    focus_on: Annotated[str | None, option("NAME", "The object that is sharp.")] = None

    def camera(self, scene: Scene, chosen: Any, size: tuple[int, int] | None) -> Any:
        """Returns the chosen camera with the flags applied, or `chosen` itself if no flag was given."""
        if all(value is None for value in vars(self).values()):
            return chosen
        if self.eye is not None and self.orbit is not None:
            raise InputError("give --eye or --orbit, not both")
        size = Settings(size=size or scene.settings.size).size
        if self.fov is not None and self.focal_length is not None:
            raise InputError("give --fov or --focal-length, not both")
        lens = {name: value for name in _LENS if (value := getattr(self, name)) is not None}
        if self.sensor_size is not None:
            lens["sensor_size"] = numbers(self.sensor_size.lower().replace("x", ","), "--sensor-size", "W,H")
        scene = subject_of(scene)
        camera = choose_camera(scene, chosen, size).replace(**lens)
        changes: dict[str, Any] = {}
        if self.projection == "orthographic" and "height" not in camera.model_fields_set:
            changes["height"] = 2 * _radius_around(scene, self._pivot(scene))
        if self.orbit is not None:
            azimuth, elevation, *distance = numbers(self.orbit, "--orbit", "AZ,EL[,DIST]")
            reach = distance[0] if distance else _distance_to_see_all(scene, self._pivot(scene), camera, size)
            placed = Camera.orbit(self._pivot(scene), azimuth, elevation, reach)
            changes |= {"position": placed.position, "target": placed.target, "up": placed.up}
        elif self.eye is not None or self.look_at is not None:
            eye = camera.position if self.eye is None else numbers(self.eye, "--eye", "X,Y,Z")
            changes |= {"position": eye, "target": self._pivot(scene), "up": (0, 1, 0)}
        elif chosen is None and not scene.cameras and self.focal_length is not None:
            changes["position"] = framing_camera(
                scene, size[0] / size[1] if size else camera.aspect, _framing_fov(camera)
            ).position
        if "position" in changes:
            changes["motion"] = None
        if self.up is not None:
            changes["up"] = numbers(self.up, "--up", "X,Y,Z")
        return camera.replace(**changes)

    def turntable(
        self, scene: Scene, chosen: Any, size: tuple[int, int] | None, count: int, fps: float
    ) -> list[Camera]:
        """Returns cameras that go once round the vertical through the point to look at. They move if `fps` is not 0."""
        scene = subject_of(scene)
        is_placed = scene.cameras or self.eye is not None or self.orbit is not None
        view = self if is_placed else replace(self, orbit="0,15")
        start = choose_camera(scene, view.camera(scene, chosen, size), size)
        pivot = self._pivot(scene)
        turns = (transform(rotate=(0, 360 * index / count, 0))[:3, :3] for index in range(count))
        return [
            start.replace(
                position=pivot + turn @ (start.position - pivot),
                target=pivot + turn @ (start.target - pivot),
                up=turn @ start.up,
                motion=Motion(spin=(0, 360 * fps / count, 0), pivot=pivot) if fps else None,
            )
            for turn in turns
        ]

    def turns(self, scene: Scene, count: int, fps: float) -> list[dict[str, Any]]:
        """Returns the `turn` of each frame that shows the first of the `turntable`'s cameras what the others see."""
        pivot = self._pivot(subject_of(scene)).tolist()
        return [
            {"degrees": -360 * index / count, "speed": -360 * fps / count, "pivot": pivot}
            for index in range(count)
        ]

    def _pivot(self, scene: Scene) -> np.ndarray:
        if self.look_at is None:
            return np.mean(world_bounds(scene), axis=0)
        return np.array(numbers(self.look_at, "--look-at", "X,Y,Z"))


def _framing_fov(camera: Camera) -> float:
    """Placing a camera takes it as a pinhole, so only the middle of a fisheye's view is counted on."""
    return min(camera.fov, camera.image_circle, 90) if camera.projection == "fisheye" else camera.fov


def _radius_around(scene: Scene, point: np.ndarray) -> float:
    return float(np.linalg.norm(np.abs(world_bounds(scene) - point).max(axis=0))) or 1.0


def _distance_to_see_all(
    scene: Scene, point: np.ndarray, camera: Camera, size: tuple[int, int] | None
) -> float:
    tangent = np.tan(np.radians(_framing_fov(camera) / 2)) * min(
        1, size[0] / size[1] if size else camera.aspect
    )
    return _radius_around(scene, point) / np.sin(np.arctan(tangent))
