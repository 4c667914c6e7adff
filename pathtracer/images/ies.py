"""Decodes IES photometric files: every edition of LM-63, from 1986 to 2019.

photompy is not used, since it refuses many files that makers publish, and misreads those of type B.
"""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pathtracer.errors import InputError
from pathtracer.util.files import check_file

MAX_BYTES = 2**25
_TILT = re.compile(r"^[ \t]*TILT[ \t]*=[ \t]*(.*)$", re.IGNORECASE | re.MULTILINE)
# These editions have no second ballast factor. Its place is unused, or tells how the file was made.
_NEWER_EDITION = re.compile(r"LM-?63-(1995|20\d\d)", re.IGNORECASE)
_PHOTOMETRIES = {1: "C", 2: "B", 3: "A"}
_HEADER_NUMBERS = 13


class Decoded(NamedTuple):
    """`fields` are those of a `Profile`. `warnings` say what was ignored or repaired."""

    fields: dict[str, Any]
    warnings: list[str]


def read_ies(path: Path) -> Decoded:
    check_file(path)
    with path.open("rb") as file:
        return decode_ies(file.read(MAX_BYTES + 1))


def decode_ies(data: bytes) -> Decoded:
    if len(data) > MAX_BYTES:
        raise InputError(f"is larger than {MAX_BYTES // 2**20} MiB, the limit for an IES file")
    # Only the labels can be other than ASCII, and they are not used. Files from DOS end with Ctrl-Z.
    text = data.decode(json.detect_encoding(data), "replace").replace("\r", "\n").partition("\x1a")[0]
    if not (tilt := _TILT.search(text)):
        raise InputError("is not an IES file: it has no line that starts with TILT=")
    numbers = _Numbers(text[tilt.end() :])
    warnings = []
    if _changes_with_tilt(tilt[1].strip().upper(), numbers):
        warnings.append("a profile's TILT factors are ignored, so the lamp is as bright as it was measured")
    header = numbers.take(_HEADER_NUMBERS, "the header")
    columns, rows = _count(header[3], "vertical angles"), _count(header[4], "horizontal angles")
    if header[5] not in _PHOTOMETRIES:
        raise InputError(f"the photometric type should be 1 (C), 2 (B) or 3 (A), got {header[5]:g}")
    factors = header[
        [2, 10] if _NEWER_EDITION.search(text[: tilt.start()].lstrip().partition("\n")[0]) else [2, 10, 11]
    ]
    if factors.min() < 0:
        raise InputError(
            f"the multiplier and the ballast factors should not be negative, got {factors.min():g}"
        )
    if not factors.all():
        warnings.append("a profile's multiplier or ballast factor is 0, and is taken as 1")
    vertical, horizontal = (
        numbers.take(columns, "the vertical angles"),
        numbers.take(rows, "the horizontal angles"),
    )
    candelas = numbers.take(rows * columns, "the candelas").reshape(rows, columns)
    if candelas.min() < 0:
        warnings.append("a profile has negative candelas, which are taken as 0")
    if numbers.has_more():
        warnings.append("a profile has more numbers than its header counts, and the rest are ignored")
    with np.errstate(all="ignore"):  # A `Profile` refuses what is too large.
        candelas = candelas.clip(0) * factors[factors > 0].prod()
    angles = {"vertical": vertical, "horizontal": horizontal, "photometry": _PHOTOMETRIES[header[5]]}
    return Decoded({"candelas": candelas, **angles}, warnings)


class _Numbers:
    """The numbers after the TILT line. Blanks, commas and line breaks all part them alike."""

    def __init__(self, text: str) -> None:
        self._words, self._next = text.replace(",", " ").replace("\0", " ").split(), 0

    def take(self, count: int, what: str) -> np.ndarray:
        words = self._words[self._next : self._next + count]
        self._next += count
        if len(words) < count:
            raise InputError(f"ends within {what}, after {len(words):,} of {count:,} numbers")
        numbers = np.array(list(map(_number, words)))
        if not np.isfinite(numbers).all():
            raise InputError(
                f"in {what}, {words[np.isfinite(numbers).argmin()]!r:.40} is not a finite number"
            )
        return numbers

    def has_more(self) -> bool:
        """Words such as END, with which some makers close a file, do not count."""
        return self._next < len(self._words) and bool(np.isfinite(_number(self._words[self._next])))


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan


def _count(value: float, what: str) -> int:
    if value < 1 or value % 1:
        raise InputError(f"the count of {what} should be a whole number from 1, got {value:g}")
    return int(value)


def _changes_with_tilt(source: str, numbers: _Numbers) -> bool:
    """Passes over the factors by which a lamp dims when it is tilted. `source` may name a file that has them."""
    if source != "INCLUDE":
        return source != "NONE"
    count = _count(numbers.take(2, "the TILT data")[1], "TILT angles")
    return bool((numbers.take(2 * count, "the TILT data")[count:] != 1).any())
