"""Finds the numbers in OBJ and ASCII PLY text, with loops that numba compiles.

Text is an array of bytes that ends in a line feed, so that no loop needs to test for its end.
"""

from typing import NamedTuple

import numpy as np

from pathtracer.compute.native.loops import inlined, loop
from pathtracer.errors import InputError

OTHER, POSITION, UV, NORMAL, FACE = range(5)
_FEED, _RETURN, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _SLASH, _ZERO, _NINE, _BACKSLASH = b"\n\r #+-./09\\"
_E, _UPPER_E, _F, _N, _T, _V = b"eEfntv"
_A, _I, _DOLLAR = b"ai$"
_LOWER_CASE = 0x20
_POWERS = np.array([float(10**power) for power in range(309)])
_MAX_INDEX = 2**31 - 1
WRITTEN_ZERO = -(2**31)  # It marks a uv or a normal whose index is written as 0.


class Statements(NamedTuple):
    """Holds the statements of an OBJ file, without comments and empty lines.

    Statement i begins at byte `offsets[i]`. It has `counts[i]` rows from `firsts[i]` on: of `corners` (position, uv and
    normal as written, 0 where absent) if it is a face, and of `numbers` otherwise.
    """

    kinds: np.ndarray
    offsets: np.ndarray
    firsts: np.ndarray
    counts: np.ndarray
    numbers: np.ndarray
    corners: np.ndarray


def line_number(text: bytes, offset: int) -> int:
    return 1 + text.count(b"\n", 0, offset) + text.count(b"\r", 0, offset) - text.count(b"\r\n", 0, offset)


def scan_numbers(text: bytes, start: int) -> np.ndarray:
    """Returns every number from byte `start` on."""
    array = _terminated(text)
    numbers = np.empty(_count_words(array)[0])
    count, fault = _scan_numbers(array, start, numbers)
    if fault >= 0:
        raise _refusal(text, fault, "a number")
    return numbers[:count]


def scan_statements(text: bytes) -> Statements:
    array = _terminated(text)
    words, lines = _count_words(array)
    table = np.empty((4, lines), np.int64)
    numbers = np.empty(words)
    corners = np.zeros((words, 3), np.int32)
    count, fault = _scan_statements(array, table, numbers, corners)
    if fault >= 0:
        corner = "a face corner such as 1, 1/2, 1//3 or 1/2/3 (indices start at 1)"
        raise _refusal(text, fault, corner if table[0, count] == FACE else "a number")
    kinds, offsets, firsts, counts = table[:, :count]
    return Statements(kinds, offsets, firsts, counts, numbers, corners)


def _terminated(text: bytes) -> np.ndarray:
    return np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)


def _refusal(text: bytes, offset: int, expected: str) -> InputError:
    word = text[offset : offset + 40].split()[0].decode(errors="replace")
    return InputError(f"line {line_number(text, offset)}: {word!r} is not {expected}")


@loop
def _count_words(text: np.ndarray) -> tuple[int, int]:
    """Returns upper bounds on the counts of words and of lines."""
    words = lines = 1
    for at in range(len(text)):
        words += text[at] <= _SPACE
        lines += (text[at] == _FEED) | (text[at] == _RETURN)
    return words, lines


@loop
def _scan_numbers(text: np.ndarray, at: int, numbers: np.ndarray) -> tuple[int, int]:
    """Returns how many numbers were stored, and the offset of the first word that is no number, or -1."""
    count = 0
    while at < len(text):
        if text[at] <= _SPACE:
            at += 1
            continue
        numbers[count], end = _number(text, at)
        if end < 0 or text[end] > _SPACE:
            return count, at
        count = count + 1
        at = end
    return count, -1


@loop
def _scan_statements(
    text: np.ndarray, table: np.ndarray, numbers: np.ndarray, corners: np.ndarray
) -> tuple[int, int]:
    """Returns how many statements were stored, and the offset of the first word that makes no sense, or -1."""
    at = count = number_count = corner_count = 0
    while at < len(text):
        if text[at] <= _SPACE:
            at += 1
            continue
        if text[at] != _HASH:
            kind, length = _keyword(text, at)
            first = corner_count if kind == FACE else number_count
            table[0, count], table[1, count], table[2, count] = kind, at, first
            at = _next_word(text, at + length)
            while kind != OTHER and text[at] > _SPACE and text[at] != _HASH:
                if kind == FACE:
                    end = _corner(text, at, corners, corner_count)
                    corner_count += 1
                else:
                    numbers[number_count], end = _number(text, at)
                    number_count += 1
                if end < 0 or (text[end] > _SPACE and text[end] != _HASH and not _continues(text, end)):
                    return count, at
                at = _next_word(text, end)
            while kind == OTHER and text[at] > _SPACE:
                at = _next_word(text, at + 1)
            table[3, count] = (corner_count if kind == FACE else number_count) - first
            count += 1
        while text[at] != _FEED and text[at] != _RETURN:
            at += 1
    return count, -1


