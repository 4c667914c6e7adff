"""What the product raises and warns with."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, scene or option that cannot be used. The message names the place and the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(message.encode(errors="backslashreplace").decode())  # a name may hold any bytes


class DeviceError(RuntimeError):
    """The device is missing, is in use with other settings, or failed."""


class PathtracerWarning(UserWarning):
    """The picture differs from what the input asks for, or something missing was filled in."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` in front of any input or file-system error raised inside."""
    prefix = f"{place}: " if place != "" else ""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    except OSError as error:
        raise InputError(f"{prefix}{error.strerror or error}") from None


def warn(message: str) -> None:
    warnings.warn(message, PathtracerWarning, stacklevel=4)
