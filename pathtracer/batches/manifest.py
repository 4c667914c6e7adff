"""Reads and writes `manifest.json`, the record of a batch's frames that docs/batches.md describes."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pathtracer.datasets.entries import Entry
from pathtracer.errors import InputError, located
from pathtracer.formats.reading import read_bytes, utf8_text
from pathtracer.util.atomic import check_writable, replacing
from pathtracer.util.timing import CheckpointTimer

FORMAT_VERSION = 1


class _Entry(BaseModel, extra="allow"):
    number: int
    files: dict[str, str | None]
    label_files: dict[str, str] = {}


class _File(BaseModel):
    format_version: int
    frames: list[_Entry]


class Manifest:
    """Has an entry for each frame in a folder, whichever batch made it. An entry is found by its first file.

    The entry of a failed frame keeps, as `earlier`, the finished one whose files are still there.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._timer = CheckpointTimer(1)
        self._is_saved = True
        with located(path):
            check_writable(path)
            entries = _read(path) if path.exists() else []
        self._entries = {next(iter(entry["files"]), ""): entry for entry in entries}
        self._checked: set[str] = set()  # This run has written or verified the files of these entries.
        self._labels: dict[
            str, str | None
        ] = {}  # These are the hashes that this run has taken of `label_files`.

    def finished(self, paths: Sequence[Path], is_same: Callable[[Entry], bool]) -> Entry | None:
        """Returns the finished entry of these files, if `is_same` accepts it and the files are as it wrote them."""
        name = self._name(paths[0])
        entry = _done(self._entries.get(name, {}))
        if not (entry and is_same(entry) and all(path.is_file() for path in paths)):
            return None
        if not self._files(paths, True).items() <= entry["files"].items():
            return None
        if entry is not self._entries[name]:
            self._entries[name], self._is_saved = entry, False
        self._checked |= {name} if len(paths) == len(entry["files"]) else set()
        return entry

    def has_intact(self, entry: Entry, labels: Iterable[Path]) -> bool:
        """Tells whether these are among an entry's `label_files`, and are as it wrote them."""
        for name in map(self._name, labels):
            if name not in self._labels:
                self._labels[name] = self._digest(name)
            if entry.get("label_files", {}).get(name, "") != self._labels[name]:
                return False
        return True

    def add(self, entry: Entry, paths: Sequence[Path], labels: Sequence[Path] = ()) -> Entry:
        """`paths` hold the frame's image, and `labels` its layers and masks."""
        name, is_done = self._name(paths[0]), entry["status"] == "done"
        entry = entry | {"files": self._files(paths, is_done)}
        if labels:
            entry["label_files"] = self._files(labels, True)
            self._labels |= entry["label_files"]
        earlier = None if is_done else _done(self._entries.get(name, {}))
        self._entries[name] = entry | ({"earlier": earlier} if earlier else {})
        self._checked |= {name} if is_done else set()
        self._is_saved = False
        if self._timer.is_due:
            self.save()
        return entry

    def others(self, paths: Iterable[Path]) -> list[Entry]:
        """Returns the finished frames that have none of these files."""
        names = set(map(self._name, paths))
        entries = filter(None, map(_done, self._entries.values()))
        return [entry for entry in entries if not entry["files"].keys() & names]

    def names(self) -> set[str]:
        """Returns the files of all entries, as their paths from the manifest."""
        return {name for entry in self._entries.values() for name in entry["files"]}

    def frames(self) -> list[Entry]:
        """Returns every finished frame, each with only those of its files that are still as it wrote them."""
        frames, taken = [], set[str]()
        for name in sorted(self._entries, key=lambda name: name not in self._checked):
            files = (entry := _done(self._entries[name])).get("files", {})
            intact = {
                file: digest
                for file, digest in files.items()
                if file not in taken and (name in self._checked or self._digest(file) == digest)
            }
            frames += [entry | {"files": intact}] * bool(intact)
            taken |= intact.keys()
        return sorted(frames, key=lambda entry: (entry["number"], next(iter(entry["files"]))))

    def _digest(self, name: str) -> str | None:
        path = self._path.parent / name
        return _sha256(path) if path.is_file() else None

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
        return {self._name(path): _sha256(path) if exist else None for path in paths}


def _done(entry: Entry) -> Entry:
    return entry if entry.get("status") == "done" else entry.get("earlier", {})


def _sha256(path: Path) -> str:
    with located(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read(path: Path) -> list[Entry]:
    try:
        # Unlike pydantic's parser, `json` takes the escapes that stand for a file name that is not UTF-8.
        file = _File.model_validate(json.loads(utf8_text(read_bytes(path))))
    except (ValidationError, json.JSONDecodeError, RecursionError):
        raise InputError("is damaged, or is not the manifest of a batch; move it away") from None
    if file.format_version != FORMAT_VERSION:
        raise InputError(f"format version {file.format_version} needs a newer pathtracer")
    return [entry.model_dump(exclude_unset=True) for entry in file.frames]
