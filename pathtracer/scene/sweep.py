"""What moves while a shutter is open, as evenly spaced keys with straight lines between them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pathtracer.errors import InputError, located, some_names
from pathtracer.scene.base import MAX_COORDINATE
from pathtracer.scene.camera import Camera
from pathtracer.scene.digest import content_hash, scene_hash
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.motion import Mover
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import box_corners, transform_points

MOST_SEGMENTS, _MOST_SHAPES = 256, 32
_CLOSE, _STILL, _COARSE = 3e-4, 1e-9, 1e-2  # how far the lines stray from the motion, over its object's size
_PROBES = np.append(np.arange(1, 16) * (np.sqrt(5) - 1) / 2 % 1, 1)  # no periodic motion hides from these
_BETWEEN_KEYS = np.array([0, 1 / 3, 2 / 3, 0.999])  # these show a cubic curve, and a step at the next key
_CLOSE_AT_KEYS = 3e-3
_MOST_SQUASHED = 1e-3  # a transform's least stretch, over its largest: its inverse is found in float32


@dataclass(frozen=True)
class Sweep:
    """An object's transforms, and its meshes if it deforms. Each list spans the whole shutter."""

    transforms: np.ndarray
    meshes: tuple[Mesh, ...]
    bounds: np.ndarray
    is_coarse: bool


@dataclass(frozen=True)
class SweptScene:
    """`scene` is at the shutter's opening. `sweeps` go by the indices of the objects that move."""

    scene: Scene
    sweeps: dict[int, Sweep]
    warnings: tuple[str, ...]

    @functools.cached_property
    def hash(self) -> str:
        keys = (
            part for index, sweep in self.sweeps.items() for part in (index, sweep.transforms, *sweep.meshes)
        )
        return content_hash([scene_hash(self.scene), *keys])


def swept(scene: Scene, shutter: float) -> SweptScene:
    scene, sweeps = scene.at(0), {}
    objects = list(scene.objects)
    for index, item in enumerate(objects):
        with located(f"objects[{index}] '{item.name}'"):
            if item.motion and (sweep := _sweep(item, shutter)):
                sweeps[index] = sweep
                objects[index] = item.replace(mesh=item.mesh.plain)
    scene = scene.replace(objects=objects)
    return SweptScene(scene, sweeps, tuple(_warnings(scene, sweeps, shutter)))


def camera_keys(camera: Camera, shutter: float) -> np.ndarray | None:
    """(keys, 4, 3): its axes and its position. None if it holds still."""
    if not (camera.motion and shutter):
        return None

    def pose(time: float) -> np.ndarray:
        moved = camera.at(time)
        return np.vstack([moved.axes(), moved.position])

    reach = np.array([[1], [1], [1], [np.linalg.norm(np.subtract(camera.target, camera.position))]])
    keys, _ = _keys(pose, lambda key: key / reach, 1, camera.motion, shutter, MOST_SEGMENTS)
    return np.array(keys) if keys else None


def _sweep(item: Object, shutter: float) -> Sweep | None:
    mover = item.motion
    assert mover
    box = box_corners(item.mesh.positions)
    meshes, shape_error = _keys(
        lambda time: mover.deformed(item.mesh, time),
        lambda mesh: mesh.positions,
        np.ptp(box, axis=0).max(),
        mover,
        shutter,
        _MOST_SHAPES,
    )
    box = box_corners(np.concatenate([box, *(box_corners(mesh.positions) for mesh in meshes)]))
    matrices, error = _keys(
        lambda time: mover.matrix(time) @ item.transform,
        lambda matrix: transform_points(matrix, box),
        np.ptp(transform_points(item.transform, box), axis=0).max(),
        mover,
        shutter,
        MOST_SEGMENTS,
    )
    if not (meshes or matrices):
        return None
    transforms = _invertible(np.array(matrices or [item.transform] * 2))
    corners = np.concatenate([transform_points(matrix, box) for matrix in transforms])
    if not np.abs(corners).max() <= MAX_COORDINATE:
        raise InputError(f"moves past the limit of {MAX_COORDINATE:g} m from the origin")
    bounds = np.array([corners.min(axis=0), corners.max(axis=0)])
    return Sweep(transforms, tuple(meshes), bounds, max(error, shape_error) > _COARSE)


