"""Works out version 1 of a scene's hash and of a frame's key, to compare them with stored ones."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pathtracer.analysis.defaults import with_defaults
from pathtracer.analysis.digest import Hasher, content_hash
from pathtracer.analysis.displacement import displaced
from pathtracer.analysis.doubles import single_faced
from pathtracer.analysis.labels import in_parts, material_labels, object_ids, object_labels
from pathtracer.analysis.sweep import camera_keys, swept
from pathtracer.errors import warn
from pathtracer.images.atlas import Atlas
from pathtracer.images.pixels import MAX_PIXELS
from pathtracer.migration.polygons import with_released_meshes
from pathtracer.options.aovs import CRYPTOMATTE, MOTION_AOVS
from pathtracer.options.path import Options
from pathtracer.scene.material import Material
from pathtracer.scene.scene import Scene
from pathtracer.scene.texture import Texture

_PROBED_FRACTIONS = (0.146, 0.382, 0.764, 1, -1)  # A key held the scene at these fractions of a span of time.
_RECUT = (
    "an earlier release cut this scene's concave faces into other triangles, which shows if one is not flat"
)
_UNCHECKED = (
    "an earlier release recorded the methods and the plain constants of your BSDF's class, which are unchanged, "
    "but no other value that they name; render afresh if you have changed one"
)


def is_released_hash(stored: str, scene: Scene, options: Options, displace: int) -> bool:
    """Whether an image's `scene_hash` is of this scene, which has not yet been displaced or given defaults."""
    return _matches(scene, lambda each: _scene_hash(each, options, displace) == stored)


def is_released_key(stored: str, scene: Scene, options: Options, displace: int, display: tuple) -> bool:
    """Whether a manifest's `key` is of this frame. `display` has its exposure, tone map and bloom."""
    if "object_id" in options.aovs and object_ids(scene) != object_ids(in_parts(scene)):
        return False  # The releases gave an id to each part of a thing, so that layer is out of date.
    return _matches(scene, lambda each: stored in _frame_keys(each, options, displace, *display))


def _matches(scene: Scene, is_match: Callable[[Scene], bool]) -> bool:
    if not is_match(scene):
        released = with_released_meshes(scene)
        if released is scene or not is_match(released):
            return False
        warn(_RECUT)
    if any(part.is_custom() for item in scene.objects if item.material for part in item.material.parts):
        warn(_UNCHECKED)
    return True


def _scene_hash(scene: Scene, options: Options, displace: int) -> str | None:
    scene, hasher = with_defaults(displaced(single_faced(scene), displace)[0])[0], _ReleasedHasher()
    if options.shutter and scene.has_motion:
        moving = swept(scene, options.shutter)
        keys = [
            part for index, each in moving.sweeps.items() for part in (index, each.transforms, *each.meshes)
        ]
        if content_hash([Hasher().of_scene(moving.scene), *keys]) != moving.hash:
            return None  # Something moves that the releases held still, so theirs is another picture.
        found = content_hash([hasher.of_scene(moving.scene), *keys])
    else:
        found = hasher.of_scene(scene)
    poses = camera_keys(options.camera, options.shutter)
    return found if poses is None else content_hash([found, poses])


def _frame_keys(
    scene: Scene, options: Options, displace: int, exposure: Any, tonemap: str, bloom: float
) -> Iterator[str]:
    """Yields a key for each way to write the exposure and the bloom, since 0 and 0.0 had different ones."""
    hasher = _ReleasedHasher()
    if options.integrator == "path":  # That was the default, and a default is left out of a hash.
        options = options.replace(integrator="auto")
    parts: list[Any] = [hasher.of_scene(scene), displace, options]
    labels = [(item.id, item.class_id, item.class_name) for item in scene.objects]
    if options.aovs and any(map(any, labels)):
        parts.append(labels)
    if options.annotate or CRYPTOMATTE in options.aovs:
        parts.append((object_labels(scene), material_labels(scene)))
    interval = options.interval * any(name in MOTION_AOVS for name in options.aovs)
    for time in (part * span for span in (options.shutter, interval) if span for part in _PROBED_FRACTIONS):
        parts.append((hasher.of_scene(scene.at(time)), content_hash([options.camera.at(time)])))
    exposures, blooms = (
        [value] if isinstance(value, str) else [float(value), *[int(value)] * (value == int(value))]
        for value in (exposure, bloom)
    )
    return (content_hash([*parts, stops, tonemap, spread]) for stops in exposures for spread in blooms)


class _ReleasedHasher(Hasher):
    def digest(self, value: Any) -> bytes:
        """Hashes a set of UDIM tiles as the one image that the releases made of it."""
        if type(value) is Texture and value.tiles and np.prod(value.size) <= MAX_PIXELS:
            image = np.concatenate(list(Atlas(value.tiles).bands(value.image)))
            return Hasher().digest(value.model_copy(update={"image": image, "tiles": ()}))
        return super().digest(value)

    def code_digest(self, kind: type[Material]) -> bytes:
        bases = kind.__mro__[: kind.__mro__.index(Material)]
        members = [pair for base in bases for pair in vars(base).items() if not pair[0].startswith("__")]
        methods = [inspect.getsource(value) for _, value in members if inspect.isfunction(value)]
        constants = [(name, value) for name, value in members if isinstance(value, int | float | tuple)]
        return repr([methods, constants, [field.default for field in kind.model_fields.values()]]).encode()
