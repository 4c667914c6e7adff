"""What moves while a shutter is open, as evenly spaced keys with straight lines between them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pathtracer.analysis.copies import Copies, check_few
from pathtracer.analysis.digest import content_hash, scene_hash
from pathtracer.errors import InputError, located, some_names
from pathtracer.scene.base import MAX_COORDINATE
from pathtracer.scene.camera import Camera
from pathtracer.scene.light import Light
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.motion import Mover, Movers
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import box_corners, may_be_squashed, transform
from pathtracer.shapes import box as unit_box

MOST_SEGMENTS, _MOST_SHAPES = 256, 32
# These are distances of the lines from the motion, over the object's size.
_CLOSE, _STILL, _COARSE = 3e-4, 1e-9, 1e-2
_PROBES = np.append(np.arange(1, 16) * (np.sqrt(5) - 1) / 2 % 1, 1)  # No periodic motion hides from these.
_BETWEEN_KEYS = np.array([0, 1 / 3, 2 / 3, 0.999])  # These show a cubic curve, and a step at the next key.
_CLOSE_AT_KEYS = 3e-3
# This bounds a transform's least stretch over its largest, since float32 must invert it.
_MOST_SQUASHED = 1e-3
_POINTS_AT_ONCE = 2**17
_CUBE = unit_box()


@dataclass(frozen=True)
class Sweep:
    """An object's transforms, and its meshes if it deforms. Each list spans the whole shutter."""

    transforms: np.ndarray
    meshes: tuple[Mesh, ...]
    bounds: np.ndarray
    is_coarse: bool


@dataclass(frozen=True)
class SweptScene:
    """`scene` is at the shutter's opening.

    `sweeps` go by the indices of what moves, among the rows of `Copies` and then the lights.
    """

    scene: Scene
    sweeps: dict[int, Sweep]
    warnings: tuple[str, ...]

    @functools.cached_property
    def hash(self) -> str:
        keys = (
            part for index, sweep in self.sweeps.items() for part in (index, sweep.transforms, *sweep.meshes)
        )
        return content_hash([scene_hash(self.scene), *keys])


class _Shape(NamedTuple):
    """An object's meshes, if it deforms, with how far they stray; and the corners of a box around all of them."""

    meshes: tuple[Mesh, ...]
    error: float
    box: np.ndarray


class _Probes(NamedTuple):
    """Probes at a mover's own keys and between them, so that no brief motion is missed.

    They lie at these `fractions` of the shutter. `spans` are the lengths of the spans between keys that hold them.
    """

    fractions: np.ndarray
    spans: np.ndarray

    @classmethod
    def of(cls, mover: Mover, shutter: float) -> "_Probes":
        fractions = mover.key_times() / shutter
        if not (len(fractions) and len(fractions := fractions[(fractions > 0) & (fractions < 1)])):
            return cls(fractions, fractions)
        starts, spans = np.append(0, fractions), np.diff([0, *fractions, 1])
        return cls(
            (starts[:, None] + spans[:, None] * _BETWEEN_KEYS).ravel(), spans.repeat(len(_BETWEEN_KEYS))
        )


