"""Remembers which files an image was read from, and what was repaired in it, for as long as the array lives.

An image that is read in Python thus gets its warnings, and its file is not overwritten, as if a scene file named it.
"""

import weakref
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Origin(NamedTuple):
    files: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()


_origins: dict[int, Origin] = {}
_made: dict[tuple[int, Hashable], np.ndarray] = {}


def note_origin(image: np.ndarray, origin: Origin) -> np.ndarray:
    if any(origin):
        if id(image) not in _origins:
            weakref.finalize(image, _origins.pop, id(image))
        _origins[id(image)] = origin
    return image


def origin_of(images: Iterable[Any]) -> Origin:
    """Collects the files and the warnings of all the images, each once."""
    found = [_origins[id(image)] for image in images if id(image) in _origins] if _origins else []
    return Origin(
        *(tuple(dict.fromkeys(item for part in parts for item in part)) for parts in zip(*found, strict=True))
    )


def derived(image: np.ndarray, *sources: np.ndarray) -> np.ndarray:
    """Gives an image the origins of those that it was made from."""
    return note_origin(image, origin_of(sources))


def made_once(source: np.ndarray, recipe: Hashable, make: Callable[[], np.ndarray]) -> np.ndarray:
    """Returns the read-only image that `make` derives from `source`.

    It is shared for as long as `source` lives, so that materials with one image pack it once.
    """
    key = id(source), recipe
    if key not in _made:
        _made[key] = derived(make(), source)
        _made[key].flags.writeable = False
        weakref.finalize(source, _made.pop, key)
    return _made[key]
