"""Refuses includes that form a cycle, nest too deeply or are too many."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pathtracer.errors import InputError

MAX_NESTING = 128
MAX_INCLUDES = 100_000
_FEW_INCLUDES = 200


class Includes:
    """`included_by` lists the files that one includes, so that too many are refused before they are all read."""

    def __init__(self, included_by: Callable[[Path], Iterable[Path]] = lambda _: ()) -> None:
        self._included_by = included_by
        self._open: dict[Path, None] = {}
        self._totals: dict[Path, int] = {}
        self._count = self._depth = 0

    @contextmanager
    def entering(self, path: Path) -> Iterator[None]:
        key = path.resolve() if path.is_file() else path
        if key in self._open:
            raise InputError(f"{path.name} includes itself")
        foreseen = self._total(next(iter(self._open)), 0) if self._count == _FEW_INCLUDES else 0
        if max(self._count, foreseen) > MAX_INCLUDES:
            raise InputError(f"{path.name}: files are included over {MAX_INCLUDES:,} times")
        self._count += 1
        self._open[key] = None
        with self.deeper(path.name):
            yield
        del self._open[key]

    def _total(self, path: Path, depth: int) -> int:
        """Counts the includes that reading the file takes. Cycles and unreadable files are refused later, when met."""
        if path not in self._totals and depth < MAX_NESTING:
            self._totals[path] = 0
            with suppress(InputError, OSError):
                files = [file.resolve() for file in self._included_by(path) if file.is_file()]
                self._totals[path] = sum(1 + self._total(file, depth + 1) for file in files)
        return self._totals.get(path, 0)

    @contextmanager
    def deeper(self, place: str) -> Iterator[None]:
        if self._depth >= MAX_NESTING:
            raise InputError(f"{place}: the scene is nested over {MAX_NESTING} deep")
        self._depth += 1
        yield
        self._depth -= 1
