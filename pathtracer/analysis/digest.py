"""Hashes of what a scene holds, the same on every device and whichever file it came from."""

import functools
import hashlib
import inspect
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from pathtracer.images.atlas import Atlas, Tile
from pathtracer.images.pixels import MAX_PIXELS
from pathtracer.scene.base import Description
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Scene
from pathtracer.scene.texture import Texture

LARGE = 2**12  # bytes of an array whose digest is worth keeping for as long as it lives
_LEFT_OUT = ("id", "class_id", "class_name", "part", "motion")
_of_arrays: dict[tuple[int, tuple[Tile, ...]], bytes] = {}
_of_meshes: dict[int, bytes] = {}  # Packing hashes each mesh for several of its steps.


def scene_hash(scene: Scene) -> str:
    """Of all but the cameras, settings, labels and motions, which are recorded beside it where they matter."""
    rest = [part for part in (scene.medium, scene.backdrop) if part is not None]
    return content_hash([*scene.objects, *scene.lights, scene.environment, *rest])


def content_hash(parts: Iterable[Any]) -> str:
    """Of arrays, descriptions without their labels and motions, and values that their `repr` gives in full."""
    known: dict[int, tuple[Any, bytes]] = {}

    def digest(value: Any) -> bytes:
        if isinstance(value, tuple) and any(Material in type(part).__mro__ for part in value):
            return b"".join(map(digest, value))
        if not _has_parts(value):
            return repr(value).encode()
        if kept := _of_meshes.get(id(value)):
            return kept
        if id(value) not in known:
            found = array_digest(value) if isinstance(value, np.ndarray) else of_fields(value)
            known[id(value)] = value, found
            if _is_constant_mesh(value):
                _of_meshes[id(value)] = found
                weakref.finalize(value, _of_meshes.pop, id(value))
        return known[id(value)][1]

    def of_fields(value: Description) -> bytes:
        """Leaving out defaults keeps the hash when a later version adds a field. Names must not change."""
        kind: Any = type(value)
        words = [kind.__name__.encode()]
        if Material in kind.__mro__ and kind.is_custom():
            words.append(_source_of(kind))
        if isinstance(value, Texture) and value.tiles and np.prod(value.size) <= MAX_PIXELS:
            # Tiles that could be one image hash as that image, so the hash does not tell how they are stored.
            known[id(value.image)] = value.image, array_digest(value.image, value.tiles)
            value = value.model_copy(update={"tiles": ()})
        items = vars(value)
        for name, label, default in _hashed_fields(kind):
            item = items[name]
            if item is not default and (_has_parts(item) or item != default):
                words += label, digest(item), b";"
        return hashlib.sha256(b"".join(words)).digest()

    return hashlib.sha256(b"".join(map(digest, parts))).hexdigest()


def _has_parts(value: Any) -> bool:
    # This looks at the bases itself, since `isinstance` is slow for pydantic's classes and a scene has many values.
    return isinstance(value, np.ndarray) or Description in type(value).__mro__


@functools.cache
def _hashed_fields(kind: type[Description]) -> list[tuple[str, bytes, Any]]:
    """The name, the label and the default of each field that counts, in the order of their names."""
    left_out = ("name",) if issubclass(kind, Material) else ("name", *_LEFT_OUT)
    fields = sorted(kind.model_fields.items())
    return [
        # An array or a description counts even if it is the default.
        (name, name.encode() + b"=", object() if _has_parts(field.default) else field.default)
        for name, field in fields
        if name not in left_out
    ]


@functools.cache
def _source_of(kind: type[Material]) -> bytes:
    """A user's model changes with its methods and its defaults, under the same name."""
    bases = kind.__mro__[: kind.__mro__.index(Material)]
    members = [
        (name, value) for base in bases for name, value in vars(base).items() if not name.startswith("__")
    ]
    methods = [inspect.getsource(value) for _, value in members if inspect.isfunction(value)]
    constants = [(name, value) for name, value in members if isinstance(value, int | float | tuple)]
    return repr([methods, constants, [field.default for field in kind.model_fields.values()]]).encode()


def array_digest(array: np.ndarray, tiles: tuple[Tile, ...] = ()) -> bytes:
    if (key := (id(array), tiles)) in _of_arrays:
        return _of_arrays[key]
    atlas = Atlas(tiles) if tiles else None
    shape = (*atlas.size[::-1], array.shape[2]) if atlas else array.shape
    hasher = hashlib.sha256(_layout(array.dtype, shape))
    for band in atlas.bands(array) if atlas else [array]:
        hasher.update(np.ascontiguousarray(band).data)
    if array.nbytes > LARGE and not _can_change(array):
        _of_arrays[key] = hasher.digest()
        weakref.finalize(array, _of_arrays.pop, key)
    return hasher.digest()


@functools.lru_cache
def _layout(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    return f"{dtype.str}{shape}".encode()


def _is_constant_mesh(value: Any) -> bool:
    return type(value) is Mesh and not any(map(_can_change, vars(value).values()))


def _can_change(array: Any) -> bool:
    return isinstance(array, np.ndarray) and (array.flags.writeable or _can_change(array.base))
