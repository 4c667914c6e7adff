"""Compares frames with those that are stored beside their tests, as EXR files."""

from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.comparison.verdict.frame import Source, load_frame
from pathtracer.errors import InputError
from pathtracer.testing.assertions import assert_matches
from pathtracer.testing.places import file_name

_FLAG = "--pathtracer-update"


class Golden:
    def __init__(self, folder: Path, test: str, updates: bool) -> None:
        self._folder, self._test, self._updates = folder, test, updates
        self._used: set[Path] = set()

    def __call__(self, frame: Source, name: object = None, **options: Any) -> None:
        __tracebackhide__ = True
        suffix = "" if name is None else "." + file_name(str(name))
        path = self._folder / f"{file_name(self._test)}{suffix}.exr"
        if path in self._used:
            raise InputError("a test with several golden images must give each its own `name`")
        self._used.add(path)
        if self._updates:
            _store(frame, path, options.get("layer"))
        elif not path.exists():
            raise AssertionError(
                f"there is no golden image {path}; run pytest with {_FLAG} to store this frame"
            )
        else:
            try:
                assert_matches(frame, path, **options)
            except AssertionError as error:
                raise AssertionError(
                    f"{error}\nIf the new frame is right, run pytest with {_FLAG}."
                ) from None


def _store(source: Source, path: Path, layer: str | None) -> None:
    __tracebackhide__ = True
    frame = load_frame(source, "frame", layer)
    if frame.broken.any():
        raise AssertionError(
            f"{np.count_nonzero(frame.broken)} pixels are not finite, so {path} was not written"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.image.save(path)
