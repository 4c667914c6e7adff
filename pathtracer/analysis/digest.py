"""Hashes of what a scene holds. They do not depend on the device, or on the file that the scene came from."""

import functools
import hashlib
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from pathtracer.compute.code_hash import hash_of_classes
from pathtracer.scene.base import Description
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Scene

# This is stored beside every hash. Raise it when any scene gets another hash, and teach `migration` the old one.
# Most scenes should keep theirs, since `merge` has no scene to hash again and can only compare stored values.
HASH_VERSION = 2
LARGE_BYTES = 2**12  # The digest of a smaller array is not worth keeping.
_LABELS_AND_MOTION = ("name", "id", "class_id", "class_name", "part", "motion")
_kept: dict[int, bytes] = {}  # These are the digests of live arrays and meshes that cannot change, by `id`.


def scene_hash(scene: Scene) -> str:
    """Hashes the objects, lights, environment, medium and backdrop, without their labels and motions."""
    return Hasher().of_scene(scene)


def content_hash(parts: Iterable[Any]) -> str:
    """Hashes arrays, descriptions without their labels and motions, and values whose `repr` is complete."""
    return Hasher().of(parts)


class Hasher:
    """Hashes a value that many objects share only once. It must not be kept, since it would miss later changes."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[Any, bytes]] = {}
        self._classes: dict[type, bytes] = {}

    def of_scene(self, scene: Scene) -> str:
        optional = [part for part in (scene.medium, scene.backdrop) if part is not None]
        return self.of([*scene.objects, *scene.lights, scene.environment, *optional])

    def of(self, parts: Iterable[Any]) -> str:
        return hashlib.sha256(b"".join(map(self.digest, parts))).hexdigest()

    def digest(self, value: Any) -> bytes:
        if isinstance(value, tuple) and any(map(_is_compound, value)):
            return b"".join(map(self.digest, value))
        if not _is_compound(value):
            return repr(value).encode()
        if kept := _kept.get(id(value)):
            return kept
        if id(value) not in self._seen:
            found = array_digest(value) if isinstance(value, np.ndarray) else self._description_digest(value)
            self._seen[id(value)] = value, found
            if type(value) is Mesh and not any(map(_can_change, vars(value).values())):
                _keep(value, found)
        return self._seen[id(value)][1]

    def code_digest(self, kind: type[Material]) -> bytes:
        """Hashes the code of a user's own material, the values that it names, and the defaults that it sets."""
        inherited = {name: field.default for name, field in Material.model_fields.items()}
        defaults = [(name, field.default) for name, field in kind.model_fields.items()]
        own = [pair for pair in defaults if pair not in inherited.items()]
        return repr([hash_of_classes([kind]), own]).encode()

    def _description_digest(self, value: Description) -> bytes:
        """Leaves out the fields that are at their defaults, so that a new field changes no hash."""
        kind: Any = type(value)
        if kind not in self._classes:
            is_custom = issubclass(kind, Material) and kind.is_custom()
            self._classes[kind] = kind.__name__.encode() + (self.code_digest(kind) if is_custom else b"")
        words, items = [self._classes[kind]], vars(value)
        for name, label, default in _hashed_fields(kind):
            item = items[name]
            if item is not default and (_is_compound(item) or item != default):
                words += label, self.digest(item), b";"
        return hashlib.sha256(b"".join(words)).digest()


def _is_compound(value: Any) -> bool:
    # This looks at the bases itself, since `isinstance` is slow for pydantic's classes and a scene has many values.
    return isinstance(value, np.ndarray) or Description in type(value).__mro__


@functools.cache
def _hashed_fields(kind: type[Description]) -> list[tuple[str, bytes, Any]]:
    """Returns the name, the label and the default of each field that counts, in the order of their names."""
    left_out = ("name",) if issubclass(kind, Material) else _LABELS_AND_MOTION
    return [
        # An array or a description counts even if it is the default.
        (name, name.encode() + b"=", object() if _is_compound(field.default) else field.default)
        for name, field in sorted(kind.model_fields.items())
        if name not in left_out
    ]


def array_digest(array: np.ndarray) -> bytes:
    if kept := _kept.get(id(array)):
        return kept
    hasher = hashlib.sha256(_layout(array.dtype, array.shape))
    hasher.update(np.ascontiguousarray(array).data)
    if array.nbytes > LARGE_BYTES and not _can_change(array):
        _keep(array, hasher.digest())
    return hasher.digest()


@functools.lru_cache
def _layout(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    return f"{dtype.str}{shape}".encode()


def _keep(value: np.ndarray | Mesh, digest: bytes) -> None:
    _kept[id(value)] = digest
    weakref.finalize(value, _kept.pop, id(value), None)


def _can_change(array: Any) -> bool:
    return isinstance(array, np.ndarray) and (array.flags.writeable or _can_change(array.base))
