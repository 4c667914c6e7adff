"""Keeps a scene file from reading what lies outside its own folder, where that is asked for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from pathtracer.errors import InputError

_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


class OutsideError(BaseException):
    """Not an `InputError` yet, since a reader may take that for a missing file and go on."""


@contextmanager
def confined_to(folder: Path | None) -> Iterator[None]:
    token = _folder.set(folder and folder.resolve())
    try:
        yield
    except OutsideError as error:
        raise InputError(f"names {error}, which is outside its own folder") from None
    finally:
        _folder.reset(token)


def check_inside(path: Path) -> None:
    """Links are followed."""
    folder = _folder.get()
    if folder and not Path(os.path.realpath(path)).is_relative_to(folder):
        raise OutsideError(path)
