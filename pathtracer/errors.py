"""What the product raises and warns with."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


def printable(text: str) -> str:
    """Escapes control characters and bytes that are not UTF-8, which names from users' files may hold."""
    return "".join(c if c.isprintable() or c == "\n" else _escaped(c) for c in text)


def _escaped(character: str) -> str:
    return f"\\x{ord(character) & 0xFF:02x}" if "\udc80" <= character <= "\udcff" else repr(character)[1:-1]


def as_name(text: str) -> str:
    """Escapes the bytes that are not UTF-8 in text from a file or the file system, so that it can be stored."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


class InputError(ValueError):
    """A file, scene or option that cannot be used. The message names the place and the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class RefusedError(InputError):
    """Going on would read or replace a file that the user has not offered. It stops a whole batch, not one frame."""


class DeviceError(RuntimeError):
    """The device is missing, is in use with other settings, or failed."""


class PathtracerWarning(UserWarning):
    """The picture differs from what the input asks for, or something missing was filled in."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts `place` in front of the message of any input or file-system error that is raised inside."""
    prefix = f"{place}: " if place != "" else ""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{prefix}{error}") from None
    except OSError as error:
        raise InputError(f"{prefix}{error.strerror or error}") from None


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def warn(message: str, stacklevel: int = 4) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(printable(message), PathtracerWarning, stacklevel=stacklevel)
    elif printable(message) not in collected:
        collected.append(printable(message))


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Gives a list that takes the warnings raised inside, so that the caller can put them in an image's header."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def some_names(names: Iterable[str], most: int = 3) -> str:
    distinct = list(dict.fromkeys(names))
    rest = f" and {len(distinct) - most} more" if len(distinct) > most else ""
    return ", ".join(f"'{name}'" for name in distinct[:most]) + rest


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns the end of a message about an unknown word: the nearest known word, or else all of them."""
    names = sorted(known)
    close = difflib.get_close_matches(word, names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"expected one of: {', '.join(names)}"