def swept(scene: Scene, shutter: float) -> SweptScene:
    scene = scene.at(0)
    copies = Copies(scene.objects)
    count, owners = len(copies), copies.owners
    moving = {index: item for index, item in enumerate(scene.objects) if item.motion}
    check_few(moving, "that move while the shutter is open")
    objects = dict(enumerate(map(_carrier_of, scene.lights), count))
    for index, item in moving.items():
        objects.update(zip(copies.rows_of(index), item.copies(), strict=True))
    objects = dict(sorted(objects.items()))

    def owner(row: int) -> int:
        return int(owners[row]) if row < count else row - count + len(scene.objects)

    boxes: dict[int, np.ndarray] = {}
    shapes: dict[int, _Shape] = {}
    alike: dict[bytes, tuple[_Probes, list[int]]] = {}  # Objects with the same probes are followed together.
    for index, item in objects.items():
        if item.motion:
            probes = _Probes.of(item.motion, shutter)
            alike.setdefault(probes.fractions.tobytes(), (probes, []))[1].append(index)
            if id(item.mesh) not in boxes:
                boxes[id(item.mesh)] = box_corners(item.mesh.bounds)
            shapes[index] = _Shape((), 0, boxes[id(item.mesh)])
            if len(scene.objects) <= index < count:
                shapes[index] = shapes[owner(index)]
            elif item.motion.deforms and index < count:
                with located(_place(index, item)):
                    shapes[index] = _deformed(item.mesh, item.motion, shapes[index].box, probes, shutter)
    found: dict[int, Sweep] = {}
    for probes, indices in alike.values():
        step = max(_POINTS_AT_ONCE // (8 * (len(_PROBES) + len(probes.fractions))), 1)
        for start in range(0, len(indices), step):
            part = indices[start : start + step]
            rows = _sweeps([objects[i] for i in part], [shapes[i] for i in part], probes, shutter)
            found |= {part[row]: sweep for row, sweep in rows}
    sweeps = {i: found[i] for i in sorted(found) if i < count or _changes(scene.lights[i - count], found[i])}
    plain = list(scene.objects)
    for index, sweep in sweeps.items():
        if not np.abs(sweep.bounds).max() <= MAX_COORDINATE:
            raise InputError(
                f"{_place(owner(index), objects[index])}: moves past the limit of {MAX_COORDINATE:g} m from the origin"
            )
        if index < count and isinstance((item := plain[owner(index)]).mesh, ExactSphere):
            plain[owner(index)] = item.replace(mesh=item.mesh.plain)
    return SweptScene(scene.replace(objects=plain), sweeps, tuple(_warnings(objects, sweeps, owner)))


def _carrier_of(light: Light) -> Object:
    """A unit cube around the light, whose sweep says where the light is and how it has turned."""
    place = transform(translate=getattr(light, "position", (0, 0, 0)))
    return Object(_CUBE, transform=place, name=light.name or light.kind, motion=light.motion)


def _changes(light: Light, sweep: Sweep) -> bool:
    """Moving a distant light, or turning a point light without a profile, changes nothing."""
    is_even = light.kind == "point" and not getattr(light, "profile", None)
    varies = np.ptp(sweep.transforms[:, :3], axis=0) > _STILL
    return bool((varies[:, 3].any() and not light.is_distant) or (varies[:, :3].any() and not is_even))


def _place(index: int, item: Object) -> str:
    return f"objects[{index}] '{item.name}'"


def camera_keys(camera: Camera, shutter: float) -> np.ndarray | None:
    """Returns the camera's axes and position at each key, as (keys, 4, 3), or None if it holds still."""
    if not (camera.motion and shutter):
        return None

    def pose(time: float) -> np.ndarray:
        moved = camera.at(time)
        return np.vstack([moved.axes(), moved.position])

    reach = np.array([[1], [1], [1], [np.linalg.norm(np.subtract(camera.target, camera.position))]])
    keys, _ = _keys(
        pose, lambda key: key / reach, 1, _Probes.of(camera.motion, shutter), shutter, MOST_SEGMENTS
    )
    return np.array(keys) if keys else None


def _deformed(mesh: Mesh, mover: Mover, box: np.ndarray, probes: _Probes, shutter: float) -> _Shape:
    size = np.ptp(box, axis=0).max()
    meshes, error = _keys(
        functools.partial(mover.deformed, mesh),
        lambda key: key.positions,
        size,
        probes,
        shutter,
        _MOST_SHAPES,
    )
    box = box_corners(np.concatenate([box, *(box_corners(key.positions) for key in meshes)]))
    return _Shape(tuple(meshes), error, box)


def _sweeps(
    objects: list[Object], shapes: list[_Shape], probes: _Probes, shutter: float
) -> Iterator[tuple[int, Sweep]]:
    """Yields the sweep of each object that does not hold still, with its place in the list."""
    movers = Movers([item.motion for item in objects if item.motion])
    transforms = np.array([item.transform for item in objects])[:, None]
    boxes = np.array([shape.box.T for shape in shapes])[:, None]

    def matrices(rows: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        return movers.matrices(fractions * shutter, rows) @ transforms[rows]

    def corners(rows: np.ndarray | slice, keys: np.ndarray) -> np.ndarray:
        return keys[..., :3, :3] @ boxes[rows] + keys[..., :3, 3:]

    def points(rows: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        return corners(rows, matrices(rows, fractions)).reshape(len(rows), len(fractions), -1)

    sizes = np.ptp(corners(slice(None), transforms), axis=3).max(axis=(1, 2))
    counts, errors = _segments(points, sizes, probes, MOST_SEGMENTS)
    is_swept = (counts > 0) | [bool(shape.meshes) for shape in shapes]
    for count in set(counts[is_swept].tolist()):
        rows = np.flatnonzero(is_swept & (counts == count))
        keys = matrices(rows, np.arange(count + 1) / count) if count else transforms[rows].repeat(2, axis=1)
        reached = corners(rows, _make_invertible(keys))
        bounds = np.stack([reached.min(axis=(1, 3)), reached.max(axis=(1, 3))], axis=1)
        for row, own_keys, own_bounds in zip(rows.tolist(), keys, bounds, strict=True):
            is_coarse = max(errors[row], shapes[row].error) > _COARSE
            yield row, Sweep(own_keys, shapes[row].meshes, own_bounds, is_coarse)


def _keys(
    key_at: Callable[[float], Any],
    points_of: Callable[[Any], np.ndarray],
    size: float,
    probes: _Probes,
    shutter: float,
    most: int,
) -> tuple[list[Any], float]:
    """Returns the keys that `_segments` asks for, and how far they stray. Each key is made once, as that is costly."""
    key = functools.cache(lambda fraction: key_at(fraction * shutter))

    def points(_: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        return np.array([[points_of(key(fraction)).ravel() for fraction in fractions.tolist()]])

    (count,), (error,) = _segments(points, np.array([size]), probes, most)
    return [key(index / int(count)) for index in range(count + 1) if count], error


def _segments(
    points: Callable[[np.ndarray, np.ndarray], np.ndarray], sizes: np.ndarray, probes: _Probes, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each thing, the fewest segments that keep its points close to their paths, and how far they then stray.

    A thing that holds still has none. `points` takes the indices of some things and fractions of the shutter, and gives
    an array of (things, fractions, coordinates).
    """
    everything, sizes = np.arange(len(sizes)), np.maximum(sizes, 1e-30)[:, None]
    fractions = np.append(_PROBES, probes.fractions)
    limits = np.repeat([_CLOSE, _CLOSE_AT_KEYS], [len(_PROBES), len(probes.fractions)])
    start = points(everything, np.zeros(1))
    step = max(3 * _POINTS_AT_ONCE // start.size, 1)
    parts = [slice(first, first + step) for first in range(0, len(fractions), step)]
    paths = [points(everything, fractions[part]) for part in parts]
    distances = np.hstack([np.abs(path - start).max(axis=2) for path in paths])
    rows = np.flatnonzero(~(distances <= _STILL * sizes).all(axis=1))
    counts, errors = np.zeros(len(sizes), int), np.zeros(len(sizes))
    segments = 1
    while len(rows):
        strays = np.zeros((len(rows), len(fractions)))
        for part, path in zip(parts, paths, strict=True):
            before, along = np.divmod(fractions[part] * segments, 1)
            ends, columns = np.unique([before, np.minimum(before + 1, segments)], return_inverse=True)
            first, second = points(rows, ends / segments)[:, columns.reshape(2, -1)].swapaxes(0, 1)
            lines = first + along[:, None] * (second - first)
            strays[:, part] = np.abs(lines - path[rows]).max(axis=2) / sizes[rows]
            if not (is_done := (strays <= limits).all(axis=1) | (segments >= most)).any():
                break
        # A corner is cut only during one segment, so its error counts by how long that lasts.
        at_keys = strays[:, len(_PROBES) :] @ np.minimum(probes.spans, 1 / segments) / len(_BETWEEN_KEYS)
        counts[rows], errors[rows] = segments, np.maximum(at_keys, strays[:, : len(_PROBES)].max(axis=1))
        rows, segments = rows[~is_done], 2 * segments
    return counts, errors


def _make_invertible(transforms: np.ndarray) -> np.ndarray:
    """Changes the array in place, and returns it."""
    linear = transforms[..., :3, :3]
    doubtful = may_be_squashed(linear, _MOST_SQUASHED)
    left, stretches, right = np.linalg.svd(linear[doubtful])
    least = _MOST_SQUASHED * stretches[:, :1]
    is_squashed = (stretches < least).any(axis=1)[:, None, None]
    linear[doubtful] = np.where(
        is_squashed, (left * np.maximum(stretches, least)[:, None]) @ right, linear[doubtful]
    )
    return transforms


def _warnings(
    objects: dict[int, Object], sweeps: dict[int, Sweep], owner: Callable[[int], int]
) -> Iterator[str]:
    def names(indices: list[int]) -> str:
        return some_names(objects[index].name or f"objects[{owner(index)}]" for index in indices)

    if coarse := [index for index, sweep in sweeps.items() if sweep.is_coarse]:
        yield f"the motion of {names(coarse)} is too fast or too abrupt to follow closely; shorten the shutter"
    media = {index: objects[index].medium for index, sweep in sweeps.items() if sweep.meshes}
    if grids := [
        i for i, medium in media.items() if medium and medium.density is not None and not medium.bounds
    ]:
        yield f"the grid in {names(grids)} keeps its size while the mesh around it deforms; give it bounds"
