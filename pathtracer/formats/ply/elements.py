"""Reads the tables of a PLY file. ASCII is first turned into doubles, and then read as if it were binary."""

import re
import struct
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats.reading import utf8_bytes

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    **{"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"},
    **{"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I"},
    **{"float": "f", "double": "d", "float32": "f", "float64": "d"},
}


class Lists(NamedTuple):
    """Holds a list property, as the length of each row's list and all the lists end to end."""

    sizes: np.ndarray
    items: np.ndarray


@dataclass
class Element:
    """`properties` maps each name to `struct` codes: that of its value, or those of a list's length and items."""

    count: int
    properties: dict[str, str] = field(default_factory=dict)
    scalars: dict[str, np.ndarray] = field(default_factory=dict)
    lists: dict[str, Lists] = field(default_factory=dict)


@dataclass
class Content:
    format: str = ""
    comments: list[str] = field(default_factory=list)
    elements: dict[str, Element] = field(default_factory=dict)


def read_content(data: bytes) -> Content:
    data = utf8_bytes(data)
    content, start = _header(data)
    body = memoryview(data)[start:]
    if content.format == "ascii":
        from pathtracer.formats.scanner import scan_numbers

        body = scan_numbers(data, start).view(np.uint8).data
    for name, element in content.elements.items():
        with located(f"element {name}"):
            body = body[_read_rows(element, body, content.format) :]
    if len(body) and (content.format == "ascii" or bytes(body).strip(b"\0 \r\n")):
        raise InputError("holds more data than its header declares")
    return content


def _header(data: bytes) -> tuple[Content, int]:
    start = re.match(rb"\s*(?:ply|PLY)[ \t]*(\r\n|\r|\n)", data)
    if not start:
        raise InputError("is not a PLY file: it does not start with 'ply'")
    # After a lone carriage return, a line feed could only be the first byte of binary data.
    ending = rb"\r" if start[1] == b"\r" else rb"(?:\r?\n|\Z)"
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*" + ending, data)
    if not end:
        raise InputError("is cut off: its header has no end_header")
    content = Content()
    for number, line in enumerate(data[start.end() : end.start()].splitlines(), 2):
        with located(f"line {number}"):
            _declare(content, line.decode(errors="surrogateescape"))
    if not content.format:
        raise InputError("its header has no format line")
    return content, end.end()


def _declare(content: Content, line: str) -> None:
    words = line.split()
    last = next(reversed(content.elements.values()), None)
    match words:
        case [] | ["obj_info", *_]:
            pass
        case ["comment", *_]:
            content.comments.append(" ".join(line.strip().split(None, 2)[1:]))
        case ["format", name, _] if name in _BYTE_ORDERS:
            content.format = name
        case ["element", name, count] if re.fullmatch("[0-9]{1,18}", count) and name not in content.elements:
            content.elements[name] = Element(int(count))
        case ["property", kind, name] if last and kind in _TYPES and name not in last.properties:
            last.properties[name] = _TYPES[kind]
        case ["property", "list", size, item, name] if (
            last and {size, item} <= _TYPES.keys() and name not in last.properties
        ):
            last.properties[name] = _TYPES[size] + _TYPES[item]
        case _:
            raise InputError(f"{' '.join(words)[:80]!r} is not a valid header line here")


def _read_rows(element: Element, body: memoryview, format_name: str) -> int:
    """Fills in the element's data, and returns the number of bytes that it takes."""
    if not (element.count and element.properties):
        return 0
    order = _BYTE_ORDERS[format_name]
    layout = {
        name: [order + ("d" if format_name == "ascii" else code) for code in codes]
        for name, codes in element.properties.items()
    }
    least = sum(struct.calcsize(codes[0]) for codes in layout.values())
    if least * element.count > len(body):
        raise InputError(f"is cut off: the data is too short for {element.count} rows")
    return _view_uniform(element, body, layout) or _gather(element, body, layout)


def _view_uniform(element: Element, body: memoryview, layout: dict[str, list[str]]) -> int:
    """Does what `_read_rows` does with views of the data. Returns 0 if the rows' lists differ in length."""
    starts, sizes, stride = _walk(body, layout, 1)
    if stride * element.count > len(body):
        return 0
    for (name, codes), start, size in zip(layout.items(), starts[0], sizes[0], strict=True):
        width = struct.calcsize(codes[-1])
        shape, strides = (element.count, size), (stride, width)
        values = np.ndarray(shape, codes[-1], body, start, strides) if size else np.empty(shape, codes[-1])
        if len(codes) == 1:
            element.scalars[name] = values[:, 0]
            continue
        lengths = np.ndarray(element.count, codes[0], body, start - struct.calcsize(codes[0]), (stride,))
        if (lengths != size).any():
            return 0
        element.lists[name] = Lists(np.full(element.count, size), values.ravel())
    return stride * element.count


def _gather(element: Element, body: memoryview, layout: dict[str, list[str]]) -> int:
    starts, sizes, length = _walk(body, layout, element.count)
    for (name, codes), start, size in zip(layout.items(), starts.T, sizes.T, strict=True):
        width = struct.calcsize(codes[-1])
        at_every_byte = np.ndarray(max(0, length - width + 1), codes[-1], body, 0, (1,))
        values = at_every_byte[
            (start - (np.cumsum(size) - size) * width).repeat(size) + np.arange(size.sum()) * width
        ]
        if len(codes) == 1:
            element.scalars[name] = values
        else:
            element.lists[name] = Lists(size, values)
    return length


def _walk(body: memoryview, layout: dict[str, list[str]], rows: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Returns the start and the count of the values of each row and property, and the offset where the rows end."""
    steps = [
        (struct.Struct(codes[0]) if len(codes) == 2 else None, struct.calcsize(codes[-1]))
        for codes in layout.values()
    ]
    starts = []
    sizes = []
    at = 0
    for row in range(rows):
        for prefix, width in steps:
            size = 1
            if prefix:
                at += prefix.size
                size = prefix.unpack_from(body, at - prefix.size)[0] if at <= len(body) else 0
                if not size >= 0 or size % 1:
                    raise InputError(f"row {row} has a list of length {size}")
            starts.append(at)
            sizes.append(int(size))
            at += int(size) * width
        if at > len(body):
            raise InputError(f"is cut off in row {row}")
    return np.reshape(starts, (rows, -1)), np.reshape(sizes, (rows, -1)), at
