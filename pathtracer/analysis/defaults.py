"""Fills in what a bare model lacks, and says so."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from pathtracer.analysis.bounds import subject_of, world_bounds
from pathtracer.images.cube_map import latlong_directions
from pathtracer.scene.camera import Camera
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.materials import Lambert
from pathtracer.scene.scene import Scene, outlines

LAMP_OFF = "lamp that is off"  # This names the material of an area light with no intensity.
_VIEW_FROM = np.array([0.35, 0.2, 1.0])
_MARGIN = 1.1
_KEY_LIGHT_FROM = np.array([-0.5, 0.7, 0.6])


def with_defaults(scene: Scene) -> tuple[Scene, list[str]]:
    """Returns the scene with a material on every object and with some light, and notices of what was added."""
    notices = []
    if any(item.material is None and item.medium is not None for item in scene.objects):
        unseen = Lambert(0, opacity=0, name="no surface")
        objects = [
            item.replace(material=unseen) if item.material is None and item.medium is not None else item
            for item in scene.objects
        ]
        scene = scene.replace(objects=objects)
    if bare := sum(item.material is None for item in scene.objects):
        grey, white = Lambert(0.5), Lambert(1)
        objects = [
            item if item.material else item.replace(material=grey if item.mesh.colors is None else white)
            for item in scene.objects
        ]
        staged = sum(item.shadow_catcher and item.material is not None for item in scene.objects)
        scene = scene.replace(objects=objects)
        notices.append(
            f"{bare} of {len(objects) - staged} objects have no material and are Lambert 0.5, or their vertex colours; "
            "to choose another, place the model in a TOML scene or set Object(material=...)"
        )
    if not has_light(scene):
        scene = scene.replace(environment=_studio())
        notices.append(
            "the scene has no light and is lit by a plain studio; choose another with --env (env=)"
        )
    return scene, notices


def has_light(scene: Scene) -> bool:
    """Tells whether the scene has a light of its own, even one that is off. One that has none gets the studio."""
    materials = (item.material for item in scene.objects if item.material)
    media = (scene.medium, *(item.medium for item in scene.objects))
    return (
        scene.environment is not None
        or bool(scene.lights)
        or any(material.emits or material.name == LAMP_OFF for material in materials)
        or any(medium.emits for medium in media if medium)
    )


def kept_dark(scene: Scene) -> Scene:
    """If all of a scene's lights were left out because they are off, gives it a black sky in place of the studio."""
    return scene if has_light(scene) else scene.replace(environment=0)


def is_kept_dark(scene: Scene) -> bool:
    """Tells whether the scene's environment is black, as `kept_dark` leaves it."""
    return scene.environment is not None and not scene.environment.radiance.any()


def framing_camera(scene: Scene, aspect: float, fov: float = 35.0, more: Iterable[np.ndarray] = ()) -> Camera:
    """Returns a camera that sees the whole scene from the front, a little above and to the right.

    It also sees the arrays of points in `more`.
    """
    scene = subject_of(scene)
    low, high = world_bounds(scene)
    centre = (low + high) / 2
    axes = Camera(_VIEW_FROM).axes()
    tangents = np.tan(np.radians(fov / 2)) * np.array([aspect, 1]) / _MARGIN
    distance = np.linalg.norm(high - low) or 1  # From any closer, perspective would distort it.
    for outline in chain(outlines(scene.objects), more):
        points = (outline - centre) @ axes.T
        distance = max(distance, ((np.abs(points[:, :2]) / tangents).max(axis=1) - points[:, 2]).max())
    return Camera(centre - distance * axes[2], centre, fov=fov, aspect=aspect, name="automatic")


def _studio() -> Environment:
    """Returns a grey sky that darkens downward, with one broad key light."""
    directions = latlong_directions(32)
    toward_key = directions @ _KEY_LIGHT_FROM / np.linalg.norm(_KEY_LIGHT_FROM)
    return Environment(0.2 + 0.15 * directions[:, :, 1] + 12 * np.exp(24 * (toward_key - 1)))