def _key_probes(mover: Mover, shutter: float) -> tuple[np.ndarray, np.ndarray]:
    """Probes at the mover's own keys and between them, so that no brief motion is missed.

    Returns the shares of the shutter at which they lie, and the length of the span between keys that holds each.
    """
    shares = mover.key_times() / shutter
    if not len(shares := shares[(shares > 0) & (shares < 1)]):
        return shares, shares
    starts, spans = np.append(0, shares), np.diff([0, *shares, 1])
    return (starts[:, None] + spans[:, None] * _BETWEEN_KEYS).ravel(), spans.repeat(len(_BETWEEN_KEYS))


def _keys(
    key_at: Callable[[float], Any],
    points_of: Callable[[Any], Any],
    size: float,
    mover: Mover,
    shutter: float,
    most: int,
) -> tuple[list[Any], float]:
    """As few as keep the points close to their paths, and none if they hold still; and how far they stray."""
    key = functools.cache(lambda share: key_at(share * shutter))
    points = functools.cache(lambda share: points_of(key(share)))
    size = max(size, 1e-30)
    probes, spans = _key_probes(mover, shutter)
    if all(np.abs(points(probe) - points(0.0)).max() <= _STILL * size for probe in (*_PROBES, *probes)):
        return [], 0

    def straying(probe: float, segments: int) -> float:
        segment, share = divmod(probe * segments, 1)
        first, second = points(segment / segments), points(min(segment + 1, segments) / segments)
        return np.abs(first + share * (second - first) - points(probe)).max() / size

    def is_close(segments: int) -> bool:
        return all(straying(probe, segments) <= _CLOSE for probe in _PROBES) and all(
            straying(probe, segments) <= _CLOSE_AT_KEYS for probe in probes
        )

    segments = 1
    while segments < most and not is_close(segments):
        segments *= 2
    # A corner is cut only during one segment, so its error counts by how long that lasts.
    at_keys = (
        np.minimum(spans, 1 / segments) @ [straying(probe, segments) for probe in probes] / len(_BETWEEN_KEYS)
    )
    error = max(at_keys, *(straying(probe, segments) for probe in _PROBES))
    return [key(index / segments) for index in range(segments + 1)], error


def _invertible(transforms: np.ndarray) -> np.ndarray:
    left, stretches, right = np.linalg.svd(transforms[:, :3, :3])
    least = _MOST_SQUASHED * stretches[:, :1]
    is_squashed = (stretches < least).any(axis=1)
    transforms[is_squashed, :3, :3] = ((left * np.maximum(stretches, least)[:, None]) @ right)[is_squashed]
    return transforms


def _moves(mover: Mover, shutter: float) -> bool:
    probes = *_PROBES, *_key_probes(mover, shutter)[0]
    return not all(np.allclose(mover.matrix(probe * shutter), np.eye(4)) for probe in probes)


def _warnings(scene: Scene, sweeps: dict[int, Sweep], shutter: float) -> Iterator[str]:
    def names(indices: list[int]) -> str:
        return some_names(scene.objects[index].name or f"objects[{index}]" for index in indices)

    if coarse := [index for index, sweep in sweeps.items() if sweep.is_coarse]:
        yield f"the motion of {names(coarse)} is too fast or too abrupt to follow closely; shorten the shutter"
    media = {index: scene.objects[index].medium for index in sweeps}
    if grids := [index for index, medium in media.items() if medium and medium.density is not None]:
        yield f"the grid in {names(grids)} stays where the shutter opens, while its boundary moves"
    if lights := [
        light.name or f"lights[{index}]"
        for index, light in enumerate(scene.lights)
        if light.motion and _moves(light.motion, shutter)
    ]:
        yield (
            f"punctual lights stay where the shutter opens ({some_names(lights)}); "
            "to blur a light, make it an emissive object"
        )
