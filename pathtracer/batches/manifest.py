"""The record of a batch's frames, which docs/batches.md describes."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from pathtracer.errors import InputError, located
from pathtracer.formats.atomic import replacing
from pathtracer.formats.reading import read_bytes, utf8_text
from pathtracer.timing import CheckpointTimer

FORMAT_VERSION = 1
Entry = dict[str, Any]


class _Entry(BaseModel, extra="allow"):
    number: int
    files: dict[str, str | None]


class _File(BaseModel):
    format_version: int
    frames: list[_Entry]


class Manifest:
    """The entries of other frames, and of other batches in the same folder, are kept."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._timer = CheckpointTimer(1)
        self._is_saved = True
        with located(path):
            entries = _read(path) if path.exists() else []
        self._entries = {next(iter(entry["files"]), ""): entry for entry in entries}

    def finished(self, keys: list[str], paths: Sequence[Path]) -> Entry | None:
        """The entry of a frame with one of those keys, if its files are still as they were written."""
        entry = self._entries.get(self._name(paths[0]), {})
        is_same = entry.get("key") in keys and all(path.is_file() for path in paths)
        return entry if is_same and self._files(paths, True).items() <= entry["files"].items() else None

    def add(self, entry: Entry, paths: Sequence[Path]) -> Entry:
        entry = entry | {"files": self._files(paths, entry["status"] == "done")}
        self._entries[self._name(paths[0])] = entry
        self._is_saved = False
        if self._timer.is_due:
            self.save()
        return entry

    def save(self) -> None:
        if not self._is_saved:
            rows = ",\n".join(json.dumps(self._entries[name]) for name in sorted(self._entries))
            with self._timer.saving(), located(self._path), replacing(self._path) as temporary:
                text = f'{{"format_version": {FORMAT_VERSION}, "frames": [\n{rows}\n]}}\n'
                temporary.write_text(text, encoding="utf-8")
            self._is_saved = True

    def _name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._path.parent)).as_posix()

    def _files(self, paths: Sequence[Path], exist: bool) -> dict[str, str | None]:
        return {
            self._name(path): hashlib.sha256(path.read_bytes()).hexdigest() if exist else None
            for path in paths
        }


def _read(path: Path) -> list[Entry]:
    try:
        file = _File.model_validate(
            json.loads(utf8_text(read_bytes(path)))
        )  # json allows a name that is not UTF-8
    except (ValidationError, json.JSONDecodeError, RecursionError):
        raise InputError("is damaged, or is not the manifest of a batch; move it away") from None
    if file.format_version != FORMAT_VERSION:
        raise InputError(f"format version {file.format_version} needs a newer pathtracer")
    return [entry.model_dump() for entry in file.frames]