@inlined
def _keyword(text: np.ndarray, at: int) -> tuple[int, int]:
    """Returns the kind of statement, and the length of its keyword."""
    first, second = text[at], text[at + 1]
    if second <= _SPACE and (first == _V or first == _F):
        return POSITION if first == _V else FACE, 1
    if first == _V and (second == _T or second == _N) and text[at + 2] <= _SPACE:
        return UV if second == _T else NORMAL, 2
    return OTHER, 0


@inlined
def _continues(text: np.ndarray, at: int) -> bool:
    """Finds a backslash that continues a line. After a byte above 127 it is half of a Shift-JIS, GBK or Big5 letter."""
    return (
        text[at] == _BACKSLASH and (text[at + 1] == _FEED or text[at + 1] == _RETURN) and text[at - 1] < 128
    )


@inlined
def _next_word(text: np.ndarray, at: int) -> int:
    """Skips blanks, and line ends that a backslash escapes."""
    while at < len(text) - 1 and text[at] != _FEED and text[at] != _RETURN:
        if text[at] <= _SPACE:
            at += 1
        elif _continues(text, at):
            at += 3 if text[at + 1] == _RETURN and text[at + 2] == _FEED else 2
        else:
            break
    return min(at, len(text) - 1)


@inlined
def _corner(text: np.ndarray, at: int, corners: np.ndarray, row: int) -> int:
    """Stores one corner of a face. Returns the offset after it, or -1 if it is malformed."""
    for column in range(3):
        index, end = _integer(text, at)
        if end > at or column == 0:
            if (index == 0 and column == 0) or abs(index) > _MAX_INDEX:
                return -1
            corners[row, column] = index if index else WRITTEN_ZERO
        if text[end] != _SLASH or column == 2:
            break
        at = end + 1
    return end


@inlined
def _integer(text: np.ndarray, at: int) -> tuple[int, int]:
    """Returns an integer and the offset after it. The value saturates far above any valid one."""
    sign = -1 if text[at] == _MINUS else 1
    start = end = at + (text[at] == _MINUS or text[at] == _PLUS)
    value = 0
    while _ZERO <= text[end] <= _NINE:
        value = min(value * 10 + (text[end] - _ZERO), 2**40)
        end += 1
    return sign * value, end if end > start else at


@inlined
def _number(text: np.ndarray, at: int) -> tuple[float, int]:
    """Returns a number, correctly rounded up to 15 digits, and the offset after it, or -1. Infinity becomes NaN."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += text[at] == _MINUS or text[at] == _PLUS
    if _is_not_finite(text, at):
        while text[at] > _SPACE:
            at += 1
        return np.nan, at
    mantissa = exponent = digits = after_point = 0
    while _ZERO <= text[at] <= _NINE or (text[at] == _POINT and not after_point):
        if text[at] == _POINT:
            after_point = 1
        elif mantissa < 10**17:
            mantissa = mantissa * 10 + (text[at] - _ZERO)
            exponent = exponent - after_point
            digits = digits + 1
        else:
            exponent += 1 - after_point
        at += 1
    if digits and (text[at] == _E or text[at] == _UPPER_E):
        power, end = _integer(text, at + 1)
        if end == at + 1:
            return 0.0, -1
        exponent = exponent + power
        at = end
    if exponent < -308:
        mantissa = 0
    scale = _POWERS[min(abs(exponent), 308)]
    value = mantissa / scale if exponent < 0 else mantissa * scale
    return sign * value if value < 1e308 else np.nan, at if digits else -1


@inlined
def _is_not_finite(text: np.ndarray, at: int) -> bool:
    """C writes nan and inf. Old Microsoft compilers wrote 1.#IND, 1.#INF, 1.#QNAN, 1.#SNAN, 1.#J and 1.$."""
    if at + 3 >= len(text):
        return False
    first, second, third = text[at], text[at + 1], text[at + 2]
    if first <= _NINE:
        return (
            first == _ZERO + 1
            and second == _POINT
            and (third == _DOLLAR or (third == _HASH and text[at + 3] > _NINE))
        )
    word = (first | _LOWER_CASE, second | _LOWER_CASE, third | _LOWER_CASE)
    return word == (_N, _A, _N) or word == (_I, _N, _F)
