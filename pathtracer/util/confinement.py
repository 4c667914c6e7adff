"""Decides which files a scene file may read, and keeps the list of those that it did.

Every reader calls `check_inside` before it opens a file, so the rule holds for all formats and all commands.
"""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path

from pathtracer.errors import InputError, RefusedError
from pathtracer.util.scoped import scoped

Allow = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None


class OutsideError(BaseException):
    """A scene names a file that it may not read.

    It becomes an `InputError` only once it has left the reader, which might take that for a missing file and go on.
    """


class Confinement:
    """The places that the scene file at `path` may read. Links are followed before a file is judged.

    `named` are files that the user gave along with the scene, which are allowed wherever they lie.
    """

    def __init__(self, path: Path, allow: Allow, confine: bool, named: Iterable[Path] = ()) -> None:
        self._confine = confine
        self._own = _real(path.parent)
        self._named = set(map(_real, (path, *named)))
        implied = [self._own] if confine else [self._own, _real(Path())]
        self._too_wide = [folder for folder in implied if folder in (_expanded("~"), folder.parent)]
        listed = [] if confine else os.environ.get("PATHTRACER_ALLOW", "").split(os.pathsep)
        self._folders = [folder for folder in implied if folder not in self._too_wide]
        self._folders += allowed_folders(allow) + [_expanded(name) for name in listed if name]

    def allows(self, path: Path) -> bool:
        """In the home folder or the root, a scene may still read the visible files that lie right beside it."""
        real = _real(path)
        is_beside = real.parent == self._own and not real.name.startswith(".")
        return is_beside or real in self._named or any(map(real.is_relative_to, self._folders))

    def refusal(self, paths: Sequence[Path]) -> RefusedError:
        folders = sorted({str(_real(path).parent) for path in paths})
        flags = " ".join(f"--allow {shlex.quote(folder)}" for folder in folders)
        names = ", ".join(
            f"{path} (a link to {_real(path)})" if path.is_symlink() else str(path) for path in paths
        )
        limit = "its own folder" if self._confine else "its own folder and the working folder"
        if any(_real(path).is_relative_to(folder) for path in paths for folder in self._too_wide):
            limit = "the folders that it may read, since the home folder and the root count only if they are named"
        return RefusedError(
            f"names {names}, which {'are' if paths[1:] else 'is'} outside {limit}; "
            f"if you trust the scene, add {flags} (in Python, allow={folders})"
        )


def allowed_folders(allow: Allow) -> list[Path]:
    names = [allow] if isinstance(allow, str | os.PathLike) else [] if allow is None else allow
    if not isinstance(names, Iterable) or not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError(f"allow: should be a list of folders, got {allow!r:.60}")
    for name in names:
        if not os.fspath(name) or not _expanded(name).exists():
            raise InputError(f"allow: there is no folder '{name}'")
    return list(map(_expanded, names))


def _expanded(name: str | os.PathLike[str]) -> Path:
    return _real(Path(os.path.expanduser(name)))  # noqa: PTH111, since pathlib's form can raise.


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


_confinement: ContextVar[Confinement | None] = ContextVar("confinement", default=None)
_files: ContextVar[dict[Path, None] | None] = ContextVar("files", default=None)


def present() -> Confinement | None:
    return _confinement.get()


def applying(confinement: Confinement | None) -> AbstractContextManager[Confinement | None]:
    """Works as `confined_to` does, but lets an `OutsideError` pass."""
    return scoped(_confinement, confinement)


@contextmanager
def confined_to(confinement: Confinement | None) -> Iterator[None]:
    try:
        with applying(confinement):
            yield
    except OutsideError as error:
        assert confinement
        raise confinement.refusal(error.args) from None


@contextmanager
def recording_files() -> Iterator[dict[Path, None]]:
    """Gives the real paths of the files that are opened inside, as the keys of a dict."""
    files: dict[Path, None] = {}
    try:
        with scoped(_files, files):
            yield files
    finally:
        if (outer := _files.get()) is not None:
            outer |= files


def check_inside(path: Path) -> None:
    """Refuses a file that the scene being loaded may not read, and records any other.

    A file that does not exist is left to be reported as missing, since no flag would mend that.
    """
    if not os.path.exists(path):  # noqa: PTH110, since pathlib's form can raise.
        return
    if (confinement := _confinement.get()) and not confinement.allows(path):
        raise OutsideError(path)
    if (files := _files.get()) is not None:
        files[_real(path)] = None
