"""Keeps decoded images from one reading of a scene to the next, since an animation is read again for each frame."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from pathtracer.util.scoped import scoped

_Picture = TypeVar("_Picture")
_Pictures = dict[tuple[bytes, bool], Any]
_in_use: ContextVar[tuple[_Pictures, _Pictures] | None] = ContextVar("kept_pictures", default=None)


class KeptPictures:
    """Holds the images of the last reading. They are keyed by content, so a changed file is decoded again."""

    def __init__(self) -> None:
        self._last: _Pictures = {}

    def reading(self) -> AbstractContextManager[object]:
        earlier, self._last = self._last, {}
        return scoped(_in_use, (earlier, self._last))


def kept_or_decoded(
    source: Path | bytes | memoryview, as_viewed: bool, decode: Callable[[], _Picture]
) -> _Picture:
    """Calls `decode`, unless a `KeptPictures` is reading and already has the image in that file or those bytes."""
    if (pictures := _in_use.get()) is None:
        return decode()
    earlier, now = pictures
    if isinstance(source, Path):
        with source.open("rb") as file:
            key = hashlib.file_digest(file, "sha256").digest(), as_viewed
    else:
        key = hashlib.sha256(source).digest(), as_viewed
    if key not in now:
        now[key] = earlier[key] if key in earlier else decode()
    return now[key]
