"""Reads the list of scenes that an engine is known not to pass."""

import os
from collections.abc import Iterable
from pathlib import Path

from pathtracer.conformance.pack import select
from pathtracer.errors import InputError, located
from pathtracer.formats.reading import read_bytes, utf8_text

ExpectedFailures = str | os.PathLike[str] | Iterable[str]


def read_expected_failures(source: ExpectedFailures) -> dict[str, str]:
    """Returns each scene's name with its comment. `source` is a file with a name on each line, or the names."""
    if isinstance(source, str | os.PathLike):
        with located(source):
            return _parse(utf8_text(read_bytes(Path(source))))
    with located("expected_failures"):
        if not isinstance(source, Iterable):
            raise InputError(f"should be a file or a list of scenes, got {repr(source)[:60]}")
        return {select([name])[0].name: "" for name in source}


def _parse(text: str) -> dict[str, str]:
    comments = {}
    for number, line in enumerate(text.splitlines(), 1):
        entry, _, comment = line.partition("#")
        with located(f"line {number}"):
            if len(words := entry.lower().split()) > 1:
                raise InputError(
                    f"should be one scene's name, and a comment after #, got {entry.strip()[:60]!r}"
                )
            if words:
                comments[select(words)[0].name] = comment.strip()
    return comments
